"""Findings on the ranking: who is really ahead, whether other methods agree, and what would best reduce the noise."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial
from statistics import fmean, median, variance

import numpy as np

from judgementbench.core.phrases import counted, listed, number, percent
from judgementbench.core.records import Entry
from judgementbench.scoring.captions import all_others
from judgementbench.scoring.contrasts import gap
from judgementbench.scoring.entry_sets import complete_models
from judgementbench.scoring.findings.finding import (
    MAX_ROWS,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    first_drawn,
    qualified_name,
)
from judgementbench.scoring.forecast import Forecast, Forecaster
from judgementbench.scoring.results import Results
from judgementbench.scoring.view import Leaderboard, LeaderboardRow
from judgementbench.stats.intervals import ROUNDING, Interval, Measurement
from judgementbench.stats.metrics import UNCOMPRESSED, Array, Compressed, Metric, agreement, kendall
from judgementbench.stats.standings import task_levels

_WIDEST_GAP = 2

GAPS = (0.02, 0.05, 0.1)
_SOURCES = ("Models", "Tasks", "Model × task", "Run to run")
_KEYS = ("models", "tasks", "interaction", "run_to_run")


def who_is_ahead(results: Results, board: Leaderboard) -> Finding | None:
    ranked = [(row, row.rank) for row in board.model_rows if row.rank]
    if len(ranked) < 2 or len(board.tasks) < 2:
        return None
    contenders = [str(row.entry) for row, rank in ranked if rank.may_be_best]
    detectable = _detectable_gap(results, board)
    answer = f"On {counted(len(board.tasks), 'task')}, "
    if board.winner:
        answer += f"{qualified_name(board.by_entry[board.winner])} is ahead of {all_others(board)}."
    else:
        answer += f"{len(contenders)} of the {len(ranked)} entries may be best."
        if detectable:
            answer += f" A typical gap to the leader is found 80% of the time if it is {number(detectable)}."
    points = [
        Point.of(row, Interval(min(max(place, rank.low), rank.high), *astuple(rank)), note=str(rank))
        for place, (row, rank) in enumerate(ranked, 1)
        if place <= MAX_ROWS or rank.may_be_best
    ]
    return Finding(
        "ranks",
        "Who is really ahead?",
        answer,
        "A bar is the entry's own 90% range of ranks. It starts at 1 if the entry may be best, which it can be "
        "although one comparison, taken alone, puts it behind."
        + first_drawn(len(ranked), "entries", "any other that may be best"),
        points,
        Axis("Rank (the dashed line is first place)", reference=1),
        numbers={
            "ranks": {str(row.entry): astuple(rank) for row, rank in ranked},
            "ahead_of": {str(row.entry): list(map(str, row.ahead_of)) for row, _ in ranked},
            "may_be_best": contenders,
            "winner": str(board.winner) if board.winner else None,
            "detectable_gap": detectable,
        },
        tasks=len(board.tasks),
    )


def _detectable_gap(results: Results, board: Leaderboard) -> float | None:
    """Returns the median, over the leader's rivals, of the gap to the leader that a paired test would show."""
    leader, *rivals = (row.entry for row in board.leader_first)
    gaps = (gap(results, leader, rival) for rival in rivals)
    sizes = [found.measurement.detectable() for found in gaps if len(found.tasks) > 1]
    return median(sizes) if sizes and ROUNDING < median(sizes) < _WIDEST_GAP else None


