"""The names that `judgementbench` exports, which it loads on first use."""

from judgementbench.api.analysis import Analysis
from judgementbench.api.arrays import bradley_terry, noise_ceiling, paired_difference, score, standings
from judgementbench.api.benchmark import Benchmark
from judgementbench.api.calls import prepare_calls_answer
from judgementbench.api.demo import demo
from judgementbench.api.doctor import doctor
from judgementbench.api.hooks import Hooks
from judgementbench.api.running import PreparedRun
from judgementbench.api.simulating import simulate
from judgementbench.api.workspaces import init
from judgementbench.cells.cell import CellStatus
from judgementbench.core.estimates import Estimate
from judgementbench.core.records import Call, Draw, Item, Observation, Reply, Task, Token, Usage
from judgementbench.scaffolds import Kind, Outcome, Reading
from judgementbench.stats.intervals import Interval

__all__ = [
    "Analysis",
    "Benchmark",
    "Call",
    "CellStatus",
    "Draw",
    "Estimate",
    "Hooks",
    "Interval",
    "Item",
    "Kind",
    "Observation",
    "Outcome",
    "PreparedRun",
    "Reading",
    "Reply",
    "Task",
    "Token",
    "Usage",
    "bradley_terry",
    "demo",
    "doctor",
    "init",
    "noise_ceiling",
    "paired_difference",
    "prepare_calls_answer",
    "score",
    "simulate",
    "standings",
]  # fmt: skip
