"""The settings in `judgementbench.toml`, and the reading of any TOML file that a user edits."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date
from functools import cache, cached_property
from itertools import product, starmap
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PrivateAttr,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.names import CONTROLS, EffortName, ModelKind
from judgementbench.core.records import Entry, Model

MAX_RUBRIC = 20_000
STAGES = "stages"
EFFORT_SETTINGS = ("reasoning_effort", "reasoning_tokens", "effort")

_ENTRY = r"^.+@[^@]+$"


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
    place = "".join(f" {part + 1}" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    return f"{place[1:]}: {message}" if place else message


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

    @property
    def asked_effort(self) -> str | None:
        """The reasoning effort, under whichever setting gives it."""
        budget = None if self.reasoning_tokens is None else f"{self.reasoning_tokens} tokens"
        return self.reasoning_effort or self.effort or budget


class ConfiguredPrices(Section):
    """A model's prices, in US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)


class ModelConfig(Settings):
    id: str | None = None
    label: str | None = None
    family: str | None = None
    line: str | None = None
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
EntryName = Annotated[str, StringConstraints(pattern=_ENTRY)]
OneOrMore = Annotated[tuple[Name, ...], BeforeValidator(lambda names: names if isinstance(names, list) else [names])]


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


class StageSettings(Section):
    """One `[[stage]]` table. Each of its models runs each of its scaffolds, and several make a panel."""

    scaffold: OneOrMore = Field(min_length=1, validation_alias=AliasChoices("scaffold", "scaffolds"))
    model: OneOrMore = Field(default=(), validation_alias=AliasChoices("model", "models"))
    """Empty for the entry's own."""
    keep: int | float | None = None

    @field_validator("keep", mode="before")
    @classmethod
    def _is_a_count_or_a_share(cls, keep: object) -> object:
        if not ((type(keep) is int and keep >= 2) or (type(keep) is float and 0 < keep < 1)):
            raise ValueError("write a number of items, 2 or more, or a share below 1, such as 0.33")
        return keep


class CompoundSettings(Section):
    """A scaffold file of the kind `stages`."""

    version: Literal[1] = 1
    kind: Literal["stages"]
    stage: tuple[StageSettings, ...] = Field(min_length=1)

    @field_validator("stage", mode="before")
    @classmethod
    def _is_a_list(cls, stages: object) -> object:
        if not isinstance(stages, list):
            raise ValueError("start each with [[stage]], in double brackets")
        return stages


