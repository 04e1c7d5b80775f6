"""How many passes of an ensemble are worth their calls."""

import numpy as np

from judgementbench.analysis.contrasts import gap
from judgementbench.analysis.findings.finding import (
    CORRECTED,
    MAX_ROWS,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    certainty,
    first_drawn,
    qualified_name,
    with_interval,
)
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted
from judgementbench.core.records import Entry
from judgementbench.scaffolds.names import Ensemble
from judgementbench.scaffolds.protocol import averaged
from judgementbench.stats.intervals import Interval, Measurement
from judgementbench.stats.metrics import Array


def ensemble_size(results: Results, board: Leaderboard) -> Finding | None:
    curves: dict[tuple[str, str, bool], tuple[LeaderboardRow, Array]] = {}
    for row in board.model_rows:
        base, _, is_fixed = Ensemble.parse(row.entry.scaffold)
        curve, key = _by_passes(results, row), (row.entry.model, base, is_fixed)
        if len(curve) >= MIN_TASKS and (key not in curves or curve.shape[1] > curves[key][1].shape[1]):
            curves[key] = row, curve
    if not curves:
        return None
    gains = {row.entry: _gain(results, board, row.entry, curve).test(len(curves)) for row, curve in curves.values()}
    top, top_curve = max(curves.values(), key=lambda pair: gains[pair[0].entry].interval.value)
    clear = sum(gain.sign > 0 for gain in gains.values())
    answer = f"More passes clearly help in {clear} of {counted(len(gains), 'ensemble')}"
    if uncorrected := sum(gain.interval.sign > 0 for gain in gains.values()) - clear:
        answer += f", and in {uncorrected} more before correction for their number"
    largest = gains[top.entry]
    answer += f"; {qualified_name(top)} gains the most, {with_interval(largest.interval, 3)}"
    answer += f" from 1 pass to {top_curve.shape[1]}"
    if not largest.sign:
        answer += f", which {certainty(largest, 'the other ensembles')}"
    points = []
    drawn = [(row, curve) for place, (row, curve) in enumerate(curves.values()) if place < MAX_ROWS or row is top]
    for row, curve in drawn:
        for passes, score in enumerate(curve.mean(axis=0).tolist(), 1):
            points.append(Point.of(row, Interval(score), x=passes, line=str(row.entry)))
    return Finding(
        "ensemble_size",
        "How many passes are worth it?",
        f"{answer}.",
        f"Each point rescores the first passes of an ensemble that was already run, so it took no call. {CORRECTED}"
        + first_drawn(len(curves), "ensembles", "the one that gains most"),
        points,
        Axis("Score"),
        Axis("Passes"),
        {"gains": {str(entry): gain.as_json() for entry, gain in gains.items()}},
        tasks=len(top_curve),
    )


def _gain(results: Results, board: Leaderboard, entry: Entry, curve: Array) -> Measurement:
    """From one pass to all. Where one pass is an entry too, this is the gap to it that is shown everywhere else."""
    base, times, _ = Ensemble.parse(entry.scaffold)
    single = Entry(entry.model, base)
    if single in board.by_entry and times == curve.shape[1] and (found := gap(results, entry, single)).tasks:
        return found.measurement
    return Measurement.mean_of(curve[:, -1] - curve[:, 0])


def _by_passes(results: Results, row: LeaderboardRow) -> Array:
    """Shape (tasks, passes): the score from the first pass, the first two, and so on."""
    curves = []
    for graded in results.graded_tasks:
        by_repeat = []
        for cell in graded.cells_of(row.entry):
            if cell.passes and graded.gold.is_covered_by(cell.passes[0]):
                scores = graded.gold.align(averaged(cell.passes[:size]) for size in range(1, len(cell.passes) + 1))
                by_repeat.append(graded.gold.score(results.measure, scores))
        if by_repeat:
            curves.append(np.mean(by_repeat, axis=0))
    return np.array(curves)
