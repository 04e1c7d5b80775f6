"""`jb simulate`: a workspace of synthetic tasks of known quality, with simulated raters and judges, at no cost."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from judgementbench.core.arguments import Names, PathLike, checked
from judgementbench.core.config import validate
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.hashing import digest
from judgementbench.core.hooks import Hooks, hooks_or_defaults
from judgementbench.core.names import ModelKind
from judgementbench.core.records import Item, Task
from judgementbench.core.results import JSON_INLINE, Result
from judgementbench.providers.simulated import Simulation, Traits
from judgementbench.stats.metrics import Array
from judgementbench.store.gold import Gold
from judgementbench.store.gold_log import GoldLog, save_gold
from judgementbench.store.tasks import TASKS
from judgementbench.store.transaction import transaction
from judgementbench.workspace.creation import create_workspace, notify_of_key

JUDGES = {
    "sim/careful": Traits(noise=0.45, lasting=0.4, pair=0.3, position=0.1, overconfidence=2),
    "sim/noisy": Traits(noise=1.3, lasting=0.45, pair=0.3, position=0.1),
    "sim/hasty": Traits(noise=0.5, lasting=0.7, pair=1, position=0.9, overconfidence=3),
    "sim/stubborn": Traits(noise=0.25, lasting=1.2, pair=0.3, position=0.1, overconfidence=3),
}
FACETS = {"soundness": 0.5, "originality": 0.3, "importance": 0.2}
"""How true quality is mixed."""
MAX_GRADES = 2_000_000

_CONFIG = 'version = 1\ntitle = "A simulated benchmark"\nnote = "Its tasks, raters and judges are all simulated."\n'
_GENERATORS = 4
_simulated = ModelKind.SIMULATED.full_name


@dataclass(frozen=True)
class SimulationDesign:
    tasks: int = 12
    items: int = 20
    raters: int = 4
    rater_noise: float = 0.8
    seed: int = 1


@dataclass(frozen=True)
class SimulatedBenchmark:
    tasks: list[Task]
    golds: list[Gold]
    simulation: Simulation


def simulate_benchmark(design: SimulationDesign, judges: Mapping[str, Traits]) -> SimulatedBenchmark:
    """Returns synthetic tasks, their gold, and the true quality that simulated judges go by.

    The first judges also wrote the items. Neither an item's length nor its generator tells of its quality.
    """
    rng = np.random.default_rng(design.seed)
    generators = [*judges, *(_simulated(f"writer-{number}") for number in range(1, _GENERATORS + 1))]
    mix = np.array(list(FACETS.values()))
    quality, facets, golds = {}, {}, []
    for number in range(1, design.tasks + 1):
        name = f"sim-{number:03}"
        items = tuple(
            Item(f"i{index + 1:03}", _text(digest(design.seed, name, index), rng), generators[index % _GENERATORS])
            for index in range(design.items)
        )
        task = Task(name, f"Simulated prompt {digest(design.seed, name)[:8]}.", items=items)
        parts = rng.normal(size=(design.items, len(mix)))
        true = parts @ mix / np.linalg.norm(mix)
        grades = np.round(5 + true + rng.normal(0, design.rater_noise, (design.raters, design.items)), 2)
        quality[task] = _by_item(task, true)
        facets[name] = {
            item.id: dict(zip(FACETS, row, strict=True)) for item, row in zip(items, parts.tolist(), strict=True)
        }
        golds.append(Gold(name, {_simulated(f"rater-{n}"): _by_item(task, row) for n, row in enumerate(grades, 1)}))
    return SimulatedBenchmark(list(quality), golds, Simulation.of(judges, quality, facets))


def _by_item(task: Task, values: Array) -> dict[str, float]:
    return dict(zip(task.texts, values.tolist(), strict=True))


def _text(code: str, rng: np.random.Generator) -> str:
    filler = " ".join(f"w{word}" for word in rng.integers(100, 1000, rng.integers(10, 60)))
    mark = "**" if rng.random() < 0.3 else ""
    return f"{mark}Simulated answer {code[:12]}{mark}: {filler}."


def parse_judges(written: Collection[str]) -> dict[str, Traits]:
    """Returns each judge's traits, from its `NAME:TRAIT=VALUE,TRAIT=VALUE`."""
    judges = dict[str, Traits]()
    for name, traits in map(_parse_judge, written):
        if judges.setdefault(name, traits) is not traits:
            raise InputError(f"--judge names {name} twice. Give each judge its own name, with commas between traits.")
    return judges


def _parse_judge(written: str) -> tuple[str, Traits]:
    name, _, listed = written.partition(":")
    name = ModelKind.SIMULATED.short_name(name.strip())
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f'--judge "{written}": write a name and its traits, as in wordy:length=0.4,noise=1')
    settings = (setting.partition("=") for setting in listed.split(",") if setting.strip())
    traits = {trait.strip(): value for trait, _, value in settings}
    if unknown := next((trait for trait in traits if trait not in Traits.model_fields), None):
        raise InputError(
            f'--judge {name}: there is no trait "{unknown}".{suggestion(unknown, Traits.model_fields)} '
            "`jb simulate --help` lists them."
        )
    return _simulated(name), validate(Traits, traits, f"--judge {name}")


@dataclass(frozen=True)
class SimulatedWorkspace(Result):
    workspace: Path
    design: SimulationDesign = field(metadata=JSON_INLINE)
    judges: dict[str, dict[str, float]]
    """Each simulated judge's traits."""


def _not_a_mapping(judges: object) -> object:
    """Refuses a mapping, of which only the names would be read."""
    if isinstance(judges, Mapping):
        raise ValueError('Input should be strings such as "wordy:length=0.4,noise=1"')
    return judges


@checked
def simulate(
    folder: PathLike = "simulation",
    *,
    tasks: Annotated[int, Field(ge=1, le=1000)] = 12,
    items: Annotated[int, Field(ge=3, le=2000)] = 20,
    raters: Annotated[int, Field(ge=1, le=100)] = 4,
    rater_noise: Annotated[float, Field(ge=0, le=100)] = 0.8,
    judges: Annotated[Names, BeforeValidator(_not_a_mapping)] = (),
    seed: Annotated[int, Field(ge=0)] = 1,
    hooks: Hooks | None = None,
) -> SimulatedWorkspace:
    """Makes a workspace of synthetic tasks, to try a design for free.

    Each of `judges` is written as "wordy:length=0.4,noise=1". With none, it has four default judges.
    """
    hooks = hooks_or_defaults(hooks)
    root, design = Path(folder), SimulationDesign(tasks, items, raters, rater_noise, seed)
    traits = parse_judges(judges) or JUDGES
    if root.exists() and any(root.iterdir()):
        raise InputError(f"{root} is not empty. A simulation needs a new folder of its own.")
    if tasks * items * raters > MAX_GRADES:
        raise InputError(f"Tasks × items × raters is over the limit of {MAX_GRADES:,}.")
    simulated, created = simulate_benchmark(design, traits), create_workspace(root, _CONFIG)
    vault = created.vault
    with transaction(vault) as change:
        for task, gold in zip(simulated.tasks, simulated.golds, strict=True):
            change.seal(TASKS.pack(vault, task))
            save_gold(change, GoldLog(task.id), gold)
    simulated.simulation.save(vault)
    if created.made_key:
        notify_of_key(hooks, created)
    return SimulatedWorkspace(root, design, {name: judge.model_dump() for name, judge in traits.items()})
