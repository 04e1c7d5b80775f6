"""The record of a finding, and the phrases that findings share.

A finding is a question, one computed answer, and the points of its figure. It never names a task or an item.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any

import numpy as np

from judgementbench.core.phrases import counted, percent_down
from judgementbench.scoring.captions import with_interval
from judgementbench.scoring.entry_sets import CompleteSet
from judgementbench.scoring.view import Leaderboard, LeaderboardRow
from judgementbench.stats.intervals import ROUNDING, CorrectedTest, Interval, mean_interval
from judgementbench.stats.metrics import Array

MIN_TASKS = 3
MAX_ROWS = 12
FRONTIER = "(frontier)"
"""The line through the entries that no cheaper one outscores."""
CORRECTED = "The wording is corrected for the number of tests, and the intervals are not."


@dataclass(frozen=True)
class Point:
    label: str
    estimate: Interval | None
    family: str = ""
    """The model family, which decides the colour."""
    x: float | date | None = None
    line: str | None = None
    """The name of a line. Points that name the same line are joined."""
    note: str = ""
    """A text to write in place of the value."""
    is_complete: bool = True
    """Whether the entry has every task. If not, the point is drawn hollow."""
    model: str = ""
    scaffold: str = ""
    """A scaffold, which the shape shows. With one, the points of one `model` are joined and labelled once."""
    marks: Sequence[str] = ()
    """The remarks that follow the entry wherever it is named."""

    @classmethod
    def of(cls, row: LeaderboardRow, estimate: Interval, *, label: str | None = None, **fields: Any) -> "Point":
        return cls(label or row.name, estimate, row.card.family, is_complete=row.is_complete, **fields)

    def as_json(self) -> dict[str, Any]:
        estimate = asdict(self.estimate) if self.estimate else {"value": None}
        fields: dict[str, Any] = {"label": self.label, **estimate, "note": self.note, "complete": self.is_complete}
        if self.x is not None:
            fields["x"] = self.x.isoformat() if isinstance(self.x, date) else self.x
        return fields


@dataclass(frozen=True)
class Axis:
    title: str
    is_log: bool = False
    is_share: bool = False
    is_money: bool = False
    reference: float | None = None

    @classmethod
    def of_cost(cls, *, in_dollars: bool) -> "Axis":
        return cls(f"{'US dollars' if in_dollars else 'Tokens'} for one task", is_log=True, is_money=in_dollars)


@dataclass(frozen=True)
class Table:
    """A table to show under a figure. The first column names the rows."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Finding:
    key: str = field(repr=False)
    question: str
    claim: str = field(repr=False)
    answer: str = field(init=False)
    """The claim, followed by the remarks of `sets`."""
    method: str = field(repr=False)
    points: Sequence[Point] = field(repr=False)
    value: Axis = field(repr=False)
    across: Axis | None = field(default=None, repr=False)
    """The x axis of a scatter plot. Without one, the figure is a list of dots with bars."""
    numbers: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What the answer rests on, beyond the points."""
    tasks: int = field(kw_only=True)
    """How many tasks the answer rests on."""
    sets: Sequence[CompleteSet] = field(default=(), kw_only=True, repr=False)
    """The entries that the finding is about, if it needs each on every task."""
    table: Table | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        # The answer is a field, and no property, so that it is printed in a table of findings.
        remarks = dict.fromkeys(remark for complete in self.sets for remark in complete.remarks)
        object.__setattr__(self, "answer", " ".join([self.claim, *remarks]))

    @property
    def caption(self) -> str:
        hollow = "" if all(point.is_complete for point in self.points) else " A hollow dot lacks some tasks."
        return f"{self.method}{hollow} The answer draws on {counted(self.tasks, 'task')}."

    def as_json(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "question": self.question,
            "answer": self.answer,
            "method": self.caption,
            "tasks": self.tasks,
            "set_aside": {str(entry): count for complete in self.sets for entry, count in complete.set_aside.items()},
            "points": [point.as_json() for point in self.points],
            **self.numbers,
        }


def qualified_name(row: LeaderboardRow) -> str:
    """Returns an entry's name as the subject of a sentence."""
    return with_what_it_lacks(row.name, row)


def with_what_it_lacks(name: str, row: LeaderboardRow) -> str:
    lacks = []
    if not (row.is_complete and row.can_lead):
        lacks.append(f"lacks {counted(len(row.gaps), 'task')}")
    if row.notes.skips_items:
        lacks.append(f"scored {percent_down(row.notes.share_scored)} of items")
    return f"{name} (which {' and '.join(lacks)})" if lacks else name


def stated_magnitude(estimate: Interval, digits: int = 2) -> str:
    """Formats a value with its interval, for a sentence whose words give the sign."""
    return with_interval(estimate.reversed if estimate.sign < 0 else estimate, digits)


def certainty(test: CorrectedTest, family: str) -> str:
    """Returns the end of a clause about a tested value. Only a value whose own interval holds 0 "may be chance".

    `family` names what the test was corrected for, as one gap may be tested within several.
    """
    if test.sign:
        return "is clear"
    if test.interval.sign:
        return f"is clear by itself but not after correction for {family}"
    return "may be chance"


def bounded_mean(values: Array, low: float, high: float) -> Interval:
    """Returns the mean of a bounded measure. Tasks that all give one value show no certainty, so get no interval."""
    return mean_interval(values).within(low, high) if np.ptp(values) > ROUNDING else Interval(float(values.mean()))


def sentence(clauses: Sequence[str]) -> str:
    """Joins clauses into a sentence. The first must not start with a name, whose case would change."""
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def first_drawn(count: int, plural: str, also: str = "") -> str:
    """Returns the caption's sentence for a figure with too many rows. `also` names any further rows that are drawn."""
    beyond = f", and {also}" if also else ""
    return f" The first {MAX_ROWS} of the {count} {plural} are drawn{beyond}." if count > MAX_ROWS else ""


def best_of_each_model(board: Leaderboard) -> list[LeaderboardRow]:
    """Returns each model's best row, the leader first. An entry that lacks tasks is used only if no other can be."""
    best: dict[str, LeaderboardRow] = {}
    for row in board.leader_first:
        best.setdefault(row.card.model_id, row)
    return list(best.values())
