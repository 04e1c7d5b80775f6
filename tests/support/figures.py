"""Results of any size in which every finding appears, and the check of a drawn figure's labels."""

from datetime import date, timedelta
from pathlib import Path

from judgementbench.core.config import Config, ModelConfig
from judgementbench.running.cells import CellCost
from judgementbench.scoring.item_groups import FirstReleased
from judgementbench.scoring.results import with_history
from judgementbench.store.gold import Settlement
from tests.support.planted import Planted

LABEL_FAULTS = (Path(__file__).parent / "label_faults.js").read_text(encoding="utf-8")
FAMILIES = ("alder", "birch", "cedar", "elm", "fir")
LONG = "-Experimental-Reasoning-Preview-2026-11-30-WITH-A-Very-Long-Suffix 长名字"


def field_of(count, suffix="", extra_scaffolds=()):
    """That many simulated models, with dates and prices, under three scaffolds. The first has the extra ones too."""
    world, judges, spent, models = Planted(tasks=8, items=12, seed=count), {}, {}, {}
    for gold, task, quality in zip(world.golds, world.tasks, world.quality, strict=True):
        gold.settled[task.items[quality.argmin()].id] = Settlement(severe=True)
    for number in range(count):
        line, age = FAMILIES[number % min(len(FAMILIES), count // 2)], number / count
        name = f"sim/{line}-{number + 1}{suffix}"
        released = date(2024, 1, 1) + timedelta(days=int(900 * age + world.rng.integers(60)))
        models[name] = ModelConfig(released=released)
        lasting, price = world.judge(1.5 - age), 0.002 * 10 ** world.rng.uniform(0, 2)
        passes = tuple(lasting + 0.7 * world.rng.normal(size=lasting.shape) for _ in range(5))
        entries = {"plain": (passes[4], 1), "engineered": (passes[0], 1.3), "engineered-x4": (passes[:4], 5.2)}
        if number == 0:
            entries |= {scaffold: (world.judge(1), 2 + index) for index, scaffold in enumerate(extra_scaffolds)}
        for scaffold, (scores, times) in entries.items():
            judges[f"{name}@{scaffold}"] = scores
            spent[f"{name}@{scaffold}"] = CellCost(1, 1, 1000, price * times)
    judges["control/random@plain"], spent["control/random@plain"] = world.judge(99), None
    results = world.results(judges, Config(models=models, preferred=f"{name}@engineered-x4"), spent=spent)
    first = FirstReleased("spring", date(2020, 1, 1), {task.id: list(task.texts)[:6] for task in world.tasks})
    return with_history(results, [first], [])
