"""How an entry behaves, apart from how well it scores: position, consistency, convergence and calibration."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import numpy as np

from judgementbench.analysis.graded_task import GoldVector, GradedTask, Mask, by_task
from judgementbench.analysis.loading import GradedTaskLoader
from judgementbench.analysis.results import Results
from judgementbench.cells.cell import State
from judgementbench.cells.replaying import replays_of
from judgementbench.core.records import Entry
from judgementbench.scaffolds import Replay
from judgementbench.scaffolds.protocol import averaged, mean_by_item, observations_in, win_chances
from judgementbench.stats.choices import calibration_error, cycles, fit_temperature, pairwise_auc, tempered
from judgementbench.stats.intervals import Interval, mean_interval
from judgementbench.stats.metrics import Array, agreement, kendall
from judgementbench.store import Vault

PairOutcomes = Mapping[tuple[str, str], float]
"""For each pair in the order shown, the share of the win that went to the first."""

Played = dict[Entry, dict[str, list[Replay]]]
"""Each finished cell's replay, by entry and task."""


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

    entry: Entry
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


def played_cells(vault: Vault, graded_tasks: Iterable[GradedTask], entries: Sequence[Entry]) -> Played:
    played: Played = {entry: defaultdict(list) for entry in entries}
    for each in graded_tasks:
        for cell, replay, _ in replays_of(vault, each.task):
            if cell.entry in played and cell.state == State.DONE:
                played[cell.entry][each.task.id].append(replay)
    return played


def diagnose(vault: Vault, results: Results, entries: Sequence[Entry]) -> list[Diagnosis]:
    loader = GradedTaskLoader(vault)
    dev = [each for each in loader.dev() if not each.gold.problem]
    played = played_cells(vault, {each.task.id: each for each in (*dev, *results.graded_tasks)}.values(), entries)
    return [
        replace(diagnosis(entry, played[entry], results.graded_tasks, dev), weights=loader.blender.fitted(entry))
        for entry in entries
    ]


def diagnosis(
    entry: Entry, played: Mapping[str, Sequence[Replay]], scored: Sequence[GradedTask], dev: Sequence[GradedTask]
) -> Diagnosis:
    """On the tasks `scored`. `played` has the entry's replays by task, and `dev` is what may be fitted on."""
    keys = {each.task.id: each.gold for each in (*dev, *scored)}
    tasks = [each.task.id for each in scored if each.task.id in played]
    replays = [replay for task in tasks for replay in played[task]]
    duels = {task: list(map(pair_outcomes, played[task])) for task in tasks}
    every = [each for task in tasks for each in duels[task]]
    shares = [fmean(won) for task in tasks if (won := [share for each in duels[task] for share in each.values()])]
    in_pairs = bool(replays) and all(len(each.call.shown) == 2 for replay in replays for each in replay.history)
    circular, triples = np.sum(list(map(_cycles, every)), axis=0).tolist() if in_pairs else (0, 0)
    found = Diagnosis(
        entry,
        auc=_mean(by_task(scored, entry, _auc_of_scores).tolist()),
        first_wins=mean_interval(np.array(shares)).within(0, 1) if shares else None,
        order_agreement=_mean(list(_agreements(every))),
        cycles=circular if triples else None,
        cycles_by_chance=triples / 4 if triples else None,
        convergence=_convergence(replays),
    )
    if not (replays and replays[0].scaffold.kind.gives_chances):
        return found
    both_orders = {
        task: _labelled(keys[task], [win_chances(observations_in(replay.history)) for replay in own])
        for task, own in played.items()
    }
    # A bare choice, with no log-probabilities, claims no degree of confidence.
    states_chances = any(0 < each.value < 1 for replay in replays for each in observations_in(replay.history))
    return replace(
        found,
        auc_one_order=_auc_of_chances(_labelled(keys[task], duels[task]) for task in tasks),
        auc_both_orders=_auc_of_chances(both_orders[task] for task in tasks),
        calibration=calibration(both_orders, tasks, [each.task.id for each in dev]) if states_chances else None,
    )


