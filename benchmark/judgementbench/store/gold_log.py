"""Loading and saving a task's gold, which is a log of records.

Each record has a file, `gold/TASK/RANDOM.age`, so that two people's changes merge in git. The gold depends only on
which records there are, so clones agree.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from judgementbench.core.errors import JudgementBenchError
from judgementbench.store.gold import Gold, GoldChange
from judgementbench.store.gold_records import (
    GRADE_BY,
    GoldRecord,
    Key,
    Value,
    as_updates,
    gold_from,
    open_as_record,
    split_by_time,
    values_of,
)
from judgementbench.store.journal_records import now
from judgementbench.store.migration import KEPT_SUFFIX
from judgementbench.store.releases import released_tasks
from judgementbench.store.task_names import task_stem
from judgementbench.store.transaction import Transaction
from judgementbench.store.vault import Format, Vault

GOLD_RECORD = Format("gold", 4, GoldRecord, if_lost="import its grades again")


@dataclass(frozen=True)
class ClashingValue:
    time: datetime
    by: str
    value: Value = field(repr=False)


@dataclass(frozen=True)
class Clash:
    """A value that people set differently, each without having the other's record."""

    task: str
    item: str
    what: str
    values: Sequence[ClashingValue]
    """The values that were set, oldest first. The last one counts."""


class GoldLog:
    def __init__(self, task: str, records: Iterable[GoldRecord] = ()) -> None:
        self.task = task
        # Two clones that each migrated may leave one record in two files.
        distinct = {record.id: record for record in records}.values()
        self.records = sorted(distinct, key=_oldest_first)
        migrated = split_by_time(record for record in self.records if record.is_migrated)
        steps = sorted([*migrated, *(record for record in distinct if not record.is_migrated)], key=_oldest_first)
        self._steps, self.given_at = _without_older_edits(steps)

    @cached_property
    def gold(self) -> Gold:
        """The gold as it counts, with the rulings applied."""
        return self.as_given.as_ruled()

    @cached_property
    def as_given(self) -> Gold:
        """The gold with no ruling applied to its grades. A change starts from this."""
        values: dict[Key, Value] = {}
        history = list(dict.fromkeys(change for record in self.records for change in record.migrated_history or ()))
        for record in self._steps:
            for key, new in record.values():
                if not record.is_migrated:
                    history += _changes(record, key, values.get(key), new)
                if new is None:
                    values.pop(key, None)
                else:
                    values[key] = new
        packets = {packet.id: packet for record in self.records for packet in record.packets}
        return replace(gold_from(self.task, values), packets=tuple(packets.values()), history=tuple(history))

    @property
    def clashes(self) -> list[Clash]:
        """The clashes among grades and settled values."""
        return [
            Clash(self.task, key.item, _what(key), values)
            for key, values in sorted(self._clashing.items())
            if key.kind in ("grade", "gold", "severe", "ranks")
        ]

    @property
    def raters(self) -> set[str]:
        """The raters who ever graded the task or were sent it, even if they have been withdrawn."""
        graded = {update.rater for record in self.records for update in record.updates if update.rater}
        return graded | {packet.rater for packet in self.as_given.packets}

    @cached_property
    def items(self) -> set[str]:
        """The items that have a grade or a settled value, dropped ones too."""
        return set(self.as_given.settled).union(*self.as_given.grades.values())

    @cached_property
    def withdrawn_raters(self) -> set[str]:
        """The raters who had grades in this task, and now have none."""
        return {key.rater for key in self._held if key.kind == "grade"} - self.as_given.grades.keys()

    def has_replaced(self, key: Key, value: Value) -> bool:
        """Returns whether someone knowingly changed or withdrew this value, which must not be the present one."""
        return value in self._held.get(key, ()) and key not in self._clashing

    def record_of(self, new: Gold, by: str, stated: Collection[Key], given_at: Mapping[Key, int]) -> GoldRecord | None:
        """Returns the record that makes the gold `new`, if it needs one. It ends any clash over a `stated` value."""
        before, after = values_of(self.as_given), values_of(new)
        # Recorded even if the value is the same, so that a save from in between cannot change it later.
        newer = {key: None for key, time in given_at.items() if time > self.given_at.get(key, 0)}
        changed = {
            key: after.get(key)
            for key in after | before | dict.fromkeys(stated) | newer
            if before.get(key) != after.get(key) or key in newer or (key in stated and key in self._clashing)
        }
        packets = new.packets[len(self.as_given.packets) :]
        if not changed and not packets:
            return None
        # Times order the records, and the last may come from a machine whose clock ran ahead.
        time = max([now(), *(record.time + timedelta.resolution for record in self.records)])
        superseded = {parent for record in self.records for parent in record.parents}
        parents = tuple(record.id for record in self.records if record.id not in superseded)
        return GoldRecord(secrets.token_hex(8), self.task, time, by, parents, as_updates(changed, given_at), packets)

    @cached_property
    def _held(self) -> dict[Key, set[Value]]:
        """Every value that each key has had."""
        held: defaultdict[Key, set[Value]] = defaultdict(set)
        for record in self._steps:
            for key, value in record.values():
                held[key].add(value)
        return held

    @cached_property
    def _clashing(self) -> dict[Key, list[ClashingValue]]:
        ancestors: dict[str, set[str]] = {}
        latest: defaultdict[Key, dict[str, ClashingValue]] = defaultdict(dict)
        last_saves: dict[Key, str] = {}
        for record in self._steps:
            known = set(record.parents).union(*(ancestors.get(parent, ()) for parent in record.parents))
            ancestors[record.id] = known
            # A rater's newer edit replaces their older one, whoever imported each.
            for key in record.given_at:
                if key in last_saves:
                    latest[key].pop(last_saves[key], None)
                last_saves[key] = record.id
            for key, value in record.values():
                unknown = {writer: earlier for writer, earlier in latest[key].items() if writer not in known}
                latest[key] = unknown | {record.id: ClashingValue(record.time, record.by, value)}
        return {
            key: list(by_record.values())
            for key, by_record in latest.items()
            if len({written.value for written in by_record.values()}) > 1
        }


