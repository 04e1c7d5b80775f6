"""The records that every layer shares: tasks, entries, calls, replies, faults and the states of cells.

It also names the values that some arguments take, and loads at once so that `jb --help` can list them.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import Enum, StrEnum, auto
from functools import cached_property
from itertools import groupby
from typing import Any, Literal

from judgementbench.core.errors import InputError
from judgementbench.core.hashing import digest
from judgementbench.core.names import ModelKind, is_side_job_label
from judgementbench.core.results import JSON_INLINE, NOT_IN_JSON

SplitChoice = Literal["dev", "holdout", "all"]
ExportFormat = Literal["tables", "eval"]
ProbeName = Literal["labels", "guess"]
Breakdown = Literal["task", "item", "generator", "release"]

ChangedText = Literal["same", "new"]
RaterRuling = Literal["reverse", "leave-out", "keep"]
GroupRuling = Literal["keep", "align"]

Split = Literal["dev", "holdout"]
Part = Literal["tasks", "gold", "holdout"]
"""A part of the workspace that a key may be given access to."""
MetricName = Literal["compressed", "pearson", "spearman", "kendall"]

_CLOUDS = ("azure", "bedrock", "vertex")
TEMPLATE_TOKENS = 1000
"""Room for what a provider adds to a prompt: its chat template, and any system prompt of its own."""
_SCHEMA_GROWTH = 2
"""A schema is longer as it is sent, with its ranges spelt out."""
ASKED_FOR_REASONING = "reasoning_extraction"
"""Anthropic's category for its refusal of a prompt that asks for the model's reasoning."""


@dataclass(frozen=True)
class Item:
    """One answer to be judged. No judge or rater ever sees its id or its generator."""

    id: str
    text: str = field(repr=False)
    generator: str | None = None


@dataclass(frozen=True)
class CosmeticEdit:
    """A change of wording that someone declared too small to alter a judgement."""

    time: datetime
    by: str
    part: Literal["prompt", "corrected_prompt", "item"]
    item: str | None
    before: str = field(repr=False)
    after: str = field(repr=False)

    @property
    def place(self) -> str:
        return f'item "{self.item}"' if self.part == "item" else f"the {self.part.replace('_', ' ')}"

    def undo(self, task: Task) -> Task:
        """Returns the task as it was before this edit, or as it is if that text has been rewritten since."""
        if self.part == "prompt" and task.prompt == self.after:
            return replace(task, prompt=self.before)
        if self.part == "corrected_prompt" and task.corrected_prompt == self.after:
            return replace(task, corrected_prompt=self.before)
        if self.item is not None and task.texts.get(self.item) == self.after:
            items = (replace(item, text=self.before) if item.id == self.item else item for item in task.items)
            return replace(task, items=tuple(items))
        return task


@dataclass(frozen=True)
class Task:
    """A brainstorming prompt with its items."""

    id: str
    prompt: str = field(repr=False)
    corrected_prompt: str | None = field(default=None, repr=False)
    split: Split = "dev"
    items: tuple[Item, ...] = field(default=(), repr=False)
    generations: tuple[str, ...] = ()
    """The calls whose answers it has taken, so that a dropped answer is not taken again."""
    retired: bool = False
    cosmetic_edits: tuple[CosmeticEdit, ...] = ()
    """The edits, oldest first. Those of one import have one time."""
    rubric: str | None = field(default=None, repr=False)
    """What its raters grade, if not what the workspace's rubric says."""
    replaced: tuple[tuple[str, str], ...] = field(default=(), repr=False, metadata=NOT_IN_JSON)
    """The name and a digest of each text that was changed or dropped, so that an old table does not bring one back."""

    @property
    def named_texts(self) -> dict[str, str | None]:
        """Each of the task's texts, by name. An item's name is "item ID"."""
        own = {"prompt": self.prompt, "corrected_prompt": self.corrected_prompt, "rubric": self.rubric}
        return own | {f"item {item}": text for item, text in self.texts.items()}

    @cached_property
    def _replaced_by_name(self) -> dict[str, set[str]]:
        by_name: dict[str, set[str]] = {}
        for name, text_digest in self.replaced:
            by_name.setdefault(name, set()).add(text_digest)
        return by_name

    @property
    def replaced_items(self) -> list[tuple[str, str]]:
        """The part of `replaced` that is about items, by their ids."""
        return [(name.removeprefix("item "), text) for name, text in self.replaced if name.startswith("item ")]

    def once_had(self, name: str, text: str) -> bool:
        return name in self._replaced_by_name and digest(text) in self._replaced_by_name[name]

    def has_dropped(self, item: str) -> bool:
        return item not in self.texts and f"item {item}" in self._replaced_by_name

    def succeeding(self, old: Task) -> Task:
        """Returns this task with a record of each text of `old` that it no longer has."""
        texts = self.named_texts
        gone = ((name, digest(text)) for name, text in old.named_texts.items() if text and texts.get(name) != text)
        return replace(self, replaced=tuple(sorted({*old.replaced, *gone})))

    @cached_property
    def texts(self) -> Mapping[str, str]:
        """Each item's text, by item id."""
        return {item.id: item.text for item in self.items}

    @cached_property
    def fingerprint(self) -> str:
        """A digest that changes exactly when something a judge could be shown changes."""
        parts = (self.prompt, self.corrected_prompt, self.texts)
        return digest(*parts, self.rubric) if self.rubric else digest(*parts)

    @cached_property
    def earlier_wordings(self) -> tuple[Task, ...]:
        """The task as it was before each set of cosmetic edits, newest first. Replies to these still count."""
        wordings, task = {}, replace(self, cosmetic_edits=())
        for _, edits in groupby(reversed(self.cosmetic_edits), key=lambda edit: edit.time):
            for edit in edits:
                task = edit.undo(task)
            if task.fingerprint != self.fingerprint:
                wordings[task.fingerprint] = task
        return tuple(wordings.values())

    @property
    def wordings(self) -> tuple[Task, ...]:
        """Every wording of the task, the present one first."""
        return (self, *self.earlier_wordings)

    def accepting_replies_to(self, later: Task) -> Task:
        """Returns this wording, for which replies to a `later` one count too if only cosmetic edits part them."""
        if not later.has_wording(self.fingerprint):
            return self
        since = [edit for edit in later.cosmetic_edits if edit not in self.cosmetic_edits]
        back = (
            replace(edit, time=edit.time + timedelta.resolution, before=edit.after, after=edit.before)
            for edit in reversed(since)
        )
        return replace(self, cosmetic_edits=(*later.cosmetic_edits, *back))

    def has_wording(self, fingerprint: str) -> bool:
        return any(wording.fingerprint == fingerprint for wording in self.wordings)


