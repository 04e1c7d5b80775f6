"""Making a lesson from the dev tasks' gold.

Which tasks teach, and which fold each is in, follow from their ids. So no task's grades bear on what its own judge
is shown.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

from judgementbench.cells.cell import CellStatus, State
from judgementbench.cells.reader import CellReader
from judgementbench.core.errors import InputError
from judgementbench.core.hashing import shuffled
from judgementbench.core.near_repeats import NearRepeats
from judgementbench.core.records import Task
from judgementbench.dataset.comments import CommentFilter
from judgementbench.dataset.example_sets import example_set
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.scaffolds.examples import choose_examples, most_tasks
from judgementbench.scaffolds.guidance import Guidance
from judgementbench.store import Vault
from judgementbench.store.gold import load_gold, load_log
from judgementbench.store.journal import now
from judgementbench.store.lessons import DraftedRubric, ExampleSet, Lesson, next_lesson_id
from judgementbench.store.task_names import is_held_out
from judgementbench.store.tasks import EVERY_TASK, load_tasks

FOLDS = 5


class Learner:
    def __init__(self, vault: Vault, size: int, *, comments: bool) -> None:
        vault.require(["tasks", "gold"], "make a lesson")
        self._vault, self._size = vault, size
        every_task = load_tasks(vault, EVERY_TASK)
        held_out = [task for task in every_task if is_held_out(vault, task)]
        self._tasks = {task.id: task for task in every_task if task not in held_out and not task.retired}
        self._order = shuffled(self._tasks, "lesson")
        self._holdout_texts = _texts_of(held_out)
        self._comments = CommentFilter(_raters_of(vault, every_task), every_task) if comments else None
        self._set_of = cache(self._make_set)
        if not any(self._sets()):
            unless = ", other than of items that nearly repeat the holdout's" if held_out else ""
            raise InputError(f"No dev task has grades to learn from{unless}. See `jb gold status`.")

    def lesson(self, name: str) -> Lesson:
        """With no drafts. It has one task to spare, to stand in for the task that is being judged."""
        sets = tuple(islice(self._sets(), most_tasks(self._size) + 1))
        return Lesson(next_lesson_id(self._vault, name), name, now(), self._vault.user_name, self._size, sets)

    def blank_drafts(self) -> list[DraftedRubric]:
        """The rubrics to be drafted: one from all tasks, and one for each fold from the other folds."""
        folds = [(), *(tuple(self._order[start::FOLDS]) for start in range(min(FOLDS, len(self._order))))]
        drafts = (DraftedRubric(fold, self._sources_for(fold), text="") for fold in folds)
        return [draft for draft in drafts if draft.sources]

    def _sources_for(self, fold: Sequence[str]) -> tuple[ExampleSet, ...]:
        own_texts = _texts_of([self._tasks[task] for task in fold])
        return choose_examples(self._sets(without=fold), self._size, own_texts)

    def _sets(self, without: Collection[str] = ()) -> Iterator[ExampleSet]:
        return filter(None, (self._set_of(task) for task in self._order if task not in without))

    def _make_set(self, task: str) -> ExampleSet | None:
        # Twice what can be shown, as some may nearly repeat the items that are being judged.
        gold = load_gold(self._vault, task)
        return example_set(self._tasks[task], gold, 2 * self._size, self._holdout_texts, self._comments)


def _texts_of(tasks: Sequence[Task]) -> NearRepeats:
    return NearRepeats(item.text for task in tasks for item in task.items)


def _raters_of(vault: Vault, tasks: Sequence[Task]) -> set[str]:
    return {rater for task in tasks for rater in load_log(vault, task.id).raters}


def made_stale_by(vault: Vault, lesson: Lesson) -> list[CellStatus]:
    """The done cells whose prompts would change if this took the place of the lesson of its name."""
    reader = CellReader(vault)
    changes = {name: change for name in reader.library.names if (change := _change(reader.library, name, lesson))}
    tasks = [task for task in load_tasks(vault, EVERY_TASK) if not task.retired] if changes else []
    stale: list[CellStatus] = []
    for task, cells in zip(tasks, reader.cells(tasks).values(), strict=True):
        changed = {name for name, (old, new) in changes.items() if old.values(task) != new.values(task)}
        stale += (
            replace(cell.status(task), state=State.STALE, cause="lesson made again")
            for cell in cells
            if cell.state == State.DONE and cell.saw_grades and reader.library.base_of(cell.entry.scaffold) in changed
        )
    return stale


def _change(library: ScaffoldLibrary, name: str, lesson: Lesson) -> tuple[Guidance, Guidance] | None:
    """A scaffold's guidance before and after, if it uses the lesson."""
    old = library.guidance(name)
    if not isinstance(old.lesson, Lesson):
        return None
    if library.get(name).kind.lesson != lesson.name:
        return None
    return old, Guidance(old.names, old.rubric, lesson)
