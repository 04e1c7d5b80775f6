"""One task's gold as it stands: grades, remarks, what was settled, and the packets that were sent."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from statistics import fmean
from typing import Literal

from judgementbench.core.records import Task

Scope = Literal["all", "share", "best"]
"""Which items a packet holds: all that its rater had not graded, a random share, or some of those that looked best."""


@dataclass(frozen=True)
class Settlement:
    """What discussion settled about one item. Any part may be absent."""

    gold: float | None = None
    severe: bool | None = None
    rank_low: int | None = None
    rank_high: int | None = None


@dataclass(frozen=True)
class Remark:
    """What one rater said of one item, beside the grade."""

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
    """By code, in the rater's order."""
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
        """By rater."""
        return {rater: comment for rater in self.remarks if (comment := self.remark(rater, item).comment)}

    def flaw_marks(self, item: str) -> list[str]:
        """The raters who marked it as severely flawed."""
        return [rater for rater in sorted(self.remarks) if self.remark(rater, item).flaw]

    def is_severely_flawed(self, item: str) -> bool:
        """As settled, or else by the marks of most of its raters."""
        if (settled := self.settlement(item).severe) is not None:
            return settled
        return 2 * len(self.flaw_marks(item)) > self.grade_count(item)

    def grades_of(self, task: Task) -> dict[str, dict[str, float]]:
        """The grades, less those of items that have been dropped."""
        return {
            rater: {item: given[item] for item in task.texts if item in given} for rater, given in self.grades.items()
        }

    def unselected_grades(self) -> dict[str, dict[str, float]]:
        """The grades, less those that were asked for only because an item looked best.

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

    def by_item(self) -> dict[str, float]:
        """Each item's settled grade where it has one, else the mean of its grades."""
        given = defaultdict(list)
        for grades in self.grades.values():
            for item, grade in grades.items():
                given[item].append(grade)
        means = {item: fmean(grades) for item, grades in given.items()}
        return means | {item: settled.gold for item, settled in self.settled.items() if settled.gold is not None}