def robustness(results: Results, board: Leaderboard) -> Finding | None:
    entries = [row.entry for row in board.model_rows]
    if len(entries) < 3 or len(board.tasks) < MIN_TASKS:
        return None
    in_view = results.scores.columns.isin(board.tasks)
    cells = results.cells(entries)[:, in_view]
    baseline = np.array([row.score for row in board.model_rows])
    # Each variant is a change to the board's own scores, which allow for gaps in a way too slow to repeat so often.
    offset = baseline - _means(cells)
    by_metric = {
        name: offset + _means(_rescored(results, entries, metric)[:, in_view])
        for name, metric in _other_metrics(results).items()
    }
    dropped = [offset + _means(np.delete(cells, task, axis=1)) for task in range(cells.shape[1])]

    is_leader, can_lead = np.array([(row.is_leader, row.can_lead) for row in board.model_rows]).T

    def keeps_leader(means: Array) -> bool:
        return bool(means[is_leader].max() >= means[can_lead].max() - ROUNDING)

    def swapped_pairs(means: Array) -> int:
        return int(np.sum((baseline[:, None] > baseline + ROUNDING) & (means[:, None] < means - ROUNDING)))

    taus = {name: agreement(kendall, baseline, means) for name, means in by_metric.items()}
    taus["any one task dropped (worst case)"] = min(agreement(kendall, baseline, means) for means in dropped)
    upsets = [name for name, means in by_metric.items() if not keeps_leader(means)]
    if decisive_tasks := sum(not keeps_leader(means) for means in dropped):
        upsets.append(f"{decisive_tasks} of the {len(dropped)} ways to drop one task")
    leader = f"The lead of {qualified_name(board.leader_first[0])}"
    if upsets:
        answer = f"{leader} is lost under {listed(upsets)}"
    else:
        answer = f"{leader} holds with any one task dropped"
        if by_metric:
            answer += ", and under every other metric tried"
    if swapped := max(map(swapped_pairs, [*by_metric.values(), *dropped])):
        pairs = len(entries) * (len(entries) - 1) // 2
        answer += f"; at most {swapped:,} of the {pairs:,} pairs of entries swap places."
    else:
        answer += "; no two entries swap places."
    return Finding(
        "robustness",
        "Does the ranking depend on the method?",
        answer,
        "Kendall's τ between this ranking and each other: 1 is the same order. Entries too close to call may swap "
        "under any change.",
        [Point(name[0].upper() + name[1:], Interval(tau)) for name, tau in taus.items()],
        Axis("Agreement with this ranking", reference=1),
        numbers={"leader_changes_under": upsets},
        tasks=len(board.tasks),
    )


def _other_metrics(results: Results) -> dict[str, Metric]:
    if len(results.ranked_tasks) == len(results.graded_tasks):
        return {}
    curve = Compressed(**results.config.compression.model_dump())
    metrics: dict[str, Metric] = {
        **{name.capitalize(): metric for name, metric in UNCOMPRESSED.items()},
        "the compressed metric": curve,
        "a median anchor": Compressed(anchor="median"),
        "a lower knee": replace(curve, knee=curve.knee - 0.5),
        "a higher knee": replace(curve, knee=curve.knee + 0.5),
        "a sharper curve": replace(curve, softness=curve.softness / 2),
        "a softer curve": replace(curve, softness=curve.softness * 2),
    }
    return {name: metric for name, metric in metrics.items() if metric != results.measure}


def _rescored(results: Results, entries: Sequence[Entry], metric: Metric) -> Array:
    columns = []
    for graded in results.graded_tasks:
        scores = graded.gold.score(metric, graded.scores)
        columns.append([scores[graded.rows[entry]].mean() if entry in graded.rows else np.nan for entry in entries])
    return np.array(columns).T


def _means(cells: Array) -> Array:
    """Returns each entry's mean, allowing for how hard its tasks were. An entry with no task counts as average."""
    cells = cells[:, ~np.isnan(cells).all(axis=0)]
    adjusted = cells - task_levels(cells, np.ones(len(cells)))
    adjusted -= np.nanmean(adjusted)
    return np.asarray(np.nansum(adjusted, axis=1) / np.maximum((~np.isnan(cells)).sum(axis=1), 1))


