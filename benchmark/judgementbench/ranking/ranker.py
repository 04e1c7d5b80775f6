"""The calls that rank a list of items, and the scores that their replies give. Replies are sealed and reused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import pstdev

from judgementbench.analysis.blending import standardised_scores, weighted_sum
from judgementbench.analysis.loading import GradedTaskLoader
from judgementbench.cells.cell import CellCost, State
from judgementbench.cells.controls import control_scores
from judgementbench.cells.from_journal import cost_of
from judgementbench.core.errors import InputError
from judgementbench.core.kinds import Purpose, ranking_id
from judgementbench.core.records import Entry, Item, Task
from judgementbench.providers.charges import charge_for
from judgementbench.ranking.margins import score_margins
from judgementbench.runner import Job
from judgementbench.runner.side_jobs import side_job_cells
from judgementbench.scaffolds import Outcome, Scaffold, ScaffoldLibrary
from judgementbench.scaffolds.protocol import score_facets
from judgementbench.store import Vault

MAX_ITEMS = 5_000


@dataclass(frozen=True)
class ItemScores:
    scores: Mapping[str, float]
    margins: Mapping[str, float]
    """Half of each 90% interval, where there is one."""
    spent: CellCost


class Ranker:
    def __init__(self, vault: Vault, entry: Entry, prompt: str, items: Sequence[Item]) -> None:
        """Everything that can be refused is refused here, before any call."""
        if not 2 <= len(items) <= MAX_ITEMS:
            raise InputError(f"Ranking takes from 2 to {MAX_ITEMS:,} items, and there are {len(items):,}.")
        self._vault, self._entry = vault, entry
        self._task = Task(ranking_id(prompt), prompt, items=tuple(items))
        blend, library = vault.workspace.config.blend_entries.get(entry), ScaffoldLibrary.of(vault)
        self.members = blend.entries if blend else [entry]
        self._scaffolds = {member: library.get(member.scaffold) for member in self.members}

        blender = GradedTaskLoader(vault).blender
        self._weights: dict[Entry, Mapping[str, float]] = {}
        for member, scaffold in self._scaffolds.items():
            if scaffold.kind.is_fitted and not member.is_control:
                self._keep_weights(member, blender.fitted(member))
        if blend:
            self._keep_weights(entry, blender.weights(entry, blend.members))

        self.jobs = [self._job(member, scaffold) for member, scaffold in self._scaffolds.items()]

    def scores(self) -> ItemScores:
        """From the replies that the journal holds."""
        by_member = {member: self._scores_of(member, job) for member, job in zip(self.members, self.jobs, strict=True)}
        return _blended(by_member, self._weights[self._entry]) if self._entry.is_blend else by_member[self._entry]

    def _job(self, member: Entry, scaffold: Scaffold) -> Job:
        planner = replace(scaffold, name=Purpose.RANKING.scaffold_name(scaffold.name))
        return replace(Job.of(self._vault, [member.model], [planner], [self._task]), scaffolds=(scaffold.name,))

    def _keep_weights(self, entry: Entry, weights: Mapping[str, float] | None) -> None:
        if weights is None:
            raise InputError(
                f"{self._entry} has no dev task to fit its weights on. Run it on some with `jb run` first."
            )
        self._weights[entry] = weights

    def _scores_of(self, member: Entry, job: Job) -> ItemScores:
        if member.is_control:
            return ItemScores(control_scores(member.model, self._task, 1), {}, CellCost())
        ((cell, replay, journal),) = side_job_cells(self._vault, job)
        spent = cost_of(replay, journal, partial(charge_for, prices=job.judges[0].prices))
        if cell.state != State.DONE:
            return ItemScores({}, {}, spent)

        def score(history: Sequence[Outcome]) -> dict[str, float]:
            if member in self._weights and (facets := score_facets(history)):
                return weighted_sum(facets, self._weights[member])
            return self._scaffolds[member].score(history)

        return ItemScores(score(replay.history), score_margins(replay.history, score), spent)


def _blended(by_member: Mapping[Entry, ItemScores], weights: Mapping[str, float]) -> ItemScores:
    spent = sum((member.spent for member in by_member.values()), CellCost())
    if not all(member.scores for member in by_member.values()):
        return ItemScores({}, {}, spent)
    scores = {str(entry): standardised_scores(member.scores) for entry, member in by_member.items()}
    # Members' errors are taken as independent, so their squares add. A control has none.
    squares = {str(entry): _squared_margins(member) for entry, member in by_member.items() if not entry.is_control}
    total = weighted_sum(squares, {name: weight**2 for name, weight in weights.items()}) if squares else {}
    return ItemScores(weighted_sum(scores, weights), {item: square**0.5 for item, square in total.items()}, spent)


def _squared_margins(member: ItemScores) -> dict[str, float]:
    """In the units of its standardised scores."""
    spread = pstdev(member.scores.values()) or 1
    return {item: (margin / spread) ** 2 for item, margin in member.margins.items()}
