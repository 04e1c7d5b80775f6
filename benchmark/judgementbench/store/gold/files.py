"""Gold on the disk: a file `gold/TASK/RANDOM.age` for each record, so that two people's changes merge in git."""

import secrets
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.workspace import file_stem
from judgementbench.store import Format, Vault
from judgementbench.store.gold.log import GoldLog
from judgementbench.store.gold.records import GoldRecord, Key
from judgementbench.store.gold.state import Gold
from judgementbench.store.gold.version_1 import GOLD_V1, open_as_record
from judgementbench.store.release_vault import ReleaseVault
from judgementbench.store.transaction import Transaction

GOLD_RECORD = Format("gold", 3, GoldRecord, if_lost="import its grades again")


def load_gold(vault: Vault, task: str) -> Gold:
    """A task's gold, which is empty until someone has graded it."""
    return load_log(vault, task).gold


def load_log(vault: Vault, task: str) -> GoldLog:
    vault.require(["gold"], "read grades, and so cannot score")
    records = []
    # This comes first, as a migration writes the new file before it deletes the old.
    with suppress(FileNotFoundError):
        records.append(open_as_record(vault, GOLD_V1.path(vault, task)))
    records += (open_record(vault, path) for path in _folder(vault, task).glob("[!.]*.age"))
    if isinstance(vault, ReleaseVault):
        held = set(vault.tasks[task].gold_records)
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
    """Record how `new` differs from the log's gold, if it does. `stated` are values given anew, changed or not."""
    if record := log.record_of(new, change.vault.user_name, stated, given_at or {}):
        if (old := GOLD_V1.path(change.vault, log.task)).exists() and old not in change:
            migrate_gold(change)
        _add(change, record)


def migrate_gold(change: Transaction) -> None:
    """Replace each file of version 1 with a record. Do this before sealing any again, which would change its id."""
    for path in GOLD_V1.paths(change.vault):
        if path not in change:
            _add(change, open_as_record(change.vault, path))
            change.delete([path])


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
    record = vault.open(path, GOLD_RECORD)
    if path.parent != (proper := _folder(vault, record.task)):
        raise GOLD_RECORD.unreadable(path, f"holds what belongs in {proper}")
    return record


def _add(change: Transaction, record: GoldRecord) -> None:
    # Not named for its id: two clones that migrate the same file would then conflict.
    path = _folder(change.vault, record.task) / f"{secrets.token_hex(8)}.age"
    change.seal({path: GOLD_RECORD.encode(record)})


def _folder(vault: Vault, task: str) -> Path:
    return vault.workspace.root / "gold" / file_stem(task)
