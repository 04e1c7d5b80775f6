"""The sealed, append-only record of every request to a model.

Each model has a journal for each task: the union of the files `runs/journal/TASK/MODEL-RANDOM.age`.
No file is ever changed. Records go into a new file as they arrive, and compaction replaces a
journal's files with one. So a kill loses nothing sealed, and two people's runs merge in git.

The fields of the records here are the stored format's, so they keep their names.
"""

from __future__ import annotations

import os
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from judgementbench.core.files import PARTIAL_SUFFIX
from judgementbench.core.kinds import is_ranking_id
from judgementbench.core.records import Call, Cause, Draw, Entry, Fault, Model, Reply, Size, Stop, Usage
from judgementbench.core.workspace import file_stem
from judgementbench.store import Format, Vault

FOLDER = "runs/journal"
_PREFIX_LENGTH = 12


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class ModelDetails:
    """What was known of a model when it was run."""

    label: str | None = None
    released: date | None = None
    host: str | None = None
    """Where its requests went, if the provider's client says."""


@dataclass(frozen=True)
class CellRequest:
    """A cell that somebody asked for. It is how a cell with no reply yet is known to be missing."""

    entry: Entry
    repeat: int
    task_fingerprint: str
    plan_fingerprint: str


@dataclass(frozen=True)
class Disclosure:
    """Records that a run asked for cells of a task. It is sealed before the task is first sent."""

    enrolments: tuple[CellRequest, ...]
    """The cells that had not been requested in this form before."""
    sends: bool
    """Whether the provider was about to be sent the task."""
    facts: ModelDetails = ModelDetails()
    time: datetime = field(default_factory=now)
    id: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass(frozen=True)
class Attempt:
    """One request, with either its reply or its fault."""

    call: str
    """The call's identity."""
    draw: Draw
    step: str
    shown: tuple[str, ...]
    """With `draw` and `step`, this lets the reply be understood even when its call is no longer planned."""
    ask: int
    """1 for the call as planned, 2 and 3 for re-asks."""
    retry: int
    """How many faults this ask had already met."""
    entry: Entry
    """The entry that paid. Any other that plans the same call shares the reply."""
    size: Size
    seconds: float
    reply: Reply | None = None
    fault: Fault | None = None
    complete: bool = False
    """Whether the reply read as complete when it arrived. Scores read it again."""
    expected: Usage | None = None
    """Its estimate, which stands in for usage that was not reported. Version 1 has none."""
    time: datetime = field(default_factory=now)
    id: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass(frozen=True)
class JournalFile:
    """The content of one file."""

    task: str
    model: Model
    visits: tuple[Disclosure, ...] = ()
    attempts: tuple[Attempt, ...] = ()


JOURNAL_FILE = Format("journal", 2, JournalFile, if_lost="use `jb run` to make its calls again")


