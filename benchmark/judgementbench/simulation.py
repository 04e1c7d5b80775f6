"""Simulated judges, named `sim/...`. They read the prompt and answer in text, as a model does.

They know each item's true quality from a sealed file of their own, never from gold. They cannot
read advice, so a scaffold changes their scores only through its orders and its number of passes.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import NormalDist

from judgementbench.errors import InputError, suggestion
from judgementbench.hashing import digest, uniform
from judgementbench.journal import Facts
from judgementbench.records import Model, Reply, Request, Stop, Task, Usage
from judgementbench.scaffolds.prompts import escape
from judgementbench.vault import Format, Vault

_ANSWER = re.compile(r'<answer id="(\d+)">(.*?)</answer>', re.DOTALL)


@dataclass(frozen=True)
class Traits:
    """A simulated judge's flaws, each as a standard deviation where true quality has 1."""

    noise: float
    """Drawn afresh on every call, so more passes average it away."""
    lasting: float
    """Fixed for each item, so no number of passes helps."""
    position: float
    """A liking for the items shown first."""


@dataclass(frozen=True)
class World:
    judges: dict[str, Traits]
    quality: dict[str, float] = field(repr=False)
    """By `_key`."""


WORLD = Format("simulation", 1, World, if_lost="run `jb demo` on this workspace again")


def save_world(vault: Vault, judges: dict[str, Traits], quality: Mapping[Task, Mapping[str, float]]) -> None:
    """`quality` gives each item's true quality, standardised within its task."""
    keyed = {
        _key(task.id, escape(task.texts[item])): value
        for task, by_item in quality.items()
        for item, value in by_item.items()
    }
    vault.seal({world_path(vault): WORLD.encode(World(judges, keyed))})


class SimulatedClient:
    facts = Facts()

    def __init__(self, vault: Vault, model: Model) -> None:
        if not world_path(vault).exists():
            raise InputError("Simulated judges exist only in a workspace made by `jb demo`.")
        self._world = vault.open(world_path(vault), WORLD)
        self._model = model
        if model.id not in self._world.judges:
            raise InputError(f"There is no such simulated judge.{suggestion(model.id, self._world.judges)}")

    async def ask(self, request: Request) -> Reply:
        call, traits = request.call, self._world.judges[self._model.id]
        shown = {number: _key(call.draw.task, text) for number, text in _ANSWER.findall(request.turns[0])}
        if call.schema is None or not self._world.quality.keys() >= set(shown.values()):
            return Reply("This simulated judge knows nothing of these answers.", Stop.REFUSED)
        scales = call.schema["properties"]["scores"]["properties"]
        scores = {}
        for number, key in shown.items():
            earliness = (0.5 - (int(number) - 0.5) / len(shown)) * 12**0.5
            opinion = (
                self._world.quality[key]
                + traits.lasting * _normal(self._model.id, key)
                + traits.noise * _normal(call.identity(self._model), key)
                + traits.position * earliness
            )
            low, high = scales[number]["minimum"], scales[number]["maximum"]
            scores[number] = round(low + (high - low) * min(max(0.5 + opinion / 8, 0), 1), 1)
        text = f"These are a simulated judge's scores.\n\n{json.dumps({'scores': scores})}"
        usage = Usage(input=sum(map(len, request.turns)) // 4, output=len(text) // 4)
        return Reply(text, usage=usage, served_model=self._model.id)

    async def close(self) -> None:
        """There is no connection to close."""


def world_path(vault: Vault) -> Path:
    return vault.workspace.root / "runs" / "simulation.age"


def _key(task: str, text_as_shown: str) -> str:
    return digest(task, text_as_shown)


def _normal(*parts: object) -> float:
    return NormalDist().inv_cdf(uniform(*parts))
