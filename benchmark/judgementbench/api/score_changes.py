"""How a change to gold moves the scores."""

from dataclasses import dataclass

from judgementbench.store import Vault
from judgementbench.store.tasks import Selection

_ROUNDING = 1e-9


@dataclass(frozen=True)
class MovedScore:
    entry: str
    before: float
    after: float


class ScoreWatch:
    """Made before a change. It leaves out the holdout's scores, since seeing them is a look."""

    def __init__(self, vault: Vault, *, enabled: bool = True) -> None:
        self._vault = vault
        self._before = self._scores() if enabled else {}

    @property
    def has_scores(self) -> bool:
        return bool(self._before)

    def moved(self) -> list[MovedScore]:
        after = self._scores() if self._before else {}
        return [
            MovedScore(entry, before, after[entry])
            for entry, before in self._before.items()
            if entry in after and abs(after[entry] - before) > _ROUNDING
        ]

    def _scores(self) -> dict[str, float]:
        if not any((self._vault.workspace.root / "runs").rglob("*.age")):
            return {}
        # Scoring is slow to load, and a workspace that is still being built needs none.
        from judgementbench.analysis.leaderboard import leaderboard
        from judgementbench.analysis.results import load_results

        results = load_results(self._vault, Selection(), purpose="a change to gold")
        return {str(row.entry): row.score for row in leaderboard(results).rows}
