"""The forecasts of `jb plan`, against the noise that is then seen."""

from dataclasses import replace

import numpy as np

from bench.findings_world import ITEMS, MODELS, PLANTED_SEEDS, drawn
from bench.measuring import Figure
from judgementbench.scoring.forecast import Forecaster
from judgementbench.scoring.graded_task import GoldVector, task_ceiling
from judgementbench.scoring.results import score_tasks
from judgementbench.stats.metrics import Compressed
from judgementbench.stats.power import pair_variance

FEW, MANY, TOLERANCE, GAP = 20, 40, 0.15, 0.05
SEEDS = PLANTED_SEEDS // 2
_TASKS = 12


def in_simulation(field):
    """Fitted on 12 tasks with half the items or half the raters, and checked on the whole population with all."""
    marks = {f"{model}@plain": field.usual(model, "plain") for model in MODELS[:4]}
    whole, blank = field.results(marks), field.population.blank
    fewer_items = field.population.results(marks, blank=[_with_items(graded, np.arange(FEW)) for graded in blank])
    yield _accuracy(f"{FEW} items for {ITEMS}", fewer_items, _seen(whole), items=ITEMS)
    halved = [_with_raters(graded, 2) for graded in blank]
    ceilings = {graded.task.id: task_ceiling(graded, Compressed()) for graded in halved}
    fewer_raters = replace(field.population.results(marks, blank=halved), ceilings=ceilings)
    widening = whole.scores.mean(axis=None) / fewer_raters.scores.mean(axis=None)
    yield _accuracy("2 raters for 4", fewer_raters, _seen(whole) / widening, raters=4)


def on_real_data(results):
    """The fine-tuned models, on the tasks that have enough items. Each seed draws its own items."""
    graded_tasks = [
        replace(graded, cells=[cell for cell in graded.cells if cell.entry.scaffold == "finetuned"])
        for graded in results.graded_tasks
    ]
    share = _fitted(score_tasks(results.config, graded_tasks)).noise.share_from_items
    yield Figure("The sampling of items, as a share of the noise among aut_ocsai's ft- models", f"{share.value:.0%}")
    large = [graded for graded in graded_tasks if len(graded.gold.items) >= MANY]
    rng = np.random.default_rng(0)

    def sample(size):
        tasks = [_with_items(graded, rng.choice(len(graded.gold.items), size, replace=False)) for graded in large]
        return score_tasks(results.config, tasks)

    seen = np.mean([_seen(sample(MANY)) ** 2 for _ in range(SEEDS)]) ** 0.5
    forecasts = [_forecast(sample(FEW), items=MANY) for _ in range(SEEDS)]
    sds = np.array([forecast.sd for forecast in forecasts])
    yield Figure(
        f"The sd forecast from {FEW} items a task of aut_ocsai, against that seen at {MANY}, on {len(large)} tasks",
        f"{sds.mean():.3f} / {seen:.3f} = {sds.mean() / seen:.2f} over {SEEDS} draws of items; a single forecast is "
        f"within {TOLERANCE:.0%} in {np.mean(np.abs(sds / seen - 1) <= TOLERANCE):.0%}, and its range holds what is "
        f"seen in {_coverage(forecasts, seen):.0%}",
        f"within {TOLERANCE:.0%} on average",
        abs(sds.mean() / seen - 1) <= TOLERANCE,
    )


def _accuracy(name, results, seen, **design):
    forecasts = [_forecast(drawn(results, seed, tasks=_TASKS), **design) for seed in range(SEEDS)]
    mean = np.mean([forecast.sd for forecast in forecasts])
    return Figure(
        f"The sd forecast from {name}, on {_TASKS} simulated tasks, against the true one",
        f"{mean:.3f} / {seen:.3f} = {mean / seen:.2f}; its range holds the truth in {_coverage(forecasts, seen):.0%} "
        f"of {SEEDS} seeds",
    )


def _coverage(forecasts, seen):
    """A gap is in proportion to the sd, so the range of one gives that of the other."""
    gaps = [(forecast, seen * forecast.detectable_gap / forecast.sd) for forecast in forecasts]
    return np.mean([forecast.detectable_low <= gap <= forecast.detectable_high for forecast, gap in gaps])


def _fitted(results):
    return Forecaster.fit(results, [[entry] for entry in results.entries])


def _forecast(results, items=None, raters=None):
    forecaster = _fitted(results)
    return forecaster.forecast(forecaster.design(None, items, raters), GAP)


def _seen(results):
    return pair_variance(results.scores.dropna(axis="columns").to_numpy().T) ** 0.5


def _with_items(graded, chosen):
    return replace(graded, gold=GoldVector([graded.gold.items[item] for item in chosen], graded.gold.values[chosen]))


def _with_raters(graded, count):
    grades = replace(graded.grades, grades=dict(list(graded.grades.grades.items())[:count]))
    return replace(graded, grades=grades, gold=GoldVector.of(graded.task, grades))
