"""The records that gold is stored as. Each sets some values, and none is ever changed or removed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from judgementbench.store.gold.state import Gold, GoldChange, Packet, Remark, Settlement

Kind = Literal["grade", "flaw", "comment", "gold", "severe", "ranks", "ruling", "reversed"]
Value = bool | float | str | tuple[int, int] | None

GRADE_BY = "grade by "
"""With a rater's name, this is `GoldChange.what` for one of their grades."""

_TYPES = {
    "grade": float, "flaw": bool, "comment": str, "gold": float, "severe": bool, "ranks": tuple, "ruling": str,
    "reversed": float,
}  # fmt: skip


class Key(NamedTuple):
    """One value of a task's gold. What was settled has no rater, and a ruling has no item."""

    kind: Kind
    rater: str
    item: str


@dataclass(frozen=True)
class Update:
    kind: Kind
    rater: str
    values: dict[str, Value] = field(repr=False)
    """By item. None removes a value."""
    given_at: dict[str, int] = field(default_factory=dict)
    """By item, for values from a packet's page: when the rater gave or removed them, in microseconds since 1970."""

    def __post_init__(self) -> None:
        if not {type(value) for value in self.values.values() if value is not None} <= {_TYPES[self.kind]}:
            raise ValueError(f"a {self.kind} of the wrong type")


@dataclass(frozen=True)
class GoldRecord:
    """What one command changed in one task's gold."""

    id: str
    task: str
    time: datetime
    by: str
    parents: tuple[str, ...]
    """The latest records that its author had. It was made in ignorance of any that does not lead to them."""
    updates: tuple[Update, ...] = ()
    packets: tuple[Packet, ...] = ()
    migrated_history: tuple[GoldChange, ...] | None = None
    """Only in a record made from a file of version 1, whose changes have no records of their own."""

    @property
    def is_migrated(self) -> bool:
        return self.migrated_history is not None

    def values(self) -> Iterator[tuple[Key, Value]]:
        for update in self.updates:
            for item, value in update.values.items():
                yield Key(update.kind, update.rater, item), value

    @property
    def given_at(self) -> dict[Key, int]:
        return {
            Key(update.kind, update.rater, item): time
            for update in self.updates
            for item, time in update.given_at.items()
        }


def as_updates(values: Mapping[Key, Value], given_at: Mapping[Key, int] | None = None) -> tuple[Update, ...]:
    grouped: defaultdict[tuple[Kind, str], dict[str, Value]] = defaultdict(dict)
    times: defaultdict[tuple[Kind, str], dict[str, int]] = defaultdict(dict)
    for key, value in values.items():
        grouped[key.kind, key.rater][key.item] = value
        if given_at and key in given_at:
            times[key.kind, key.rater][key.item] = given_at[key]
    return tuple(Update(*group, by_item, times[group]) for group, by_item in grouped.items())


def values_of(gold: Gold) -> dict[Key, Value]:
    values: dict[Key, Value] = {Key("ruling", rater, ""): ruling for rater, ruling in gold.rulings.items()}
    for rater, grades in gold.grades.items():
        values |= {Key("grade", rater, item): float(grade) for item, grade in grades.items()}
    for rater, ends in gold.reversed.items():
        values |= {Key("reversed", rater, item): value for item, value in ends.items()}
    for rater, remarks in gold.remarks.items():
        for item, remark in remarks.items():
            values[Key("flaw", rater, item)] = remark.flaw
            values[Key("comment", rater, item)] = remark.comment
    for item, settled in gold.settled.items():
        values[Key("gold", "", item)] = None if settled.gold is None else float(settled.gold)
        values[Key("severe", "", item)] = settled.severe
        # The two ends are one value, so that a merge cannot take one from each side.
        if settled.rank_low is not None and settled.rank_high is not None:
            values[Key("ranks", "", item)] = settled.rank_low, settled.rank_high
    return {key: value for key, value in values.items() if value is not None}


def gold_from(task: str, values: Mapping[Key, Any]) -> Gold:
    """The inverse of `values_of`."""
    gold = Gold(task)
    for (kind, rater, item), value in values.items():
        if kind == "grade":
            gold.grades.setdefault(rater, {})[item] = value
        elif kind == "reversed":
            gold.reversed.setdefault(rater, {})[item] = value
        elif kind == "ruling":
            gold.rulings[rater] = value
        elif not rater:
            agreed, severe, ranks = (values.get(Key(part, "", item)) for part in ("gold", "severe", "ranks"))
            gold.settled[item] = Settlement(agreed, severe, *(ranks or ()))
        elif value:
            flaw, comment = (values.get(Key(part, rater, item)) for part in ("flaw", "comment"))
            gold.remarks.setdefault(rater, {})[item] = Remark(flaw, comment)
    return gold
