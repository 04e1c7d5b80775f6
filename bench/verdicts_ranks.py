"""How often a range of ranks holds the true rank, and how much it settles."""

from dataclasses import replace

import numpy as np
from scipy import stats

from bench.findings_world import NULL_SEEDS, drawn_tasks
from bench.measuring import Figure
from judgementbench.stats.ranks import holm, paired_tests, ranks

SEEDS = 5 * NULL_SEEDS
TASKS, ENTRIES = (8, 12, 30), (6, 22)
COVERAGE, SHARE_OF_ALL_PAIRS, FALSE_WINNERS = 0.88, 0.6, 0.12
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
            yield _contenders(name, _cells(field, truth), TASKS)
    for count in (2, *ENTRIES):
        yield _false_winners(field, count)


def on_real_data(results):
    yield _contenders("those of aut_ocsai", results.scores.to_numpy(), TASKS[:2])
    # Every complete entry is made to tie, with the heavy tails of real residuals.
    cells = results.scores.dropna().to_numpy()
    cells = cells - cells.mean(axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    held = _coverage(np.zeros(len(cells)), (cells[:, rng.integers(cells.shape[1], size=8)] for _ in range(SEEDS)))
    yield Figure(
        f"A range holds the true rank: {len(cells)} tied entries with the residuals of aut_ocsai, at 8 tasks",
        f"{held.mean():.1%} of {SEEDS} seeds; for the unluckiest entry, {held.min():.1%}",
    )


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


def _gaps(cells):
    return cells[:, None] - cells


def _coverage(truth, samples):
    """By entry. Where entries tie, a range must hold every rank that they share."""
    first, last = 1 + (truth[:, None] < truth).sum(axis=1), (truth[:, None] <= truth).sum(axis=1)
    ranges = np.array([[(rank.low, rank.high) for rank in ranks(_gaps(cells)).ranges] for cells in samples])
    return ((ranges[..., 0] <= first) & (last <= ranges[..., 1])).mean(axis=0)


def _contenders(name, cells, task_counts):
    rng, counts = np.random.default_rng(0), {}
    for tasks in task_counts:
        samples = [_gaps(rng.choice(cells, tasks, replace=False, axis=1)) for _ in range(NULL_SEEDS)]
        ours = np.mean([sum(rank.may_be_best for rank in ranks(gaps).ranges) for gaps in samples])
        counts[tasks] = ours, np.mean(list(map(_contenders_by_all_pairs, samples)))
    figure = Figure(
        f"Entries that may be best, against Holm's correction over all pairs: {len(cells)} entries, {name}",
        "; ".join(
            f"{ours:.1f} / {old:.1f} = {ours / old:.2f} at {tasks} tasks" for tasks, (ours, old) in counts.items()
        ),
    )
    if len(cells) < max(ENTRIES):
        return figure
    ours, old = counts[12]
    return replace(figure, target=f"at most {SHARE_OF_ALL_PAIRS} at 12 tasks", is_met=ours / old <= SHARE_OF_ALL_PAIRS)


def _contenders_by_all_pairs(gaps):
    first, second = np.triu_indices(len(gaps), 1)
    signs, p_values = paired_tests(gaps[first, second])
    return len(gaps) - len(set(np.where(signs > 0, second, first)[holm(p_values)]))


def _false_winners(field, count):
    """The rest are far behind, which makes a false winner likeliest."""
    cells = _cells(field, [BEST] * 2 + [WORST] * (count - 2))
    shares = [
        np.mean([ranks(_gaps(cells[:, drawn_tasks(seed, tasks)])).winner is not None for seed in range(SEEDS)])
        for tasks in TASKS
    ]
    return Figure(
        f"A false outright winner when two of {count} entries tie at the top, at 8, 12 and 30 tasks",
        f"{', '.join(f'{share:.1%}' for share in shares)} of {SEEDS} seeds",
        f"at most {FALSE_WINNERS:.0%}",
        max(shares) <= FALSE_WINNERS,
    )
