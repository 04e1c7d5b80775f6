"""Gold on the disk: a file `gold/TASK/RANDOM.age` for each record, so that two people's changes merge in git."""

import secrets
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from judgementbench.core.errors import JudgementBenchError
from judgementbench.store import Format, Vault
from judgementbench.store.gold.log import GoldLog
from judgementbench.store.gold.records import GoldRecord, Key
from judgementbench.store.gold.state import Gold
from judgementbench.store.gold.version_1 import KEPT_SUFFIX, open_as_record
from judgementbench.store.release_vault import ReleaseVault
from judgementbench.store.task_names import task_stem
from judgementbench.store.transaction import Transaction

GOLD_RECORD = Format("gold", 4, GoldRecord, if_lost="import its grades again")


def load_gold(vault: Vault, task: str) -> Gold:
    """A task's gold, which is empty until someone has graded it."""
    return load_log(vault, task).gold


def load_log(vault: Vault, task: str) -> GoldLog:
    vault.require(["gold"], "read grades, and so cannot score")
    records = []
    # Version 1 is still there in a workspace that cannot be migrated.
    with suppress(FileNotFoundError):
        records.append(open_as_record(vault, _folder(vault, task).with_suffix(".age")))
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
    """Record how `new` differs from `log.as_given`, if it does. `stated` are values given anew, changed or not."""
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