@dataclass(frozen=True, order=True)
class Entry:
    """A model with a scaffold: one row of the leaderboard."""

    model: str
    scaffold: str

    def __str__(self) -> str:
        return f"{self.model}@{self.scaffold}"

    @classmethod
    def parse(cls, text: str) -> Entry:
        """Reads `MODEL@SCAFFOLD`. A model's name may hold an @ of its own."""
        model, _, scaffold = text.rpartition("@")
        if not model or not scaffold:
            raise InputError(f'"{text}" is not an entry. Write MODEL@SCAFFOLD, as in openai/gpt-5@plain.')
        return cls(model, scaffold)

    @property
    def is_control(self) -> bool:
        return ModelKind.of(self.model) is ModelKind.CONTROL

    @property
    def is_simulated(self) -> bool:
        return ModelKind.of(self.model) is ModelKind.SIMULATED

    @property
    def is_blend(self) -> bool:
        return ModelKind.of(self.model) is ModelKind.BLEND

    @property
    def is_side_job(self) -> bool:
        return is_side_job_label(self.scaffold)

    def at(self, part: StagePart | None) -> Entry:
        """Returns the model and scaffold that make one of this entry's calls: a part's, or else its own."""
        return part.entry if part else self


@dataclass(frozen=True, order=True)
class StagePart:
    """One model under one simple scaffold, in a stage of a compound. Journals and releases hold these."""

    stage: int
    """The stage's number, from 1."""
    model: str
    scaffold: str

    @property
    def entry(self) -> Entry:
        """The part as it would be run alone."""
        return Entry(self.model, self.scaffold)


@dataclass(frozen=True)
class Model:
    """A judge: what its provider calls it, and the settings that shape its replies."""

    id: str
    settings: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.id, self.settings)

    @property
    def kind(self) -> ModelKind:
        return ModelKind.of(self.id)

    @property
    def provider(self) -> str:
        """The service that receives its requests: `anthropic`, `anthropic/bedrock` or `openai-api/SERVICE`."""
        parts = self.id.split("/")
        is_routed = parts[0] == "openai-api" or (len(parts) > 2 and parts[1] in _CLOUDS)
        return "/".join(parts[:2]) if is_routed else parts[0]


@dataclass(frozen=True)
class Draw:
    """One pass of one repeat of one task. All randomness derives from it, and none from the model."""

    task: str
    repeat: int
    pass_: int


@dataclass(frozen=True)
class ShownGrades:
    """The part of the gold that a call reveals. Journals hold these."""

    lesson: str
    items: Mapping[str, tuple[str, ...]]
    """By task, the items that it shows with their grades."""
    drafted_rubric: bool = False
    """Whether it shows a rubric that a model drafted from grades."""

    def __or__(self, other: ShownGrades) -> ShownGrades:
        items = {
            task: tuple(dict.fromkeys((*self.items.get(task, ()), *other.items.get(task, ()))))
            for task in (*self.items, *other.items)
        }
        lessons = dict.fromkeys((*self.lesson.split(", "), *other.lesson.split(", ")))
        return ShownGrades(", ".join(lessons), items, self.drafted_rubric or other.drafted_rubric)


