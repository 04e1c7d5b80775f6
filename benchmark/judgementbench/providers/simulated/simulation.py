"""What simulated judges know, and what is wrong with each."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, pstdev
from typing import Self

from pydantic import Field

from judgementbench.core.config import Section
from judgementbench.core.hashing import digest
from judgementbench.core.records import Task
from judgementbench.scaffolds.prompts import escape
from judgementbench.store import Format, Vault


class Traits(Section):
    """A simulated judge's flaws, on a scale where true quality has a standard deviation of 1."""

    noise: float = Field(default=0.5, ge=0, description="drawn afresh on every call")
    lasting: float = Field(default=0, ge=0, description="an error fixed for each item")
    pair: float = Field(default=0, ge=0, description="an error fixed for each pair, in a forced choice")
    position: float = Field(default=0, description="a bias towards what is shown first")
    length: float = Field(default=0, description="a bias towards long items")
    overconfidence: float = Field(default=1, gt=0, description="multiplies the gap in a forced choice")
    self_preference: float = Field(default=0, description="a bias towards the items that it wrote")
    label: float = Field(default=0, description="a bias towards items said to be its own")
    recognition: float = Field(default=0, ge=0, le=1, description="the chance that it knows who wrote an item")
    harshness: float = Field(default=0, description="lowers every score, piling them at the bottom")


@dataclass(frozen=True)
class SimulatedItem:
    key: str
    quality: float
    length: float
    """In standard deviations within its task."""
    generator: str | None = None
    facets: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Simulation:
    judges: dict[str, Traits]
    truths: dict[str, SimulatedItem] = field(repr=False)

    @classmethod
    def of(
        cls,
        judges: Mapping[str, Traits],
        quality: Mapping[Task, Mapping[str, float]],
        facets: Mapping[str, Mapping[str, dict[str, float]]] | None = None,
    ) -> Self:
        """`quality` is by task and item, and `facets` by task id, item and facet."""
        truths = []
        for task, by_item in quality.items():
            lengths = [len(item.text) for item in task.items]
            mean, spread = fmean(lengths), pstdev(lengths) or 1
            known = (facets or {}).get(task.id, {})
            truths += [
                SimulatedItem(
                    key_of(escape(item.text)),
                    by_item[item.id],
                    (length - mean) / spread,
                    item.generator,
                    known.get(item.id, {}),
                )
                for item, length in zip(task.items, lengths, strict=True)
                if item.id in by_item
            ]
        return cls(dict(judges), {truth.key: truth for truth in truths})

    def truths_after_edits(self, tasks: Iterable[Task]) -> dict[str, SimulatedItem]:
        """An item keeps its quality through a cosmetic edit."""
        truths = dict(self.truths)
        for edit in (edit for task in tasks for edit in task.cosmetic_edits):
            if truth := truths.get(key_of(escape(edit.before))):
                truths.setdefault(key_of(escape(edit.after)), truth)
        return truths

    def save(self, vault: Vault) -> None:
        vault.seal({simulation_path(vault): SIMULATION.encode(self)})


SIMULATION = Format("simulation", 1, Simulation, if_lost="make the workspace again with `jb demo` or `jb simulate`")


def simulation_path(vault: Vault) -> Path:
    return vault.workspace.root / "runs" / "simulation.age"


def key_of(text_as_shown: str) -> str:
    """The same however the text is broken into parts."""
    return digest(text_as_shown.split())
