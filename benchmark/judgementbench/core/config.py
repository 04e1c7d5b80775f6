"""The settings in `judgementbench.toml`, and the reading of any TOML file that a user edits."""

import tomllib
from collections.abc import Callable, Collection, Iterable
from datetime import date
from itertools import product, starmap
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PrivateAttr,
    StringConstraints,
    ValidationError,
    field_validator,
)
from pydantic_core import ErrorDetails

from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.names import ModelKind
from judgementbench.core.records import Entry, Model

MAX_RUBRIC = 20_000


class Section(BaseModel):
    """A TOML table. An unknown key is an error, as it is most often a misspelt one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


S = TypeVar("S", bound=Section)


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_utf8(path), path)


def read_utf8(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if any(line.startswith("<<<<<<< ") for line in text.splitlines()):
            raise InputError(
                f"A merge is in progress, and {path} has a conflict. Edit the lines between <<<<<<< and >>>>>>>, then "
                "`git add` it."
            ) from None
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def validate(section: type[S], values: dict[str, Any], path: Path | str) -> S:
    """Returns the `values` read from `path` as a section, or raises InputError naming every key that is wrong."""
    try:
        return section.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(map(_describe, error.errors()))}.") from None


def _describe(problem: ErrorDetails) -> str:
    message = (
        "no such setting here" if problem["type"] == "extra_forbidden" else problem["msg"].replace("Value error, ", "")
    )
    return f"{'.'.join(map(str, problem['loc']))}: {message}" if problem["loc"] else message


class Compression(Section):
    knee: float = 0.0
    softness: float = Field(default=0.5, gt=0)
    anchor: Literal["mean", "median", "raw"] = "mean"


class SuppliedCeiling(Section):
    split_half: float = Field(gt=0, le=1)
    source: str = Field(min_length=1)


class Limits(Section):
    """The settings that bound a run without shaping any reply."""

    concurrency: int = Field(default=8, ge=1, le=1000)
    retries: int = Field(default=6, ge=0, le=20)
    backoff: float = Field(default=1.0, ge=0)
    timeout: float = Field(default=1200.0, gt=0)


class Google(Section):
    billed: bool = Field(default=False, strict=True)
    """Whether the Gemini key is from a project with billing. Google trains on what any other is sent."""


class Settings(Section):
    """The settings that shape a reply, and so belong to a call's identity. The names are inspect-ai's."""

    reasoning_effort: str | None = None
    reasoning_tokens: int | None = None
    effort: str | None = None
    verbosity: str | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    seed: int | None = None
    extra_body: dict[str, JsonValue] | None = None


class ConfiguredPrices(Section):
    """A model's prices, in US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)


class ModelConfig(Settings):
    id: str | None = None
    label: str | None = None
    family: str | None = None
    released: date | None = None
    prices: ConfiguredPrices | None = None
    base_url: str | None = None
    data_collection: Literal["deny", "allow"] = "deny"
    """Whether OpenRouter may route to hosts that keep prompts or train on them."""
    served_as: tuple[str, ...] = ()
    """Other names that its replies may carry, and still count as its own."""
    retired: bool = False
    """Whether the model only keeps its scores, and is never called."""
    max_tokens: int | None = Field(default=None, ge=1)
    concurrency: int | None = Field(default=None, ge=1, le=1000)


_UNCONFIGURED = ModelConfig()

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
EntryName = Annotated[str, StringConstraints(pattern=r"^.+@[^@]+$")]


class Blend(Section):
    members: tuple[EntryName, ...] = Field(min_length=2)
    weights: Literal["equal", "fitted"] = "equal"

    @field_validator("members")
    @classmethod
    def _are_distinct_entries(cls, members: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(members)) < len(members) or any(Entry.parse(member).is_blend for member in members):
            raise ValueError("name each member once, and no blend among them")
        return members

    @property
    def entries(self) -> list[Entry]:
        return list(map(Entry.parse, self.members))

    def entry(self, name: str) -> Entry:
        """Returns the blend's entry: `blend/NAME`, under its members' scaffold if they share one."""
        scaffolds = {member.scaffold for member in self.entries}
        return Entry(ModelKind.BLEND.full_name(name), min(scaffolds) if len(scaffolds) == 1 else "mixed")


