"""The records of work sent in batches: each batch at a provider, and each batched job that has a cap.

A batch is recorded from the intent to submit it until it is deleted at the provider, and a capped job from its first
submission until all of its cells are done. Each change makes a new file, so that two people's work merges in git.
"""

from __future__ import annotations

import secrets
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from judgementbench.core.records import Fault, Model
from judgementbench.store.journal_records import now
from judgementbench.store.vault import Format, RecordFolder, Vault


class Stage(StrEnum):
    """The stages of a batch, in order. Each is sealed before the step that follows it is taken."""

    PLANNED = "planned"
    """Its requests are being recorded in the journals. Nothing has been sent."""
    SUBMITTING = "submitting"
    """The provider may or may not have it."""
    SUBMITTED = "submitted"
    COLLECTED = "collected"
    """Every request's result is in the journals, so the provider's copies may go."""
    CLOSED = "closed"


@dataclass(frozen=True)
class Batch:
    id: str
    name: str
    """What the user called its model."""
    model: Model
    tasks: tuple[str, ...]
    """A request's id holds its task's place in this list."""
    requests: int
    size: int
    """The size of its requests, in bytes."""
    queued: int
    """The size of the model's batches that had not ended when it was submitted, itself included."""
    estimate: float | None
    account: str
    """A digest of the address and the API key. Only that account can tell that it was never submitted."""
    by: str
    stage: Stage = Stage.PLANNED
    remote_id: str | None = None
    fault: Fault | None = None
    """The commonest fault, if any of its requests failed."""
    scaffolds: tuple[str, ...] = ()
    was_cancelled: bool = False
    created: datetime = field(default_factory=now)
    updated: datetime = field(default_factory=now)

    @property
    def is_pending(self) -> bool:
        return self.stage not in (Stage.COLLECTED, Stage.CLOSED)


BATCHES = RecordFolder(
    "runs/batches", Format("batch", 1, Batch, if_lost="give its calls up with `jb batch cancel --abandon`"), "[!.]*-*"
)


def save_batch(vault: Vault, batch: Batch, **changes: Any) -> Batch:
    """Seals and returns the batch with the changes. Its earlier files go once the new one is on the disk."""
    changed, earlier = replace(batch, **changes, updated=now()), BATCHES.paths(vault, f"{batch.id}-*")
    vault.seal(BATCHES.pack(vault, changed, f"{batch.id}-{secrets.token_hex(4)}"))
    for path in earlier:
        with suppress(OSError):
            path.unlink()
    return changed


def load_batches(vault: Vault, batch_id: str = "[!.]*") -> list[Batch]:
    """Returns the batches, oldest first, each at the furthest stage that it has reached."""
    files: dict[Path, Batch | None] = {}
    # Another process may replace a file while this one reads, so list again until nothing is new.
    while unread := [path for path in BATCHES.paths(vault, f"{batch_id}-*") if path not in files]:
        for path in unread:
            files[path] = None
            with suppress(FileNotFoundError):
                files[path] = vault.open(path, BATCHES.format)
    in_order = sorted(filter(None, files.values()), key=lambda batch: (list(Stage).index(batch.stage), batch.updated))
    return sorted({batch.id: batch for batch in in_order}.values(), key=lambda batch: batch.created)


def open_batches(vault: Vault, model: Model | None = None) -> list[Batch]:
    """Returns the batches that are not closed: of one model, or of all."""
    return [batch for batch in load_batches(vault) if batch.stage != Stage.CLOSED and model in (None, batch.model)]


def queued_bytes(vault: Vault, model: Model) -> int:
    return sum(batch.size for batch in open_batches(vault, model) if batch.is_pending)


class CellKey(NamedTuple):
    model: str
    """The model's fingerprint."""
    scaffold: str
    task: str
    repeat: int


@dataclass(frozen=True)
class CappedJob:
    id: str
    max_cost: float
    cells: tuple[tuple[CellKey, datetime], ...]
    """The job's cells, each with the time from which its requests count."""
    unfinished: frozenset[CellKey]
    shows_grades: bool
    retries: bool = False
    """Whether it asks again in failed cells."""
    updated: datetime = field(default_factory=now)


CAPPED_JOBS = RecordFolder(
    "runs/caps",
    Format("capped-job", 1, CappedJob, if_lost="give --max-cost again, for what is still to be spent"),
    "[!.]*-*",
)


def load_capped_jobs(vault: Vault) -> list[CappedJob]:
    """Returns the capped jobs. Where a merge or a kill has left two files of one, the later counts."""
    jobs = []
    for path in CAPPED_JOBS.paths(vault):
        with suppress(FileNotFoundError):
            jobs.append(vault.open(path, CAPPED_JOBS.format))
    return list({job.id: job for job in sorted(jobs, key=lambda job: job.updated)}.values())


def save_capped_job(vault: Vault, job: CappedJob) -> None:
    """Seals a job in a new file and deletes its earlier ones. A job with no unfinished cell is only deleted."""
    earlier = CAPPED_JOBS.paths(vault, f"{job.id}-*")
    if job.unfinished:
        vault.seal(CAPPED_JOBS.pack(vault, replace(job, updated=now()), f"{job.id}-{secrets.token_hex(4)}"))
    for path in earlier:
        path.unlink(missing_ok=True)
