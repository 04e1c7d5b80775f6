"""Diagnoses how an entry behaves, with no new call: its position bias, consistency, convergence and calibration."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from judgementbench.core.arguments import EntryNames, Names, checked, entry_names
from judgementbench.core.phrases import describe_shown_grades
from judgementbench.core.records import Entry, SplitChoice
from judgementbench.core.results import JSON_AS_TEXT, NOT_IN_JSON, JsonObject, Result, json_fields
from judgementbench.running.cell_reader import AnsweredCall, CellReader, Transcript
from judgementbench.scaffolds.kind import Kind, SimpleScaffold, averaged, win_chances
from judgementbench.scoring.captions import FITTED_ON_LESSON
from judgementbench.scoring.entry_sets import find_entry
from judgementbench.scoring.graded_task import GoldVector, GradedTask, by_task
from judgementbench.scoring.results import GradedTaskLoader, scored
from judgementbench.stats.intervals import Interval, mean_interval
from judgementbench.stats.metrics import Array, agreement, kendall
from judgementbench.stats.pairwise import (
    Indices,
    apply_temperature,
    calibration_error,
    cycles,
    fit_temperature,
    pairwise_auc,
)
from judgementbench.store.session import Session, open_vault

Chances = Mapping[tuple[str, str], float]
"""For each pair of items, the chance given to the first."""


@dataclass(frozen=True)
class PairWins:
    """Which of each two items a judge preferred in one cell, in each order that it was shown them.

    Each array has shape (ordered pairs,), and items are numbered by their place in `items`.
    """

    items: list[str]
    first: Indices
    second: Indices
    shares: Array
    """The mean share of the win that went to the item shown first."""

    @classmethod
    def of(cls, kind: Kind, transcript: Transcript) -> PairWins:
        """Counts the wins in forced choices, and in calls that score both items, where a tie is half a win."""
        items = sorted({item for call in transcript.calls for item in call.shown})
        number = {item: index for index, item in enumerate(items)}
        totals, counts = np.zeros((2, len(items), len(items)))
        for call in transcript.calls:
            for first, second, share in _comparisons(kind, call, number):
                totals[first, second] += share
                counts[first, second] += 1
        first, second = np.nonzero(counts)
        return cls(items, first, second, totals[first, second] / counts[first, second])

    def by_pair(self) -> dict[tuple[str, str], float]:
        pairs = zip(self.first.tolist(), self.second.tolist(), self.shares.tolist(), strict=True)
        return {(self.items[first], self.items[second]): share for first, second, share in pairs}

    def orders_agree(self) -> NDArray[np.bool_]:
        """Says, for each pair that was decided in both orders, whether the same item won."""
        lead = self._lead()
        decided_twice = np.triu((lead != 0) & (lead.T != 0), 1)
        return np.asarray(((lead > 0) == (lead.T < 0))[decided_twice])

    def cycles(self) -> tuple[int, int]:
        """Counts the circular triples, and all the triples that were decided."""
        lead = self._lead()
        return cycles((lead > lead.T + 1e-12).astype(float))

    def _lead(self) -> Array:
        """Returns how far above a half the row's item's share was when it was shown first, in shape (items, items)."""
        lead = np.zeros((len(self.items), len(self.items)))
        lead[self.first, self.second] = self.shares - 0.5
        return lead


def _comparisons(kind: Kind, call: AnsweredCall, number: Mapping[str, int]) -> Iterator[tuple[Indices, Indices, Array]]:
    if kind.gives_chances:
        for choice in call.observations:
            if choice.position == 1 and choice.rival:
                yield np.array(number[choice.item]), np.array(number[choice.rival]), np.array(choice.value)
        return
    by_item = kind.score(call.observations)
    scored = [item for item in call.shown if item in by_item]
    places = np.array([number[item] for item in scored], dtype=np.intp)
    scores = np.array([by_item[item] for item in scored], dtype=float)
    earlier, later = np.triu_indices(len(scored), 1)
    yield places[earlier], places[later], (np.sign(scores[earlier] - scores[later]) + 1) / 2


@dataclass(frozen=True)
class Calibration:
    pairs: int
    before: float
    after: float | None
    """The error with each task under a temperature fitted on other dev tasks, or None if there are none."""
    temperature: float | None


@dataclass(frozen=True)
class Diagnosis:
    """One entry's diagnostics. A part is None where the scaffold gives nothing to measure it by."""

    entry: Entry = field(metadata=JSON_AS_TEXT)
    auc: float | None
    first_wins: Interval | None = None
    order_agreement: float | None = None
    cycles: int | None = None
    cycles_by_chance: float | None = None
    auc_one_order: float | None = None
    auc_both_orders: float | None = None
    convergence: Sequence[float] = ()
    """Kendall's τ between the final ranking and that after each round, or each pass."""
    calibration: Calibration | None = None
    weights: Mapping[str, float] | None = None
    """The weights of the entry's facets or members, fitted on every dev task."""
    is_simulated: bool = field(default=False, metadata=NOT_IN_JSON)

    def as_json(self) -> JsonObject:
        return json_fields(self) | json_fields(self.entry)


