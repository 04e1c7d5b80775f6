"""Stored tasks, the selection of those that a command works on, and the scores imported through `judges.csv`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal, TypeVar

from judgementbench.core.errors import InputError, JudgementBenchError, suggestion
from judgementbench.core.files import write_files
from judgementbench.core.hashing import digest
from judgementbench.core.records import Entry, Split, Task
from judgementbench.core.workspace import is_file_stem
from judgementbench.store.releases import released_tasks
from judgementbench.store.task_names import holdout_marker, task_stem
from judgementbench.store.vault import Envelope, Format, Vault

T = TypeVar("T")


@dataclass(frozen=True)
class BundleFolder(Generic[T]):
    """A folder that holds one bundle for each task."""

    folder: str
    format: Format[T]
    task_of: Callable[[T], str]
    stem_of: Callable[[Vault, str], str] = task_stem

    def path(self, vault: Vault, task: str) -> Path:
        return vault.workspace.root / self.folder / f"{self.stem_of(vault, task)}.age"

    def paths(self, vault: Vault) -> list[Path]:
        """Returns the folder's files that the user may open."""
        # Hidden files are other programs' litter, such as the "._" files of macOS.
        return sorted(filter(vault.may_open, (vault.workspace.root / self.folder).glob("[!.]*.age")))

    def get(self, vault: Vault, task: str) -> T | None:
        path = self.path(vault, task)
        return self.open(vault, path) if path.exists() else None

    def open(self, vault: Vault, path: Path) -> T:
        record = vault.open(path, self.format)
        proper = self.path(vault, self.task_of(record))
        if not is_file_stem(path.stem):
            raise JudgementBenchError(
                f"{path} looks like a conflicted copy of {proper.name}. `jb check` says what to do."
            )
        if proper != path and proper.exists() and self.stem_of is task_stem:
            raise JudgementBenchError(
                f"{path} and {proper} are about one task, as when two clones each added it. Delete the first. "
                "`jb check` then says where its grades and replies belong."
            )
        if proper != path:
            raise self.format.unreadable(path, f"holds what belongs in {proper.name}")
        return record

    def pack(self, vault: Vault, record: T) -> dict[Path, Envelope]:
        """Returns what to seal to store `record`."""
        return {self.path(vault, self.task_of(record)): self.format.encode(record)}


class _TaskFolder(BundleFolder[Task]):
    def open(self, vault: Vault, path: Path) -> Task:
        """Opens a task, and restores its holdout marker, as an empty file is easily left out of a commit."""
        task = super().open(vault, path)
        marker = holdout_marker(vault, task.id)
        if task.split == "holdout" and not marker.exists():
            write_files({marker: b""})
        return task


TASKS = _TaskFolder("tasks", Format("task", 4, Task, if_lost="import the task again"), lambda task: task.id)


@dataclass(frozen=True)
class Selection:
    """The named tasks of a split, or all of that split. Holdout tasks must be asked for, and retired ones named."""

    ids: tuple[str, ...] = ()
    split: Split | Literal["all"] = "dev"
    with_retired: bool = False

    @property
    def is_default(self) -> bool:
        return not self.ids and self.split == "dev"

    def apply(self, tasks: list[Task]) -> list[Task]:
        splits = {task.id: task.split for task in tasks}
        for name in self.ids:
            if name not in splits:
                raise InputError(f'There is no task "{name}".{suggestion(name, splits)} See `jb task list`.')
            if self.split not in (splits[name], "all"):
                raise InputError(f'Task "{name}" is in the {splits[name]} split. Add --split {splits[name]}.')
        wanted = set(self.ids) or {task.id for task in tasks if self.with_retired or not task.retired}
        return [task for task in tasks if self.split in (task.split, "all") and task.id in wanted]


EVERY_TASK = Selection(split="all", with_retired=True)


def load_tasks(vault: Vault, selection: Selection) -> list[Task]:
    """Returns the selected tasks, in order of id. "all" means all that the user may open."""
    if selection.split == "holdout":
        vault.require(["holdout"], "open holdout tasks")
    if vault.release:
        tasks = [held.task for held in released_tasks(vault, vault.release).values()]
    else:
        tasks = [TASKS.open(vault, path) for path in TASKS.paths(vault)]
    return selection.apply(sorted(tasks, key=lambda task: task.id))


@dataclass(frozen=True)
class ImportedCell:
    entry: Entry
    repeat: int
    scores: dict[str, float] = field(repr=False)
    wording: str
    """The `text_digest` of the scored items when they were imported."""
    saw_grades: bool = False
    replaced: tuple[str, ...] = ()
    """A digest of each set of scores that it had before, so that an old table does not bring one back."""

    def is_stale(self, task: Task) -> bool:
        return all(self.wording != text_digest(wording, self.scores) for wording in task.wordings)


@dataclass(frozen=True)
class ImportedScores:
    task: str
    cells: tuple[ImportedCell, ...] = ()


IMPORTED_SCORES = BundleFolder(
    "runs/recorded",
    Format("recorded", 3, ImportedScores, if_lost="import its judges.csv again"),
    lambda recorded: recorded.task,
)


def text_digest(task: Task, items: Iterable[str]) -> str:
    """Returns a digest of the original prompt and the text of `items`."""
    return digest(task.prompt, {item: task.texts.get(item) for item in items})


def load_imported_scores(vault: Vault, task: str) -> ImportedScores:
    return IMPORTED_SCORES.get(vault, task) or ImportedScores(task)
