"""Version 1 of gold: one file for each task, written again at every change."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from judgementbench.core.hashing import digest
from judgementbench.store import BundleFolder, Format, Vault
from judgementbench.store.gold.records import GRADE_BY, GoldRecord, Key, as_updates, values_of
from judgementbench.store.gold.state import Gold

GOLD_V1 = BundleFolder("gold", Format("gold", 1, Gold, if_lost="import its grades again"), lambda gold: gold.task)

_NO_TIME = datetime.fromtimestamp(0, UTC)


def open_as_record(vault: Vault, path: Path) -> GoldRecord:
    """Every clone makes the same record of the same file.

    Clones may hold the file as it was at different times. The later record then counts, so it also removes what its
    history shows was removed.
    """
    record_id, gold = digest(path.read_bytes().hex())[:16], GOLD_V1.open(vault, path)
    values = values_of(gold)
    removed = dict.fromkeys(key for key in _ever_changed(gold) if key not in values)
    time, by = max(((change.time, change.by) for change in gold.history), default=(_NO_TIME, ""))
    return GoldRecord(record_id, gold.task, time, by, (), as_updates(values | removed), gold.packets, gold.history)


def _ever_changed(gold: Gold) -> Iterator[Key]:
    for change in gold.history:
        match change.what:
            case "gold" | "severe" as kind:
                yield Key(kind, "", change.item)
            case "rank_low" | "rank_high":
                yield Key("ranks", "", change.item)
            case grade:
                rater = grade.removeprefix(GRADE_BY)
                yield from (Key(part, rater, change.item) for part in ("grade", "flaw", "comment"))
