"""Compound scaffolds, whose stages each run other scaffolds, with models of their own, on the items that are left.

The items that a stage keeps are part of the next one's prompts, so any change to that choice makes paid replies stale.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from statistics import NormalDist, fmean, pstdev

from judgementbench.core.hooks import ASSUMED_OUTPUT_PER_ITEM
from judgementbench.core.names import CONTROLS
from judgementbench.core.records import Call, Reply, StagePart, Task
from judgementbench.scaffolds.controls import control_scores
from judgementbench.scaffolds.kind import SimpleScaffold
from judgementbench.scaffolds.rounds import (
    Judged,
    Outcome,
    Question,
    Reading,
    Round,
    Rounds,
    Scaffold,
    StageScores,
    covers,
    foreseen,
    relayed,
    together,
)

_DIGITS = 9
"""Scores are compared to this many decimals, so that a tie is a tie whatever order its terms were added in."""
_ONE_TOKEN = "word"


@dataclass(frozen=True)
class Member:
    """A scaffold in a stage, with the model that it runs on."""

    scaffold: "SimpleScaffold | Compound"
    model: str | None
    """None for the entry's own."""

    def rounds(self, stage: int, task: Task, repeat: int, model: str, earlier: Sequence[Outcome]) -> Rounds[Judged]:
        model = self.model or model
        if model in CONTROLS:
            return Judged(scores=control_scores(model, task, repeat))
        own = StagePart(stage, model, self.scaffold.name)

        def as_part(call: Call) -> Call:
            return replace(call, part=replace(call.part, stage=stage) if call.part else own)

        def labelled(asked: Round) -> Round:
            questions = [Question(as_part(call), read) for call, read in asked.questions]
            return Round(questions, lambda: list(map(as_part, asked.later_calls())))

        return (yield from relayed(self.scaffold.rounds(task, repeat, model, earlier), labelled))

    def parts(self, stage: int, model: str) -> list[StagePart]:
        model = self.model or model
        inner = [] if model in CONTROLS else self.scaffold.parts(model)
        return [replace(part, stage=stage) for part in inner] or [StagePart(stage, model, self.scaffold.name)]


@dataclass(frozen=True)
class Stage:
    number: int
    members: Sequence[Member]
    """More than one make a panel."""
    keep: int | float | None
    """How many of its items go on, or what share of them. None for all."""

    def rounds(self, task: Task, repeat: int, model: str, earlier: Sequence[Outcome]) -> Rounds[list[Judged]]:
        return together([member.rounds(self.number, task, repeat, model, earlier) for member in self.members])

    def places(self, items: int) -> int:
        """Returns how many of so many items go on, if there is no tie at the cut."""
        if isinstance(self.keep, float):
            return min(items, max(2, ceil(round(self.keep * items, _DIGITS))))
        return min(items, self.keep or items)


