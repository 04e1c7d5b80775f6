"""Caches, sealed, what was worked out from each model's journal for a task. Deleting the cache changes nothing.

When much is out of date, worker processes rebuild it on every core.
"""

import gc
import logging
import os
import signal
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.files import write_files
from judgementbench.core.hashing import digest
from judgementbench.core.records import Task
from judgementbench.core.workspace import Workspace
from judgementbench.providers.prices import PRICE_LIST_VERSION
from judgementbench.running.cell_replay import TaskReplayer
from judgementbench.running.cells import READER_VERSION
from judgementbench.scaffolds.guidance import NoLesson
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.store.journal import FileCheck, Journal, checksums_by_prefix, file_prefix, open_journals
from judgementbench.store.keys import CACHE, TASKS_ONLY_CACHE, Identity
from judgementbench.store.task_names import task_stem
from judgementbench.store.vault import CacheMemory, Format, Vault

T = TypeVar("T")
FileChecks = Mapping[str, FileCheck]

WORTH_WORKERS = 4_000_000
"""The bytes of journal that take about as long to read as several workers take to start."""

_IDLE_SECONDS = 10
"""The idle time after which a worker exits, even if its parent was killed."""
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"}
"""A worker's variables. The second keeps it from importing the user's files, such as a select.py where jb runs."""


@dataclass(frozen=True)
class CachedView(Generic[T]):
    """Something that is worked out from a journal, and the folder that it is kept in."""

    folder: str
    """The folder's name within the cache."""
    record: Any
    """The type T."""
    build: Callable[[TaskReplayer, Journal], T]


@dataclass(frozen=True)
class CachedPart:
    """One model's share of a file, so that running a new model leaves the others' in place."""

    key: str
    models: list[str]
    scaffolds: list[str]
    """With `models`, the names whose definitions are in the key."""
    content: str | None
    """The records as JSON, parsed only when wanted. None if a plug-in kind, which has no version, made them."""


@dataclass(frozen=True)
class _Listing:
    """The checks of a task's journal files, by the model's prefix, from before any of them was read."""

    wanted: Mapping[str, FileChecks]
    every: Mapping[str, FileChecks]
    """Those too of the models that stages name, on whose replies a compound's cell depends."""


_FORMAT = Format("cache", 2, dict[str, CachedPart], if_lost="run the command again")


