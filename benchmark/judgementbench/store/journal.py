"""Journals, each of which holds what one model was asked about one task, and the files that they are kept in."""

from __future__ import annotations

import os
import secrets
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.files import PARTIAL_SUFFIX
from judgementbench.core.names import is_side_job_id
from judgementbench.core.records import Acceptance, Call, Cause, Entry, Model, Reply, Stop
from judgementbench.store.journal_records import (
    JOURNAL_FILE,
    Attempt,
    CellRequest,
    DeferredRequest,
    Disclosure,
    Dispatch,
    JournalFile,
    ModelDetails,
    Record,
    Route,
)
from judgementbench.store.keys import GOLD_SUFFIX
from judgementbench.store.task_names import task_stem
from judgementbench.store.vault import Vault

FOLDER = "runs/journal"
PREFIX_LENGTH = 12


class FileCheck(NamedTuple):
    size: int
    crc: int


def file_paths(vault: Vault) -> list[Path]:
    return sorted(filter(vault.may_open, (vault.workspace.root / FOLDER).glob("*/[!.]*.age")))


def may_open_journal(vault: Vault, task: str) -> bool:
    return vault.may_open(task_folder(vault, task) / "any.age")


def side_job_ids(vault: Vault) -> list[str]:
    return sorted(path.name for path in (vault.workspace.root / FOLDER).glob("*") if is_side_job_id(path.name))


def _task_files(vault: Vault, task: str, prefix: str = "") -> list[Path]:
    """Returns a task's files that the user's key is for, by name, less hidden ones such as interrupted writes leave."""
    folder = task_folder(vault, task)
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 - a Path for each of many files is slow
    names = [name for name in sorted(names) if name.startswith(prefix) and name.endswith(".age") and name[0] != "."]
    return [folder / name for name in names if not name.endswith(GOLD_SUFFIX) or vault.has("gold")]


def checksums_by_prefix(
    vault: Vault, task: str, prefixes: Collection[str] | None = None
) -> dict[str, dict[str, FileCheck]]:
    """Returns the size and checksum of each of a task's files, by model and name. No file is decrypted."""
    checks: defaultdict[str, dict[str, FileCheck]] = defaultdict(dict)
    for path in _task_files(vault, task):
        prefix = path.stem[:PREFIX_LENGTH]
        if prefixes is None or prefix in prefixes:
            try:
                sealed = path.read_bytes()
            except FileNotFoundError:
                # Another process has just compacted it. The model must still be listed, and its files read.
                sealed = b""
            checks[prefix][path.name] = FileCheck(len(sealed), zlib.crc32(sealed))
    return dict(checks)


def _model_files(vault: Vault, model: Model) -> Iterator[Path]:
    return (vault.workspace.root / FOLDER).glob(f"*/{file_prefix(model)}-*.age")


def has_journal(vault: Vault, model: Model) -> bool:
    """Returns whether any request has been sent or exported for a model, under these settings."""
    return any(_model_files(vault, model))


def attempts_by(vault: Vault, model: Model) -> Iterator[Attempt]:
    """Yields a model's attempts on every task, in no order. One may come twice, or not at all during a compaction."""
    for path in filter(vault.may_open, _model_files(vault, model)):
        with suppress(FileNotFoundError):
            yield from open_file(vault, path).attempts


def open_file(vault: Vault, path: Path) -> JournalFile:
    file = vault.open(path, JOURNAL_FILE)
    if path.parent != (proper := task_folder(vault, file.task)):
        raise JudgementBenchError(f"{path} holds another task's replies. Move it to {proper}.")
    if not path.name.startswith(file_prefix(file.model)):
        raise JOURNAL_FILE.unreadable(path, "has been renamed, and holds another model's replies")
    return file


def file_prefix(model: Model) -> str:
    """Returns the start of the names of a model's files. It hides the model's name, which may be confidential."""
    return model.fingerprint[:PREFIX_LENGTH]


def task_folder(vault: Vault, task: str) -> Path:
    return vault.workspace.root / FOLDER / task_stem(vault, task)


def read_files(vault: Vault, task: str, prefix: str) -> dict[Path, JournalFile]:
    files: dict[Path, JournalFile] = {}
    # Another process may compact while this one reads, so list again until nothing is new.
    gone: set[Path] = set()
    while unread := sorted(set(_task_files(vault, task, prefix)) - files.keys() - gone):
        for path in unread:
            try:
                files[path] = open_file(vault, path)
            except FileNotFoundError:
                gone.add(path)
    return files


