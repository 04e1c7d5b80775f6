"""Cells scored against gold: one number for each entry on each task."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
import pandas as pd

from judgementbench.analysis.ceiling import TaskCeiling, task_ceiling
from judgementbench.analysis.collecting import collect_cells
from judgementbench.analysis.models import ModelCard, model_cards
from judgementbench.cells import Cell, Replies, State, covers
from judgementbench.config import Config
from judgementbench.gold import load_gold
from judgementbench.hashing import digest
from judgementbench.records import Entry
from judgementbench.stats.metrics import MIN_ITEMS, UNCOMPRESSED, Compressed, Metric, agreement, is_constant
from judgementbench.tasks import Selection, load_tasks
from judgementbench.vault import Vault


@dataclass
class Notes:
    """What a reader should know about one entry's cells."""

    gaps: dict[str, str] = field(default_factory=dict)
    """Why it has no score, by task, for the tasks on which it was tried."""
    flat: list[str] = field(default_factory=list)
    """The tasks on which it gave every item one score."""
    replies: Replies = field(default_factory=Replies)


@dataclass(frozen=True)
class Results:
    config: Config
    metric: str
    scores: pd.DataFrame
    """A row for each entry, named `MODEL@SCAFFOLD`, and a column for each task. NaN is a gap."""
    notes: Mapping[Entry, Notes]
    """For every entry, in the order of the rows."""
    cards: Mapping[str, ModelCard]
    ceilings: Mapping[str, TaskCeiling]
    unscorable: Mapping[str, str]
    """The tasks left out for everyone, each with the reason."""
    fingerprint: str
    """Changes when a task, its gold or the metric does."""

    @property
    def entries(self) -> list[Entry]:
        return list(self.notes)


def load_results(vault: Vault, selection: Selection, metric_name: str = "compressed") -> Results:
    config = vault.workspace.config
    metric = UNCOMPRESSED.get(metric_name) or Compressed(**config.compression.model_dump())
    tasks, golds, ceilings, unscorable = [], {}, {}, {}
    for task in load_tasks(vault, selection):
        gold = load_gold(vault, task.id)
        by_item = {item: value for item, value in gold.by_item().items() if item in task.texts}
        if len(by_item) < MIN_ITEMS:
            unscorable[task.id] = f"gold covers fewer than {MIN_ITEMS} items"
        elif is_constant(np.array(list(by_item.values()))):
            unscorable[task.id] = "gold is the same for every item"
        else:
            tasks.append(task)
            golds[task.id] = by_item
            if ceiling := task_ceiling(gold, sorted(by_item), metric):
                ceilings[task.id] = ceiling
    cells = collect_cells(vault, tasks)
    scores, notes = _score_cells(cells, golds, metric)
    fingerprint = digest(metric_name, config.compression.model_dump(), [task.fingerprint for task in tasks], golds)
    return Results(config, metric_name, scores, notes, model_cards(config, cells), ceilings, unscorable, fingerprint)


def _score_cells(
    cells: Sequence[Cell], golds: Mapping[str, Mapping[str, float]], metric: Metric
) -> tuple[pd.DataFrame, dict[Entry, Notes]]:
    notes = {entry: Notes() for entry in sorted({cell.entry for cell in cells if cell.was_answered})}
    repeats = defaultdict(list)
    for cell in cells:
        if cell.entry in notes:
            repeats[cell.entry, cell.task].append(cell)
    by_entry: dict[Entry, dict[str, float]] = {entry: {} for entry in notes}
    for (entry, task), group in repeats.items():
        gold, values, gaps = golds[task], [], Counter[str]()
        for cell in group:
            items = sorted(gold.keys() & cell.scores.keys())
            if cell.state != State.DONE:
                gaps[f"{cell.state}: {cell.cause}"] += 1
            elif len(items) < MIN_ITEMS or not covers(len(items), len(gold)):
                gaps["too few items scored"] += 1
            else:
                scores = np.array([cell.scores[item] for item in items], dtype=float)
                values.append(agreement(metric, np.array([gold[item] for item in items]), scores))
                notes[entry].replies += cell.replies
                if is_constant(scores) and task not in notes[entry].flat:
                    notes[entry].flat.append(task)
        if values:
            by_entry[entry][task] = fmean(values)
        else:
            notes[entry].gaps[task] = gaps.most_common(1)[0][0]
    frame = pd.DataFrame(list(by_entry.values()), index=list(map(str, notes)), columns=list(golds), dtype=float)
    return frame, notes