@dataclass(frozen=True)
class Call:
    """One question for a model, as a scaffold planned it."""

    draw: Draw
    prompt: str = field(repr=False)
    shown: tuple[str, ...]
    """Item ids in the order shown. The judge knows them as 1, 2, 3 and so on."""
    schema: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)
    """The JSON schema of a valid reply, enforced on a re-ask where the provider can."""
    step: str = ""
    """The scaffold's own name for this sort of call, when it asks more than one sort."""
    wanted: int = 0
    """How many items it asks to have written, if it shows none."""
    logprobs: bool = False
    """Whether to ask for log-probabilities, where the provider has them."""
    system: str = field(default="", repr=False)
    """The system prompt, if it has one."""
    shown_grades: ShownGrades | None = field(default=None, compare=False, repr=False)
    """Set if its scaffold uses a lesson. Its replies then need gold access, as they may repeat a grade."""
    part: StagePart | None = None
    """Set by a compound, and then it names the model to ask. Any other call is for its entry's model."""

    def identity(self, model: Model) -> str:
        """Returns a digest that is equal for calls that need be paid for only once.

        The salt is the task's id. Identities never leave a sealed file, and a secret salt would be
        one more thing whose loss makes every reply stale.
        """
        return digest(self.draw.task, model.fingerprint, self.content)

    @cached_property
    def content(self) -> str:
        """A digest of all that identifies the call, apart from its task and its model."""
        parts: list[object] = [self.prompt, self.draw.repeat, self.draw.pass_]
        if self.logprobs:
            parts.append("logprobs")
        if self.system:
            parts.append({"system": self.system})
        return digest(*parts)


class RequestOption(StrEnum):
    """A part of a request that a call can do without, and that a provider may refuse. Journals hold the values."""

    LOGPROBS = "log-probabilities"
    SCHEMA = "a response schema"
    NO_CACHE_WRITES = "the option that turns off cache writes"
    CACHE_BREAKPOINT = "a cache breakpoint"
    LONG_REPLIES = "a max_tokens above 2,048"


@dataclass(frozen=True)
class Request:
    """One attempt at a call."""

    call: Call
    turns: tuple[str, ...] = field(repr=False)
    """The conversation so far: the user's turn first and last, the model's in between."""
    enforce_schema: bool = False
    logprobs: bool = False
    omitted: frozenset[RequestOption] = frozenset()
    """What to leave out, because the provider has refused it."""
    cache_system: bool = False
    """Whether to ask the provider to cache its system prompt."""

    def options(self, added_by_client: frozenset[RequestOption]) -> frozenset[RequestOption]:
        """Returns the options that the request is sent with."""
        wanted = {
            RequestOption.LOGPROBS: self.logprobs,
            RequestOption.SCHEMA: self.enforce_schema and self.call.schema,
            RequestOption.CACHE_BREAKPOINT: self.cache_system,
        }
        return added_by_client.union(filter(wanted.get, wanted)) - self.omitted

    @property
    def size(self) -> Size:
        length = sum(len(text.encode()) for text in (self.call.system, *self.turns))
        return Size(length, len(self.call.shown) or self.call.wanted)

    @property
    def most_input(self) -> int:
        """The most tokens that it can be billed as input. No token is shorter than a byte."""
        schema = json.dumps(self.call.schema) if self.enforce_schema else ""
        return self.size.bytes + _SCHEMA_GROWTH * len(schema) + TEMPLATE_TOKENS

    @property
    def least_input(self) -> int:
        """The number of input tokens below which a model cannot have been given the whole request.

        It is half of what any tokenizer needs: one for each word, or for every four letters of a script with no spaces.
        """
        text = " ".join((self.call.system, *self.turns))
        # Faster than splitting. A run of spaces counts for no more than one word.
        words = text.count(" ") - 2 * text.count("  ")
        return max(words // 2, (len(text.encode()) - len(text)) // 16)


@dataclass(frozen=True)
class Size:
    """The measures that a request's tokens are estimated from."""

    bytes: int
    items: int


@dataclass(frozen=True)
class Usage:
    """Tokens as billed. `input` includes those read from or written to a cache, and `output` the reasoning ones."""

    input: int = 0
    cached: int = 0
    output: int = 0
    reasoning: int = 0
    cache_write: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input + other.input,
            self.cached + other.cached,
            self.output + other.output,
            self.reasoning + other.reasoning,
            self.cache_write + other.cache_write,
        )


