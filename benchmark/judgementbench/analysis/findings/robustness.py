"""Whether the ranking survives other reasonable choices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from judgementbench.analysis.findings.finding import MIN_TASKS, Axis, Finding, Point, qualified_name
from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import listed
from judgementbench.core.records import Entry
from judgementbench.stats.intervals import ROUNDING, Interval
from judgementbench.stats.metrics import UNCOMPRESSED, Array, Compressed, Metric, agreement, kendall
from judgementbench.stats.standings import task_levels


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

    def tau_with(means: Array) -> float:
        return agreement(kendall, baseline, means)

    def swapped_pairs(means: Array) -> int:
        return int(np.sum((baseline[:, None] > baseline + ROUNDING) & (means[:, None] < means - ROUNDING)))

    taus = {name: tau_with(means) for name, means in by_metric.items()}
    taus["any one task dropped (worst case)"] = min(map(tau_with, dropped))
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
    """Each entry's mean, allowing for how hard its tasks were. An entry with none counts as average."""
    cells = cells[:, ~np.isnan(cells).all(axis=0)]
    adjusted = cells - task_levels(cells, np.ones(len(cells)))
    adjusted -= np.nanmean(adjusted)
    return np.asarray(np.nansum(adjusted, axis=1) / np.maximum((~np.isnan(cells)).sum(axis=1), 1))