class Suite(Section):
    """The entries that make up the benchmark: each of these models under each of these scaffolds."""

    models: tuple[Name, ...] = Field(min_length=1)
    scaffolds: tuple[Name, ...] = Field(default=("plain",), min_length=1)
    repeats: int = Field(default=1, ge=1, le=1000, strict=True)

    @field_validator("models", "scaffolds", mode="before")
    @classmethod
    def _is_a_list(cls, names: object) -> object:
        if not isinstance(names, list | tuple):
            raise ValueError('write a list in brackets, as in ["first", "second"]')
        return names


class Config(Section):
    version: Literal[1] = 1
    title: str = "How well do models judge ideas?"
    note: str = ""
    rubric: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_RUBRIC)] = ""
    """What raters grade, and what the points of their scale mean. A task may have its own."""
    preferred: EntryName | None = None
    allowed_providers: tuple[str, ...] | None = None
    google: Google = Google()
    compression: Compression = Compression()
    ceiling: SuppliedCeiling | None = None
    run: Limits = Limits()
    suite: Suite | None = None
    models: dict[str, ModelConfig] = {}
    blends: dict[str, Blend] = {}
    _own_offline_models: frozenset[str] | JudgementBenchError = PrivateAttr(default=frozenset())

    @property
    def blend_entries(self) -> dict[Entry, Blend]:
        return {blend.entry(name): blend for name, blend in self.blends.items()}

    @property
    def suite_entries(self) -> list[Entry]:
        """The suite's entries that are run, which leaves out blends."""
        pairs = product(self.suite.models, self.suite.scaffolds) if self.suite else ()
        return [entry for entry in dict.fromkeys(starmap(Entry, pairs)) if not entry.is_blend]

    @property
    def preferred_entry(self) -> Entry | None:
        return Entry.parse(self.preferred) if self.preferred else None

    def includes(self, entry: Entry, models: Collection[str] = (), scaffolds: Collection[str] = ()) -> bool:
        """Returns whether an entry counts, or is only a draft. `models` and `scaffolds` replace the suite's, if given.

        With no suite, only an outside lab's model is a draft. A blend shows its members' scores in part, so it is
        included only with all of them.
        """
        if self.suite:
            models, scaffolds = models or self.suite.models, scaffolds or self.suite.scaffolds
        if models and entry.model not in models:
            return False
        if not models and self._may_be_a_labs(self.model(entry.model)):
            return False
        if blend := self.blend_entries.get(entry):
            return all(self.includes(member, models, scaffolds) for member in blend.entries)
        return not scaffolds or entry.scaffold in scaffolds

    def _may_be_a_labs(self, model: Model) -> bool:
        if model.kind is not ModelKind.OFFLINE:
            return False
        # A damaged record stops only the commands that depend on it, so that `jb check` can still report it.
        if isinstance(own := self.own_offline_models, JudgementBenchError):
            raise own
        return model.id not in own

    @property
    def own_offline_models(self) -> frozenset[str] | JudgementBenchError:
        """The ids of the offline models that are known not to be an outside lab's. Sealed records say which."""
        return self._own_offline_models

    def with_own_offline_models(self, models: frozenset[str] | JudgementBenchError) -> Self:
        config = self.model_copy()
        config._own_offline_models = models
        return config

    def with_only(self, include: Callable[[Entry], bool]) -> Self:
        """Returns a copy without the blends and the preferred entry that `include` refuses."""
        blends = {name: blend for name, blend in self.blends.items() if include(blend.entry(name))}
        preferred = self.preferred if self.preferred_entry and include(self.preferred_entry) else None
        return self.model_copy(update={"blends": blends, "preferred": preferred})

    def served_as(self, model_id: str) -> frozenset[str]:
        """Returns the other names that are accepted for this model, whatever its settings."""
        tables = (about for name, about in self.models.items() if (about.id or name) == model_id)
        return frozenset(served for about in tables for served in about.served_as)

    def are_several_models(self, model_id: str, served: Iterable[str]) -> bool:
        """Returns whether replies under these names are not all one model's. One name need not have been accepted."""
        return len(set(served) - self.served_as(model_id)) > 1

    def about(self, name: str) -> ModelConfig:
        """Returns what the file says of the model that the user calls `name`; it may say nothing."""
        return self.models.get(name, _UNCONFIGURED)

    def model(self, name: str) -> Model:
        """Returns the judge that `name` stands for at present."""
        about = self.about(name)
        return Model(about.id or name, about.model_dump(include=set(Settings.model_fields), exclude_none=True))
