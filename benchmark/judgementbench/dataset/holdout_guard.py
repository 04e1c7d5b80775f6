"""A task whose grades have taught cannot be held out."""

from collections.abc import Collection

from judgementbench.cells.reader import CellReader
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import listed
from judgementbench.core.records import Task
from judgementbench.store import Vault
from judgementbench.store.journal import side_job_ids
from judgementbench.store.lessons import lesson_path, load_lessons
from judgementbench.store.releases import load_releases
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


def _whose_grades_were_sent(vault: Vault) -> set[str]:
    """To any provider, as examples for a judge or for a drafter."""
    subjects = [*load_tasks(vault, EVERY_TASK), *(Task(name, prompt="") for name in side_job_ids(vault))]
    summaries = (summary for _, by_model in CellReader(vault).summaries(subjects) for summary in by_model)
    return {task for summary in summaries for sent in summary.grades_sent for task in sent.grades.items}
