"""Answers the research questions. Each is one function, which returns None if the data cannot support an answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgementbench.core.arguments import Names, checked
from judgementbench.core.records import MetricName, SplitChoice
from judgementbench.core.results import Result
from judgementbench.scoring.findings import best_ideas, cost, gains, judge_errors, moving_target, progress, ranks
from judgementbench.scoring.findings.finding import Finding
from judgementbench.scoring.results import Results, scored
from judgementbench.scoring.view import view_of
from judgementbench.store.session import Session, open_vault

QUESTIONS = (
    ranks.who_is_ahead,
    progress.progress,
    progress.headroom,
    best_ideas.top_five,
    judge_errors.severe_errors,
    gains.gains,
    gains.gain_by_strength,
    cost.frontier,
    cost.ensemble_size,
    judge_errors.generators,
    moving_target.by_generators,
    moving_target.by_releases,
    moving_target.leaks,
    ranks.noise,
    ranks.robustness,
)


def answer_questions(results: Results) -> list[Finding]:
    board = view_of(results)
    if not board.model_rows:
        return []
    return [finding for question in QUESTIONS if (finding := question(results, board))]


@dataclass(frozen=True)
class Findings(Result):
    findings: Sequence[Finding]


@checked
def findings(
    session: Session, /, *, tasks: Names | None = None, split: SplitChoice = "dev", metric: MetricName = "compressed"
) -> Findings:
    """Returns the answer to each research question that the data can address."""
    return Findings(answer_questions(scored(session, open_vault(session), tasks, split, metric, purpose="findings")))
