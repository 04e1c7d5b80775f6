"""How often a range of ranks holds the true rank, and how much it settles."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from bench.findings_world import NULL_SEEDS, drawn_tasks
from bench.measuring import Figure
from judgementbench.stats.metrics import agreements
from judgementbench.stats.standings import holm, paired_tests, ranks

SEEDS = 5 * NULL_SEEDS
TASKS, ENTRIES = (8, 12, 30), (6, 22)
COVERAGE, SHARE_OF_HOLM, FALSE_WINNERS, INVERSIONS = 0.88, 0.8, 0.12, 0.05
ITEMS = 30
BEST, WORST = 0.75, 0.50
_OWN_SHARE_OF_ERROR = 0.2


def figures(field):
    for count in ENTRIES:
        for name, truth, cells in _fields(field, count):
            by_tasks = [
                _coverage(truth, (cells[:, drawn_tasks(seed, tasks)] for seed in range(SEEDS))) for tasks in TASKS
            ]
            means, worst = ([f"{pick(held):.1%}" for held in by_tasks] for pick in (np.mean, np.min))
            yield Figure(
                f"A range holds the true rank: {count} entries, {name}, at 8, 12 and 30 tasks",
                f"{', '.join(means)} of {SEEDS} seeds; for the unluckiest entry, {', '.join(worst)}",
                f"at least {COVERAGE:.0%} on average",
                min(map(np.mean, by_tasks)) >= COVERAGE,
            )
    for count in ENTRIES:
        even = np.linspace(BEST, WORST, count)
        # With the same mean and spread, this has fewer entries near the top.
        normal = even.mean() + even.std() * stats.zscore(stats.norm.isf((np.arange(count) + 0.5) / count))
        for name, truth in (("evenly spread", even), ("normally spread", normal)):
            yield _contenders(name, partial(_some_tasks, _cells(field, truth)), TASKS)
    for count in (2, *ENTRIES):
        yield _false_winners(field, count)


def on_real_data(results):
    whole = partial(_some_tasks, results.scores.to_numpy())
    small = partial(_some_tasks, small_tasks(results))
    for name, draw in (("on its own tasks", whole), (f"on tasks of {ITEMS} items drawn at random", small)):
        yield _contenders(f"those of aut_ocsai, {name}", draw, TASKS[:2], SHARE_OF_HOLM)
        inverted = np.mean([_is_inverted(draw(seed, 8)) for seed in range(SEEDS)])
        yield Figure(
            f"One is ruled out while another 0.1 below it is not, at 8 tasks: aut_ocsai, {name}",
            f"{inverted:.1%} of {SEEDS} seeds",
            f"at most {INVERSIONS:.0%}",
            inverted <= INVERSIONS,
        )
    # Every complete entry is made to tie, with the heavy tails of real residuals.
    for name, cells in (("its own tasks", results.scores.dropna().to_numpy()), (f"tasks of {ITEMS}", small.args[0])):
        tied, rng = cells - cells.mean(axis=1, keepdims=True), np.random.default_rng(0)
        kept = [
            np.mean([_may_be_best(tied[:, rng.integers(tied.shape[1], size=tasks)]) for _ in range(SEEDS)], axis=0)
            for tasks in TASKS
        ]
        means, worst = (", ".join(f"{pick(shares):.1%}" for shares in kept) for pick in (np.mean, np.min))
        yield Figure(
            f"A tied entry may be best: {len(tied)} with the residuals of aut_ocsai on {name}, at 8, 12 and 30 tasks",
            f"{means} of {SEEDS} seeds; for the unluckiest entry, {worst}",
            f"at least {COVERAGE:.0%} on average",
            min(map(np.mean, kept)) >= COVERAGE,
        )


def small_tasks(results):
    """Shape (entries, 2,000): scores on random sets of a task's items, among those that every entry scored."""
    rng, columns = np.random.default_rng(0), []
    pools = []
    for graded in results.graded_tasks:
        first = {cell.entry: cell.scores for cell in graded.cells if cell.repeat == 1}
        scores = graded.gold.align(first.get(entry, {}) for entry in results.entries)
        if len(items := np.flatnonzero(~np.isnan(scores).any(axis=0))) >= ITEMS:
            pools.append((graded.gold.values, scores, items))
    for index in rng.integers(len(pools), size=2000):
        gold, scores, items = pools[index]
        chosen = rng.choice(items, ITEMS, replace=False)
        columns.append(agreements(results.measure, gold[chosen], scores[:, chosen]))
    return np.column_stack(columns)


