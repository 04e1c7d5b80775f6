"""The values that some arguments take. This loads at once, so that `jb --help` can list them."""

from typing import Literal

from judgementbench.core.records import MetricName, Split
from judgementbench.dataset.intent import ChangedText, GroupRuling, RaterRuling

__all__ = [
    "Breakdown",
    "ChangedText",
    "ExportFormat",
    "GroupRuling",
    "MetricName",
    "ProbeName",
    "RaterRuling",
    "Split",
    "SplitChoice",
]

SplitChoice = Literal["dev", "holdout", "all"]
ExportFormat = Literal["tables", "eval"]
ProbeName = Literal["labels", "guess"]
Breakdown = Literal["task", "item"]
