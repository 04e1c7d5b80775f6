"""The records that gold is stored as. Each sets some values, and none is ever changed or removed.

Version 1 had one file for each task, written again at every change. Such a file is read here as a migrated record.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple

from judgementbench.store.gold import Gold, GoldChange, Packet, Remark, Settlement
from judgementbench.store.migration import KEPT_SUFFIX, kept_name
from judgementbench.store.vault import Format, Vault

Kind = Literal["grade", "flaw", "comment", "gold", "severe", "ranks", "ruling", "reversed"]
Value = bool | float | str | tuple[int, int] | None

GRADE_BY = "grade by "
"""With a rater's name, this is `GoldChange.what` for one of their grades."""

_TYPES = {
    "grade": float, "flaw": bool, "comment": str, "gold": float, "severe": bool, "ranks": tuple, "ruling": str,
    "reversed": float,
}  # fmt: skip

GOLD_V1 = Format("gold", 1, Gold, if_lost="import its grades again")

_NO_TIME = datetime.fromtimestamp(0, UTC)
_TICK = timedelta.resolution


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
    """The new values, by item. None removes a value."""
    given_at: dict[str, int] = field(default_factory=dict)
    """By item, for values from a packet's page: when the rater gave or removed them, in microseconds since 1970."""

    def __post_init__(self) -> None:
        if not {type(value) for value in self.values.values() if value is not None} <= {_TYPES[self.kind]}:
            raise ValueError(f"a {self.kind} of the wrong type")


@dataclass(frozen=True)
class GoldRecord:
    """The changes that one command made to one task's gold."""

    id: str
    task: str
    time: datetime
    by: str
    parents: tuple[str, ...]
    """The latest records that its author had. It was made in ignorance of any that does not lead to them."""
    updates: tuple[Update, ...] = ()
    packets: tuple[Packet, ...] = ()
    migrated_history: tuple[GoldChange, ...] | None = None
    """The history of a file of version 1, whose changes have no records of their own. Other records have None."""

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
    """Returns the gold that has these values. It is the inverse of `values_of`."""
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


def open_as_record(vault: Vault, path: Path) -> GoldRecord:
    """Opens a gold file of version 1 as a record. Every clone makes the same record of the same file."""
    record_id, gold = kept_name(path).removesuffix(KEPT_SUFFIX), vault.open(path, GOLD_V1)
    time = max((change.time for change in gold.history), default=_NO_TIME) + 2 * _TICK
    return GoldRecord(record_id, gold.task, time, "", (), as_updates(values_of(gold)), gold.packets, gold.history)


def split_by_time(migrated: Iterable[GoldRecord]) -> list[GoldRecord]:
    """Returns migrated records as chains of records, in which each value is set when its history says that it was.

    Clones may have migrated a file that each had changed. Their chains then share the links from before they parted,
    so a value that one side left alone neither overrules the other's nor clashes with it.
    """
    links: dict[str, GoldRecord] = {}
    for record in migrated:
        parents: tuple[str, ...] = ()
        for (time, by), values in sorted(_values_by_time(record).items()):
            link = GoldRecord(f"{time} {by}", record.task, time, by, parents, migrated_history=())
            link = links.get(link.id, link)
            links[link.id] = replace(link, updates=link.updates + as_updates(values))
            parents = (link.id,)
        links[record.id] = replace(record, parents=parents, updates=())
    return list(links.values())


def _values_by_time(record: GoldRecord) -> dict[tuple[datetime, str], dict[Key, Value]]:
    values, history = dict(record.values()), record.migrated_history or ()
    last_changes = {key: change for change in history for key in _keys_of(change)}
    by_time: defaultdict[tuple[datetime, str], dict[Key, Value]] = defaultdict(dict)
    for change in history:
        by_time[change.time, change.by] = {}
        if change.new is None:
            by_time[change.time + _TICK, ""] = {}
    for key in values | last_changes:
        if (last := last_changes.get(key)) is None:
            when = _NO_TIME, ""
        elif last.new is None and key in values:
            # It was withdrawn and then given again, which the history does not show.
            when = last.time + _TICK, ""
        else:
            when = last.time, last.by
        by_time[when][key] = values.get(key)
    return {(_NO_TIME, ""): {}} | by_time


def _keys_of(change: GoldChange) -> Iterator[Key]:
    match change.what:
        case "gold" | "severe" as kind:
            yield Key(kind, "", change.item)
        case "rank_low" | "rank_high":
            yield Key("ranks", "", change.item)
        case grade:
            rater = grade.removeprefix(GRADE_BY)
            yield Key("grade", rater, change.item)
            if change.new is None:
                yield from (Key("flaw", rater, change.item), Key("comment", rater, change.item))
