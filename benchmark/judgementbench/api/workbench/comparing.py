"""Two entries side by side. Either may be under an earlier version of its scaffold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from judgementbench.analysis import breakdown, comparison
from judgementbench.analysis.breakdown import ItemChange, TaskGap
from judgementbench.analysis.comparison import Comparison
from judgementbench.analysis.disagreements import JudgedItem, judged_item
from judgementbench.analysis.graded_task import GradedTask
from judgementbench.analysis.prompt_difference import Block, prompt_difference
from judgementbench.api.workbench.entries import earlier_versions, entry_names
from judgementbench.api.workbench.open_split import OpenSplit
from judgementbench.core.records import Call, Entry, Task
from judgementbench.report.verdict import verdict
from judgementbench.scaffolds.versions import versions_tried


@dataclass(frozen=True)
class Prompts:
    task: str
    calls: tuple[int, int]
    """How many each side made on that task. 0 for scores that come from no call."""
    difference: Sequence[Sequence[Block]]


@dataclass(frozen=True)
class ChangedItem:
    change: ItemChange
    graded: GradedTask
    entries: tuple[Entry, Entry]

    @property
    def sides(self) -> list[JudgedItem | None]:
        """Worked out only for those that are shown."""
        return [judged_item(self.graded, entry, self.change.item) for entry in self.entries]


@dataclass(frozen=True)
class SideBySide:
    entries: tuple[Entry, Entry]
    names: tuple[str, str]
    compared: Comparison
    verdict: str
    versions_tried: Mapping[str, int]
    prompts: Prompts
    by_task: Sequence[TaskGap]
    fixed: Sequence[ChangedItem]
    broken: Sequence[ChangedItem]
    """By the first entry, against the second. Both lists start with the largest change."""


@dataclass(frozen=True)
class CompareScreen:
    entries: Mapping[Entry, str]
    versions: Mapping[Entry, str]
    pair: SideBySide | None


def compare_screen(split: OpenSplit, a: Entry | None, b: Entry | None) -> CompareScreen:
    results = split.results
    versions = {
        entry: results.cards[entry.model].with_scaffold(entry.scaffold)
        for entry in earlier_versions(split, results.entries)
    }
    return CompareScreen(entry_names(split), versions, _side_by_side(split, a, b) if a and b else None)


def _side_by_side(split: OpenSplit, a: Entry, b: Entry) -> SideBySide:
    results = split.results_with([a, b])
    for entry in (a, b):
        split.require_scores(results, entry)
    compared = comparison.compare(results, [a], [b])
    by_task, changes = breakdown.by_task(results, compared), breakdown.by_item(results, compared, reveal=True)
    changed = [ChangedItem(change, split.graded(change.task, [a, b]), (a, b)) for change in changes]
    task = split.tasks[min(gap.task for gap in by_task)]
    a_calls, b_calls = (_calls(split, task, entry) for entry in (a, b))
    difference = prompt_difference(a_calls, b_calls) if a_calls and b_calls else []
    return SideBySide(
        (a, b),
        (results.name_of(a), results.name_of(b)),
        compared,
        verdict(compared, split.board),
        versions_tried(split.reader.library, [a.scaffold, b.scaffold], results.tasks),
        Prompts(task.id, (len(a_calls), len(b_calls)), difference),
        by_task,
        [item for item in changed if item.change.change == "fixed"],
        [item for item in reversed(changed) if item.change.change == "broke"],
    )


def _calls(split: OpenSplit, task: Task, entry: Entry) -> list[Call]:
    """Those of its first repeat."""
    return [outcome.call for _, replay in split.reader.entry_replays(task, entry)[:1] for outcome in replay.history]
