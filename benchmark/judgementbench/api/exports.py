"""The names that `judgementbench` exports, which it loads on first use."""

from judgementbench.api.analysis import Analysis
from judgementbench.api.arrays import bradley_terry, noise_ceiling, paired_difference, score, standings
from judgementbench.api.benchmark import Benchmark
from judgementbench.core.records import Call, Draw, Item, Observation, Reply, Task, Token, Usage
from judgementbench.scaffolds import Kind, Outcome, Reading
from judgementbench.stats.intervals import Interval

__all__ = [
    "Analysis", "Benchmark", "Call", "Draw", "Interval", "Item", "Kind", "Observation", "Outcome", "Reading", "Reply",
    "Task", "Token", "Usage", "bradley_terry", "noise_ceiling", "paired_difference", "score", "standings",
]  # fmt: skip
