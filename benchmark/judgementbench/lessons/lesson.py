"""`jb learn`: makes a lesson from the dev tasks' gold, exports the calls that draft its rubrics, and reveals it.

Which tasks teach, and which fold each is in, follow from their ids. So no task's grades bear on what its own judge is
shown.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field

from judgementbench.core.arguments import PathLike, checked
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.hashing import shuffled
from judgementbench.core.phrases import counted
from judgementbench.core.records import CellStatus, State, Task
from judgementbench.core.results import Result
from judgementbench.core.text import NearRepeats
from judgementbench.lessons.examples import CommentFilter, example_set
from judgementbench.lessons.rubric_drafts import Drafting
from judgementbench.running.call_export import ExportedCalls, export_job, require_offline
from judgementbench.running.cell_reader import CellReader
from judgementbench.running.prepared_run import PreparedRun, RunResult
from judgementbench.scaffolds.guidance import MIN_PER_TASK, Guidance, choose_examples, most_tasks, render_examples
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.store.gold_log import load_gold, load_log
from judgementbench.store.journal_records import now
from judgementbench.store.keys import has_holdout
from judgementbench.store.lessons import (
    DEFAULT_NAME,
    MAX_NAME_LENGTH,
    DraftedRubric,
    ExampleSet,
    Lesson,
    current_lesson_ids,
    find_lesson,
    held_out_tasks,
    is_lesson_name,
    next_lesson_id,
    save_lesson,
)
from judgementbench.store.session import Session, open_vault
from judgementbench.store.task_names import is_held_out
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.store.vault import Vault

FOLDS = 5
DEFAULT_EXAMPLES = 30
_ExampleCount = Annotated[int, Field(ge=MIN_PER_TASK, le=300)]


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
        """Returns a lesson with no drafts. It has a task to spare, to stand in for the one that is being judged."""
        sets = tuple(islice(self._sets(), most_tasks(self._size) + 1))
        return Lesson(next_lesson_id(self._vault, name), name, now(), self._vault.user_name, self._size, sets)

    def blank_drafts(self) -> list[DraftedRubric]:
        """Returns the rubrics to be drafted: one from all tasks, and one for each fold from the other folds."""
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
    """Returns the done cells whose prompts would change if `lesson` replaced the lesson of its name."""
    reader = CellReader(vault)
    changes = {name: change for name in reader.library.names if (change := _change(reader.library, name, lesson))}
    tasks = [task for task in load_tasks(vault, EVERY_TASK) if not task.retired] if changes else []
    stale: list[CellStatus] = []
    for task, cells in zip(tasks, reader.cells(tasks).values(), strict=True):
        changed = {name for name, (old, new) in changes.items() if old.values(task) != new.values(task)}
        stale += (
            replace(cell.status(task), state=State.STALE, cause="lesson made again")
            for cell in cells
            if cell.state == State.DONE and cell.saw_grades
            if changed.intersection(reader.library.files_of(cell.entry.scaffold))
        )
    return stale


def _change(library: ScaffoldLibrary, name: str, lesson: Lesson) -> tuple[Guidance, Guidance] | None:
    """Returns a scaffold's guidance before and after the lesson is replaced, or None if it does not use it."""
    old = library.guidance(name)
    if not isinstance(old.lesson, Lesson):
        return None
    if library.kinds(name)[0].guiding_lesson != lesson.name:
        return None
    return old, Guidance(old.names, old.rubric, lesson)


@dataclass(frozen=True)
class LessonSummary(Result):
    name: str
    id: str
    examples: int
    """How many examples the judge of a new task is shown."""
    tasks: Sequence[str]
    """The tasks that those examples come from."""
    comments: int
    drafter: str | None
    rubrics: int

    @classmethod
    def of(cls, lesson: Lesson) -> LessonSummary:
        sets = _for_a_new_task(lesson)
        examples = [example for source in sets for example in source.examples]
        return cls(
            lesson.name,
            lesson.id,
            examples=len(examples),
            tasks=sorted(source.task for source in sets),
            comments=sum(len(example.comments) for example in examples),
            drafter=lesson.drafter,
            rubrics=len(lesson.drafts),
        )


@dataclass(frozen=True)
class LearningResult(Result):
    lesson: LessonSummary | None
    """The lesson, or None if a rubric could not be drafted. Then the earlier lesson stands."""
    changed: bool
    run: RunResult


@dataclass(frozen=True)
class FoldRubric:
    tasks: Sequence[str]
    """The tasks that the rubric is for, and that it was drafted without."""
    text: str = field(repr=False)


@dataclass(frozen=True)
class RevealedLesson(Result):
    lesson: LessonSummary
    examples: str = field(repr=False)
    """The examples as the judge of a new task is shown them."""
    rubric: str | None = field(repr=False)
    """The rubric that was drafted from all the dev tasks."""
    folds: Sequence[FoldRubric]


