"""Builds a view of the results: entries from best to worst, with their intervals, ranks and the ceiling."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import compress
from statistics import median
from typing import Any

import numpy as np

from judgementbench.core.phrases import counted, percent, with_marks
from judgementbench.core.records import Entry
from judgementbench.core.results import JSON_INLINE, json_fields
from judgementbench.scoring.entry_sets import check_scaffold
from judgementbench.scoring.graded_task import Ceiling, overall_ceiling
from judgementbench.scoring.model_cards import ModelCard
from judgementbench.scoring.results import EntrySummary, Results
from judgementbench.stats.ceiling import disattenuated, item_means, worth_in_raters
from judgementbench.stats.intervals import Interval
from judgementbench.stats.metrics import SCORE_RANGE, Array
from judgementbench.stats.standings import RankRange, Standing, ranks, shared_tasks, standings

_MIN_SHARE = 0.1


@dataclass(frozen=True)
class LeaderboardRow:
    entry: Entry
    card: ModelCard
    standing: Standing
    by_task: Mapping[str, float]
    gaps: Mapping[str, str]
    """The tasks that the entry lacks, each with the reason. Tasks that the view leaves out are among them."""
    is_complete: bool
    """Whether the entry has every task of the view."""
    notes: EntrySummary
    is_preferred: bool
    rank: RankRange | None = None
    """The range of ranks among the view's entries that are not controls. A control has none."""
    ahead_of: Sequence[Entry] = ()
    can_lead: bool = False
    """Whether the entry may lead. A control may not, nor may an entry that lacks tasks which its rivals have."""
    is_leader: bool = False
    against_leader: int = 0
    """1 or −1 if `jb compare` puts the entry ahead of the leader or behind, else 0."""

    @property
    def score(self) -> float:
        return self.standing.score.value

    @property
    def drawn_score(self) -> Interval:
        """The score, with its interval cut to what a score can be."""
        return self.standing.score.within(*SCORE_RANGE)

    @property
    def may_be_best(self) -> bool:
        return self.rank is not None and self.rank.may_be_best

    @property
    def model_name(self) -> str:
        return with_marks(self.card.label, [*self.card.marks, *self.notes.marks])

    @property
    def name_at_any_effort(self) -> str:
        return with_marks(self.card.model_label, [*self.card.marks, *self.notes.marks])

    @property
    def name(self) -> str:
        return self.notes.marked(self.card.with_scaffold(self.entry.scaffold))

    @property
    def tokens(self) -> float | None:
        """The tokens for one task, if the entry was run here."""
        return self.notes.spent.tokens_per_cell

    @property
    def cost(self) -> float | None:
        """The dollars for one task, if the entry was run here and its price is known."""
        return self.notes.spent.cost_per_cell

    @property
    def reasoning_tokens(self) -> float | None:
        """The mean number of reasoning tokens in a reply."""
        replies = self.notes.replies
        return replies.usage.reasoning / replies.count if replies.count else None


@dataclass(frozen=True)
class Unranked:
    entry: Entry = field(metadata=JSON_INLINE)
    tasks: int
    reason: str
    gaps: Mapping[str, str]
    draft: bool = False
    saw_grades: bool = False