def _some_tasks(cells, seed, tasks):
    return np.random.default_rng(seed).choice(cells, tasks, replace=False, axis=1)


def _may_be_best(cells):
    return np.array([rank.may_be_best for rank in ranks(cells).ranges])


def _has_a_winner(cells):
    return len(cells) - 1 == (ranks(cells).against_leader < 0).sum()


def _is_inverted(cells):
    means, is_kept = np.nanmean(cells, axis=1), _may_be_best(cells)
    return means[~is_kept].max(initial=-1) - means[is_kept].min() >= 0.1


def _fields(field, count):
    """Each with its entries' true scores, and their scores on every task of the population."""
    spread = np.linspace(BEST, WORST, count)
    for name, truth in (("evenly spread", spread), ("all tied", np.full(count, BEST))):
        yield name, truth, _cells(field, truth)
    # Each model has two scaffolds, which share nearly all of their errors.
    truth = np.repeat(spread[::2], 2) - np.resize([0, 0.005], count)
    shared = [field.usual(f"sim/model-{index // 2}", "plain") for index in range(count)]
    own = [field.usual(f"sim/scaffold-{index}", "plain") - field.quality for index in range(count)]
    marks = [common + _OWN_SHARE_OF_ERROR * errors for common, errors in zip(shared, own, strict=True)]
    yield "in pairs of near-identical scaffolds", truth, _cells(field, truth, marks)


def _cells(field, truth, marks=None):
    marks = marks or [field.usual(f"sim/model-{index}", "plain") for index in range(len(truth))]
    return np.array([field.by_task(field.scoring(own, score)) for own, score in zip(marks, truth, strict=True)])


def _coverage(truth, samples):
    """By entry. Where entries tie, a range must hold every rank that they share."""
    first, last = 1 + (truth[:, None] < truth).sum(axis=1), (truth[:, None] <= truth).sum(axis=1)
    ranges = np.array([[(rank.low, rank.high) for rank in ranks(cells).ranges] for cells in samples])
    return ((ranges[..., 0] <= first) & (last <= ranges[..., 1])).mean(axis=0)


def _contenders(name, draw, task_counts, at_most=None):
    counts = {}
    for tasks in task_counts:
        samples = [draw(seed, tasks) for seed in range(NULL_SEEDS)]
        counts[tasks] = np.mean([(_may_be_best(cells).sum(), _contenders_by_holm(cells)) for cells in samples], axis=0)
    figure = Figure(
        f"Entries that may be best, against Holm's correction of each one's tests: {len(samples[0])} entries, {name}",
        "; ".join(
            f"{ours:.1f} / {old:.1f} = {ours / old:.2f} at {tasks} tasks" for tasks, (ours, old) in counts.items()
        ),
    )
    if at_most is None:
        return figure
    return replace(figure, target=f"at most {at_most}", is_met=all(a / b <= at_most for a, b in counts.values()))


def _contenders_by_holm(cells):
    """Those that no rival beats after correction, or only the one that beats all before it."""
    signs, p_values = paired_tests(cells[:, None] - cells)
    if (((signs > 0) & (p_values < 0.1)).sum(axis=1) == len(cells) - 1).any():
        return 1
    rows = ((np.delete(signs[entry], entry), np.delete(p_values[entry], entry)) for entry in range(len(cells)))
    return sum(not (holm(row) & (sign < 0)).any() for sign, row in rows)


def _false_winners(field, count):
    """The rest are far behind, which makes a false winner likeliest."""
    cells = _cells(field, [BEST] * 2 + [WORST] * (count - 2))
    shares = [np.mean([_has_a_winner(cells[:, drawn_tasks(seed, tasks)]) for seed in range(SEEDS)]) for tasks in TASKS]
    return Figure(
        f"A false outright winner when two of {count} entries tie at the top, at 8, 12 and 30 tasks",
        f"{', '.join(f'{share:.1%}' for share in shares)} of {SEEDS} seeds",
        f"at most {FALSE_WINNERS:.0%}",
        max(shares) <= FALSE_WINNERS,
    )
