"""What people made of each task's items. Nothing on a judge's side may import this module."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from judgementbench.vault import Format, Shelf, Vault


@dataclass(frozen=True)
class Settlement:
    """What discussion settled about one item. Any part may be absent."""

    gold: float | None = None
    severe: bool | None = None
    rank_low: int | None = None
    rank_high: int | None = None


@dataclass(frozen=True)
class Gold:
    task: str
    grades: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)
    """By rater, then by item: the grades from before any discussion."""
    settled: dict[str, Settlement] = field(default_factory=dict, repr=False)

    def by_item(self) -> dict[str, float]:
        """Each item's settled grade where it has one, else the mean of its grades."""
        given = defaultdict(list)
        for grades in self.grades.values():
            for item, grade in grades.items():
                given[item].append(grade)
        means = {item: fmean(grades) for item, grades in given.items()}
        return means | {item: each.gold for item, each in self.settled.items() if each.gold is not None}


GOLD = Shelf("gold", Format("gold", 1, Gold, if_lost="import its grades again"), lambda gold: gold.task)


def load_gold(vault: Vault, task: str) -> Gold:
    """A task's gold, which is empty until someone has graded it."""
    return GOLD.get(vault, task) or Gold(task)
