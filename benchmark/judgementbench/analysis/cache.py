"""Each task's cells, kept sealed so that its replies need not be read again. Deleting it changes nothing."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from judgementbench.cells import Cell
from judgementbench.errors import JudgementBenchError
from judgementbench.files import write_files
from judgementbench.hashing import digest
from judgementbench.journal import task_page_paths
from judgementbench.recorded import RECORDED
from judgementbench.records import Task
from judgementbench.scaffolds import Library
from judgementbench.vault import Format, Vault
from judgementbench.vault.access import CACHE
from judgementbench.workspace import file_stem


@dataclass(frozen=True)
class _Cached:
    sources: str
    cells: list[Cell]


_FORMAT = Format("cache", 1, _Cached, if_lost="run the command again")


class CellCache:
    def __init__(self, vault: Vault, library: Library) -> None:
        self._vault = vault
        self._library = library
        self._folder = vault.workspace.root / CACHE
        code = Path(__file__).parents[1].rglob("*.py")
        models = vault.workspace.config.model_dump(mode="json", include={"models"})
        self._shared = digest(_stamps([*code, *library.paths]), models, version("genai-prices"))

    def cells(self, task: Task, work_out: Callable[[], list[Cell]]) -> list[Cell]:
        files = [*task_page_paths(self._vault, task.id), RECORDED.path(self._vault, task.id)]
        sources = digest(self._shared, task.id, task.fingerprint, stamps := _stamps(files))
        path = self._folder / f"{file_stem(task.id)}.age"
        with suppress(JudgementBenchError, OSError):
            if (cached := self._vault.open(path, _FORMAT)).sources == sources:
                return cached.cells
        cells = work_out()
        # Another package's code can change unseen. And a workspace that cannot be written can still be read.
        if stamps and not self._library.has_loaded_plug_in:
            with suppress(JudgementBenchError):
                if not self._folder.exists():
                    write_files({self._folder / ".gitignore": b"*\n"})
                self._vault.seal({path: _FORMAT.encode(_Cached(sources, cells))})
        return cells


def _stamps(paths: Iterable[Path]) -> dict[str, tuple[int, int]]:
    stamps = {}
    for path in paths:
        with suppress(FileNotFoundError):
            stamps[str(path)] = (status := path.stat()).st_size, status.st_mtime_ns
    return stamps
