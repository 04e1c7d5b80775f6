"""How a simulated judge forms an opinion, and writes it as a reply."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import log, tanh
from statistics import NormalDist
from typing import Any

from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.hashing import uniform
from judgementbench.core.records import Call, Model, Reply, Request, RequestOption, Stop, Token, Usage
from judgementbench.providers.simulated.simulation import (
    SIMULATION,
    SimulatedItem,
    Simulation,
    Traits,
    key_of,
    simulation_path,
)
from judgementbench.scaffolds.prompts import BYLINE, earlier_wording
from judgementbench.store import Vault
from judgementbench.store.journal import ModelDetails
from judgementbench.store.tasks import EVERY_TASK, load_tasks

_ANSWER = re.compile(r'<answer id="(\d+)"(?: part="\d+")?>(.*?)</answer>', re.DOTALL)
_BYLINE = re.compile(rf"\A{BYLINE}(.*)\n")
_CANDIDATE = re.compile(r"^Author (\d+): (.*)$", re.MULTILINE)
_SCALE_IN_SD = 8


@dataclass(frozen=True)
class SimulatedJudge:
    """`occasion` names a call: whatever is not lasting is drawn from it."""

    name: str
    traits: Traits

    def opinion(self, truth: SimulatedItem, facet: str | None = None) -> float:
        """What it thinks of an item on every occasion."""
        traits = self.traits
        return (
            truth.facets.get(facet or "", truth.quality)
            + traits.lasting * _normal(self.name, truth.key, facet)
            + traits.length * truth.length
            + traits.self_preference * (truth.generator == self.name)
        )

    def chance(self, first: SimulatedItem, second: SimulatedItem, occasion: object) -> float:
        """That it picks `first`."""
        traits, pair = self.traits, sorted([first.key, second.key])
        logit = (
            traits.overconfidence * (self.opinion(first) - self.opinion(second))
            + traits.position
            + traits.pair * _normal(self.name, pair) * (1 if first.key == pair[0] else -1)
            + traits.noise * _normal(self.name, occasion)
        )
        return min(max((1 + tanh(logit / 2)) / 2, 1e-12), 1 - 1e-12)

    def marks(self, shown: Sequence[SimulatedItem], occasion: object, facet: str | None = None) -> list[float]:
        """A mark from 0 to 1 for each item."""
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
        """Answer in the form of the call's schema. `find` gives the truth about a text."""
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
    """More than it ever writes."""

    def __init__(self, vault: Vault, model: Model) -> None:
        if not simulation_path(vault).exists():
            raise InputError("Simulated judges exist only in a workspace made by `jb demo` or `jb simulate`.")
        self._simulation: Simulation = vault.open(simulation_path(vault), SIMULATION)
        if model.id not in self._simulation.judges:
            raise InputError(f"There is no such simulated judge.{suggestion(model.id, self._simulation.judges)}")
        self._judge = SimulatedJudge(model.id, self._simulation.judges[model.id])
        self._truths = self._simulation.truths_after_edits(load_tasks(vault, EVERY_TASK))

    async def ask(self, request: Request) -> Reply:
        reply = self._judge.reply(request.call, lambda text: self._truths.get(key_of(text)))
        usage = Usage(input=sum(map(len, (request.call.system, *request.turns))) // 4, output=len(reply.text) // 4)
        return replace(reply, usage=usage, served_model=self._judge.name)

    async def close(self) -> None:
        """There is no connection to close."""


def _scores(values: Sequence[object]) -> Reply:
    return Reply(f"These are a simulated judge's scores.\n\n{json.dumps({'scores': dict(enumerate(values, 1))})}")


def _ending_on(before: str, chances: Mapping[int, float], after: str, logprobs: bool) -> Reply:
    """A reply with the likeliest digit between `before` and `after`."""
    digit = str(max(chances, key=chances.__getitem__))
    alternatives = {str(option): log(chance) for option, chance in chances.items() if chance > 0}
    tail = (Token(before), Token(digit, alternatives), Token(after)) if logprobs else ()
    return Reply(before + digit + after, tail=tail)


def _normal(*parts: object) -> float:
    return NormalDist().inv_cdf(uniform(*parts))
