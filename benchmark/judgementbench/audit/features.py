"""Things about an item that a judge might reward and people might not."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from judgementbench.analysis.graded_task import GradedTask
from judgementbench.analysis.model_cards import family_of
from judgementbench.analysis.results import Results
from judgementbench.core.errors import suggestion
from judgementbench.core.records import Entry, Item, Task
from judgementbench.stats.metrics import Array, standardised
from judgementbench.tables import quoted
from judgementbench.tables.answers import read_features

_BUILT_IN = ("position", "length", "formatting")
_MARKUP = re.compile(r"\*\*\S|__\S|^[ \t]*(?:[-*•]|\d+[.)]|#{1,6}) ", re.MULTILINE)


@dataclass(frozen=True)
class Feature:
    name: str
    values: Mapping[str, Mapping[str, float]]
    """By task, then by item."""
    needs: str = "items that differ in this"
    """What a task must have for the feature to be tested on it."""

    @cached_property
    def is_binary(self) -> bool:
        return all(value in (0, 1) for by_item in self.values.values() for value in by_item.values())

    def aligned(self, graded_tasks: Sequence[GradedTask]) -> list[Array]:
        """For each task, in the order of its gold, with NaN where unknown. Standardised unless it is 0 or 1."""
        rows = [graded.gold.align([self.values.get(graded.task.id, {})])[0] for graded in graded_tasks]
        if self.is_binary:
            return rows
        for row in rows:
            if (present := ~np.isnan(row)).any():
                row[present] = standardised(row[present])
        return rows


def built_in_features(results: Results) -> list[Feature]:
    return [
        _feature("length", results, lambda item: len(item.text), "items of different lengths"),
        _feature("formatting", results, lambda item: bool(_MARKUP.search(item.text)), "both plain and formatted items"),
    ]


def same_family_feature(results: Results, entry: Entry) -> Feature:
    generators = {item.generator for graded in results.graded_tasks for item in graded.task.items if item.generator}
    is_same_family = {name: family_of(results.config, name) == results.cards[entry.model].family for name in generators}
    return _feature(
        "own family",
        results,
        lambda item: is_same_family.get(item.generator or ""),
        "items both by its family and by others",
    )


def features_in(path: Path, tasks: Sequence[Task]) -> list[Feature]:
    """`tasks` is every task that the file may name."""
    texts = {task.id: task.texts for task in tasks}
    columns: defaultdict[str, defaultdict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in read_features(path):
        task, item = row["task"], row["item"]
        if task not in texts:
            raise row.error(f"there is no task {quoted(task)}.{suggestion(task, texts)}")
        if item not in texts[task]:
            raise row.error(f'item {quoted(item)} is not in task "{task}".{suggestion(item, texts[task])}')
        for name, value in row.cells.items():
            if name not in ("task", "item") and columns[name][task].setdefault(item, value) != value:
                raise row.error(f"it gives another {quoted(name)} than an earlier row for the same item.")
    return [
        Feature(f"{name} (from the file)" if name in _BUILT_IN else name, values) for name, values in columns.items()
    ]


def _feature(name: str, results: Results, measure: Callable[[Item], float | None], needs: str) -> Feature:
    values = {
        graded.task.id: {item.id: float(value) for item in graded.task.items if (value := measure(item)) is not None}
        for graded in results.graded_tasks
    }
    return Feature(name, values, needs)
