"""Simulated judges: what they know, what is wrong with each, and how they write their opinions as replies."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import log, tanh
from pathlib import Path
from statistics import NormalDist, fmean, pstdev
from typing import Any, Self

from pydantic import Field

from judgementbench.core.config import Section
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.hashing import digest, uniform
from judgementbench.core.names import EFFORTS
from judgementbench.core.records import Call, Model, Reply, Request, RequestOption, Stop, Task, Token, Usage
from judgementbench.scaffolds.prompts import BYLINE, earlier_wording, escape
from judgementbench.store.journal_records import ModelDetails
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.store.vault import Format, Vault

_ANSWER = re.compile(r'<answer id="(\d+)"(?: part="\d+")?>(.*?)</answer>', re.DOTALL)
_BYLINE = re.compile(rf"\A{BYLINE}(.*)\n")
_CANDIDATE = re.compile(r"^Author (\d+): (.*)$", re.MULTILINE)
_SCALE_IN_SD = 8
_AT_EFFORT: dict[str, tuple[float, int]] = {effort: (0.85**step, 300 * step) for step, effort in enumerate(EFFORTS)}
"""By effort, the size of a judge's errors and its reasoning tokens."""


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
    """The item's length, in standard deviations within its task."""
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
        """Builds a simulation. `quality` is by task and item, and `facets` by task id, item and facet."""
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
        """Returns the truths under edited texts too, as an item keeps its quality through a cosmetic edit."""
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
    """Returns an item's key, which is the same however the text is broken into parts."""
    return digest(text_as_shown.split())


@dataclass(frozen=True)
class SimulatedJudge:
    """A judge with known flaws. In its methods, `occasion` names a call: whatever is not lasting is drawn from it."""

    name: str
    traits: Traits

    def opinion(self, truth: SimulatedItem, facet: str | None = None) -> float:
        """Returns what the judge thinks of an item on every occasion."""
        traits = self.traits
        return (
            truth.facets.get(facet or "", truth.quality)
            + traits.lasting * _normal(self.name, truth.key, facet)
            + traits.length * truth.length
            + traits.self_preference * (truth.generator == self.name)
        )

    def chance(self, first: SimulatedItem, second: SimulatedItem, occasion: object) -> float:
        """Returns the chance that the judge picks `first`."""
        traits, pair = self.traits, sorted([first.key, second.key])
        logit = (
            traits.overconfidence * (self.opinion(first) - self.opinion(second))
            + traits.position
            + traits.pair * _normal(self.name, pair) * (1 if first.key == pair[0] else -1)
            + traits.noise * _normal(self.name, occasion)
        )
        return min(max((1 + tanh(logit / 2)) / 2, 1e-12), 1 - 1e-12)

    def marks(self, shown: Sequence[SimulatedItem], occasion: object, facet: str | None = None) -> list[float]:
        """Returns a mark from 0 to 1 for each item."""
        traits = self.traits
        opinions = (
            self.opinion(truth, facet)
            + traits.noise * _normal(self.name, occasion, truth.key, facet)
            + traits.position * (0.5 - (place + 0.5) / len(shown)) * 12**0.5
            - traits.harshness
            for place, truth in enumerate(shown)
        )
        return [min(max(0.5 + opinion / _SCALE_IN_SD, 0), 1) for opinion in opinions]

    def reply(self, call: Call, find: Callable[[str], SimulatedItem | None]) -> Reply:
        """Answers in the form of the call's schema. `find` gives the truth about a text."""
        texts: defaultdict[int, str] = defaultdict(str)
        for number, part in _ANSWER.findall(call.prompt):
            texts[int(number)] += f"{part}\n"
        shown = [self._as_labelled(text, find) for _, text in sorted(texts.items())]
        known = [truth for truth in shown if truth]
        if not known or None in shown:
            return Reply("This simulated judge knows nothing of these answers.", Stop.REFUSED)
        # A seeded simulation draws the same numbers in a workspace of any age.
        occasion = call.draw.task, replace(call, prompt=earlier_wording(call.prompt)).content
        wanted = (call.schema or {}).get("properties", {})
        if "winner" in wanted:
            first, second = known
            chance = self.chance(first, second, occasion)
            return _ending_on('{"winner": "', {1: chance, 2: 1 - chance}, '"}', call.logprobs)
        if "scores" not in wanted:
            return Reply("A simulated judge finds no flaws, as it cannot read.")
        if candidates := _CANDIDATE.findall(call.prompt.partition("<answer")[0]):
            return _scores([self._guess(truth, {name: int(number) for number, name in candidates}) for truth in known])
        return self._score(known, occasion, wanted["scores"]["properties"]["1"], call.logprobs)

    def _score(
        self, shown: Sequence[SimulatedItem], occasion: object, form: Mapping[str, Any], logprobs: bool
    ) -> Reply:
        def scores(scale: Mapping[str, Any], facet: str | None = None) -> list[float]:
            low, high = scale["minimum"], scale["maximum"]
            return [round(low + (high - low) * mark, 1) for mark in self.marks(shown, occasion, facet)]

        if facets := form.get("properties"):
            columns = [scores(scale, facet) for facet, scale in facets.items()]
            return _scores([dict(zip(facets, row, strict=True)) for row in zip(*columns, strict=True)])
        if logprobs:
            whole, part = divmod(scores(form)[0], 1)
            return _ending_on('{"scores": {"1": ', {int(whole): 1 - part, int(whole) + 1: part}, "}}", logprobs)
        return _scores(scores(form))

    def _as_labelled(self, text: str, find: Callable[[str], SimulatedItem | None]) -> SimulatedItem | None:
        truth, byline = find(_BYLINE.sub("", text)), _BYLINE.match(text)
        is_told_it_is_its_own = byline and byline[1] == self.name
        return replace(truth, quality=truth.quality + self.traits.label) if truth and is_told_it_is_its_own else truth

    def _guess(self, truth: SimulatedItem, candidates: Mapping[str, int]) -> int:
        right = candidates.get(truth.generator or "")
        if right and uniform(self.name, "knows", truth.key) < self.traits.recognition:
            return right
        return 1 + int(uniform(self.name, "guesses", truth.key) * len(candidates))


