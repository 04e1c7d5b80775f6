"""`tournament` beside pairsort and random pairs, and Bradley–Terry beside evalica."""

from functools import partial
from itertools import combinations
from timeit import repeat
from typing import ClassVar

import evalica
import numpy as np
from pairsort import PairSorter
from scipy.special import expit

from bench.measuring import Figure, ratio
from bench.simulated_judges import PUBLISHED_JUDGE, SimulatedTrial, built_in, paired
from judgementbench.core.hashing import shuffled
from judgementbench.core.records import Draw
from judgementbench.scaffolds.prompts import balanced_pairs
from judgementbench.stats.metrics import Compressed, kendall
from judgementbench.stats.pairwise import Comparisons, bradley_terry

SEEDS = range(1, 25)
ITEMS, BUDGETS = 40, (78, 156, 390)
RANDOM_DRAWS = 5
CALLS = range(240, 781, 12)
"""Where the score is read off. A round's pairs come best first, so a history cut short is a smaller budget's."""


class _Sorter(PairSorter):
    """pairsort refits the same comparisons several times, which takes most of its time. This fits them once."""

    fits: ClassVar = {}

    def _couple_all_bt(self, mats):
        key = tuple(each.wins.tobytes() for each in mats.values())
        if key not in self.fits:
            self.fits[key] = super()._couple_all_bt(mats)
        return self.fits[key]


def figures(scratch):
    yield from _tournament(scratch)
    yield from _bradley_terry()


def _tournament(scratch):
    taus, stopped, curves, by_chance = {budget: [] for budget in BUDGETS}, [], [], []
    for seed in SEEDS:
        trial = SimulatedTrial(PUBLISHED_JUDGE, seed, tasks=1, items=ITEMS)
        (task,) = trial.tasks
        every = trial.play(built_in(scratch, "pairwise"), task)
        outcomes = {each.call.shown: each for each in every.history}
        for budget in BUDGETS:
            # Neither side stops early, so that both spend the whole budget.
            scaffold = built_in(scratch, "tournament", pairs_per_item=budget / ITEMS, patience=budget)
            replay = trial.play(scaffold, task)
            runs = (
                _pairsort(task, outcomes, seed, max_pairs=budget, pair_strategy=strategy, adaptive=False)
                for strategy in ("active", "swiss")
            )
            theirs, used = zip(*runs, strict=True)
            assert {len(replay.history) / 2, *used} == {budget}
            taus[budget].append(
                [trial.agreement(kendall, task, each) for each in (scaffold.score(replay.history), *theirs)]
            )
        early = trial.play(built_in(scratch, "tournament", pairs_per_item=budget / ITEMS), task)
        default, used = _pairsort(task, outcomes, seed, max_pairs=budget)
        both = (trial.agreement(kendall, task, each) for each in (scaffold.score(early.history), default))
        stopped.append([*both, len(early.history) / 2, used])
        score = partial(_score, trial, task, scaffold)
        curves.append([score(replay.history[:end]) for end in CALLS])
        draws = (_random_pairs(task, draw) for draw in range(RANDOM_DRAWS))
        by_chance += [score([outcomes[pair[::way]] for pair in pairs for way in (1, -1)]) for pairs in draws]
    for budget, rows in taus.items():
        means = np.mean(rows, axis=0)
        best = 1 + int(means[1:].argmax())
        gap, words = paired(np.array(rows)[:, [0, best]])
        name = f"Kendall's τ at {budget} pairs on {len(SEEDS)} seeds, against the better of pairsort's active and swiss"
        yield Figure(name, words, "at least as high", gap.value >= 0)
    yield Figure(
        "The same when both stop early, as they do by default",
        "{}, after {:.0f} pairs against {:.0f}".format(paired(stopped)[1], *np.mean(stopped, axis=0)[2:]),
    )
    goal, most = np.mean(by_chance), BUDGETS[-1]
    reached = (end for end, mean in zip(CALLS, np.mean(curves, axis=0), strict=True) if mean >= goal)
    name = f"Calls that tournament needs to score {goal:.4f}, against the {most} random pairs that do"
    yield ratio(name, next(reached, np.inf), 2 * most, "calls", 0.6)


def _score(trial, task, scaffold, history):
    return trial.agreement(Compressed(), task, scaffold.score(history))


def _random_pairs(task, draw):
    pairs = {f"{a} {b}": (a, b) for a, b in combinations(task.texts, 2)}
    return [pairs[name] for name in shuffled(pairs, task.id, draw)[: BUDGETS[-1]]]


def _pairsort(task, outcomes, seed, **options):
    """Its scores, and the pairs that it used. It gets the very replies that `tournament` would."""

    def judge(question, first, second):
        return outcomes[first, second].reading.observations[0].value

    sorter = _Sorter(judge, "Which?", seed=seed, **options)
    sorter.backend.max_concurrency = 1
    result = sorter.sort(list(task.texts))
    return {item: -place for place, item in enumerate(result.sorted)}, result.usage["pairs"]


def _bradley_terry():
    large = [_games(2000, 12, seed, spread=1) for seed in SEEDS[:3]]
    ours, theirs = (
        1000 * np.mean([min(repeat(partial(fit, each), number=1, repeat=3)) for each in games])
        for fit, games in ((bradley_terry, large), (_evalica, list(map(_listed, large))))
    )
    yield ratio("Bradley–Terry on 2,000 items with 12 comparisons each, against evalica", ours, theirs, "ms", 1)
    # Without a prior an unbeaten item has no finite rating, so each pair meets many times.
    small = [_games(9, 8, seed, spread=0.7, times=10) for seed in SEEDS]
    exact = (np.log(_evalica(_listed(each), tolerance=1e-12, limit=10_000).sort_index().to_numpy()) for each in small)
    worst = max(
        np.abs(bradley_terry(each, prior=0) - (logs - logs.mean())).max()
        for each, logs in zip(small, exact, strict=True)
    )
    name = f"Its largest difference from evalica in log-strength, with no prior, on {len(small)} cases of 9 items"
    yield Figure(name, f"{worst:.0e}", "below 1e-06", worst < 1e-6)


def _games(items, matches, seed, spread, times=1):
    rng = np.random.default_rng(seed)
    first, second = np.array(balanced_pairs(map(str, range(items)), Draw("", seed, 1), matches) * times, dtype=int).T
    quality = rng.normal(0, spread, items)
    return Comparisons(items, first, second, 1.0 * (rng.random(len(first)) < expit(quality[first] - quality[second])))


def _listed(games):
    winners = [evalica.Winner.X if share else evalica.Winner.Y for share in games.share]
    return games.first.tolist(), games.second.tolist(), winners


def _evalica(listed, **options):
    return evalica.bradley_terry(*listed, **options).scores