def noise(results: Results, board: Leaderboard) -> Finding | None:
    complete = complete_models(results, board.by_entry, with_efforts=False)
    rows = [board.by_entry[entry] for entry in complete.entries]
    if len(rows) < 2 or isinstance(forecaster := Forecaster.fit(results, [[row.entry] for row in rows]), str):
        return None
    tasks = [task for task in results.tasks if all(task in row.notes.repeats for row in rows)]
    table = np.array([[_repeat_summary(row, task) for row in rows] for task in tasks])
    has_repeats = bool((table[..., 1] > 1).any())
    sources = _SOURCES if has_repeats else (*_SOURCES[:2], "Model × task, with run to run")
    shares = [
        Measurement.jackknife(partial(_share, index), table).interval().within(0, 1) for index in range(len(sources))
    ]
    forecasts = {gap: forecaster.forecast(forecaster.now, gap) for gap in GAPS}
    now = forecasts[GAPS[1]]
    doubled = {
        what: 1 - larger.detectable_gap / now.detectable_gap
        for what, larger in forecaster.doubled(forecaster.now, GAPS[1]).items()
    }
    if has_repeats:
        doubled["repeats"] = _gain_from_twice_the_repeats(table)
    method = (
        f"Shares of the variance in one score of one model on one task, under {rows[0].entry.scaffold}. Tasks' own "
        "share cancels in a paired comparison. A gap is shown if it would be found 80% of the time."
    )
    if from_items := forecaster.noise.share_from_items:
        method += f" About {percent(from_items.value)} of a gap's variance comes from which items a task has."
    if not has_repeats:
        method += " Without a second repeat, the run-to-run share cannot be split off."
    return Finding(
        "noise",
        "Where should the next budget go?",
        _answer(now, doubled),
        method,
        [Point(name, share) for name, share in zip(sources, shares, strict=True)],
        Axis("Share of variance", is_share=True, reference=0),
        numbers={
            "variances": dict(zip(_KEYS[: len(sources)], _components(table).tolist(), strict=False)),
            "detectable_gap": now.detectable_gap,
            "gain_from_doubling": doubled,
            "tasks_needed": {str(gap): forecast.tasks_needed for gap, forecast in forecasts.items()},
        },
        tasks=now.tasks,
        sets=[complete],
    )


def _answer(now: Forecast, doubled: dict[str, float]) -> str:
    shrinking = listed([f"{percent(gain)} with twice the {what}" for what, gain in doubled.items()])
    answer = (
        f"These {now.tasks} tasks can show a gap of about {number(now.detectable_gap)} between two models, which would "
        f"shrink by {shrinking}."
    )
    if now.tasks_needed and now.tasks_needed_high:
        answer += (
            f" A gap of {GAPS[1]} takes about {counted(now.tasks_needed, 'task')} "
            f"({now.tasks_needed_low:,} to {now.tasks_needed_high:,})."
        )
    return answer


def _gain_from_twice_the_repeats(table: Array) -> float:
    _, _, interaction, run_to_run = _components(table)
    from_runs = run_to_run * np.mean(1 / table[..., 1])
    return float(1 - ((interaction + from_runs / 2) / (interaction + from_runs)) ** 0.5)


def _repeat_summary(row: LeaderboardRow, task: str) -> tuple[float, int, float]:
    """Returns the mean of a task's repeats, their number, and their sum of squares."""
    scores = row.notes.repeats[task]
    squares = variance(scores) * (len(scores) - 1) if len(scores) > 1 else 0
    return fmean(scores), len(scores), squares


def _components(table: Array) -> Array:
    """Returns the variance from each of `_SOURCES`, by a two-way analysis of `table`, of shape (tasks, models, 3)."""
    means, counts, squares = table.transpose(2, 0, 1)
    tasks, models = means.shape
    residuals = means - means.mean(axis=0) - means.mean(axis=1, keepdims=True) + means.mean()
    error = np.sum(residuals**2) / ((tasks - 1) * (models - 1))
    run_to_run = squares.sum() / max((counts - 1).sum(), 1)
    of_models = means.mean(axis=0).var(ddof=1) - error / tasks
    of_tasks = means.mean(axis=1).var(ddof=1) - error / models
    return np.maximum([of_models, of_tasks, error - run_to_run * np.mean(1 / counts), run_to_run], 0)


def _share(source: int, table: Array) -> float:
    components = _components(table)
    return float(components[source] / (components.sum() or 1))