@dataclass(frozen=True)
class Diagnoses(Result):
    entries: Sequence[Diagnosis]
    shown_grades: Sequence[str] = ()


@checked
def diagnose(
    session: Session, /, entries: EntryNames = (), *, tasks: Names | None = None, split: SplitChoice = "dev"
) -> Diagnoses:
    """Measures position bias, consistency, convergence and calibration, by default of every entry but the controls."""
    names, vault = entry_names(entries), open_vault(session)
    results = scored(session, vault, tasks, split, "compressed", purpose="diagnose")
    every_model = [entry for entry in results.entries if not entry.is_control]
    chosen = [find_entry(results, name) for name in names] or every_model
    if shown := results.shown_grades(chosen):
        session.hooks.notify(f"{describe_shown_grades(shown)} {FITTED_ON_LESSON}")
    loader, reader = GradedTaskLoader(vault), CellReader(vault)
    dev = [graded for graded in loader.dev_tasks() if not graded.gold.problem]
    needed = {graded.task.id: graded.task for graded in (*dev, *results.graded_tasks)}
    diagnoses = []
    for entry, transcripts in reader.transcripts(list(needed.values()), chosen).items():
        scaffold = reader.library.get(entry.scaffold) if transcripts else None
        kind = scaffold.kind if isinstance(scaffold, SimpleScaffold) else None
        found = diagnosis(entry, kind, transcripts, results.graded_tasks, dev)
        is_simulated = results.card_of(entry).is_simulated
        diagnoses.append(replace(found, weights=loader.blender.fitted(entry), is_simulated=is_simulated))
    return Diagnoses(diagnoses, shown)


def diagnosis(
    entry: Entry,
    kind: Kind | None,
    transcripts: Mapping[str, Sequence[Transcript]],
    scored: Sequence[GradedTask],
    dev: Sequence[GradedTask],
) -> Diagnosis:
    """Diagnoses an entry on the tasks `scored`, from its `transcripts` by task. Only `dev` may be fitted on."""
    auc = _mean(by_task(scored, entry, _auc_of_scores).tolist())
    tasks = [graded.task.id for graded in scored if graded.task.id in transcripts]
    if kind is None or not tasks:
        return Diagnosis(entry, auc)
    cells = [transcript for task in tasks for transcript in transcripts[task]]
    wins = {task: [PairWins.of(kind, transcript) for transcript in transcripts[task]] for task in tasks}
    every_cell = [cell_wins for task in tasks for cell_wins in wins[task]]
    by_first = [np.concatenate([cell_wins.shares for cell_wins in wins[task]]) for task in tasks]
    first_wins = np.array([shares.mean() for shares in by_first if shares.size])
    same_winner = np.concatenate([cell_wins.orders_agree() for cell_wins in every_cell])
    circular = triples = 0
    if all(len(call.shown) == 2 for cell in cells for call in cell.calls):
        circular, triples = np.sum([cell_wins.cycles() for cell_wins in every_cell], axis=0).tolist()
    behaviour = Diagnosis(
        entry,
        auc,
        first_wins=mean_interval(first_wins).within(0, 1) if first_wins.size else None,
        order_agreement=float(same_winner.mean()) if same_winner.size else None,
        cycles=circular if triples else None,
        cycles_by_chance=triples / 4 if triples else None,
        convergence=_convergence(kind, cells),
    )
    if not kind.gives_chances:
        return behaviour

    gold = {graded.task.id: graded.gold for graded in (*dev, *scored)}
    one_order = [_labelled(gold[task], [cell_wins.by_pair() for cell_wins in wins[task]]) for task in tasks]
    both_orders = {
        task: _labelled(gold[task], [win_chances(cell.observations) for cell in task_cells])
        for task, task_cells in transcripts.items()
    }
    # A bare choice, with no log-probabilities, claims no degree of confidence.
    states_chances = any(0 < observation.value < 1 for cell in cells for observation in cell.observations)
    return replace(
        behaviour,
        auc_one_order=_auc_of_chances(one_order),
        auc_both_orders=_auc_of_chances(both_orders[task] for task in tasks),
        calibration=calibration(both_orders, tasks, [graded.task.id for graded in dev]) if states_chances else None,
    )