def pair_outcomes(replay: Replay) -> PairOutcomes:
    """A forced choice is a duel. So are any two items scored in one call, with a tie as half a win."""
    kind, duels = replay.scaffold.kind, list[tuple[tuple[str, str], float]]()
    for outcome in replay.history:
        observations = outcome.reading.observations
        if kind.gives_chances:
            duels += [
                ((each.item, each.rival), each.value) for each in observations if each.position == 1 and each.rival
            ]
        else:
            scores = kind.score(observations)
            pairs = combinations([item for item in outcome.call.shown if item in scores], 2)
            duels += [((a, b), (scores[a] > scores[b]) + (scores[a] == scores[b]) / 2) for a, b in pairs]
    return mean_by_item(duels)


def _agreements(cells: Iterable[PairOutcomes]) -> Iterator[float]:
    """For each pair that was decided in both orders, whether the same item won."""
    for duels in cells:
        for (a, b), share in duels.items():
            if a < b and 0.5 not in (share, reverse := duels.get((b, a), 0.5)):
                yield (share > 0.5) == (reverse < 0.5)


def _cycles(duels: PairOutcomes) -> tuple[int, int]:
    number = {item: index for index, item in enumerate({item for pair in duels for item in pair})}
    lead = np.zeros((len(number), len(number)))
    for (a, b), share in duels.items():
        lead[number[a], number[b]] = share - 0.5
    return cycles((lead > lead.T + 1e-12).astype(float))


def _auc_of_scores(graded: GradedTask, scores: Array, present: Mask) -> float | None:
    gold, scores = graded.gold.values[present], scores[present]
    margins = (scores[:, None] - scores)[gold[:, None] > gold]
    return pairwise_auc(margins, np.ones(len(margins))) if len(margins) else None


def _auc_of_chances(labelled: Iterable[Array]) -> float | None:
    return _mean([pairwise_auc(each[0] - 0.5, each[1]) for each in labelled if each.size])


def _labelled(key: GoldVector, cells: Sequence[PairOutcomes]) -> Array:
    """Shape (2, pairs): the chance given to each pair's first item, and whether gold puts it ahead. No ties."""
    gold = dict(zip(key.items, key.values.tolist(), strict=True))
    pairs = [
        (chance, gold[a] > gold[b])
        for duels in cells
        for (a, b), chance in duels.items()
        if a in gold and b in gold and gold[a] != gold[b]
    ]
    return np.array(pairs, dtype=float).reshape(-1, 2).T


def calibration(labelled: Mapping[str, Array], scored: Sequence[str], dev: Sequence[str]) -> Calibration | None:
    """`labelled` has each task's chances and labels, in an array of shape (2, pairs)."""

    def temperature(without: str | None) -> float | None:
        others = [labelled[task] for task in dev if task != without and task in labelled and labelled[task].size]
        return fit_temperature(*np.hstack(others)) if others else None

    tasks = [task for task in scored if task in labelled and labelled[task].size]
    if not tasks:
        return None
    chances, labels = np.hstack([labelled[task] for task in tasks])
    scaled = [tempered(labelled[task][0], fitted) for task in tasks if (fitted := temperature(task))]
    after = calibration_error(np.concatenate(scaled), labels) if len(scaled) == len(tasks) else None
    return Calibration(len(labels), calibration_error(chances, labels), after, temperature(None))


def _convergence(replays: Sequence[Replay]) -> list[float]:
    """A cell that stopped early stays at 1."""
    curves = [curve for curve in map(_curve, replays) if curve[1:]]
    longest = max(map(len, curves), default=0)
    return [fmean(curve[min(stage, len(curve) - 1)] for curve in curves) for stage in range(longest)]


def _curve(replay: Replay) -> list[float]:
    stages = [scores for end in replay.round_ends if (scores := replay.scaffold.score(replay.history[:end]))]
    if not stages[1:]:
        passes = replay.scaffold.score_passes(replay.history)
        stages = [averaged(passes[:count]) for count in range(1, len(passes) + 1)]
    pairs = (np.array([(stages[-1][item], score) for item, score in stage.items()]).T for stage in stages if stage)
    return [agreement(kendall, *each) for each in pairs]


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