@dataclass(frozen=True)
class Leaderboard:
    metric: str
    scaffold: str | None
    """The scaffold whose entries are shown, or None for the view of all entries."""
    tasks: Sequence[str]
    rows: Sequence[LeaderboardRow]
    outside_preferred: LeaderboardRow | None
    """The preferred entry, when this view is another scaffold's. It sets none of its task levels."""
    unranked: Sequence[Unranked]
    left_out: Mapping[str, str]
    ceiling: Ceiling | None
    ranked_tasks: int
    """How many of its tasks have gold known only as rank intervals."""
    small_task_remark: str | None
    dropped: Sequence[Entry] = ()

    @cached_property
    def model_rows(self) -> list[LeaderboardRow]:
        """The rows that are not controls."""
        return [row for row in self.rows if not row.entry.is_control]

    @cached_property
    def leader_first(self) -> list[LeaderboardRow]:
        """The models' rows, with the leader first and those that cannot lead last."""
        return sorted(self.model_rows, key=lambda row: (not row.is_leader, not row.can_lead))

    @property
    def unbeaten_rivals(self) -> list[LeaderboardRow]:
        """The models' rows that the leader is not ahead of."""
        return [row for row in self.leader_first[1:] if row.against_leader >= 0]

    @property
    def winner(self) -> Entry | None:
        """The leader, if it is ahead of all others."""
        return self.leader_first[0].entry if len(self.model_rows) > 1 and not self.unbeaten_rivals else None

    @cached_property
    def by_entry(self) -> dict[Entry, LeaderboardRow]:
        """The models' rows by entry, best first."""
        return {row.entry: row for row in self.model_rows}

    @property
    def shown(self) -> list[LeaderboardRow]:
        """The rows, with a preferred entry from another scaffold in its place among them."""
        rows = [*self.rows, self.outside_preferred] if self.outside_preferred else self.rows
        return sorted(rows, key=_best_first)

    def as_json(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "scaffold": self.scaffold,
            "tasks": len(self.tasks),
            "ceiling": asdict(self.ceiling) if self.ceiling else None,
            "entries": [self._row_json(row) for row in self.rows],
            "preferred": next((self._row_json(row) for row in self.shown if row.is_preferred), None),
            "unranked": list(map(json_fields, self.unranked)),
            "dropped": list(map(str, self.dropped)),
            "tasks_left_out": self.left_out,
        }

    def _row_json(self, row: LeaderboardRow) -> dict[str, Any]:
        perfect = self.ceiling.perfect_judge if self.ceiling else None
        single = self.ceiling.single_rater_reliability if self.ceiling else None
        corrected = disattenuated(row.score, perfect) if perfect else None
        return {
            **asdict(row.entry),
            "score": row.score,
            "low": row.standing.score.low,
            "high": row.standing.score.high,
            "interval": "relative" if row.standing.relative else "absolute",
            "tasks": row.standing.tasks,
            "complete": row.is_complete,
            "items_scored": row.notes.share_scored,
            "rank_low": row.rank.low if row.rank else None,
            "rank_high": row.rank.high if row.rank else None,
            "may_be_best": row.may_be_best,
            "leader": row.is_leader,
            "bounds": list(row.standing.bounds),
            "by_task": row.by_task,
            "gaps": row.gaps,
            "flat": row.notes.flat,
            "disattenuated": corrected,
            "worth_raters": worth_in_raters(corrected, single) if corrected and single else None,
            "label": row.card.label,
            "family": row.card.family,
            "line": row.card.line,
            "released": row.card.released.isoformat() if row.card.released else None,
            "reasoning_effort": row.card.effort,
            "reasoning_tokens": row.reasoning_tokens,
            "simulated": row.card.is_simulated,
            "control": row.entry.is_control,
            "blend": row.entry.is_blend,
            "draft": row.notes.is_draft,
            "retired": row.card.is_retired,
            "answered_elsewhere": row.card.is_answered_elsewhere,
            "saw_grades": row.notes.saw_grades,
            "possible_leak": row.notes.possible_leak and row.notes.possible_leak.as_json(),
            "tokens_per_task": row.tokens,
            "cost_per_task": row.cost,
            "other_models": list(row.notes.other_models),
            "stages": [
                asdict(part) | {"tokens_per_task": spent.tokens_per_cell, "cost_per_task": spent.cost_per_cell}
                for part, spent in row.notes.parts.items()
            ],
            "censored": {task: asdict(interval) for task, interval in row.notes.censored.items()},
        }


def view_of(results: Results, scaffold: str | None = None) -> Leaderboard:
    """Returns the view of one scaffold's entries, or of all."""
    if scaffold is not None:
        check_scaffold(results, scaffold)
    overall = _view(results, None, results.entries)
    return overall if scaffold is None else _scaffold_view(results, scaffold, overall)


