"""Keeping lessons and the holdout apart, after a lesson is made."""

from collections.abc import Collection, Iterable, Iterator

from judgementbench.cells.reader import CellReader
from judgementbench.core.errors import InputError
from judgementbench.core.near_repeats import NearRepeats
from judgementbench.core.phrases import listed
from judgementbench.core.records import Task
from judgementbench.store import Vault
from judgementbench.store.journal import side_job_ids
from judgementbench.store.lessons import Lesson, current_lesson_ids, held_out_tasks, lesson_path, load_lessons
from judgementbench.store.releases import load_releases
from judgementbench.store.task_names import holdout_marker
from judgementbench.store.tasks import EVERY_TASK, load_tasks


def refuse_to_hold_out_taught(vault: Vault, tasks: Collection[str]) -> None:
    if not tasks:
        return
    sent, lessons = _whose_grades_were_sent(vault), load_lessons(vault)
    for task in tasks:
        ids = [lesson.id for lesson in lessons if task in lesson.tasks]
        refusal = f'Task "{task}" cannot be held out'
        if task in sent:
            raise InputError(f"{refusal}: a model has been shown its grades. Choose another task, or add a new one.")
        if ids and any(not set(ids).isdisjoint(each.lessons.values()) for each in load_releases(vault).values()):
            raise InputError(f"{refusal}: its grades are in a lesson that a release keeps.")
        if ids:
            files = listed([lesson_path(vault, lesson_id) for lesson_id in ids], len(ids))
            raise InputError(
                f"{refusal} while its grades are in a lesson. No model has been shown them here, so you can delete "
                f"{files}, move the task, and then run `jb learn` again."
            )


def lesson_problems(vault: Vault, lessons: Iterable[Lesson], tasks: Iterable[Task]) -> Iterator[str]:
    """A sentence for each lesson in use that the holdout has since come to overlap."""
    current = current_lesson_ids(vault).values()
    if not (in_use := [lesson for lesson in lessons if lesson.id in current]):
        return
    held_out = (task for task in tasks if holdout_marker(vault, task.id).exists())
    holdout_texts = NearRepeats(item.text for task in held_out for item in task.items)
    for lesson in in_use:
        command = f"`jb learn {lesson.name}{' --model MODEL' if lesson.drafts else ''}`"
        if moved := held_out_tasks(vault, lesson):
            yield (
                f'The lesson "{lesson.name}" holds grades of {listed(moved)}, now in the holdout, so no judge is shown '
                f"it. Move that back to dev, as it may have been seen, or run {command} again."
            )
        elif any(example.text in holdout_texts for source in lesson.all_sets for example in source.examples):
            yield (
                f'An example in the lesson "{lesson.name}" nearly repeats a holdout item. That task\'s judge is not '
                f"shown it, but other calls show it with its grade. Run {command} again."
            )


def _whose_grades_were_sent(vault: Vault) -> set[str]:
    """To any provider, as examples for a judge or for a drafter."""
    subjects = [*load_tasks(vault, EVERY_TASK), *(Task(name, prompt="") for name in side_job_ids(vault))]
    summaries = (summary for _, by_model in CellReader(vault).summaries(subjects) for summary in by_model)
    return {task for summary in summaries for sent in summary.grades_sent for task in sent.grades.items}