class Journal:
    """Everything that one model was asked about one task."""

    def __init__(self, vault: Vault, task: str, model: Model, files: dict[Path, JournalFile]) -> None:
        self.task = task
        self.model = model
        self.unsealed: list[Disclosure | Attempt] = []
        self._vault = vault
        self._paths = list(files)
        self._identities: dict[tuple[str, str], str] = {}
        # A kill during compaction, or a git merge, leaves a record in two files.
        disclosures = {disclosure.id: disclosure for file in files.values() for disclosure in file.visits}
        attempts = {attempt.id: attempt for file in files.values() for attempt in file.attempts}
        self.disclosures = sorted(disclosures.values(), key=_oldest_first)
        self.attempts: list[Attempt] = []
        self._by_call: defaultdict[str, list[Attempt]] = defaultdict(list)
        for attempt in sorted(attempts.values(), key=_oldest_first):
            self._index(attempt)

    @classmethod
    def open(cls, vault: Vault, task: str, model: Model) -> Journal:
        return cls(vault, task, model, _read_files(vault, task, file_prefix(model)))

    @property
    def cell_requests(self) -> list[CellRequest]:
        """Oldest first."""
        return [request for disclosure in self.disclosures for request in disclosure.enrolments]

    @property
    def file_names(self) -> list[str]:
        return [path.name for path in self._paths]

    @property
    def is_compact(self) -> bool:
        return len(self._paths) <= 1 and not self.unsealed

    @property
    def entries(self) -> set[Entry]:
        """Those that were requested, or that paid for a call."""
        return {request.entry for request in self.cell_requests} | {attempt.entry for attempt in self.attempts}

    def replies_to(self, call: Call) -> list[tuple[int, Reply]]:
        """Oldest first, each with the number of the ask that drew it."""
        attempts = self.attempts_at(call)
        # The reply that settled the call keeps its place, even if a better reader can now read an earlier one.
        attempts = attempts[next((index for index, attempt in enumerate(attempts) if attempt.complete), 0) :]
        replies = [(attempt.ask, attempt.reply) for attempt in attempts if attempt.reply]
        # Otherwise a re-ask that the provider will never take would keep the earlier reply from counting.
        if replies and (last := attempts[-1]).ask > 1 and last.fault and last.fault.cause == Cause.REJECTED:
            replies.append((last.ask, Reply("", Stop.REJECTED)))
        return replies

    def attempts_at(self, call: Call) -> Sequence[Attempt]:
        """Oldest first."""
        return self._by_call.get(self.identity_of(call), ()) if self.attempts else ()

    def identity_of(self, call: Call) -> str:
        key = call.draw.task, call.content
        if key not in self._identities:
            self._identities[key] = call.identity(self.model)
        return self._identities[key]

    def add(self, record: Disclosure | Attempt) -> None:
        """Note a record. It is only in memory until `seal` or `compact` succeeds."""
        if isinstance(record, Disclosure):
            self.disclosures.append(record)
        else:
            if earlier := self._by_call[record.call]:
                # Times order a call's attempts, and the last may come from a machine whose clock ran ahead.
                record = replace(record, time=max(record.time, earlier[-1].time + timedelta.resolution))
            self._index(record)
        self.unsealed.append(record)

    def seal(self) -> None:
        """Write the unsealed records to a new file. Another thread may `add` meanwhile."""
        records = list(self.unsealed)
        self._write(records)
        del self.unsealed[: len(records)]

    def compact(self) -> None:
        """Replace this journal's files with one. The old go only once the new is on the disk."""
        old = list(self._paths)
        if not self.is_compact:
            self._write([*self.disclosures, *self.attempts])
            self.unsealed.clear()
            del self._paths[:-1]
            left_by_kills = _folder(self._vault, self.task).glob(f".{file_prefix(self.model)}-*{PARTIAL_SUFFIX}")
            for path in [*old, *left_by_kills]:
                # Windows will not delete a file that a reader holds. A record in two files is harmless.
                with suppress(PermissionError):
                    path.unlink(missing_ok=True)

    def _index(self, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        self._by_call[attempt.call].append(attempt)

    def _write(self, records: Sequence[Disclosure | Attempt]) -> None:
        disclosures = tuple(record for record in records if isinstance(record, Disclosure))
        file = JournalFile(
            self.task, self.model, disclosures, tuple(record for record in records if isinstance(record, Attempt))
        )
        name = f"{file_prefix(self.model)}-{secrets.token_hex(8)}.age"
        path = _folder(self._vault, self.task) / name
        self._vault.seal({path: JOURNAL_FILE.encode(file)})
        self._paths.append(path)


def _oldest_first(record: Disclosure | Attempt) -> tuple[datetime, str]:
    return record.time, record.id


def open_journals(vault: Vault, task: str, prefix: str = "") -> Iterator[Journal]:
    """Every model's journal for a task, or only those whose files start with `prefix`."""
    by_model: defaultdict[str, dict[Path, JournalFile]] = defaultdict(dict)
    for path, file in _read_files(vault, task, prefix).items():
        by_model[file.model.fingerprint][path] = file
    for files in by_model.values():
        yield Journal(vault, task, next(iter(files.values())).model, files)


def file_paths(vault: Vault) -> list[Path]:
    return sorted(filter(vault.may_open, (vault.workspace.root / FOLDER).glob("*/[!.]*.age")))


def ranking_ids(vault: Vault) -> list[str]:
    return sorted(path.name for path in (vault.workspace.root / FOLDER).glob("*") if is_ranking_id(path.name))


def _task_files(vault: Vault, task: str, prefix: str = "") -> list[Path]:
    """In order of name. Hidden files are left by interrupted writes, or by other programs."""
    folder = _folder(vault, task)
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 - a Path for each of many files is slow
    return [
        folder / name for name in sorted(names) if name.startswith(prefix) and name.endswith(".age") and name[0] != "."
    ]


def sizes_by_prefix(vault: Vault, task: str, prefixes: Collection[str] | None = None) -> dict[str, dict[str, int]]:
    """The name and size of each of a task's files, sorted by model without opening any."""
    sizes: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for path in _task_files(vault, task):
        prefix = path.stem[:_PREFIX_LENGTH]
        if prefixes is None or prefix in prefixes:
            try:
                sizes[prefix][path.name] = path.stat().st_size
            except FileNotFoundError:
                # Another process has just compacted it. The model must still be listed, and its files read.
                sizes[prefix][path.name] = 0
    return dict(sizes)


def attempts_by(vault: Vault, model: Model) -> Iterator[Attempt]:
    """A model's attempts on every task, in no order. One may come twice, or not at all during a compaction."""
    for path in filter(vault.may_open, (vault.workspace.root / FOLDER).glob(f"*/{file_prefix(model)}-*.age")):
        with suppress(FileNotFoundError):
            yield from open_file(vault, path).attempts


def open_file(vault: Vault, path: Path) -> JournalFile:
    file = vault.open(path, JOURNAL_FILE)
    if path.parent != _folder(vault, file.task) or not path.name.startswith(file_prefix(file.model)):
        raise JOURNAL_FILE.unreadable(path, "has been renamed or moved, and holds another task's or model's replies")
    return file


def file_prefix(model: Model) -> str:
    """Picks out a model's files without showing its name, which may be confidential."""
    return model.fingerprint[:_PREFIX_LENGTH]


def _folder(vault: Vault, task: str) -> Path:
    return vault.workspace.root / FOLDER / file_stem(task)


def _read_files(vault: Vault, task: str, prefix: str) -> dict[Path, JournalFile]:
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
