"""The records that a journal holds. Their fields are the stored format's, so they keep their names."""

from __future__ import annotations

import secrets
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from enum import StrEnum

from judgementbench.core.records import (
    Cause,
    Draw,
    Entry,
    Fault,
    Model,
    Reply,
    RequestOption,
    ShownGrades,
    Size,
    StagePart,
    Usage,
)
from judgementbench.store.vault import Format


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class ModelDetails:
    """The details that were known of a model when it was run."""

    label: str | None = None
    released: date | None = None
    host: str | None = None
    """Where its requests went, if the provider's client says."""


@dataclass(frozen=True)
class CellRequest:
    """A cell that somebody asked for. It is how a cell with no reply yet is known to be missing."""

    entry: Entry
    repeat: int
    task_fingerprint: str
    plan_fingerprint: str


@dataclass(frozen=True)
class Disclosure:
    """The record that a run asked for cells of a task. It is sealed before the task is first sent."""

    enrolments: tuple[CellRequest, ...]
    """The cells that had not been requested in this form before."""
    sends: bool
    """Whether the provider was about to be sent the task."""
    facts: ModelDetails = ModelDetails()
    time: datetime = field(default_factory=now)
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    grades: ShownGrades | None = None
    """What the provider was about to be shown of the gold. Such a record says nothing else."""

    @property
    def needs_gold(self) -> bool:
        return self.grades is not None


class Route(StrEnum):
    """The way that requests travel when their results come later, by another process."""

    BATCH = "batch"
    FILE = "file"
    LAB = "lab"


@dataclass(frozen=True)
class DeferredRequest:
    """A request that went out without waiting for its result.

    It holds all that its `Attempt` will, so the reply can be sealed even if the call is no longer planned.
    """

    id: str
    """What it is known by outside. It says nothing of the task."""
    call: str
    draw: Draw
    step: str
    shown: tuple[str, ...]
    ask: int
    retry: int
    entry: Entry
    size: Size
    expected: Usage
    replies_before: int
    """How many replies its call had. Once it has more, this request is no longer waited for."""
    options: frozenset[RequestOption] = frozenset()
    omitted: frozenset[RequestOption] = frozenset()
    shows_grades: bool = False
    least_input: int = 0
    """The `least_input` of its `Request`."""
    most: Usage | None = None
    """The most that it can use, if it is in a batch and carries a token limit."""
    part: StagePart | None = None

    def attempt(self, route: Route, result: Reply | Fault, attempt_id: str) -> Attempt:
        reply, fault = (result, None) if isinstance(result, Reply) else (None, result)
        return Attempt(
            call=self.call,
            draw=self.draw,
            step=self.step,
            shown=self.shown,
            ask=self.ask,
            retry=self.retry,
            entry=self.entry,
            size=self.size,
            seconds=0,
            reply=reply,
            fault=fault,
            expected=self.expected,
            request=self.id,
            route=route,
            shows_grades=self.shows_grades,
            id=attempt_id,
            part=self.part,
        )


@dataclass(frozen=True)
class Dispatch:
    """This journal's share of one batch or export. It is sealed before any of its requests goes out."""

    id: str
    """The id of the batch or export, a hyphen, and the task's place in it."""
    route: Route
    requests: tuple[DeferredRequest, ...]
    lab: str | None = None
    """The public key that the requests were sealed to."""
    reply_key: str | None = field(default=None, repr=False)
    """The secret key that opens the lab's replies. Kept here, it needs the same access as the task."""
    time: datetime = field(default_factory=now)

    @property
    def group(self) -> str:
        """The id of the batch or export."""
        return self.id.partition("-")[0]

    @property
    def needs_gold(self) -> bool:
        """Whether the record needs gold access. Only the key to a lab's replies can reveal a grade."""
        return self.reply_key is not None and any(request.shows_grades for request in self.requests)


@dataclass(frozen=True)
class Attempt:
    """One request, with either its reply or its fault.

    A live one is sealed as abandoned before it is sent, and again under the same id with what came of it.
    """

    call: str
    """The call's identity."""
    draw: Draw
    step: str
    shown: tuple[str, ...]
    """With `draw` and `step`, this lets the reply be understood even when its call is no longer planned."""
    ask: int
    """1 for the call as planned, 2 and 3 for re-asks."""
    retry: int
    """How many faults this ask had already met."""
    entry: Entry
    """The entry that paid. Any other that plans the same call shares the reply."""
    size: Size
    seconds: float
    reply: Reply | None = None
    fault: Fault | None = None
    complete: bool | None = False
    """Whether the reply read as complete when it arrived, or None if its call was not planned. Scores read it again."""
    expected: Usage | None = None
    """Stands in for usage that was not reported: its estimate, or the most that it could use.

    Only the first release wrote none.
    """
    request: str | None = None
    """The id of its `DeferredRequest`, if it had one."""
    route: Route | None = None
    """The way that its request travelled, or None if it was made live."""
    time: datetime = field(default_factory=now)
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    shows_grades: bool = False
    """Whether its call showed grades."""
    from_another_model: bool = False
    """Whether its reply named another model than those before it had. It counts only once that name is accepted."""
    part: StagePart | None = None
    """The part of `entry` that asked, if that is a compound. It names this journal's model."""

    @property
    def is_abandoned(self) -> bool:
        return self.fault is not None and self.fault.cause == Cause.ABANDONED

    @property
    def failure(self) -> str | None:
        """The reason that the attempt got no reply or did not settle its call, or None if it did not fail."""
        if self.fault:
            return str(self.fault.cause)
        return self.reply.shortfall if self.reply and self.complete is False else None

    def is_set_aside(self, accepted: Container[str | None]) -> bool:
        return self.from_another_model and self.reply is not None and self.reply.served_model not in accepted

    @property
    def needs_gold(self) -> bool:
        return self.shows_grades


@dataclass(frozen=True)
class JournalFile:
    """The content of one file."""

    task: str
    model: Model
    visits: tuple[Disclosure, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    dispatches: tuple[Dispatch, ...] = ()


Record = Disclosure | Dispatch | Attempt

JOURNAL_FILE = Format("journal", 6, JournalFile, if_lost="use `jb run` to make its calls again")
