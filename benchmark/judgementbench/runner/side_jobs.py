"""Jobs whose cells are on no leaderboard, such as a probe's or a ranking's."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from judgementbench.cells.cell import Cell
from judgementbench.cells.from_journal import with_replies
from judgementbench.core.records import Call, Model, Stop
from judgementbench.runner.job import Job
from judgementbench.scaffolds import Replay
from judgementbench.scaffolds.prompts import earlier_wording
from judgementbench.store import Vault
from judgementbench.store.journal import Journal


def side_job_cells(vault: Vault, job: Job) -> Iterator[tuple[Cell, Replay, Journal]]:
    """Only the job knows how its calls were planned, so these are not cached. No other model's journal is read."""
    for judge in job.judges:
        for task in job.tasks:
            journal = Journal.open(vault, task.id, judge.model)
            for (entry, repeat), replay in job.replays(judge, task, journal).items():
                yield with_replies(Cell(entry, task.id, repeat), replay, journal), replay, journal


def as_paid_for(vault: Vault, models: Sequence[Model], template: str, calls: Callable[[str], Iterable[Call]]) -> str:
    """One of the package's own prompts, in its earlier wording if a call that `calls` makes of that has a reply."""
    earlier = earlier_wording(template)
    for model in models:
        for task, of_task in groupby(calls(earlier), key=lambda call: call.draw.task):
            journal = Journal.open(vault, task, model)
            if any(reply.stop == Stop.FINISHED for call in of_task for _, reply in journal.replies_to(call)):
                return earlier
    return template