def _without_older_edits(records: Iterable[GoldRecord]) -> tuple[list[GoldRecord], dict[Key, int]]:
    """Returns the records less their outdated edits, and the time of each value's newest edit in a rater's save.

    A colleague may have imported an older save after the newer was imported here.
    """
    kept: list[GoldRecord] = []
    newest: dict[Key, int] = {}
    for record in records:
        given_at = record.given_at
        older = {key for key, time in given_at.items() if time < newest.get(key, 0)}
        newest |= {key: time for key, time in given_at.items() if key not in older}
        if older:
            current = {key: value for key, value in record.values() if key not in older}
            record = replace(record, updates=as_updates(current, given_at))
        kept.append(record)
    return kept, newest


def _oldest_first(record: GoldRecord) -> tuple[datetime, str]:
    return record.time, record.id


def _what(key: Key) -> str:
    return GRADE_BY + key.rater if key.kind == "grade" else key.kind


def _changes(record: GoldRecord, key: Key, old: Any, new: Any) -> list[GoldChange]:
    """Returns the history's rows for a changed value. A first grade, a flaw mark or a comment has none."""
    if key.kind == "ranks":
        rows = list(zip(("rank_low", "rank_high"), old or (None, None), new or (None, None), strict=True))
    elif key.kind in ("gold", "severe") or (key.kind == "grade" and old is not None):
        rows = [(_what(key), old, new)]
    else:
        return []
    return [
        GoldChange(record.time, record.by, key.item, what, before, after)
        for what, before, after in rows
        if before != after
    ]


def load_gold(vault: Vault, task: str) -> Gold:
    """Returns a task's gold, which is empty until someone has graded it."""
    return load_log(vault, task).gold


def load_log(vault: Vault, task: str) -> GoldLog:
    vault.require(["gold"], "read grades, and so cannot score")
    records = []
    # Version 1 is still there in a workspace that cannot be migrated.
    with suppress(FileNotFoundError):
        records.append(open_as_record(vault, _folder(vault, task).with_suffix(".age")))
    records += (open_record(vault, path) for path in _folder(vault, task).glob("[!.]*.age"))
    if vault.release:
        held = set(released_tasks(vault, vault.release)[task].gold_records)
        records = [record for record in records if record.id in held]
        if held - {record.id for record in records}:
            raise JudgementBenchError(
                f'{_folder(vault, task)} lacks a record of release "{vault.release.name}". Restore it from git, or '
                "have the release's author commit it."
            )
    return GoldLog(task, records)


def save_gold(
    change: Transaction,
    log: GoldLog,
    new: Gold,
    stated: Collection[Key] = (),
    given_at: Mapping[Key, int] | None = None,
) -> None:
    """Records how `new` differs from `log.as_given`, if it does. `stated` are values given anew, changed or not."""
    if record := log.record_of(new, change.vault.user_name, stated, given_at or {}):
        path = _folder(change.vault, record.task) / f"{secrets.token_hex(8)}.age"
        change.seal({path: GOLD_RECORD.encode(record)})


def record_paths(vault: Vault) -> list[Path]:
    return sorted(filter(vault.may_open, (vault.workspace.root / "gold").glob("*/[!.]*.age")))


def folders_with_lost_records(vault: Vault) -> list[Path]:
    folders = []
    for folder, paths in groupby(record_paths(vault), key=lambda path: path.parent):
        # Damage is reported by whatever opens the record.
        with suppress(JudgementBenchError):
            records = [open_record(vault, path) for path in paths]
            if {parent for record in records for parent in record.parents} - {record.id for record in records}:
                folders.append(folder)
    return folders


def open_record(vault: Vault, path: Path) -> GoldRecord:
    record = open_as_record(vault, path) if path.name.endswith(KEPT_SUFFIX) else vault.open(path, GOLD_RECORD)
    if path.parent != (proper := _folder(vault, record.task)):
        raise JudgementBenchError(f"{path} holds another task's grades. Move it to {proper}.")
    return record


def _folder(vault: Vault, task: str) -> Path:
    return vault.workspace.root / "gold" / task_stem(vault, task)