def views(results: Results) -> list[Leaderboard]:
    """Returns the view of all entries, then each scaffold's if there are several."""
    scaffolds = sorted({entry.scaffold for entry in results.entries if not entry.is_blend})
    overall = view_of(results)
    if len(scaffolds) < 2:
        return [overall]
    return [overall, *(_scaffold_view(results, scaffold, overall) for scaffold in scaffolds)]


def _scaffold_view(results: Results, scaffold: str, overall: Leaderboard) -> Leaderboard:
    """Returns one scaffold's view, in which the preferred entry keeps its overall score and bar."""
    view = _view(results, scaffold, [entry for entry in results.entries if entry.scaffold == scaffold])
    preferred = next((row for row in overall.rows if row.is_preferred), None)
    if preferred is None:
        return view
    if preferred.entry.scaffold != scaffold:
        return replace(view, outside_preferred=preferred)
    rows = [_as_overall(row, preferred) if row.is_preferred else row for row in view.rows]
    return replace(view, rows=sorted(rows, key=_best_first))


def _as_overall(row: LeaderboardRow, overall: LeaderboardRow) -> LeaderboardRow:
    return replace(row, standing=overall.standing, by_task=overall.by_task, is_complete=overall.is_complete)


def _view(results: Results, scaffold: str | None, in_view: Sequence[Entry]) -> Leaderboard:
    counts = results.scores.count(axis="columns")
    run_by_anyone = _tasks_run(results)
    eligible = [entry for entry in in_view if counts[str(entry)] and 2 * counts[str(entry)] >= len(run_by_anyone)]
    cells = results.scores.loc[list(map(str, eligible))]
    cells = cells.loc[:, shared_tasks(cells.to_numpy(), _models_setting_levels(results, eligible))]
    ranked = [entry for entry in eligible if cells.loc[str(entry)].count()]
    cells = cells.loc[list(map(str, ranked))]
    tasks = list(cells.columns)
    ranked_standings = standings(cells.to_numpy(), _models_setting_levels(results, ranked), _members(results, ranked))
    rows = [
        _row(results, entry, standing, tasks, run_by_anyone)
        for entry, standing in zip(ranked, ranked_standings, strict=True)
    ]
    unranked = []
    for entry in in_view:
        if entry in ranked:
            continue
        count = int(counts[str(entry)])
        if entry in eligible:
            reason = "it shares no task with another model"
        else:
            reason = f"it has scores on {count} of the {len(run_by_anyone)} tasks that have been run"
        notes = results.notes[entry]
        gaps = {task: _cause_of_gap(results, entry, task) for task in notes.gaps}
        unranked.append(Unranked(entry, count, reason, gaps, notes.is_draft, notes.saw_grades))
    rows = _with_ranks(results, sorted(rows, key=_best_first))
    left_out = dict(results.unscorable)
    if rows:
        left_out |= {task: "too few models have a score on it" for task in results.scores.columns if task not in tasks}
    return Leaderboard(
        results.metric,
        scaffold,
        tasks,
        rows,
        None,
        unranked,
        left_out,
        overall_ceiling(
            [ceiling for task, ceiling in results.ceilings.items() if task in tasks or not rows],
            results.config.ceiling if results.metric == "compressed" else None,
        ),
        len(set(results.ranked_tasks) & set(tasks)),
        small_task_remark(results, tasks, _residuals(rows, tasks)),
        results.dropped if scaffold is None else [entry for entry in results.dropped if entry.scaffold == scaffold],
    )


