"""The workflow of `jb compare`: the verdict in words, and where the gap comes from, by task, item or group.

The tasks and items are private.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal

import numpy as np
from scipy import stats

from judgementbench.core.arguments import EntryNames, Names, checked, entry_names
from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.phrases import counted
from judgementbench.core.records import Breakdown, Entry, MetricName, SplitChoice
from judgementbench.core.results import JSON_INLINE, NOT_IN_JSON
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.versions import versions_tried
from judgementbench.scoring import item_groups
from judgementbench.scoring.comparison import Comparison, compare_entries, compare_scaffolds
from judgementbench.scoring.contrasts import Weights, contrast, gap, mean_gap, mean_of, minus, model_shares
from judgementbench.scoring.entry_sets import find_entry, is_scaffold, two_scaffolds
from judgementbench.scoring.graded_task import GradedTask
from judgementbench.scoring.results import Results, scored
from judgementbench.scoring.view import Leaderboard, view_of
from judgementbench.stats.metrics import MIN_ITEMS, standardised
from judgementbench.store.session import Session, as_released, open_vault

NOTABLE = 0.5
"""How much nearer to gold, or further from it, an item must move to be listed, in standard deviations."""

Pair = tuple[Sequence[Entry], Sequence[Entry]]


@dataclass(frozen=True)
class TaskGap:
    task: str
    score_a: float
    score_b: float
    difference: float
    models: int
    """How many models' gaps are averaged, between two scaffolds. Otherwise 1."""


@dataclass(frozen=True)
class ItemChange:
    task: str
    item: str
    change: Literal["fixed", "broke"]
    """What side a did to the item, against side b."""
    closer_by: float
    """How much nearer to gold a puts the item than b does, in standard deviations within the task."""
    items: int
    """How many items the ranks are among. 1 is the best."""
    gold_rank: float = field(repr=False)
    rank_a: float
    rank_b: float
    text: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class GroupGap:
    """The gap within one group of items. It has no numbers if no shared task has enough of them."""

    score_a: float | None = None
    score_b: float | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    tasks: int = 0


@dataclass(frozen=True)
class GeneratorGap:
    generator: str
    gap: GroupGap = field(metadata=JSON_INLINE)


@dataclass(frozen=True)
class ReleaseGap:
    release: str
    """The release in which the items first appeared."""
    gap: GroupGap = field(metadata=JSON_INLINE)


@dataclass(frozen=True, kw_only=True)
class ComparisonResult(Comparison):
    summary: str = field(metadata=NOT_IN_JSON)
    has_run_control: bool = field(metadata=NOT_IN_JSON)
    """Whether the control of equal compute, if there is one, has been run."""
    versions_tried: Mapping[str, int] = field(default_factory=dict)
    """By scaffold, how many versions have been run on these tasks, where that is more than one."""
    shown_grades: Sequence[str] = ()
    by_task: Sequence[TaskGap] | None = None
    by_item: Sequence[ItemChange] | None = None
    """The items that side a fixed or broke."""
    by_generator: Sequence[GeneratorGap] | None = None
    by_release: Sequence[ReleaseGap] | None = None


@checked
def compare(
    session: Session,
    /,
    a: EntryNames,
    b: EntryNames,
    *,
    gain_over: str | None = None,
    by: Breakdown | None = None,
    reveal: bool = False,
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    metric: MetricName = "compressed",
    release: str | None = None,
) -> ComparisonResult:
    """Says whether one entry, group or scaffold is really ahead of another. The test is paired, over tasks.

    With the scaffold `gain_over`, it compares what each side gains over the same models under that scaffold.
    `by` adds each task's gap, or the items that a fixed and broke, with their text if `reveal`. It can also
    add the gap within each generator's items, or within those that each release brought.
    """
    if reveal and by != "item":
        raise InputError("--reveal adds the items' text to --by item. Add that, or leave it out.")
    if by == "item" and gain_over is not None:
        raise InputError("A gain is not made of items. Use --by task, or compare the two scaffolds.")
    vault, a, b = as_released(open_vault(session), release), entry_names(a), entry_names(b)
    results = scored(session, vault, tasks, split, metric, purpose="compare", named=[*a, *b, gain_over or ""])
    compared = compare_named(results, ScaffoldLibrary.of(vault), a, b, gain_over)
    return replace(
        compared,
        by_task=by_task(results, compared) if by == "task" else None,
        by_item=by_item(results, compared, reveal=reveal) if by == "item" else None,
        by_generator=_by_generator(results, compared) if by == "generator" else None,
        by_release=_by_release(results, compared) if by == "release" else None,
    )


