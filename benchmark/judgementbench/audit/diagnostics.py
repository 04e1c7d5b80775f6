"""How an entry behaves, apart from how well it scores: position, consistency, convergence and calibration."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from judgementbench.analysis.graded_task import GoldVector, GradedTask, by_task
from judgementbench.analysis.loading import GradedTaskLoader
from judgementbench.analysis.results import Results
from judgementbench.audit.pair_wins import PairWins
from judgementbench.cells.reader import CellReader
from judgementbench.cells.transcripts import Transcript
from judgementbench.core.records import Entry
from judgementbench.core.result import JSON_AS_TEXT, NOT_IN_JSON, JsonObject, json_fields
from judgementbench.scaffolds import Kind
from judgementbench.scaffolds.protocol import averaged, win_chances
from judgementbench.stats.choices import apply_temperature, calibration_error, fit_temperature, pairwise_auc
from judgementbench.stats.intervals import Interval, mean_interval
from judgementbench.stats.metrics import Array, agreement, kendall
from judgementbench.store import Vault

Chances = Mapping[tuple[str, str], float]
"""For each pair of items, the chance given to the first."""


@dataclass(frozen=True)
class Calibration:
    pairs: int
    before: float
    after: float | None
    """With each task under a temperature fitted on other dev tasks; None if there are none."""
    temperature: float | None


@dataclass(frozen=True)
class Diagnosis:
    """A part is None where the scaffold gives nothing to measure it by."""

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
    """Of its facets or members, fitted on every dev task."""
    is_simulated: bool = field(default=False, metadata=NOT_IN_JSON)

    def as_json(self) -> JsonObject:
        return json_fields(self) | json_fields(self.entry)


def diagnose(vault: Vault, results: Results, entries: Sequence[Entry]) -> list[Diagnosis]:
    loader, reader = GradedTaskLoader(vault), CellReader(vault)
    dev = [graded for graded in loader.dev_tasks() if not graded.gold.problem]
    tasks = {graded.task.id: graded.task for graded in (*dev, *results.graded_tasks)}
    diagnoses = []
    for entry, transcripts in reader.transcripts(list(tasks.values()), entries).items():
        kind = reader.library.get(entry.scaffold).kind if transcripts else None
        diagnoses.append(
            replace(
                diagnosis(entry, kind, transcripts, results.graded_tasks, dev),
                weights=loader.blender.fitted(entry),
                is_simulated=results.cards[entry.model].is_simulated,
            )
        )
    return diagnoses


def diagnosis(
    entry: Entry,
    kind: Kind | None,
    transcripts: Mapping[str, Sequence[Transcript]],
    scored: Sequence[GradedTask],
    dev: Sequence[GradedTask],
) -> Diagnosis:
    """On the tasks `scored`. `transcripts` has the entry's by task, and `dev` is what may be fitted on."""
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
    """`labelled` has each task's chances and labels, in an array of shape (2, pairs)."""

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
    """Shape (2, pairs): the chance given to each pair's first item, and whether gold puts it ahead. No ties."""
    grade = dict(zip(gold.items, gold.values.tolist(), strict=True))
    pairs = [
        (chance, grade[a] > grade[b])
        for chances in cells
        for (a, b), chance in chances.items()
        if a in grade and b in grade and grade[a] != grade[b]
    ]
    return np.array(pairs, dtype=float).reshape(-1, 2).T


def _convergence(kind: Kind, cells: Sequence[Transcript]) -> list[float]:
    """A cell that stopped early stays at 1."""
    curves = [_agreement_with_last(stages) for cell in cells if len(stages := _stages(kind, cell)) > 1]
    longest = max(map(len, curves), default=0)
    return [fmean(curve[min(stage, len(curve) - 1)] for curve in curves) for stage in range(longest)]


def _stages(kind: Kind, cell: Transcript) -> list[dict[str, float]]:
    """The scores after each round; or if only one round gave any, after each pass."""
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
