"""A finding: a question, one computed answer, and the points of its figure. It never names a task or an item."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any

import numpy as np

from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.core.phrases import number, span
from judgementbench.stats.intervals import ROUNDING, CorrectedTest, Interval, mean_interval
from judgementbench.stats.metrics import Array

MIN_TASKS = 3
MAX_ROWS = 12
CORRECTED = "Intervals are plain, and the sentence is corrected for the number of tests."


@dataclass(frozen=True)
class Point:
    label: str
    estimate: Interval | None
    family: str = ""
    """Decides its colour."""
    x: float | date | None = None
    line: str | None = None
    """Points that name the same line are joined."""
    note: str = ""
    """Written in place of its value."""

    def as_json(self) -> dict[str, Any]:
        estimate = asdict(self.estimate) if self.estimate else {"value": None}
        fields: dict[str, Any] = {"label": self.label, **estimate, "note": self.note}
        if self.x is not None:
            fields["x"] = self.x.isoformat() if isinstance(self.x, date) else self.x
        return fields


@dataclass(frozen=True)
class Axis:
    title: str
    is_log: bool = False
    is_share: bool = False
    reference: float | None = None


@dataclass(frozen=True)
class Finding:
    key: str
    question: str
    answer: str
    method: str
    points: Sequence[Point]
    value: Axis
    across: Axis | None = None
    """With one, the figure is a scatter plot; without, a list of dots with bars."""
    numbers: Mapping[str, Any] = field(default_factory=dict)
    """What the answer rests on, beyond the points."""

    def as_json(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "question": self.question,
            "answer": self.answer,
            "method": self.method,
            "points": [point.as_json() for point in self.points],
            **self.numbers,
        }


def with_interval(estimate: Interval, digits: int = 2) -> str:
    """A value with its interval, for a sentence."""
    interval = "" if estimate.low is None else f" ({span(estimate.low, estimate.high, digits)})"
    return number(estimate.value, digits) + interval


def stated_magnitude(estimate: Interval, digits: int = 2) -> str:
    """As `with_interval`, for a sentence whose words give the sign."""
    if estimate.sign < 0 and estimate.low is not None and estimate.high is not None:
        estimate = Interval(-estimate.value, -estimate.high, -estimate.low)
    return with_interval(estimate, digits)


def certainty(test: CorrectedTest) -> str:
    """The end of a clause about a tested value. Only one whose own interval holds 0 "may be chance"."""
    if test.sign:
        return "is clear"
    if test.interval.sign:
        return "is clear by itself but not after correction for multiple tests"
    return "may be chance"


def bounded_mean(values: Array, low: float, high: float) -> Interval:
    """The mean of a bounded measure. A few tasks that all give one value show no certainty, so they get no interval."""
    return mean_interval(values).within(low, high) if np.ptp(values) > ROUNDING else Interval(float(values.mean()))


def sentence(clauses: Sequence[str]) -> str:
    """The first clause must not start with a name, whose case would change."""
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def first_drawn(count: int, plural: str) -> str:
    """A sentence to add to the method, if there are more rows than a figure takes."""
    return f" The first {MAX_ROWS} of the {count} {plural} are drawn." if count > MAX_ROWS else ""


def best_of_each_model(board: Leaderboard) -> list[LeaderboardRow]:
    """Best first, and no more than fit a figure."""
    best: dict[str, LeaderboardRow] = {}
    for row in board.model_rows:
        best.setdefault(row.entry.model, row)
    return list(best.values())[:MAX_ROWS]
