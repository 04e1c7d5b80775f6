"""The research questions. Each is one function, which gives nothing where the data cannot support an answer."""

from judgementbench.analysis.findings import (
    cost,
    flaws,
    gains,
    generators,
    headroom,
    noise,
    passes,
    progress,
    ranks,
    robustness,
    strength,
)
from judgementbench.analysis.findings.finding import Finding
from judgementbench.analysis.leaderboard import leaderboard
from judgementbench.analysis.results import Results

QUESTIONS = (
    ranks.who_is_ahead,
    progress.progress,
    headroom.headroom,
    headroom.top_five,
    flaws.severe_errors,
    gains.gains,
    strength.gain_by_strength,
    cost.frontier,
    passes.ensemble_size,
    generators.generators,
    noise.noise,
    robustness.robustness,
)


def findings(results: Results) -> list[Finding]:
    board = leaderboard(results)
    if not board.model_rows:
        return []
    return [finding for question in QUESTIONS if (finding := question(results, board))]


__all__ = ["Finding", "findings"]
