"""Where the noise in scores comes from, and what would best reduce it."""

from functools import partial
from statistics import fmean, variance

import numpy as np

from judgementbench.analysis.complete_sets import complete_models
from judgementbench.analysis.findings.finding import Axis, Finding, Point
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.analysis.planning import Forecast, Forecaster
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, listed, number, percent
from judgementbench.stats.intervals import Measurement
from judgementbench.stats.metrics import Array

GAPS = (0.02, 0.05, 0.1)
_SOURCES = ("Models", "Tasks", "Model × task", "Run to run")
_KEYS = ("models", "tasks", "interaction", "run_to_run")


def noise(results: Results, board: Leaderboard) -> Finding | None:
    complete = complete_models(results, board.by_entry)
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
