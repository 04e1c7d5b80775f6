"""Making the calls that cells still lack, and sealing each reply as it arrives."""

from judgementbench.runner.estimate import CostEstimate, estimate
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.model_queue import ModelTotals, RunListener
from judgementbench.runner.run import Run

__all__ = ["CostEstimate", "Job", "Judge", "ModelTotals", "Run", "RunListener", "estimate"]
