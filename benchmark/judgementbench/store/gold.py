"""One task's gold as it stands: grades, remarks, what was settled, and the packets that were sent."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from statistics import fmean
from typing import TYPE_CHECKING, Literal

from judgementbench.core.records import Task

if TYPE_CHECKING:
    from judgementbench.stats.panels import Array

Scope = Literal["all", "share", "best"]
"""Which items a packet holds: all that its rater had not graded, a random share, or some of those that looked best."""

Ruling = Literal["reverse", "leave-out", "keep", "align"]
"""What the user ruled of a rater, or of `GROUPS`."""

GROUPS = ""
"""Stands in place of a rater, for a ruling on the groups of raters who share no item."""


@dataclass(frozen=True)
class Settlement:
    """The values that discussion settled for one item. Any may be absent."""

    gold: float | None = None
    severe: bool | None = None
    rank_low: int | None = None
    rank_high: int | None = None


@dataclass(frozen=True)
class Remark:
    """One rater's flaw mark and comment on one item."""

    flaw: bool | None = None
    comment: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class ItemCode:
    """An item as a rater was sent it."""

    item: str
    text_digest: str


@dataclass(frozen=True)
class Packet:
    """One task's part of what a rater was sent."""

    id: str
    rater: str
    passphrase: str = field(repr=False)
    scale: tuple[int, int]
    slips: dict[str, ItemCode]
    """The items by code, in the rater's order."""
    scope: Scope = "all"

    @property
    def items(self) -> set[str]:
        return {slip.item for slip in self.slips.values()}


@dataclass(frozen=True)
class GoldChange:
    time: datetime
    by: str
    item: str
    what: str
    old: bool | float | None = field(repr=False)
    new: bool | float | None = field(repr=False)


@dataclass(frozen=True)
class Gold:
    task: str
    grades: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)
    """By rater, then by item: the grades from before any discussion."""
    settled: dict[str, Settlement] = field(default_factory=dict, repr=False)
    remarks: dict[str, dict[str, Remark]] = field(default_factory=dict, repr=False)
    packets: tuple[Packet, ...] = ()
    history: tuple[GoldChange, ...] = ()
    rulings: dict[str, Ruling] = field(default_factory=dict)
    """The user's rulings, by rater."""
    reversed: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)
    """By rater, then by item, for each grade that counts turned round: the sum of its scale's ends."""

    @property
    def raters(self) -> set[str]:
        """The raters who have grades, or were sent a packet."""
        return {*self.grades, *(packet.rater for packet in self.packets)}

    @property
    def all_grades(self) -> list[float]:
        return [grade for given in self.grades.values() for grade in given.values()]

    def grade_count(self, item: str) -> int:
        return sum(item in given for given in self.grades.values())

    def settlement(self, item: str) -> Settlement:
        return self.settled.get(item, Settlement())

    def remark(self, rater: str, item: str) -> Remark:
        return self.remarks.get(rater, {}).get(item, Remark())

    def comments_on(self, item: str) -> dict[str, str]:
        """Returns the comments on an item, by rater."""
        return {rater: comment for rater in self.remarks if (comment := self.remark(rater, item).comment)}

    def flaw_marks(self, item: str) -> list[str]:
        """Returns the raters who marked an item as severely flawed."""
        return [rater for rater in sorted(self.remarks) if self.remark(rater, item).flaw]

    def is_severely_flawed(self, item: str) -> bool:
        """Returns whether an item is severely flawed: as settled, or else by the marks of most of its raters."""
        if (settled := self.settlement(item).severe) is not None:
            return settled
        return 2 * len(self.flaw_marks(item)) > self.grade_count(item)

    def grades_of(self, task: Task) -> dict[str, dict[str, float]]:
        """Returns the grades, less those of items that have been dropped."""
        return {
            rater: {item: given[item] for item in task.texts if item in given} for rater, given in self.grades.items()
        }

    def unselected_grades(self) -> dict[str, dict[str, float]]:
        """Returns the grades, less those that were asked for only because an item looked best.

        Raters agree far less among the best items than on a whole task, so those would understate their agreement.
        """
        selected: defaultdict[str, set[str]] = defaultdict(set)
        for packet in self.packets:
            if packet.scope == "best":
                selected[packet.rater] |= packet.items
        for packet in self.packets:
            if packet.scope == "share":
                selected[packet.rater] -= packet.items
            elif packet.scope == "all":
                selected[packet.rater].clear()
        grades = {
            rater: {item: grade for item, grade in given.items() if item not in selected[rater]}
            for rater, given in self.grades.items()
        }
        return {rater: given for rater, given in grades.items() if given}

    def by_item(self, task: Task) -> dict[str, float]:
        """Returns each item's gold: its settled grade, or else the mean that its whole panel would have given."""
        grades = [given for given in self.grades_of(task).values() if given]
        if all(given.keys() == grades[0].keys() for given in grades):
            means = {item: fmean(given[item] for given in grades) for item in (grades[0] if grades else ())}
        else:
            from judgementbench.stats.panels import panel_means

            _, items, table = as_table(self.grades_of(task))
            means = dict(zip(items, panel_means(table).tolist(), strict=True))
        settled = {item: self.settlement(item).gold for item in task.texts}
        return means | {item: grade for item, grade in settled.items() if grade is not None}

    def as_ruled(self) -> "Gold":
        """Returns the gold with its grades as they count: reversed, left out or aligned, as the user has ruled."""
        grades, remarks = dict(self.grades), dict(self.remarks)
        for rater, ruling in self.rulings.items():
            if ruling == "leave-out":
                grades.pop(rater, None)
                remarks.pop(rater, None)
            elif rater in grades and (ends := self.reversed.get(rater)):
                given = grades[rater]
                grades[rater] = given | {item: ends[item] - given[item] for item in given if item in ends}
        if self.rulings.get(GROUPS) == "align":
            from judgementbench.stats.panels import aligned_groups

            raters, items, table = as_table(grades)
            for rater, row in zip(raters, aligned_groups(table).tolist(), strict=True):
                grades[rater] = {item: grade for item, grade in zip(items, row, strict=True) if item in grades[rater]}
        return replace(self, grades=grades, remarks=remarks)


def as_table(grades: Mapping[str, Mapping[str, float]]) -> "tuple[list[str], list[str], Array]":
    """Returns the raters and items that have grades, and the grades, of shape (raters, items) with NaN for a gap."""
    # numpy is slow to load, and most commands that open gold need none.
    import numpy as np

    raters = sorted(rater for rater, given in grades.items() if given)
    items = sorted({item for given in grades.values() for item in given})
    rows = [[grades[rater].get(item, np.nan) for item in items] for rater in raters]
    return raters, items, np.array(rows, float).reshape(len(raters), len(items))