def compare_named(
    results: Results, library: ScaffoldLibrary, a: EntryNames, b: EntryNames, gain_over: str | None
) -> ComparisonResult:
    """Compares two entries, groups or scaffolds, as a user named them, among results that are already loaded."""
    compared = compare_sides(results, a, b, gain_over)
    entries = [entry for side in compared.sides for entry in side.entries]
    scaffolds = [entry.scaffold for entry in entries]
    return ComparisonResult(
        **vars(compared),
        summary=verdict(compared, view_of(results) if compared.decided_pair else None),
        has_run_control=compared.equal_compute_control in results.entries,
        versions_tried=versions_tried(library, scaffolds, results.tasks),
        shown_grades=results.shown_grades(entries),
    )


def compare_sides(results: Results, a: EntryNames, b: EntryNames, gain_over: str | None = None) -> Comparison:
    first, second = entry_names(a), entry_names(b)
    if not first or not second:
        raise InputError("Name at least one entry on each side.")
    names = [*first, *second]
    if not any(is_scaffold(results, name) for name in names):
        entries = [find_entry(results, name) for name in names]
        return compare_entries(results, entries[: len(first)], entries[len(first) :], gain_over)
    if gain_over is not None:
        raise InputError("--gain-over compares entries, written MODEL@SCAFFOLD. Leave it out to compare two scaffolds.")
    return compare_scaffolds(results, *two_scaffolds(results, names))


def by_task(results: Results, compared: Comparison) -> list[TaskGap]:
    """Returns each task's gap, from a's greatest lead to its greatest loss."""
    scores = defaultdict(list)
    for a, b in _pairs(compared):
        weights = mean_of(a, compared.gain_over), mean_of(b, compared.gain_over)
        paired = contrast(results, minus(*weights))
        for task, *both in zip(paired.tasks, *map(paired.under, weights), strict=True):
            scores[task].append([*both, compared.sides[0].weights[a[0]]])
    gaps = []
    for task, rows in scores.items():
        under_a, under_b, shares = zip(*rows, strict=True)
        score_a, score_b = fmean(under_a, shares), fmean(under_b, shares)
        gaps.append(TaskGap(task, score_a, score_b, score_a - score_b, len(rows)))
    return sorted(gaps, key=lambda each: -each.difference)


def by_item(results: Results, compared: Comparison, *, reveal: bool) -> list[ItemChange]:
    """Returns the items that moved notably, from the one that a most improves to the one that it most worsens."""
    changes = (change for graded in results.graded_tasks for change in _changes_in(graded, _pairs(compared), reveal))
    return sorted(changes, key=lambda change: -change.closer_by)


def _by_generator(results: Results, compared: Comparison) -> list[GeneratorGap]:
    if not (groups := item_groups.by_generator(results.graded_tasks)):
        raise InputError("No item has a generator. Import the items again with a `generator` column.")
    return [GeneratorGap(name, _within(results, compared, group)) for name, group in groups.items()]


def _by_release(results: Results, compared: Comparison) -> list[ReleaseGap]:
    if results.first_releases is None:
        raise JudgementBenchError(
            "The items cannot be grouped by release until the workspace is mended. See `jb check`."
        )
    groups = item_groups.by_release(results.graded_tasks, results.first_releases)
    return [ReleaseGap(name, _within(results, compared, group)) for name, group in groups.items()]


