"""Reading back a job whose cells are on no leaderboard: a probe's, or a ranking's."""

from collections.abc import Iterator

from judgementbench.cells.cell import Cell
from judgementbench.cells.from_journal import with_replies
from judgementbench.runner.job import Job
from judgementbench.scaffolds import Replay
from judgementbench.store import Vault
from judgementbench.store.journal import Journal


def side_job_cells(vault: Vault, job: Job) -> Iterator[tuple[Cell, Replay, Journal]]:
    """Only the job knows how its calls were planned, so these are not cached. No other model's journal is read."""
    for judge in job.judges:
        for task in job.tasks:
            journal = Journal.open(vault, task.id, judge.model)
            for (entry, repeat), replay in job.replays(judge, task, journal).items():
                yield with_replies(Cell(entry, task.id, repeat), replay, journal), replay, journal
