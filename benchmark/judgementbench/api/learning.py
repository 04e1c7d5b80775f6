"""Making a lesson, and reading one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from judgementbench.api.arguments import PathLike, check_count, check_flag, check_name, path_in
from judgementbench.api.calls import ExportedCalls, export_job, require_offline
from judgementbench.api.running import PreparedRun, RunResult
from judgementbench.api.session import Session, open_vault
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.phrases import counted
from judgementbench.core.result import Result
from judgementbench.dataset.drafting import Drafting
from judgementbench.dataset.learning import Learner, made_stale_by
from judgementbench.scaffolds.examples import MIN_PER_TASK, choose_examples, render_examples
from judgementbench.store import Vault
from judgementbench.store.access import has_holdout
from judgementbench.store.lessons import (
    DEFAULT_NAME,
    MAX_NAME_LENGTH,
    ExampleSet,
    Lesson,
    current_lesson_ids,
    find_lesson,
    held_out_tasks,
    is_lesson_name,
    save_lesson,
)

DEFAULT_EXAMPLES = 30
MOST_EXAMPLES = 300


@dataclass(frozen=True)
class LessonSummary(Result):
    name: str
    id: str
    examples: int
    """How many the judge of a new task is shown."""
    tasks: Sequence[str]
    """Those that they come from."""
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
    """None if a rubric could not be drafted. Then the earlier lesson stands."""
    changed: bool
    run: RunResult


@dataclass(frozen=True)
class FoldRubric:
    tasks: Sequence[str]
    """Those that it is for, and that it was drafted without."""
    text: str = field(repr=False)


@dataclass(frozen=True)
class RevealedLesson(Result):
    lesson: LessonSummary
    examples: str = field(repr=False)
    """As the judge of a new task is shown them."""
    rubric: str | None = field(repr=False)
    """The one that was drafted from all the dev tasks."""
    folds: Sequence[FoldRubric]


def prepare_learn(
    session: Session,
    /,
    name: str = DEFAULT_NAME,
    *,
    model: str | None = None,
    examples: int = DEFAULT_EXAMPLES,
    comments: bool = False,
) -> PreparedRun[LearningResult]:
    """Freeze graded examples from the dev tasks. With `model`, that model is shown them, and drafts rubrics.

    `comments` adds the raters' comments and flaw marks. Without `model` no call is made, and any rubrics that the
    lesson had are kept.
    """
    check_name("model", model, optional=True)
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


def learn_export(
    session: Session,
    /,
    file: PathLike,
    model: str,
    name: str = DEFAULT_NAME,
    *,
    examples: int = DEFAULT_EXAMPLES,
    comments: bool = False,
    with_grades: bool = False,
) -> ExportedCalls:
    """Write the calls in which a model named `offline/NAME` drafts a lesson's rubrics. `with_grades` must be true.

    Once their results are imported, `prepare_learn` with the same arguments makes the lesson.
    """
    check_name("model", model)
    path, vault = path_in("file", file), open_vault(session)
    require_offline(vault, model)
    learner = _learner(session, vault, name, examples, comments)
    drafting = Drafting(vault, name, model, learner.blank_drafts())
    return export_job(session, vault, drafting.job, path, lab=None, with_grades=with_grades)


def reveal_lesson(session: Session, /, name: str = DEFAULT_NAME) -> RevealedLesson:
    """A lesson's text, which holds items and their grades."""
    check_name("name", name)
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
    check_name("name", name)
    check_count("examples", examples, MOST_EXAMPLES, least=MIN_PER_TASK)
    check_flag("comments", comments)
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
    """Without its rubrics, if a merge of two clones has put a task that they were drafted from in the holdout."""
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