@dataclass(frozen=True)
class Compound(Scaffold):
    stages: Sequence[Stage]
    fingerprint: str
    """A digest of its stages' settings, and of the settings of the models that they name."""

    @property
    def leaves(self) -> list[SimpleScaffold]:
        """The simple scaffolds that it runs, at any depth."""
        return [leaf for stage in self.stages for member in stage.members for leaf in member.scaffold.leaves]

    @property
    def shows_earlier(self) -> bool:
        return any(member.scaffold.shows_earlier for member in self.stages[0].members)

    @property
    def quotes_replies(self) -> bool:
        """Whether any of its calls may show an earlier stage's replies."""
        return any(leaf.shows_earlier for leaf in self.leaves)

    @property
    def shows_grades(self) -> bool:
        return any(leaf.shows_grades for leaf in self.leaves)

    def unmet_need(self, task: Task) -> str | None:
        return next(filter(None, (leaf.unmet_need(task) for leaf in self.leaves)), None)

    def parts(self, model: str) -> list[StagePart]:
        members = ((stage.number, member) for stage in self.stages for member in stage.members)
        return list(dict.fromkeys(part for number, member in members for part in member.parts(number, model)))

    def rounds(self, task: Task, repeat: int, model: str, earlier: Sequence[Outcome] = ()) -> Rounds[Judged]:
        done: list[StageScores] = []
        for stage in self.stages:
            later_stages = partial(self._later_stages, stage, task, repeat, model)
            results = yield from relayed(
                stage.rounds(task, repeat, model, earlier), partial(_followed_by, later_stages)
            )
            scores = panel_scores([result.scores for result in results])
            # A stage must do as well as a cell of its own, or a few lost calls could cost just the best items.
            if any(result.has_failed for result in results) or not covers(len(scores), len(task.items)):
                return Judged(stages=done, has_failed=True)
            kept = best_of(scores, stage.places(len(task.items))) if stage.keep else task.texts
            done.append(StageScores(scores, frozenset(kept)))
            task, earlier = _with_only(task, kept), [outcome for result in results for outcome in result.outcomes]
        drops_items = any(stage.keep for stage in self.stages)
        return Judged(earlier, joined(done) if drops_items else done[-1].scores, stages=done)

    def _later_stages(self, stage: Stage, task: Task, repeat: int, model: str) -> list[Call]:
        """Returns stand-ins for the calls of the stages after one, which has `task`'s items."""
        later: list[Call] = []
        calls = foreseen(stage.rounds(task, repeat, model, ()))
        for before, after in zip(self.stages[stage.number - 1 :], self.stages[stage.number :], strict=False):
            task = _with_only(task, _typical_items(task, before.places(len(task.items))))
            calls = foreseen(after.rounds(task, repeat, model, list(map(_assumed_outcome, calls))))
            later += calls
        return later


def _followed_by(later_stages: Callable[[], list[Call]], asked: Round) -> Round:
    return Round(asked.questions, lambda: [*asked.later_calls(), *later_stages()])


def panel_scores(members: Sequence[Mapping[str, float]]) -> Mapping[str, float]:
    """Returns the mean of the members' standardised scores, for the items that all have scored."""
    if len(members) == 1:
        return members[0]
    standardised = list(map(_standardised, members))
    items = sorted(set.intersection(*map(set, members)))
    return {item: round(fmean(scores[item] for scores in standardised), _DIGITS) for item in items}


def _standardised(scores: Mapping[str, float]) -> dict[str, float]:
    values = _rounded(scores)
    mean, spread = (fmean(values.values()), pstdev(values.values())) if values else (0, 0)
    return {item: (value - mean) / spread if spread else 0 for item, value in values.items()}


def best_of(scores: Mapping[str, float], places: int) -> list[str]:
    """Returns the best items. All that tie for the last place are among them, as no score tells those apart."""
    values = _rounded(scores)
    cut = sorted(values.values(), reverse=True)[:places][-1]
    return [item for item, value in values.items() if value >= cut]


def joined(stages: Sequence[StageScores]) -> dict[str, float]:
    """Returns the normal scores of the joint order, in which an item stands by the last stage that it reached.

    An item that this stage left unscored has no score.
    """
    *before, last = stages
    standings = {item: (len(before), value) for item, value in _rounded(last.scores).items()}
    for index, stage in enumerate(before):
        standings |= {item: (index, value) for item, value in _rounded(stage.scores).items() if item not in stage.kept}
    ordered = sorted(standings.values())
    return {
        item: NormalDist().inv_cdf((bisect_left(ordered, place) + bisect_right(ordered, place)) / (2 * len(ordered)))
        for item, place in sorted(standings.items())
    }


def _rounded(scores: Mapping[str, float]) -> dict[str, float]:
    return {item: round(float(score), _DIGITS) for item, score in scores.items()}


def _with_only(task: Task, items: Collection[str]) -> Task:
    chosen = set(items)
    return replace(task, items=tuple(item for item in task.items if item.id in chosen))


def _typical_items(task: Task, count: int) -> list[str]:
    """Returns some items that are spread evenly over the task's lengths."""
    by_length = sorted(task.items, key=lambda item: (len(item.text), item.id))
    return [by_length[(2 * place + 1) * len(by_length) // (2 * count)].id for place in range(count)]


def _assumed_outcome(call: Call) -> Outcome:
    return Outcome(call, Reply(_ONE_TOKEN * ASSUMED_OUTPUT_PER_ITEM * len(call.shown)), Reading())
