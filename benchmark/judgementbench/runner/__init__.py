"""Making the calls that cells still lack, and sealing each reply as it arrives."""

from judgementbench.runner.backlog import Backlog, find_backlog
from judgementbench.runner.estimate import EntryWork
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.model_queue import ModelTotals, RunListener
from judgementbench.runner.run import Run

__all__ = ["Backlog", "EntryWork", "Job", "Judge", "ModelTotals", "Run", "RunListener", "find_backlog"]
