"""Whether a judge that falls behind on newer items is found, and whether the intervals of its picks' worth cover.

Every seed simulates its tasks afresh, and asks the product's own findings. JB_BENCH_SEEDS shortens it.
"""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

from bench.findings_world import NULL_SEEDS, false_alarms, power
from bench.measuring import Figure
from judgementbench.core.config import Config, ModelConfig
from judgementbench.core.records import Entry, Item, Task
from judgementbench.running.cells import Cell
from judgementbench.scoring.findings.moving_target import by_releases
from judgementbench.scoring.graded_task import GoldVector, GradedTask
from judgementbench.scoring.item_groups import FirstReleased
from judgementbench.scoring.picks import track_record
from judgementbench.scoring.results import score_tasks, with_history
from judgementbench.stats.metrics import Compressed
from judgementbench.store.gold import Gold

TASKS, ITEMS, RATERS, RATER_NOISE = 10, 40, 4, 0.8
LOSS, COVERAGE = 0.3, 0.88
ENTRIES = [Entry(f"sim/{letter}", "plain") for letter in "abcdef"]
FIELDS = {"equal judges": (0.85,) * 6, "unequal judges": (0.85, 0.3, 0.55, 1.1, 1.6, 2.5)}
"""Each judge's error, where true quality has an sd of 1. An error of 0.85 scores about 0.67."""
_MANY = 20_000
_IDS = [f"i{number:02}" for number in range(ITEMS)]
_IS_NEWER = np.arange(ITEMS) >= ITEMS // 2


@dataclass(frozen=True)
class Newer:
    """How the newer half of the items differs from the older."""

    spread: float = 1
    errors: float = 1
    """Multiplies every judge's error."""
    rater_noise: float = 1
    first_error: float | None = None
    """The first judge's own error."""


def figures(scratch: Path):
    yield Figure("Each seed below", f"simulates {TASKS} tasks of {ITEMS} items, {RATERS} raters and six judges")
    for field, errors in FIELDS.items():
        falling = Newer(first_error=_error_that_loses(errors[0], LOSS))
        found = [_asked(seed, errors, falling) for seed in range(NULL_SEEDS)]
        hits = [str(ENTRIES[0]) in each["falling_behind"] for each, _ in found]
        stated = np.median([each["detectable_gap"] for each, _ in found])
        yield power(
            f"one of six {field} falls behind", f"a loss of {LOSS}; it says that it can detect {stated:.2f}", hits
        )
        hits = [ENTRIES[0] in leaks for _, leaks in found]
        yield power(f"one of six {field} is too good on what it may have seen", f"an advantage of {LOSS}", hits)
        nulls = {
            "like the older": Newer(),
            "twice as hard for all": Newer(errors=2),
            "of half the range of quality": Newer(spread=0.5),
            "graded with twice the noise": Newer(rater_noise=2),
        }
        for name, newer in nulls.items():
            alarms = [bool(_asked(seed, errors, newer)[0]["falling_behind"]) for seed in range(NULL_SEEDS)]
            yield false_alarms(f"any of six {field} falls behind, where the newer half is {name}", alarms)
    yield from _picks()


def _error_that_loses(error, loss):
    rng = np.random.default_rng(0)
    quality, grading, judging = rng.normal(size=(3, _MANY, ITEMS // 2))
    gold = quality + RATER_NOISE / RATERS**0.5 * grading

    def score(size):
        return Compressed()(gold, quality + size * judging).mean()

    return brentq(lambda size: score(size) - score(error) + loss, error, 100)


def _simulated(rng, tasks, errors, newer):
    """Returns the grades, in shape (tasks, raters, items), and the scores, in shape (tasks, judges, items)."""
    quality = rng.normal(size=(tasks, 1, ITEMS)) * np.where(_IS_NEWER, newer.spread, 1)
    noise = RATER_NOISE * np.where(_IS_NEWER, newer.rater_noise, 1) * rng.normal(size=(tasks, RATERS, ITEMS))
    sizes = np.outer(errors, np.where(_IS_NEWER, newer.errors, 1))
    if newer.first_error:
        sizes[0, _IS_NEWER] = newer.first_error
    return np.round(5 + quality + noise), quality + sizes * rng.normal(size=(tasks, len(errors), ITEMS))


def _graded_tasks(grades, scores):
    items = tuple(Item(item, item) for item in _IDS)
    for number, (by_rater, by_judge) in enumerate(zip(grades.tolist(), scores.tolist(), strict=True)):
        task = Task(f"t{number}", "", items=items)
        gold = Gold(task.id, {f"r{rater}": dict(zip(_IDS, row, strict=True)) for rater, row in enumerate(by_rater)})
        cells = [
            Cell(entry, task.id, 1, scores=dict(zip(_IDS, row, strict=True)))
            for entry, row in zip(ENTRIES, by_judge, strict=False)
        ]
        yield GradedTask(task, gold, GoldVector.of(task, gold), cells)


def _asked(seed, errors, newer):
    """Returns the finding's numbers, and the entries with a possible leak. All six came out after the first release."""
    graded_tasks = _graded_tasks(*_simulated(np.random.default_rng(seed), TASKS, errors, newer))
    # The ceiling would take most of the time, so the scoring is given no raters.
    unrated = [replace(graded, grades=Gold(graded.task.id)) for graded in graded_tasks]
    config = Config(models={entry.model: ModelConfig(released=date(2026, 6, 1)) for entry in ENTRIES})
    first = FirstReleased("first", date(2026, 1, 1), {graded.task.id: _IDS[: ITEMS // 2] for graded in unrated})
    results = with_history(score_tasks(config, unrated), [first], [])
    return by_releases(results, None).numbers, [entry for entry, notes in results.notes.items() if notes.possible_leak]


def _picks():
    def record(seed, tasks):
        grades, scores = _simulated(np.random.default_rng(seed), tasks, (0.85,), Newer())
        found = track_record(list(_graded_tasks(grades, scores)), ENTRIES[0], 5)
        leads = {"lead over one rater": found.over_one_rater.interval, "lead over random": found.over_random.interval}
        return {"judge": found.judge, "one rater": found.one_rater, "random": found.random} | leads

    seeds = 5 * NULL_SEEDS
    truth, records = record(seeds, _MANY), [record(seed, TASKS) for seed in range(seeds)]
    for name, true in truth.items():
        share = np.mean([each[name].low <= true.value <= each[name].high for each in records])
        value = f"{share:.1%} of {seeds} seeds, around {true.value:.2f} on {_MANY:,} tasks"
        yield Figure(f"Coverage of the top five's worth: {name}", value, f"at least {COVERAGE:.0%}", share >= COVERAGE)
