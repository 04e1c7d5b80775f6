"""The record of each batched job that has a cap, from its first submission until all of its cells are done."""

import secrets
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from judgementbench.store import Format, Vault
from judgementbench.store.journal import now

_FOLDER = "runs/caps"


class CellKey(NamedTuple):
    model: str
    """Its fingerprint."""
    scaffold: str
    task: str
    repeat: int


@dataclass(frozen=True)
class CappedJob:
    id: str
    max_cost: float
    cells: tuple[tuple[CellKey, datetime], ...]
    """Each with the time from which its requests count."""
    unfinished: frozenset[CellKey]
    shows_grades: bool
    retries: bool = False
    """Whether it asks again in failed cells."""
    updated: datetime = field(default_factory=now)


CAPPED_JOB = Format("capped-job", 1, CappedJob, if_lost="give --max-cost again, for what is still to be spent")


def capped_job_paths(vault: Vault, job_id: str = "[!.]*") -> list[Path]:
    return sorted((vault.workspace.root / _FOLDER).glob(f"{job_id}-*.age"))


def load_capped_jobs(vault: Vault) -> list[CappedJob]:
    """Where a merge or a kill has left two files of one, the later counts."""
    jobs = []
    for path in capped_job_paths(vault):
        with suppress(FileNotFoundError):
            jobs.append(vault.open(path, CAPPED_JOB))
    return list({job.id: job for job in sorted(jobs, key=lambda job: job.updated)}.values())


def save_capped_job(vault: Vault, job: CappedJob) -> None:
    """In a new file, so that two people's work merges in git. One with no unfinished cell is deleted."""
    earlier = capped_job_paths(vault, job.id)
    if job.unfinished:
        path = vault.workspace.root / _FOLDER / f"{job.id}-{secrets.token_hex(4)}.age"
        vault.seal({path: CAPPED_JOB.encode(replace(job, updated=now()))})
    for path in earlier:
        path.unlink(missing_ok=True)