def _within(results: Results, compared: Comparison, group: item_groups.ItemGroup) -> GroupGap:
    """Takes the same comparison again, with each score found within a group's items."""
    results, (a, b) = results.within(group), compared.sides
    if compared.by_model:
        pairs = [pair for pair in zip(a.entries, b.entries, strict=True) if gap(results, *pair).tasks]
        found = mean_gap(results, pairs) if pairs else None
        sides: list[Weights] = [model_shares(results, [pair[side] for pair in pairs]) for side in (0, 1)]
    else:
        found, sides = contrast(results, minus(a.weights, b.weights)), [a.weights, b.weights]
    if found is None or not found.tasks:
        return GroupGap()
    score_a, score_b = (float(found.under(weights).mean()) for weights in sides)
    difference = found.measurement.interval()
    return GroupGap(score_a, score_b, difference.value, difference.low, difference.high, len(found.tasks))


def _pairs(compared: Comparison) -> list[Pair]:
    """Returns the groups to set against each other. Between two scaffolds, each model is paired with itself."""
    a, b = (side.entries for side in compared.sides)
    return [([first], [second]) for first, second in zip(a, b, strict=True)] if compared.by_model else [(a, b)]


def _changes_in(graded: GradedTask, pairs: Sequence[Pair], reveal: bool) -> Iterator[ItemChange]:
    complete = [(a, b) for a, b in pairs if all(entry in graded.rows for entry in (*a, *b))]
    if not complete:
        return
    sides = [graded.mean_scores([entry for pair in complete for entry in pair[side]]) for side in (0, 1)]
    shared = np.flatnonzero(~np.isnan(np.vstack(sides)).any(axis=0))
    if len(shared) < MIN_ITEMS:
        return
    gold = standardised(graded.gold.values[shared])
    a, b = (np.array([standardised(row[shared]) for row in side]) for side in sides)
    closer_by = np.abs(b - gold).mean(axis=0) - np.abs(a - gold).mean(axis=0)
    ranks = np.column_stack([stats.rankdata(-values) for values in (gold, a.mean(axis=0), b.mean(axis=0))])
    for place in np.flatnonzero(np.abs(closer_by) >= NOTABLE):
        item, (gold_rank, rank_a, rank_b) = graded.gold.items[shared[place]], ranks[place].tolist()
        yield ItemChange(
            graded.task.id,
            item,
            "fixed" if closer_by[place] > 0 else "broke",
            float(closer_by[place]),
            len(shared),
            gold_rank,
            rank_a,
            rank_b,
            graded.task.texts[item] if reveal else None,
        )


def verdict(result: Comparison, board: Leaderboard | None) -> str:
    """Puts a comparison in words. `board`, the view of all entries, is needed only if there is a `decided_pair`."""
    sentences = [_outcome(result)]
    if board and result.decided_pair:
        sentences.append(_against_the_ranks(board, *result.decided_pair))
    if result.can_be_planned and result.verdict == "too close to call":
        sentences.append("`jb plan` says how many tasks would show a gap of the size that matters to you.")
    elif result.can_be_planned:
        sentences.append("`jb plan` says what a smaller gap would take.")
    return " ".join(filter(None, sentences))


def _outcome(result: Comparison) -> str:
    if result.low is None:
        return "Too close to call: one shared task gives no interval."
    basis = counted(result.tasks, "shared task")
    if result.by_model:
        basis = f"{counted(result.models, 'model')} and {counted(result.tasks, 'task')}"
    if result.verdict == "too close to call":
        return f"Too close to call: over {basis}, the 90% interval of the difference holds 0."
    ahead = result.a if result.verdict == "a ahead" else result.b
    claim = f"has the higher gain over {result.gain_over}" if result.gain_over else "is ahead"
    return f"{ahead} {claim}: over {basis}, the 90% interval of the difference excludes 0."


def _against_the_ranks(board: Leaderboard, ahead: Entry, behind: Entry) -> str:
    """Explains why an entry that is behind in a comparison may still be best on the leaderboard."""
    row = board.by_entry.get(behind)
    if not (row and row.may_be_best and ahead in board.by_entry):
        return ""
    return f"That is one test, taken alone. Set against all its rivals, {row.entry} may still be best."
