"""Reading back a job whose cells are on no leaderboard."""

from collections.abc import Iterator

from judgementbench.cells.cell import Cell
from judgementbench.runner import Job
from judgementbench.scaffolds import Replay
from judgementbench.store import Vault
from judgementbench.store.journal import Journal


def errand_cells(vault: Vault, job: Job) -> Iterator[tuple[Cell, Replay, Journal]]:
    for judge in job.judges:
        for task in job.tasks:
            journal = Journal.open(vault, task.id, judge.model)
            for (entry, repeat), replay in job.replays(judge, task, journal).items():
                yield Cell(entry, task.id, repeat).played(replay, journal), replay, journal
