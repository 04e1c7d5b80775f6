"""Where the noise in scores comes from, and what would best reduce it."""

from functools import partial
from statistics import fmean, variance

import numpy as np

from judgementbench.analysis.complete_sets import complete_set
from judgementbench.analysis.entry_sets import under_common_scaffold
from judgementbench.analysis.findings.finding import MIN_TASKS, Axis, Finding, Point
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, percent
from judgementbench.stats.ceiling import perfect_judge
from judgementbench.stats.intervals import Measurement, tasks_needed
from judgementbench.stats.metrics import Array

GAPS = (0.02, 0.05, 0.1)
_SOURCES = ("Models", "Tasks", "Model × task", "Run to run")
_KEYS = ("models", "tasks", "interaction", "run_to_run")
_MIN_SHARE_TO_MENTION = 0.05


def noise(results: Results, board: Leaderboard) -> Finding | None:
    entries = under_common_scaffold(results, board.by_entry)
    complete = complete_set(results, [[entry] for entry in entries], board.tasks, least=2)
    rows = [board.by_entry[entry] for entry in complete.entries]
    tasks = [task for task in board.tasks if all(task in row.by_task for row in rows)]
    if len(rows) < 2 or len(tasks) <= MIN_TASKS:
        return None
    table = np.array([[_repeat_summary(row, task) for row in rows] for task in tasks])
    components = _components(table)
    _, _, interaction, run_to_run = components
    if interaction + run_to_run < 1e-12:
        return None
    repeat_counts = table[..., 1]
    has_repeats = bool((repeat_counts > 1).any())
    repeats = 1 / float(np.mean(1 / repeat_counts))
    sources = _SOURCES if has_repeats else (*_SOURCES[:2], "Model × task, with run to run")
    shares = [
        Measurement.jackknife(partial(_share, index), table).interval().within(0, 1) for index in range(len(sources))
    ]
    error = interaction + run_to_run / repeats
    # How much smaller a gap could be resolved with twice as many of each.
    doubled = {"tasks": 1 - 0.5**0.5}
    if has_repeats:
        doubled["repeats"] = 1 - ((interaction + run_to_run / repeats / 2) / error) ** 0.5
    if board.ceiling and (single := board.ceiling.single_rater_reliability):
        panels = [ceiling.raters for ceiling in results.ceilings.values()]
        doubled["raters"] = 1 - perfect_judge(single, panels) / perfect_judge(single, [2 * raters for raters in panels])
    needed = {gap: tasks_needed(gap, (2 * error) ** 0.5) for gap in GAPS}
    answer = f"Twice the tasks would shrink the smallest gap that can be detected by {percent(doubled['tasks'])}"
    for what, gain in list(doubled.items())[1:]:
        share = gain / doubled["tasks"]
        answer += f"; twice the {what}, by {percent(gain)}"
        if share >= _MIN_SHARE_TO_MENTION:
            answer += f", the better buy if it costs under {percent(share)} as much"
    if enough := needed[GAPS[1]]:
        answer += f"; to detect a gap of {GAPS[1]} between two models takes about {counted(enough, 'task')}"
    method = (
        f"Shares of the variance in one score of one model on one task, under {rows[0].entry.scaffold}. Tasks' own "
        "share cancels in a paired comparison."
    )
    if not has_repeats:
        method += " Run with --repeats 2 to split off the run-to-run share."
    return Finding(
        "noise",
        "Where should the next budget go?",
        f"{answer}.{complete.remark}",
        method,
        [Point(name, share) for name, share in zip(sources, shares, strict=True)],
        Axis("Share of variance", is_share=True, reference=0),
        numbers={
            "variances": dict(zip(_KEYS[: len(sources)], components.tolist(), strict=False)),
            "gain_from_doubling": doubled,
            "tasks_needed": {str(gap): n for gap, n in needed.items()},
        },
        tasks=len(tasks),
        set_aside=complete.set_aside,
    )


def _repeat_summary(row: LeaderboardRow, task: str) -> tuple[float, int, float]:
    """The mean over repeats, their number, and their sum of squares."""
    scores = row.notes.repeats[task]
    squares = variance(scores) * (len(scores) - 1) if len(scores) > 1 else 0
    return fmean(scores), len(scores), squares


def _components(table: Array) -> Array:
    """The variance from each of `_SOURCES`, by a two-way analysis of `table`, of shape (tasks, models, 3)."""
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