@checked
def prepare_learn(
    session: Session,
    /,
    name: str = DEFAULT_NAME,
    *,
    model: str | None = None,
    examples: _ExampleCount = DEFAULT_EXAMPLES,
    comments: bool = False,
) -> PreparedRun[LearningResult]:
    """Freezes graded examples from the dev tasks. With `model`, that model is shown them, and drafts rubrics.

    `comments` adds the raters' comments and flaw marks. Without `model` no call is made, and any rubrics that the
    lesson had are kept.
    """
    vault = open_vault(session)
    learner = _learner(session, vault, name, examples, comments)
    undrafted, earlier = learner.lesson(name), _earlier(session, vault, name)
    drafting = None if model is None else Drafting(vault, name, model, learner.blank_drafts())
    if drafting and drafting.job.judges[0].is_offline and not all(draft.text for draft in drafting.drafts()):
        raise InputError(
            f"{model} is answered elsewhere, and has not drafted these rubrics. Add --export FILE --with-grades, "
            "import the results, and then repeat this command."
        )
    _tell_of_changes(session, earlier, examples, comments=comments, redrafts=drafting is not None)

    def new_lesson() -> Lesson:
        if drafting:
            return replace(undrafted, drafter=model, drafts=drafting.drafts())
        return replace(undrafted, drafter=earlier.drafter, drafts=earlier.drafts) if earlier else undrafted

    return PreparedRun(
        session,
        vault,
        [drafting.job] if drafting else [],
        lambda run: _keep(vault, new_lesson(), earlier, run),
        stale=lambda: made_stale_by(vault, new_lesson()),
    )


@checked
def learn_export(
    session: Session,
    /,
    file: PathLike,
    model: str,
    name: str = DEFAULT_NAME,
    *,
    examples: _ExampleCount = DEFAULT_EXAMPLES,
    comments: bool = False,
    with_grades: bool = False,
) -> ExportedCalls:
    """Writes the calls in which a model named `offline/NAME` drafts a lesson's rubrics. `with_grades` must be true.

    Once their results are imported, `prepare_learn` with the same arguments makes the lesson.
    """
    path, vault = Path(file), open_vault(session)
    require_offline(vault, model)
    learner = _learner(session, vault, name, examples, comments)
    drafting = Drafting(vault, name, model, learner.blank_drafts())
    return export_job(session, vault, drafting.job, path, lab=None, with_grades=with_grades)


@checked
def reveal_lesson(session: Session, /, name: str = DEFAULT_NAME) -> RevealedLesson:
    """Returns a lesson's text, which holds items and their grades."""
    vault = open_vault(session)
    vault.require(["tasks", "gold"], "open a lesson")
    if (lesson := find_lesson(vault, name)) is None:
        raise InputError(
            f'There is no lesson "{name}".{suggestion(name, current_lesson_ids(vault))} `jb learn` makes one.'
        )
    return RevealedLesson(
        LessonSummary.of(lesson),
        examples=render_examples(_for_a_new_task(lesson)),
        rubric=next((draft.text for draft in lesson.drafts if not draft.fold), None),
        folds=[FoldRubric(sorted(draft.fold), draft.text) for draft in lesson.drafts if draft.fold],
    )


def _learner(session: Session, vault: Vault, name: str, examples: int, comments: bool) -> Learner:
    if not is_lesson_name(name):
        raise InputError(
            f"A lesson's name has up to {MAX_NAME_LENGTH} small letters, digits, - and _, and is not an id. "
            "One such is with-comments."
        )
    learner = Learner(vault, examples, comments=comments)
    if not has_holdout(vault.workspace.root):
        session.hooks.notify(
            "There is no holdout. Choose it before a model sees these grades: jb task edit TASK --move-to holdout"
        )
    elif not vault.has("holdout"):
        session.hooks.notify(
            "Warning: your key cannot open the holdout, so a dev item that repeats a holdout item may become an "
            "example. The judge of that holdout task will still not be shown it."
        )
    return learner


def _tell_of_changes(
    session: Session, earlier: Lesson | None, examples: int, *, comments: bool, redrafts: bool
) -> None:
    session.hooks.notify(
        "A lesson shows grades to every provider that is run with it, and that cannot be taken back. "
        "It and the replies to it need gold access."
    )
    if comments:
        session.hooks.notify(
            "Raters' names are taken out of comments, but not nicknames or other spellings. Read them with --reveal."
        )
    elif earlier and LessonSummary.of(earlier).comments:
        session.hooks.notify("Warning: the lesson had comments, and now will not. To keep them, add --comments.")
    if earlier and earlier.size != examples:
        session.hooks.notify(f"The lesson was made with --examples {earlier.size}, and now will have {examples}.")
    if earlier and earlier.drafts and not redrafts:
        session.hooks.notify(f"The rubrics that {earlier.drafter} drafted are kept. To draft them again, add --model.")


def _earlier(session: Session, vault: Vault, name: str) -> Lesson | None:
    """Returns any lesson of this name, less its rubrics if a merge of clones has held out a task they drew on."""
    earlier = find_lesson(vault, name)
    if earlier and earlier.drafts and (held_out := held_out_tasks(vault, replace(earlier, sets=()))):
        session.hooks.notify(f"Its rubrics are dropped, as they draw on {counted(len(held_out), 'holdout task')}.")
        return replace(earlier, sets=(), drafter=None, drafts=())
    return earlier


def _keep(vault: Vault, lesson: Lesson, earlier: Lesson | None, run: RunResult) -> LearningResult:
    if not all(draft.text for draft in lesson.drafts):
        return LearningResult(None, changed=False, run=run)
    if earlier and replace(lesson, id=earlier.id, time=earlier.time, by=earlier.by) == earlier:
        return LearningResult(LessonSummary.of(earlier), changed=False, run=run)
    save_lesson(vault, lesson)
    return LearningResult(LessonSummary.of(lesson), changed=True, run=run)


def _for_a_new_task(lesson: Lesson) -> tuple[ExampleSet, ...]:
    return choose_examples(lesson.sets, lesson.size, left_out=())