class Stop(StrEnum):
    """The reason that a reply ended. Only a finished reply is ever read for scores."""

    FINISHED = "finished"
    CUT_OFF = "cut off"
    REFUSED = "refused"
    OVERFLOW = "context overflow"
    REJECTED = "re-ask rejected"
    FLAGGED = "flagged by moderation"


@dataclass(frozen=True)
class Token:
    text: str = field(repr=False)
    alternatives: dict[str, float] = field(default_factory=dict, repr=False)
    """The log-probabilities of the likeliest tokens at its place, if it holds a digit."""


class Acceptance(Enum):
    """The reason that a stored reply may count although words follow its verdict."""

    CHECKED = auto()
    """It settled its call, under a release that looked for a correction in such words or allowed none."""
    UNCHECKED = auto()
    """It settled its call under the first release, which did not look."""


@dataclass(frozen=True)
class Reply:
    """A model's answer, untouched."""

    text: str = field(repr=False)
    stop: Stop = Stop.FINISHED
    usage: Usage | None = None
    """The tokens billed, or None if the provider did not say."""
    served_model: str | None = None
    reasoning: str = field(default="", repr=False)
    """The reasoning that the provider returned beside the text."""
    sent: dict[str, Any] = field(default_factory=dict)
    """The generation settings that were really in the request, under the provider's names."""
    tail: tuple[Token, ...] = ()
    """Its last few tokens, where a verdict stands, if log-probabilities came with it."""
    service_tier: str | None = None
    """The tier that served it, such as "flex", if the provider said."""
    refusal: str | None = None
    """The provider's category for a refusal, if it gave one."""
    host: str | None = None
    """Who served it, if a router chose."""
    cost: float | None = None
    """In US dollars, if the provider said what it billed."""
    acceptance: Acceptance | None = field(default=None, compare=False, metadata={"exclude": True})
    """Set by the journal on the reply that settled its call. It is not stored."""

    @property
    def shortfall(self) -> str:
        """The cause to report if this reply did not settle its call."""
        if self.stop == Stop.FINISHED:
            return "unreadable"
        return f"{self.stop} ({self.refusal})" if self.refusal else str(self.stop)


class Cause(StrEnum):
    """The reason that a request got no reply."""

    RATE_LIMIT = "rate limit"
    SERVER_ERROR = "server error"
    TIMEOUT = "time-out"
    ABANDONED = "abandoned"
    CONNECTION = "connection failed"
    GARBLED = "garbled response"
    BROKE_OFF = "reply broke off"
    WRONG_KEY = "key refused"
    UNKNOWN_MODEL = "unknown or retired model"
    QUOTA = "quota spent"
    TOO_LARGE = "request larger than the limit on tokens per minute"
    REJECTED = "request rejected"
    OPTION_REJECTED = "request rejected with an option that the next will leave out"
    NOT_SUBMITTED = "batch not submitted"
    QUEUE_FULL = "batch queue full"
    BATCH_FAILED = "batch failed"
    BATCH_EXPIRED = "batch expired"
    BATCH_CANCELLED = "batch cancelled"


UNNAMED_SETTING = "an unsupported setting"


@dataclass(frozen=True)
class Fault:
    """A failed request. It keeps none of the provider's words, which may quote the prompt."""

    cause: Cause
    status: int | None = None
    retry_after: float | None = None
    setting: str | None = None
    """The setting that the provider objected to, if any. It may be UNNAMED_SETTING."""
    was_accepted: bool = False
    """Whether the provider seems to have taken the request on before it failed."""
    usage: Usage | None = None

    @property
    def may_be_billed(self) -> bool:
        return self.was_accepted or self.cause in (Cause.TIMEOUT, Cause.ABANDONED, Cause.GARBLED, Cause.BROKE_OFF)

    def __str__(self) -> str:
        details = [f"HTTP {self.status}" if self.status else "", self.setting or ""]
        detail = ", ".join(filter(None, details))
        return f"{self.cause} ({detail})" if detail else str(self.cause)


@dataclass(frozen=True)
class Observation:
    """One thing a reply said about one item."""

    item: str
    position: int
    """Where the item was shown, from 1."""
    value: float
    rival: str | None = None
    facet: str | None = None


class State(StrEnum):
    DONE = "done"
    MISSING = "missing"
    """Some call has no reply yet. `jb run` makes it."""
    PENDING = "pending"
    """Some call is in a batch or an export, and its result is still to come."""
    FAILED = "failed"
    """Too many replies stayed unusable. Only `--retry-failed` asks again."""
    STALE = "stale"
    """It was run, but with a task, a scaffold or settings that have since changed."""


@dataclass(frozen=True)
class CellStatus:
    entry: Entry = field(metadata=JSON_INLINE)
    task: str
    repeat: int
    state: State
    cause: str | None = None

    @property
    def key(self) -> tuple[Entry, str, int]:
        return self.entry, self.task, self.repeat