class Suite(Section):
    """The entries that make up the benchmark: each of `models` under each of `scaffolds`, and `entries`."""

    models: tuple[Name, ...] = ()
    scaffolds: tuple[Name, ...] = Field(default=("plain",), min_length=1)
    entries: tuple[Name, ...] = ()
    repeats: int = Field(default=1, ge=1, le=1000, strict=True)

    @field_validator("models", "scaffolds", "entries", mode="before")
    @classmethod
    def _is_a_list(cls, names: object) -> object:
        if not isinstance(names, list | tuple):
            raise ValueError('write a list in brackets, as in ["first", "second"]')
        return names

    @model_validator(mode="after")
    def _names_entries(self) -> Self:
        if not self.models and not self.entries:
            raise ValueError("give it some models, or some entries")
        if wrong := next((name for name in self.entries if not re.fullmatch(_ENTRY, name)), None):
            raise ValueError(f'"{wrong}" is not an entry. Write MODEL@SCAFFOLD')
        return self

    @cached_property
    def single_entries(self) -> list[Entry]:
        return list(map(Entry.parse, self.entries))

    @cached_property
    def all_entries(self) -> list[Entry]:
        return list(dict.fromkeys([*starmap(Entry, product(self.models, self.scaffolds)), *self.single_entries]))

    @cached_property
    def all_models(self) -> list[str]:
        return list(dict.fromkeys(entry.model for entry in self.all_entries))

    @cached_property
    def all_scaffolds(self) -> list[str]:
        return list(dict.fromkeys(entry.scaffold for entry in self.all_entries))

    def has(self, entry: Entry, models: Collection[str] = (), scaffolds: Collection[str] = ()) -> bool:
        """Returns whether an entry is in the suite, with `models` and `scaffolds` in place of its own, if given."""
        if entry in self.single_entries:
            return entry.model in (models or [entry.model]) and entry.scaffold in (scaffolds or [entry.scaffold])
        has_scaffold = entry.is_blend or entry.scaffold in (scaffolds or self.scaffolds)
        return has_scaffold and entry.model in (models or self.models)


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
    _stage_models: Callable[[str], Sequence[str]] | None = PrivateAttr(default=None)

    @property
    def blend_entries(self) -> dict[Entry, Blend]:
        return {blend.entry(name): blend for name, blend in self.blends.items()}

    @property
    def suite_entries(self) -> list[Entry]:
        """The suite's entries that are run, which leaves out blends."""
        return [entry for entry in self.suite.all_entries if not entry.is_blend] if self.suite else []

    @property
    def preferred_entry(self) -> Entry | None:
        return Entry.parse(self.preferred) if self.preferred else None

    def includes(self, entry: Entry, models: Collection[str] = (), scaffolds: Collection[str] = ()) -> bool:
        """Returns whether an entry counts, or is only a draft. `models` and `scaffolds` replace the suite's, if given.

        A blend shows its members' scores in part, so it is included only with all of them, and a compound only with
        all its models.
        """
        if (self.suite and not self.suite.has(entry, models, scaffolds)) or self.draft_models(entry, models):
            return False
        if blend := self.blend_entries.get(entry):
            return all(self.includes(member, models, scaffolds) for member in blend.entries)
        return not scaffolds or entry.scaffold in scaffolds

    def draft_models(self, entry: Entry, models: Collection[str] = ()) -> list[str]:
        """Returns an entry's models that are outside `models`, or else the suite. With neither, those of a lab."""
        used = [name for name in self.models_of(entry) if name == entry.model or name not in CONTROLS]
        if public := models or (self.suite and self.suite.all_models):
            return [name for name in used if name not in public]
        return [name for name in used if self._may_be_a_labs(self.model(name))]

    def draft_stages(self, entry: Entry) -> list[str]:
        """Returns the models that alone keep an entry out of the benchmark, by being in its stages."""
        is_named = self.suite.has(entry) if self.suite else entry.model not in self.draft_models(entry)
        return self.draft_models(entry) if is_named else []

    def models_of(self, entry: Entry) -> list[str]:
        """Returns the entry's model, and any others that its scaffold's stages name."""
        if self._stage_models is None or entry.is_control or entry.is_blend:
            return [entry.model]
        return list(dict.fromkeys([entry.model, *self._stage_models(entry.scaffold)]))

    def is_retired(self, entry: Entry) -> bool:
        """Returns whether any of an entry's models is retired, so that it cannot be run."""
        return any(self.about(model).retired for model in self.models_of(entry))

    def with_stage_models(self, stage_models: Callable[[str], Sequence[str]]) -> Self:
        """Returns a copy that knows, for a scaffold's name, the models that its file names."""
        config = self.model_copy()
        config._stage_models = cache(stage_models)
        return config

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
        tables = (about for name, about in self.models.items() if self.model_id(name) == model_id)
        return frozenset(served for about in tables for served in about.served_as)

    def are_several_models(self, model_id: str, served: Iterable[str]) -> bool:
        """Returns whether replies under these names are not all one model's. One name need not have been accepted."""
        return len(set(served) - self.served_as(model_id)) > 1

    def about(self, name: str) -> ModelConfig:
        """Returns what the file says of the model that the user calls `name`; it may say nothing.

        `MODEL+high` takes what is said of `MODEL`, unless it has an id of its own.
        """
        own, (base, effort) = self.models.get(name, _UNCONFIGURED), EffortName.parse(name)
        if effort is None or own.id or not self.takes_efforts(base):
            return own
        inherited = self.about(base)
        settings = {"id": inherited.id or base, **dict.fromkeys(EFFORT_SETTINGS), "reasoning_effort": effort}
        return inherited.model_copy(update={key: getattr(own, key) for key in own.model_fields_set} | settings)

    def effort_name(self, name: str) -> EffortName:
        """Returns a name's parts. One that only looks like `MODEL+high`, as it has an id of its own, has no effort."""
        parts, about = EffortName.parse(name), self.about(name)
        is_effort = parts.effort and parts.effort == about.reasoning_effort and about.id == self.model_id(parts.base)
        return parts if is_effort else EffortName(name)

    def stands_for(self, name: str, model: str) -> bool:
        """Returns whether a user who says `name` may mean `model`: as its name, that less its effort, or its id."""
        return name in (model, self.effort_name(model).base, self.model_id(model))

    def takes_efforts(self, name: str) -> bool:
        """Returns whether a model is called from here. An offline model's name is its user's own, and means nothing."""
        return ModelKind.of(self.model_id(name)) in (ModelKind.REAL, ModelKind.SIMULATED)

    def model_id(self, name: str) -> str:
        """Returns what its provider calls a model, without the cost of gathering its settings."""
        return self.about(name).id or name

    def model(self, name: str) -> Model:
        """Returns the judge that `name` stands for at present."""
        about = self.about(name)
        return Model(about.id or name, about.model_dump(include=set(Settings.model_fields), exclude_none=True))
