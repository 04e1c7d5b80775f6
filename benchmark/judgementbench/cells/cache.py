"""Each model's cells on a task, kept sealed so that its replies need not be read again. Deleting it changes nothing."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from judgementbench.cells.cell import Cell
from judgementbench.cells.replaying import run_cells
from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.files import write_files
from judgementbench.core.hashing import digest
from judgementbench.core.records import Task
from judgementbench.core.workspace import file_stem
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Format, Vault
from judgementbench.store.access import CACHE
from judgementbench.store.journal import files_by_prefix, open_journals

Stamps = list[tuple[str, int, int]]


@dataclass(frozen=True)
class _Part:
    """One model's, so that running a new model leaves the others' in place."""

    sources: str
    cells: list[Cell]


_FORMAT = Format("cache", 1, dict[str, _Part], if_lost="run the command again")


class CellCache:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._library = library = ScaffoldLibrary(vault.workspace)
        self._folder = vault.workspace.root / CACHE
        self._model = cache(lambda name: digest(vault.workspace.config.about(name).model_dump(mode="json")))
        self._scaffold = cache(lambda name: name in library and digest(repr(library.get(name))))

    def run_cells(self, task: Task) -> list[Cell]:
        path, known = self._folder / f"{file_stem(task.id)}.age", dict[str, _Part]()
        with suppress(JudgementBenchError, OSError):
            known = self._vault.open(path, _FORMAT)
        parts = {
            prefix: self._part(task, prefix, _stamps(pages), known.get(prefix))
            for prefix, pages in files_by_prefix(self._vault, task.id).items()
        }
        # Another package's code can change unseen. And a workspace that cannot be written can still be read.
        if parts != known and not self._library.has_loaded_plug_in:
            with suppress(JudgementBenchError):
                if not self._folder.exists():
                    write_files({self._folder / ".gitignore": b"*\n"})
                self._vault.seal({path: _FORMAT.encode(parts)})
        return [cell for part in parts.values() for cell in part.cells]

    def _part(self, task: Task, prefix: str, pages: Stamps, known: _Part | None) -> _Part:
        if known and known.sources == self._sources(task, pages, known.cells):
            return known
        cells = run_cells(
            self._vault.workspace.config, self._library, task, open_journals(self._vault, task.id, prefix)
        )
        return _Part(self._sources(task, pages, cells), cells)

    def _sources(self, task: Task, pages: Stamps, cells: Sequence[Cell]) -> str:
        """All that the cells were worked out from. The pages alone decide which entries they belong to."""
        entries = [(self._model(cell.entry.model), self._scaffold(cell.entry.scaffold)) for cell in cells]
        return digest(_CODE, task.id, task.fingerprint, pages, entries)


def _stamps(paths: Iterable[Path]) -> Stamps:
    stamps = []
    for path in paths:
        with suppress(FileNotFoundError):
            stamps.append((path.name, (status := path.stat()).st_size, status.st_mtime_ns))
    return sorted(stamps)


# Taken once, so that a notebook that outlives an upgrade does not pass its cells off as the new code's.
_CODE = digest(_stamps(Path(__file__).parents[1].rglob("*.py")), *map(version, ("genai-prices", "numpy", "scipy")))
