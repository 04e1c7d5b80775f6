"""Whether the leader judges one generator's items better than another's."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np

from judgementbench.analysis.findings.finding import (
    CORRECTED,
    MAX_ROWS,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    qualified_name,
    with_interval,
)
from judgementbench.analysis.graded_task import GradedTask, by_task
from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, listed, number
from judgementbench.core.records import Entry
from judgementbench.stats.ceiling import item_means
from judgementbench.stats.intervals import CorrectedTest, Measurement, mean_interval
from judgementbench.stats.metrics import SCORE_RANGE, Array, Metric, agreement, is_constant

_MIN_ITEMS_PER_GENERATOR = 4


def generators(results: Results, board: Leaderboard) -> Finding | None:
    leader = board.leader_first[0]
    counts = Counter(item.generator for graded in results.graded_tasks for item in graded.task.items if item.generator)
    names = [name for name, _ in counts.most_common(MAX_ROWS)]
    if len(names) < 2:
        return None
    cells = np.array([_generator_scores(results, leader.entry, name) for name in names])
    scores = {
        name: mean_interval(row[~np.isnan(row)]).within(*SCORE_RANGE)
        for name, row in zip(names, cells, strict=True)
        if (~np.isnan(row)).sum() >= MIN_TASKS
    }
    if not scores:
        return None
    leads = dict(zip(scores, _leads_over_the_rest(cells[[names.index(name) for name in scores]]), strict=True))
    tested = {name: lead for name, lead in leads.items() if lead}
    best, worst = max(scores, key=lambda name: scores[name].value), min(scores, key=lambda name: scores[name].value)
    answer = f"{qualified_name(leader)} scores {with_interval(scores[best])} on answers by {best}"
    if best != worst:
        answer += f" and {with_interval(scores[worst])} on those by {worst}; {_describe(tested)}"
    if unscored := len(names) - len(scores):
        answer += f"; for {counted(unscored, 'other generator')} there are too few answers to say"
    # The largest, since scores on a generator that is judged worse are noisier too.
    sizes = [lead.detectable for lead in tested.values() if lead.detectable]
    detectable = max(sizes, default=None)
    if detectable:
        answer += f". A generator must differ from the rest by about {number(detectable)} to be found 80% of the time"
    method = (
        f"The leader's score within each generator's items, on tasks that have {_MIN_ITEMS_PER_GENERATOR} or more. "
        "Each generator is tested against the mean of the rest. One whose answers are few or all alike is harder to "
        f"rank, so a low score need not be the judge's fault. {CORRECTED}"
    )
    if len(counts) > len(names):
        method += f" Of the {len(counts)} generators, these {len(names)} have the most items."
    return Finding(
        "generators",
        "Does it matter who wrote the answers?",
        f"{answer}.",
        method,
        [Point(name, scores.get(name), note="" if name in scores else "too few to say") for name in sorted(names)],
        Axis("Score", reference=0),
        numbers={
            "lead_over_the_rest": {name: lead.as_json() if lead else None for name, lead in leads.items()},
            "detectable_gap": detectable,
        },
        tasks=int((~np.isnan(cells)).any(axis=0).sum()),
    )


def _describe(leads: Mapping[str, CorrectedTest]) -> str:
    sides = []
    for sign, word in ((1, "better"), (-1, "worse")):
        if distinct := [name for name, lead in leads.items() if lead.sign == sign]:
            sides.append(f"{word} on answers by {listed(distinct)}")
    if sides:
        return f"it does clearly {' and '.join(sides)} than on the rest"
    if any(lead.interval.sign for lead in leads.values()):
        return "no generator differs from the rest after correction for their number"
    return "each one's gap to the rest may be chance"


def _generator_scores(results: Results, entry: Entry, generator: str) -> list[float]:
    """The entry's score on one generator's items in each task, or NaN where there is none."""
    statistic = partial(_score_on_generator, generator, results.measure)
    scores = (by_task([graded], entry, statistic) for graded in results.graded_tasks)
    return [float(score[0]) if score.size else np.nan for score in scores]


def _leads_over_the_rest(cells: Array) -> list[CorrectedTest | None]:
    """`cells` has shape (generators, tasks), with NaN for a gap. Two generators make one test, mirrored."""
    leads = []
    for index, scores in enumerate(cells):
        gaps = scores - item_means(np.delete(cells, index, axis=0))
        gaps = gaps[~np.isnan(gaps)]
        among = len(cells) if len(cells) > 2 else 1
        leads.append(Measurement.mean_of(gaps).test(among) if len(gaps) >= MIN_TASKS else None)
    return leads


def _score_on_generator(generator: str, metric: Metric, graded: GradedTask, scores: Array) -> float | None:
    item_ids = {item.id for item in graded.task.items if item.generator == generator}
    chosen = np.array([item in item_ids for item in graded.gold.items])
    if chosen.sum() < _MIN_ITEMS_PER_GENERATOR or is_constant(graded.gold.values[chosen]):
        return None
    return agreement(metric, graded.gold.values[chosen], scores[chosen])