def small_task_remark(results: Results, tasks: Sequence[str], residuals: Array) -> str | None:
    """Returns a warning if one small task supplies much of the noise, since every task weighs the same.

    `residuals` has shape (entries, tasks), with NaN for a gap.

    Some task always has the largest share by luck. So this takes one with under half the usual items, and at least
    twice an even share.
    """
    squares = np.nansum(residuals**2, axis=0)
    if not squares.any():
        return None
    shares = dict(zip(tasks, (squares / squares.sum()).tolist(), strict=True))
    usual = median(results.item_counts[task] for task in tasks)
    small = [task for task in tasks if 2 * results.item_counts[task] < usual]
    task = max(small, key=shares.__getitem__, default=None)
    if task is None or shares[task] < max(_MIN_SHARE, 2 / len(tasks)):
        return None
    return (
        f'One task, "{task}", has only {counted(results.item_counts[task], "item")}, and supplies '
        f"{percent(shares[task])} of the variance behind the intervals."
    )


def _residuals(rows: Sequence[LeaderboardRow], tasks: Sequence[str]) -> Array:
    """Returns the models' cells, less each entry's score and, if there are several, each task's level."""
    cells = [[row.by_task.get(task, np.nan) - row.score for task in tasks] for row in rows if row.rank]
    residuals = np.array(cells).reshape(len(cells), len(tasks))
    return residuals - item_means(residuals) if len(cells) > 1 else residuals


def _with_ranks(results: Results, rows: Sequence[LeaderboardRow]) -> list[LeaderboardRow]:
    """Adds ranks to the rows. The paired tests are those of `jb compare`, so the two never disagree about a pair."""
    by_entry = {row.entry: row for row in rows}
    if entries := [entry for entry in by_entry if not entry.is_control]:
        found = ranks(results.cells(entries))
        for index, entry in enumerate(entries):
            by_entry[entry] = replace(
                by_entry[entry],
                rank=found.ranges[index],
                ahead_of=list(compress(entries, found.is_ahead[index])),
                can_lead=bool(found.can_lead[index]),
                is_leader=index == found.leader,
                against_leader=int(found.against_leader[index]),
            )
    return list(by_entry.values())


def _tasks_run(results: Results) -> set[str]:
    """Returns the tasks that have a score. Controls are free to run everywhere, so they count only if no model does."""
    models = [str(entry) for entry in results.entries if not entry.is_control]
    return set(compress(results.tasks, results.scores.loc[models or results.scores.index].notna().any()))


def _models_setting_levels(results: Results, entries: Sequence[Entry]) -> list[str | None]:
    """Returns each model's fingerprint, so that two names for it count as one.

    A control has None, and so has an entry of several models, as it would bring each into that model's own levels.
    """
    return [
        None
        if entry.is_control or entry.is_blend or results.notes[entry].other_models
        else results.cards[entry.model].fingerprint
        for entry in entries
    ]


def _members(results: Results, entries: Sequence[Entry]) -> dict[int, list[str]]:
    """Returns, by row, the fingerprints of the models that must not count towards an entry's task levels."""
    return {
        row: [results.cards[model].fingerprint for model in results.models_of(entry)]
        for row, entry in enumerate(entries)
    }


def _row(
    results: Results, entry: Entry, standing: Standing, tasks: Sequence[str], run_by_anyone: set[str]
) -> LeaderboardRow:
    scores = {
        task: score
        for task, score in zip(results.tasks, results.cells([entry])[0].tolist(), strict=True)
        if not np.isnan(score)
    }
    notes = results.notes[entry]
    expected = run_by_anyone | notes.gaps.keys()
    lacking = [task for task in results.tasks if task in expected and task not in scores]
    return LeaderboardRow(
        entry,
        results.card_of(entry),
        standing,
        {task: scores[task] for task in tasks if task in scores},
        {task: _cause_of_gap(results, entry, task) for task in lacking},
        standing.tasks == len(tasks),
        notes,
        entry == results.config.preferred_entry,
    )


def _cause_of_gap(results: Results, entry: Entry, task: str) -> str:
    if results.cards[entry.model].is_retired:
        return "the model is retired"
    return results.notes[entry].gaps.get(task, "missing: not run yet")


def _best_first(row: LeaderboardRow) -> tuple[float, Entry]:
    return -row.score, row.entry
