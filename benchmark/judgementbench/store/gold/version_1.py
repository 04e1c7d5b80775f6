"""Version 1 of gold: one file for each task, written again at every change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from judgementbench.core.hashing import digest
from judgementbench.store import Format, Vault
from judgementbench.store.gold.records import GRADE_BY, GoldRecord, Key, Value, as_updates, values_of
from judgementbench.store.gold.state import Gold, GoldChange

GOLD_V1 = Format("gold", 1, Gold, if_lost="import its grades again")
KEPT_SUFFIX = "-v1.age"

_NO_TIME = datetime.fromtimestamp(0, UTC)
_TICK = timedelta.resolution


def kept_name(path: Path) -> str:
    """The name of such a file among its task's records. It holds the record's id, which sealing again would change."""
    return digest(path.read_bytes().hex())[:16] + KEPT_SUFFIX if path.parent.name == "gold" else path.name


def open_as_record(vault: Vault, path: Path) -> GoldRecord:
    """Every clone makes the same record of the same file."""
    record_id, gold = kept_name(path).removesuffix(KEPT_SUFFIX), vault.open(path, GOLD_V1)
    time = max((change.time for change in gold.history), default=_NO_TIME) + 2 * _TICK
    return GoldRecord(record_id, gold.task, time, "", (), as_updates(values_of(gold)), gold.packets, gold.history)


def split_by_time(migrated: Iterable[GoldRecord]) -> list[GoldRecord]:
    """Migrated records as chains of records, in which each value is set when its history says that it was.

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