def calibration(labelled: Mapping[str, Array], scored: Sequence[str], dev: Sequence[str]) -> Calibration | None:
    """Measures calibration on the tasks `scored`. `labelled` has each task's chances and labels, as (2, pairs)."""

    def temperature(without: str | None) -> float | None:
        others = [labelled[task] for task in dev if task != without and task in labelled and labelled[task].size]
        return fit_temperature(*np.hstack(others)) if others else None

    tasks = [task for task in scored if task in labelled and labelled[task].size]
    if not tasks:
        return None
    chances, labels = np.hstack([labelled[task] for task in tasks])
    scaled = [apply_temperature(labelled[task][0], fitted) for task in tasks if (fitted := temperature(task))]
    after = calibration_error(np.concatenate(scaled), labels) if len(scaled) == len(tasks) else None
    return Calibration(len(labels), calibration_error(chances, labels), after, temperature(None))


def _auc_of_scores(graded: GradedTask, scores: Array) -> float | None:
    gold = graded.gold.values
    margins = (scores[:, None] - scores)[gold[:, None] > gold]
    return pairwise_auc(margins, np.ones(len(margins))) if len(margins) else None


def _auc_of_chances(labelled: Iterable[Array]) -> float | None:
    return _mean([pairwise_auc(chances - 0.5, labels) for chances, labels in labelled if chances.size])


def _labelled(gold: GoldVector, cells: Sequence[Chances]) -> Array:
    """Returns the chance given to each untied pair's first item, and whether gold puts it ahead, as (2, pairs)."""
    grade = dict(zip(gold.items, gold.values.tolist(), strict=True))
    pairs = [
        (chance, grade[a] > grade[b])
        for chances in cells
        for (a, b), chance in chances.items()
        if a in grade and b in grade and grade[a] != grade[b]
    ]
    return np.array(pairs, dtype=float).reshape(-1, 2).T


def _convergence(kind: Kind, cells: Sequence[Transcript]) -> list[float]:
    """Returns the mean agreement with the final ranking after each stage. A cell that stopped early stays at 1."""
    curves = [_agreement_with_last(stages) for cell in cells if len(stages := _stages(kind, cell)) > 1]
    longest = max(map(len, curves), default=0)
    return [fmean(curve[min(stage, len(curve) - 1)] for curve in curves) for stage in range(longest)]


def _stages(kind: Kind, cell: Transcript) -> list[dict[str, float]]:
    """Returns the scores after each round or, if only one round gave any, after each pass."""
    by_round = [averaged(cell.score_passes(kind, first=end)) for end in cell.round_ends]
    stages = [scores for scores in by_round if scores]
    if len(stages) > 1:
        return stages
    passes = cell.score_passes(kind)
    by_pass = [averaged(passes[:count]) for count in range(1, len(passes) + 1)]
    return [scores for scores in by_pass if scores]


def _agreement_with_last(stages: Sequence[Mapping[str, float]]) -> list[float]:
    return [
        agreement(kendall, np.array([stages[-1][item] for item in stage]), np.array(list(stage.values())))
        for stage in stages
    ]


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
