"""Making the calls that cells still lack, and sealing each reply as it arrives."""

from judgementbench.runner.estimate import Estimate, estimate
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.model_queue import Tally, Watcher
from judgementbench.runner.run import Run

__all__ = ["Estimate", "Job", "Judge", "Run", "Tally", "Watcher", "estimate"]
