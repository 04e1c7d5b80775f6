"""The research questions. Each is one function, which gives nothing where the data cannot support an answer."""

from judgementbench.analysis.findings import cost, gains, headroom, items, noise, progress, ranks, robustness
from judgementbench.analysis.findings.finding import Finding
from judgementbench.analysis.leaderboard import leaderboard
from judgementbench.analysis.results import Results

QUESTIONS = (
    ranks.who_is_ahead,
    progress.progress,
    headroom.headroom,
    headroom.top_five,
    items.severe_errors,
    gains.gains,
    gains.gain_by_strength,
    cost.frontier,
    cost.ensemble_size,
    items.generators,
    noise.noise,
    robustness.robustness,
)


def findings(results: Results) -> list[Finding]:
    board = leaderboard(results)
    if not board.model_rows:
        return []
    return [finding for question in QUESTIONS if (finding := question(results, board))]


__all__ = ["Finding", "findings"]