class Journal:
    """Everything that one model was asked about one task."""

    def __init__(self, vault: Vault, task: str, model: Model, files: dict[Path, JournalFile]) -> None:
        self.task = task
        self.model = model
        self.unsealed: list[Record] = []
        self._vault = vault
        self._paths = list(files)
        self._announced: dict[str, Attempt] = {}
        self._identities: dict[tuple[str, str], str] = {}
        # A kill during compaction, or a git merge, leaves a record in two files.
        disclosures = {disclosure.id: disclosure for file in files.values() for disclosure in file.visits}
        attempts: dict[str, Attempt] = {}
        for attempt in (attempt for file in files.values() for attempt in file.attempts):
            if attempt.id not in attempts or attempts[attempt.id].is_abandoned:
                attempts[attempt.id] = attempt
        dispatches = {dispatch.id: dispatch for file in files.values() for dispatch in file.dispatches}
        self.disclosures = sorted(disclosures.values(), key=_oldest_first)
        self.dispatches: list[Dispatch] = []
        self._deferred: defaultdict[str, list[tuple[Dispatch, DeferredRequest]]] = defaultdict(list)
        for dispatch in sorted(dispatches.values(), key=_oldest_first):
            self._index_dispatch(dispatch)
        self.attempts: list[Attempt] = []
        self._by_call: defaultdict[str, list[Attempt]] = defaultdict(list)
        self._by_request: defaultdict[str, list[Attempt]] = defaultdict(list)
        self._set_aside: dict[str, Reply] = {}
        for attempt in _with_acceptance(sorted(attempts.values(), key=_oldest_first)):
            self._index(attempt)

    @classmethod
    def open(cls, vault: Vault, task: str, model: Model) -> Journal:
        return cls(vault, task, model, read_files(vault, task, file_prefix(model)))

    @property
    def cell_requests(self) -> list[CellRequest]:
        """The cells that were asked for, oldest first."""
        return [request for disclosure in self.disclosures for request in disclosure.enrolments]

    @property
    def details(self) -> ModelDetails:
        """The details that were known of the model when it was last sent the task."""
        return next((sent.facts for sent in reversed(self.disclosures) if sent.sends), ModelDetails())

    @property
    def file_names(self) -> list[str]:
        return [path.name for path in self._paths]

    @property
    def is_compact(self) -> bool:
        """Whether the journal has at most one file that needs gold access, and one that does not."""
        levels = {path.name.endswith(GOLD_SUFFIX) for path in self._paths}
        return len(self._paths) == len(levels) and not self.unsealed

    @property
    def entries(self) -> set[Entry]:
        """The entries that were requested, or that paid for a call."""
        return {request.entry for request in self.cell_requests} | {attempt.entry for attempt in self.attempts}

    def replies_to(self, call: Call) -> list[tuple[int, Reply]]:
        """Returns the replies to a call, oldest first, each with the number of the ask that drew it."""
        attempts = self.attempts_at(call)
        replies = [(attempt.ask, attempt.reply) for attempt in attempts if attempt.reply]
        # Otherwise a re-ask that the provider will never take would keep the earlier reply from counting.
        if replies and (last := attempts[-1]).ask > 1 and last.fault and last.fault.cause == Cause.REJECTED:
            replies.append((last.ask, Reply("", Stop.REJECTED)))
        return replies

    def attempts_at(self, call: Call) -> Sequence[Attempt]:
        """Returns the attempts at a call, oldest first."""
        return self._by_call.get(self.identity_of(call), ()) if self.attempts else ()

    def pending(self, call: Call) -> tuple[Dispatch, DeferredRequest] | None:
        """Returns the latest request for this call whose result is still to come."""
        for dispatch, request in reversed(self.deferred_at(call)):
            attempts = self.attempts_at(call)
            replies = sum(attempt.reply is not None for attempt in attempts)
            if replies == request.replies_before and not self.results_of(request):
                return dispatch, request
        return None

    def deferred_at(self, call: Call) -> Sequence[tuple[Dispatch, DeferredRequest]]:
        """Returns the requests for a call that were batched or exported, oldest first."""
        return self._deferred.get(self.identity_of(call), ()) if self.dispatches else ()

    def unsettled(self, batch_id: str) -> list[DeferredRequest]:
        """Returns the requests of a batch that have no result."""
        return [request for request in self.batched(batch_id) if not self.results_of(request)]

    def batched(self, batch_id: str) -> list[DeferredRequest]:
        dispatches = (sent for sent in self.dispatches if sent.route is Route.BATCH and sent.group == batch_id)
        return [request for dispatch in dispatches for request in dispatch.requests]

    def results_of(self, request: DeferredRequest) -> list[Attempt]:
        """Returns a request's results: several only if a better one came after all, such as a reply after a fault."""
        return self._by_request.get(request.id, [])

    def pending_in_batches(self) -> Iterator[tuple[str, DeferredRequest]]:
        """Yields each batched request that has no result, with the id of its batch."""
        for dispatch in (dispatch for dispatch in self.dispatches if dispatch.route is Route.BATCH):
            yield from ((dispatch.group, request) for request in dispatch.requests if not self.results_of(request))

    def set_aside(self, call: Call) -> Reply | None:
        """Returns any reply to a call that another model gave, and that does not count."""
        return self._set_aside.get(self.identity_of(call)) if self._set_aside else None

    def identity_of(self, call: Call) -> str:
        key = call.draw.task, call.content
        if key not in self._identities:
            self._identities[key] = call.identity(self.model)
        return self._identities[key]

    def announce(self, attempt: Attempt) -> None:
        """Notes a request that is about to be sent, for the next `seal`. Its result is added under the same id."""
        self._announced[attempt.id] = attempt

    def withdraw(self, attempt: Attempt) -> None:
        """Leaves an announced request out of later seals: it is on the disk, or will not be sent after all."""
        self._announced.pop(attempt.id, None)

    def is_announcing(self, attempt: Attempt) -> bool:
        """Returns whether an attempt was announced, and is not on the disk yet."""
        return attempt.id in self._announced

    def add(self, record: Record) -> None:
        """Notes a record. It is only in memory until `seal` or `compact` succeeds."""
        if isinstance(record, Disclosure):
            self.disclosures.append(record)
        elif isinstance(record, Dispatch):
            self._index_dispatch(record)
        else:
            if earlier := self._by_call[record.call]:
                # Times order a call's attempts, and the last may come from a machine whose clock ran ahead.
                record = replace(record, time=max(record.time, earlier[-1].time + timedelta.resolution))
            self._index(record)
        self.unsealed.append(record)

    def seal(self) -> None:
        """Writes the unsealed records to a new file. Another thread may `add` meanwhile."""
        records, announced = list(self.unsealed), list(self._announced.values())
        self._write([*records, *announced])
        del self.unsealed[: len(records)]
        for attempt in announced:
            self.withdraw(attempt)

    def compact(self) -> None:
        """Replaces this journal's files with as few as can be. The old go only once the new are on the disk."""
        old = list(self._paths)
        if not self.is_compact:
            self._write([*self.disclosures, *self.dispatches, *self.attempts])
            self.unsealed.clear()
            del self._paths[: len(old)]
            left_by_kills = task_folder(self._vault, self.task).glob(f".{file_prefix(self.model)}-*{PARTIAL_SUFFIX}")
            # The old files go last, so that after a kill there is still a reason to compact.
            for path in [*left_by_kills, *old]:
                # Windows will not delete a file that a reader holds. A record in two files is harmless.
                with suppress(PermissionError):
                    path.unlink(missing_ok=True)

    def _index(self, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        if attempt.request:
            self._by_request[attempt.request].append(attempt)
        if attempt.reply and attempt.from_another_model and attempt.is_set_aside(self._accepted):
            self._set_aside[attempt.call] = attempt.reply
        else:
            self._by_call[attempt.call].append(attempt)

    @cached_property
    def _accepted(self) -> frozenset[str]:
        return self._vault.live.workspace.config.served_as(self.model.id)

    def _index_dispatch(self, dispatch: Dispatch) -> None:
        self.dispatches.append(dispatch)
        for request in dispatch.requests:
            self._deferred[request.call].append((dispatch, request))

    def _write(self, records: Sequence[Record]) -> None:
        stem = f"{file_prefix(self.model)}-{secrets.token_hex(8)}"
        by_path = defaultdict(list)
        for record in records:
            suffix = GOLD_SUFFIX if record.needs_gold else ".age"
            by_path[task_folder(self._vault, self.task) / (stem + suffix)].append(record)
        self._vault.seal({path: JOURNAL_FILE.encode(self._file_of(its)) for path, its in by_path.items()})
        self._paths += by_path

    def _file_of(self, records: Sequence[Record]) -> JournalFile:
        return JournalFile(
            self.task,
            self.model,
            tuple(record for record in records if isinstance(record, Disclosure)),
            tuple(record for record in records if isinstance(record, Attempt)),
            tuple(record for record in records if isinstance(record, Dispatch)),
        )


def open_journals(vault: Vault, task: str, prefix: str = "") -> Iterator[Journal]:
    """Yields every model's journal for a task, or only those whose files start with `prefix`."""
    by_model: defaultdict[str, dict[Path, JournalFile]] = defaultdict(dict)
    for path, file in read_files(vault, task, prefix).items():
        by_model[file.model.fingerprint][path] = file
    for files in by_model.values():
        yield Journal(vault, task, next(iter(files.values())).model, files)


def _with_acceptance(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Marks each reply that settled its call: it was complete, and no stricter release has asked again since."""
    marked, next_asks = [], dict[str, int]()
    for attempt in reversed(attempts):
        if attempt.reply and attempt.complete and next_asks.get(attempt.call, 0) <= attempt.ask:
            acceptance = Acceptance.CHECKED if attempt.expected else Acceptance.UNCHECKED
            attempt = replace(attempt, reply=replace(attempt.reply, acceptance=acceptance))
        marked.append(attempt)
        next_asks[attempt.call] = attempt.ask
    return marked[::-1]


def _oldest_first(record: Record) -> tuple[datetime, str]:
    return record.time, record.id
