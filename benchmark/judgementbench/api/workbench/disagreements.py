"""The worst disagreements with gold, across all tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from judgementbench.analysis.disagreements import JudgedItem
from judgementbench.api.workbench.entries import entry_names
from judgementbench.api.workbench.open_split import OpenSplit
from judgementbench.core.records import Entry
from judgementbench.core.text import folded
from judgementbench.store.gold import Gold

Flaw = Literal["severe", "marked", "none"]
"""An item is severely flawed; or only marked so, by too few raters; or neither, which includes one that was cleared."""


@dataclass(frozen=True)
class Filter:
    entry: Entry | None = None
    """Without one, the judge is the mean of each model's best entry."""
    task: str | None = None
    generator: str | None = None
    flaw: str | None = None
    words: str = field(default="", repr=False)
    """All must be in the item's text, its id or the raters' comments on it, in any case."""
    only_disputed: bool = False
    """Whether to list only the items that every model disputes."""


@dataclass(frozen=True)
class DisagreementsScreen:
    chosen: Filter
    items: Sequence[JudgedItem]
    entries: Mapping[Entry, str]
    tasks: Sequence[str]
    generators: Sequence[str]
    disputed: int
    """How many items every model disputes, whatever the filter."""


def disagreements_screen(split: OpenSplit, chosen: Filter) -> DisagreementsScreen:
    entries, names = (chosen.entry,) if chosen.entry else split.models, entry_names(split)
    if chosen.entry:
        names[chosen.entry] = split.results_with(entries).name_of(chosen.entry)
    golds = {graded.task.id: graded.grades for graded in split.results.graded_tasks}
    items = [judged for judged in split.disagreements(entries) if _matches(judged, golds[judged.task], chosen)]
    if chosen.only_disputed:
        items = [judged for judged in items if (judged.task, judged.item.id) in split.disputed]
    return DisagreementsScreen(chosen, items, names, split.results.tasks, generators(split), len(split.disputed))


def generators(split: OpenSplit) -> list[str]:
    return sorted({item.generator for task in split.tasks.values() for item in task.items if item.generator})


def _matches(judged: JudgedItem, gold: Gold, chosen: Filter) -> bool:
    item = judged.item
    if chosen.task not in (None, judged.task) or chosen.generator not in (None, item.generator):
        return False
    if chosen.flaw and chosen.flaw != _flaw(gold, item.id):
        return False
    if not chosen.words:
        return True
    text = folded(" ".join([item.id, item.text, *gold.comments_on(item.id).values()]))
    return all(word in text for word in folded(chosen.words).replace('"', " ").split())


def _flaw(gold: Gold, item: str) -> Flaw:
    if gold.is_severely_flawed(item):
        return "severe"
    return "marked" if gold.settlement(item).severe is None and gold.flaw_marks(item) else "none"
