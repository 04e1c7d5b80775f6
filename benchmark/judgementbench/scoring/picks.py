"""Says what an entry's top picks are worth, in the raters' own grades: its track record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from judgementbench.core.phrases import counted, number
from judgementbench.core.records import Entry
from judgementbench.core.results import JsonObject
from judgementbench.scoring.captions import with_interval
from judgementbench.scoring.graded_task import GradedTask
from judgementbench.stats.intervals import CorrectedTest, Interval, Measurement, mean_interval
from judgementbench.stats.metrics import Array, with_medians
from judgementbench.stats.picks import worth_alone, worth_beside_raters


@dataclass(frozen=True)
class TrackRecord:
    top: int
    """How many items are picked in each task."""
    tasks: int
    items: int
    """The number of items in a typical one of those tasks."""
    judge: Interval
    one_rater: Interval | None
    random: Interval
    """The mean grade of each one's picks."""
    over_one_rater: CorrectedTest | None
    over_random: CorrectedTest
    """The judge's paired lead."""

    @property
    def digits(self) -> int:
        """The decimal places that tell the three apart, whatever the raters' scale."""
        return 1 if abs(self.over_random.interval.value) >= 1 else 2

    def grades(self) -> str:
        """Returns the end of a sentence that starts "Raters grade its top five"."""
        by_rater = f"{with_interval(self.one_rater, self.digits)} for one rater's picks and " if self.one_rater else ""
        judge, random = (with_interval(grade, self.digits) for grade in (self.judge, self.random))
        return f"at {judge} on average, against {by_rater}{random} for random picks"

    def verdict(self) -> str:
        """Returns the sentence that gives the paired gaps. They are the test, and overlapping intervals are not."""
        verdicts = (
            f"{_standing(lead)} {whose}, with a gap of {with_interval(lead.interval)}"
            for whose, _, lead in self._rivals()
        )
        return f"Task by task, that is {', and '.join(verdicts)}."

    def in_brief(self) -> str:
        """Returns the judge's grade with its verdicts, and no intervals."""
        verdicts = (
            f"{_standing(lead)} {number(grade.value, self.digits)} for {whose}" for whose, grade, lead in self._rivals()
        )
        return f"{number(self.judge.value, self.digits)}, {' and '.join(verdicts)}"

    def _rivals(self) -> Iterator[tuple[str, Interval, CorrectedTest]]:
        if self.one_rater and self.over_one_rater:
            yield "one rater's picks", self.one_rater, self.over_one_rater
        yield "random picks", self.random, self.over_random

    def as_json(self) -> JsonObject:
        fields: JsonObject = {"top": self.top, "tasks": self.tasks, "items": self.items}
        for name in ("judge", "one_rater", "random"):
            grade = getattr(self, name)
            fields |= {name: grade and grade.value, f"{name}_low": grade and grade.low}
            fields[f"{name}_high"] = grade and grade.high
        return fields | {
            "over_one_rater": self.over_one_rater and self.over_one_rater.as_json(),
            "over_random": self.over_random.as_json(),
        }

    def basis(self) -> str:
        return f"{counted(self.tasks, 'task')} of about {counted(self.items, 'item')}"


def _standing(lead: CorrectedTest) -> str:
    if lead.sign:
        return "clearly above" if lead.sign > 0 else "clearly below"
    return "not clearly above" if lead.interval.sign else "too close to call against"


def track_record(graded_tasks: Sequence[GradedTask], entry: Entry, top: int, among: int = 1) -> TrackRecord | None:
    """Returns an entry's record on the tasks that have twice `top` items, or None if it has none of those.

    It is set beside one rater if half of them allow that, and then on only those. A lead is corrected for the entry's
    being the best of `among`.
    """
    tasks = [graded for graded in _with_grades(graded_tasks, entry) if len(graded.gold.items) >= 2 * top]
    if not tasks:
        return None
    scores = [with_medians(graded.scores[graded.rows[entry]]) for graded in tasks]
    rows, sizes = list[Array](), list[int]()
    for graded, repeats in zip(tasks, scores, strict=True):
        by_repeat = [worth_beside_raters(graded.unselected_grades, row, top) for row in repeats]
        if by_repeat[0] is not None:
            rows.append(np.mean(np.array(by_repeat), axis=0))
            sizes.append(len(graded.gold.items))
    if 2 * len(rows) < len(tasks):
        sizes = [len(graded.gold.items) for graded in tasks]
        rows = [
            np.mean([worth_alone(graded.gold.values, row, top) for row in repeats], axis=0)
            for graded, repeats in zip(tasks, scores, strict=True)
        ]
    judge, *one_rater, random = np.array(rows).T

    def lead_over(other: Array) -> CorrectedTest:
        return Measurement.mean_of(judge - other).test_as_best_of(among)

    return TrackRecord(
        top,
        len(rows),
        median_low(sizes),
        mean_interval(judge),
        mean_interval(one_rater[0]) if one_rater else None,
        mean_interval(random),
        lead_over(one_rater[0]) if one_rater else None,
        lead_over(random),
    )


def most_picks(graded_tasks: Sequence[GradedTask], entry: Entry) -> int:
    """Returns the most picks that a record can be for, on a typical one of an entry's tasks."""
    return median_low([len(graded.gold.items) for graded in _with_grades(graded_tasks, entry)] or [0]) // 2


def _with_grades(graded_tasks: Sequence[GradedTask], entry: Entry) -> list[GradedTask]:
    """Returns the entry's tasks, less those whose gold is only rank intervals."""
    return [graded for graded in graded_tasks if entry in graded.rows and graded.gold.bands is None]