class JournalCache(Generic[T]):
    def __init__(self, vault: Vault, library: ScaffoldLibrary, view: CachedView[T]) -> None:
        self._vault = vault
        self._library = library
        self._view = view
        self._adapter: TypeAdapter[list[T]] = _list_adapter(view.record)
        self._model_key = cache(self._digest_model)
        self._scaffold_key = cache(self._digest_scaffold)
        self._stage_prefixes = cache(self._prefixes_of_stages)

    def read(self, tasks: Sequence[Task], prefixes: Collection[str] | None = None) -> Iterator[list[T]]:
        """Yields, for each task in turn, a record for each model, or only for those with these file prefixes."""
        files = {task.id: self._list(task, prefixes) for task in tasks}
        stored = {task.id: self._open(task) for task in tasks}
        unread = {task.id: self._unread_bytes(task, files[task.id], stored[task.id]) for task in tasks}
        refresh = partial(_refresh, self._vault.workspace.root, self._vault.identity.path, self._view, prefixes)
        with in_workers(refresh, self._for_workers(tasks, unread)) as wait_for:
            for task in tasks:
                parts = stored.pop(task.id)
                if wait_for(task):
                    parts = self._open(task)
                parts = self._updated(task, files[task.id], parts)
                yield [
                    record for prefix in files[task.id].wanted for record in self._records(task, prefix, parts[prefix])
                ]

    def refresh(self, task: Task, prefixes: Collection[str] | None) -> None:
        self._updated(task, self._list(task, prefixes), self._open(task))

    def _list(self, task: Task, prefixes: Collection[str] | None) -> _Listing:
        if prefixes is None:
            return _Listing(every := checksums_by_prefix(self._vault, task.id), every)
        of_stages = (prefix for name in self._library.names for prefix in self._stage_prefixes(name))
        every = checksums_by_prefix(self._vault, task.id, {*prefixes, *of_stages})
        return _Listing({prefix: checks for prefix, checks in every.items() if prefix in prefixes}, every)

    def _prefixes_of_stages(self, scaffold: str) -> list[str]:
        return [file_prefix(self._vault.workspace.config.model(name)) for name in self._library.stage_models(scaffold)]

    def _for_workers(self, tasks: Sequence[Task], unread: Mapping[str, int]) -> list[Task]:
        return [task for task in tasks if unread[task.id]] if sum(unread.values()) > WORTH_WORKERS else []

    def _records(self, task: Task, prefix: str, part: CachedPart) -> list[T]:
        if part.content is not None:
            return self._adapter.validate_json(part.content)
        replayer = TaskReplayer(self._vault, self._library, task)
        return [self._view.build(replayer, journal) for journal in open_journals(self._vault, task.id, prefix)]

    def _unread_bytes(self, task: Task, files: _Listing, parts: Mapping[str, CachedPart]) -> int:
        return sum(file.size for prefix in self._outdated(task, files, parts) for file in files.wanted[prefix].values())

    def _outdated(self, task: Task, files: _Listing, parts: Mapping[str, CachedPart]) -> Iterator[str]:
        for prefix, checks in files.wanted.items():
            part = parts.get(prefix)
            if part is None or part.key != self._key(task, checks, files, part.models, part.scaffolds):
                yield prefix

    def _updated(self, task: Task, files: _Listing, parts: dict[str, CachedPart]) -> dict[str, CachedPart]:
        replayer = TaskReplayer(self._vault, self._library, task)
        built = {prefix: self._build(replayer, task, prefix, files) for prefix in self._outdated(task, files, parts)}
        if built:
            self._save(task, parts | built)
        return parts | built

    def _build(self, replayer: TaskReplayer, task: Task, prefix: str, files: _Listing) -> CachedPart:
        journals = list(open_journals(self._vault, task.id, prefix))
        entries = {entry for journal in journals for entry in journal.entries}
        entries |= {attempt.part.entry for journal in journals for attempt in journal.attempts if attempt.part}
        scaffolds = sorted({entry.scaffold for entry in entries})
        named = (model for scaffold in scaffolds for model in self._library.stage_models(scaffold))
        models, checks = sorted({*(entry.model for entry in entries), *named}), files.wanted[prefix]
        content = None
        if not any(map(self._library.is_plug_in, scaffolds)):
            records = [self._view.build(replayer, journal) for journal in journals]
            content = self._adapter.dump_json(records).decode()
        # The files may have changed since they were listed, and the key must be of those that were read.
        read = {name: checks.get(name, FileCheck(0, 0)) for journal in journals for name in journal.file_names}
        return CachedPart(self._key(task, read, files, models, scaffolds), models, scaffolds, content)

    def _key(
        self, task: Task, checks: FileChecks, files: _Listing, models: Sequence[str], scaffolds: Sequence[str]
    ) -> str:
        """Returns a digest of all that a part comes from. A journal file never changes, so a checksum shows damage."""
        definitions = [*map(self._model_key, models), *map(self._scaffold_key, scaffolds)]
        wordings = [wording.fingerprint for wording in task.wordings]
        of_stages = [files.every.get(prefix) for name in scaffolds for prefix in self._stage_prefixes(name)]
        return digest(READER_VERSION, PRICE_LIST_VERSION, task.id, wordings, checks, of_stages, definitions)

    def _digest_model(self, name: str) -> str:
        config = self._vault.workspace.config
        accepted = self._vault.live.workspace.config.served_as(config.model_id(name))
        return digest(config.model(name).fingerprint, repr(config.about(name).prices), sorted(accepted))

    def _digest_scaffold(self, name: str) -> str:
        if not self._library.is_pinned(name):
            return "absent"
        if self._library.is_earlier(name):
            return "earlier"
        if self._library.fault(name):
            return "faulty"
        lessons = (kind.bound_guidance.lesson for kind in self._library.kinds(name))
        lacks = [lesson.reason for lesson in lessons if isinstance(lesson, NoLesson)]
        return digest(repr(self._library.get(name)), self._library.fingerprint(name), lacks)

    def _path(self, task: Task) -> Path:
        cache_folder = CACHE if self._vault.has("gold") else TASKS_ONLY_CACHE
        return self._vault.workspace.root / cache_folder / self._view.folder / f"{task_stem(self._vault, task.id)}.age"

    def _open(self, task: Task) -> dict[str, CachedPart]:
        with suppress(JudgementBenchError, OSError):
            return self._vault.open(self._path(task), _FORMAT)
        return {}

    def _save(self, task: Task, parts: dict[str, CachedPart]) -> None:
        ignore_file = self._vault.workspace.root / CACHE / ".gitignore"
        # A workspace that cannot be written can still be read.
        with suppress(JudgementBenchError):
            if not ignore_file.exists():
                write_files({ignore_file: b"*\n"})
            self._vault.seal({self._path(task): _FORMAT.encode(parts)})