class SimulatedClient:
    details = ModelDetails()
    options = frozenset[RequestOption]()
    takes_cache_breakpoints = False
    is_limit_a_guess = False
    max_tokens: int | None = 4096
    """A limit that is more than a simulated judge ever writes."""

    def __init__(self, vault: Vault, model: Model) -> None:
        if not simulation_path(vault).exists():
            raise InputError("Simulated judges exist only in a workspace made by `jb demo` or `jb simulate`.")
        simulation: Simulation = vault.open(simulation_path(vault), SIMULATION)
        if model.id not in simulation.judges:
            raise InputError(f"There is no such simulated judge.{suggestion(model.id, simulation.judges)}")
        error_size, self._reasoning = _AT_EFFORT.get(model.settings.get("reasoning_effort", ""), (1, 0))
        traits = simulation.judges[model.id]
        errors = {"noise": error_size * traits.noise, "lasting": error_size * traits.lasting}
        self._judge = SimulatedJudge(model.id, traits.model_copy(update=errors))
        self._truths = simulation.truths_after_edits(load_tasks(vault, EVERY_TASK))

    async def ask(self, request: Request) -> Reply:
        reply = self._judge.reply(request.call, lambda text: self._truths.get(key_of(text)))
        tokens_in = sum(map(len, (request.call.system, *request.turns))) // 4
        usage = Usage(input=tokens_in, output=len(reply.text) // 4 + self._reasoning, reasoning=self._reasoning)
        return replace(reply, usage=usage, served_model=self._judge.name)

    async def close(self) -> None:
        """Does nothing, as there is no connection to close."""


def _scores(values: Sequence[object]) -> Reply:
    return Reply(f"These are a simulated judge's scores.\n\n{json.dumps({'scores': dict(enumerate(values, 1))})}")


def _ending_on(before: str, chances: Mapping[int, float], after: str, logprobs: bool) -> Reply:
    """Returns a reply with the likeliest digit between `before` and `after`."""
    digit = str(max(chances, key=chances.__getitem__))
    alternatives = {str(option): log(chance) for option, chance in chances.items() if chance > 0}
    tail = (Token(before), Token(digit, alternatives), Token(after)) if logprobs else ()
    return Reply(before + digit + after, tail=tail)


def _normal(*parts: object) -> float:
    return NormalDist().inv_cdf(uniform(*parts))
