"""The records that results are made of, for callers' type annotations."""

from judgementbench.analysis.breakdown import ItemChange, TaskGap
from judgementbench.analysis.planning import Forecast
from judgementbench.api.score_changes import MovedScore
from judgementbench.audit.diagnostics import Diagnosis
from judgementbench.audit.effects import Effect
from judgementbench.cells.cell import CellStatus
from judgementbench.core.records import Entry, Item, Task
from judgementbench.core.result import Result
from judgementbench.dataset.item_checks import ItemFlag
from judgementbench.providers.charges import Charge
from judgementbench.ranking.table import AuthorScore, RankedItem
from judgementbench.stats.intervals import Interval
from judgementbench.store.gold import Clash

__all__ = [
    "AuthorScore",
    "CellStatus",
    "Charge",
    "Clash",
    "Diagnosis",
    "Effect",
    "Entry",
    "Forecast",
    "Interval",
    "Item",
    "ItemChange",
    "ItemFlag",
    "MovedScore",
    "RankedItem",
    "Result",
    "Task",
    "TaskGap",
]