class MemoryCache(JournalCache[T]):
    """The cache of a process that stays open and must write nothing.

    It starts from the cache on disk, and keeps in the vault's memory what it adds and what it parses.
    """

    def __init__(self, vault: Vault, library: ScaffoldLibrary, view: CachedView[T], memory: CacheMemory) -> None:
        super().__init__(vault, library, view)
        self._files, self._parsed = memory.files, memory.parsed

    def _open(self, task: Task) -> dict[str, CachedPart]:
        if self._path(task) not in self._files:
            self._save(task, super()._open(task))
        return dict(self._files[self._path(task)])

    def _save(self, task: Task, parts: dict[str, CachedPart]) -> None:
        self._files[self._path(task)] = parts

    def _records(self, task: Task, prefix: str, part: CachedPart) -> list[T]:
        place = self._view.folder, task.id, prefix
        if place not in self._parsed or self._parsed[place][0] != part.key:
            self._parsed[place] = part.key, super()._records(task, prefix, part)
        return self._parsed[place][1]

    def _for_workers(self, tasks: Sequence[Task], unread: Mapping[str, int]) -> list[Task]:
        """Returns no task, as workers hand over their results on disk."""
        return []


@cache
def _list_adapter(record: Any) -> TypeAdapter[Any]:
    return TypeAdapter(list[record])


@contextmanager
def in_workers(job: Callable[[Task], None], tasks: Sequence[Task]) -> Iterator[Callable[[Task], bool]]:
    """Starts `job` on each task. Yields a function that waits for one task, and says whether its job succeeded.

    Workers only save time. Where one fails or none can start, the caller does the job, and meets any error itself.
    """
    started: dict[str, Future[None]] = {}
    with ExitStack() as cleanup:
        # A daemon process may have no children, and some systems have no semaphores.
        with suppress(AssertionError, OSError, RuntimeError):
            if pool := _pool(len(tasks)):
                cleanup.callback(pool.shutdown)
                for task in tasks:
                    started[task.id] = pool.submit(job, task)
                    cleanup.callback(started[task.id].cancel)
        yield lambda task: task.id in started and started[task.id].exception() is None


def _pool(jobs: int) -> Executor | None:
    """Returns a pool of workers, or None if one process would do as well."""
    if jobs < 2:
        return None
    # Unlike multiprocessing, loky neither forks nor runs the user's script again in each worker.
    import loky

    count = min(loky.cpu_count(), jobs)
    if count < 2:
        return None
    # loky starts helper processes of its own, which only inherit the environment.
    lacking = {name: value for name, value in _ENVIRONMENT.items() if name not in os.environ}
    os.environ.update(lacking)
    try:
        pool: Executor = loky.ProcessPoolExecutor(
            count, timeout=_IDLE_SECONDS, initializer=_prepare_worker, env=_ENVIRONMENT
        )
        # The first job starts every process that is still to start.
        pool.submit(os.getpid)
    finally:
        for name in lacking:
            del os.environ[name]
    return pool


def _prepare_worker() -> None:
    # Ctrl-C is for the parent, which lets the jobs under way finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A library's warning or log line may quote the value that caused it.
    logging.disable()
    warnings.simplefilter("ignore")
    gc.set_threshold(100_000, 50)


def _refresh(root: Path, key_file: Path, view: CachedView[Any], prefixes: Collection[str] | None, task: Task) -> None:
    """Brings one task's cache up to date, in a worker."""
    _workers_cache(root, key_file, view).refresh(task, prefixes)


@cache
def _workers_cache(root: Path, key_file: Path, view: CachedView[Any]) -> JournalCache[Any]:
    """Returns a worker's cache. The worker opens the key itself, so that no secret key passes between processes."""
    vault = Vault(Workspace.at(root), Identity.load(key_file))
    return JournalCache(vault, ScaffoldLibrary.of(vault), view)
