"""How a change to gold moves the scores."""

from collections.abc import Mapping
from dataclasses import dataclass

from judgementbench.store import Vault
from judgementbench.store.tasks import Selection

_ROUNDING = 1e-9


@dataclass(frozen=True)
class MovedScore:
    entry: str
    before: float
    after: float


def moved_scores(before: Mapping[str, float], after: Mapping[str, float]) -> list[MovedScore]:
    return [
        MovedScore(entry, score, after[entry])
        for entry, score in before.items()
        if entry in after and abs(after[entry] - score) > _ROUNDING
    ]


class ScoreWatch:
    """Made before a change. It leaves out the holdout's scores, since seeing them is a look."""

    def __init__(self, vault: Vault, *, enabled: bool = True) -> None:
        self._vault = vault
        self._before = self._scores() if enabled else {}

    @property
    def has_scores(self) -> bool:
        return bool(self._before)

    def moved(self) -> list[MovedScore]:
        return moved_scores(self._before, self._scores() if self._before else {})

    def _scores(self) -> dict[str, float]:
        if not any((self._vault.workspace.root / "runs").rglob("*.age")):
            return {}
        # Scoring is slow to load, and a workspace that is still being built needs none.
        from judgementbench.analysis.leaderboard import leaderboard
        from judgementbench.analysis.results import load_results

        results = load_results(self._vault, Selection(), purpose="a change to gold")
        return {str(row.entry): row.score for row in leaderboard(results).rows}
