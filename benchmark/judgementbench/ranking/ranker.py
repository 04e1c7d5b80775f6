"""Ranking items that have no gold, with any entry. Its replies are sealed and reused like all others."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, pstdev
from unicodedata import normalize

import numpy as np

from judgementbench.analysis.blending import NOTHING_TO_FIT
from judgementbench.analysis.loading import GradedTaskLoader
from judgementbench.cells.cell import CellCost, State
from judgementbench.cells.controls import control_scores
from judgementbench.cells.replaying import spent_on
from judgementbench.core.errors import InputError
from judgementbench.core.hashing import digest, shuffled
from judgementbench.core.kinds import Purpose, ranking_id
from judgementbench.core.records import Entry, Item, Task
from judgementbench.runner import Job
from judgementbench.runner.side_jobs import errand_cells
from judgementbench.scaffolds import Outcome, Replay, ScaffoldLibrary
from judgementbench.scaffolds.protocol import score_facets
from judgementbench.stats.intervals import Interval, critical_t, mean_interval
from judgementbench.store import Vault

MAX_ITEMS = 5_000
_JACKKNIFE_GROUPS = 10


@dataclass(frozen=True)
class RankedItem:
    item: Item
    rank: int
    score: Interval
    ranks: tuple[int, int] | None
    """The best and the worst rank that the intervals allow."""


@dataclass(frozen=True)
class Author:
    name: str
    items: int
    score: Interval


@dataclass(frozen=True)
class Ranking:
    ranked: Sequence[RankedItem]
    unscored: Sequence[Item]
    authors: Sequence[Author]
    spent: CellCost
    is_simulated: bool


@dataclass(frozen=True)
class _Scored:
    scores: Mapping[str, float]
    margins: Mapping[str, float]
    """Half of each 90% interval, where there is one."""
    spent: CellCost


class Ranker:
    def __init__(self, vault: Vault, entry: Entry, prompt: str, items: Sequence[Item]) -> None:
        """Everything that can be refused is refused here, before any call."""
        if not 2 <= len(items) <= MAX_ITEMS:
            raise InputError(f"Ranking takes from 2 to {MAX_ITEMS:,} items, and there are {len(items):,}.")
        self._vault, self._blender = vault, GradedTaskLoader(vault).blender
        self._task = Task(ranking_id(prompt), prompt, items=tuple(items))
        blend, library = vault.workspace.config.blend_entries.get(entry), ScaffoldLibrary(vault.workspace)
        self._members = blend.entries if blend else [entry]
        scaffolds = {member: library.get(member.scaffold) for member in self._members}
        fitted = [member for member, each in scaffolds.items() if each.kind.is_fitted and not member.is_control]
        self._weights = {
            each: self._blender.fitted(each) for each in [*fitted, *[entry] * bool(blend and blend.weights == "fitted")]
        }
        if None in self._weights.values():
            raise InputError(f"{entry} has {NOTHING_TO_FIT.replace('other ', '')}. Run it on some with `jb run` first.")
        self._entry = entry
        self.jobs = [
            Job.of(vault, [member.model], [replace(each, name=Purpose.RANKING.scaffold_name(each.name))], [self._task])
            for member, each in scaffolds.items()
        ]

    def ranking(self) -> Ranking:
        """From the replies that the journal holds."""
        members = [self._scored(member, job) for member, job in zip(self._members, self.jobs, strict=True)]
        scored = self._blended(members) if self._entry.is_blend else members[0]
        estimates = {
            item: Interval(score, score - margin, score + margin)
            if (margin := scored.margins.get(item))
            else Interval(score)
            for item, score in scored.scores.items()
        }
        items = sorted(
            (item for item in self._task.items if item.id in estimates), key=lambda item: -scored.scores[item.id]
        )
        values, lows, highs = (
            np.array([getattr(estimates[item.id], end) for item in items], float) for end in ("value", "low", "high")
        )
        ranked = [
            RankedItem(
                item,
                1 + int((values > value).sum()),
                estimates[item.id],
                None if np.isnan(low) else (1 + int((lows > high).sum()), len(items) - int((highs < low).sum())),
            )
            for item, value, low, high in zip(items, values, lows, highs, strict=True)
        ]
        return Ranking(
            ranked,
            [item for item in self._task.items if item.id not in estimates],
            _authors(ranked),
            scored.spent,
            any(each.is_simulated for each in self._members),
        )

    def _scored(self, member: Entry, job: Job) -> _Scored:
        if member.is_control:
            return _Scored(control_scores(member.model, self._task, 1), {}, CellCost())
        ((cell, replay, journal),) = errand_cells(self._vault, job)
        spent = spent_on(replay, journal, job.judges[0].prices)
        if cell.state != State.DONE:
            return _Scored({}, {}, spent)

        def score(history: Sequence[Outcome]) -> dict[str, float]:
            if not (weights := self._weights.get(member)):
                return replay.scaffold.score(history)
            facets = score_facets(history)
            return {
                item: sum(weights[name] * each[item] for name, each in facets.items())
                for item in replay.scaffold.score(history)
            }

        return _Scored(score(replay.history), _margins([score(each) for each in _leaving_out(replay)]), spent)

    def _blended(self, members: Sequence[_Scored]) -> _Scored:
        weights = self._weights.get(self._entry) or dict.fromkeys(map(str, self._members), 1 / len(members))
        items = set.intersection(*(set(each.scores) for each in members))
        scores, squares = dict.fromkeys(items, 0.0), dict.fromkeys(items, 0.0)
        for entry, member in zip(self._members, members, strict=True):
            values = list(member.scores.values()) or [0]
            mean, scale = fmean(values), weights[str(entry)] / (pstdev(values) or 1)
            for item in items:
                scores[item] += scale * (member.scores[item] - mean)
                squares[item] += 0 if entry.is_control else (scale * member.margins.get(item, np.nan)) ** 2
        margins = {item: square**0.5 for item, square in squares.items() if not np.isnan(square)}
        return _Scored(scores, margins, sum((each.spent for each in members), CellCost()))


def spelt_alike(items: Sequence[Item]) -> list[list[str]]:
    """Each set of authors whose names differ only in case, spacing or punctuation."""
    spellings = defaultdict(set)
    for name in filter(None, (item.generator for item in items)):
        spellings["".join(filter(str.isalnum, normalize("NFKC", name).casefold()))].add(name)
    return [sorted(names) for names in spellings.values() if len(names) > 1]


def _leaving_out(replay: Replay) -> list[list[Outcome]]:
    """The history less each pass in turn, or with one pass, less each tenth of the sets of items shown."""
    labels = [each.call.draw.pass_ for each in replay.history]
    if len(set(labels)) == 1:
        shown = [digest(sorted(each.call.shown)) for each in replay.history]
        group = {name: index % _JACKKNIFE_GROUPS for index, name in enumerate(shuffled(set(shown)))}
        labels = [group[name] for name in shown]
    return [
        [each for each, label in zip(replay.history, labels, strict=True) if label != out]
        for out in sorted(set(labels))
    ]


def _margins(replicates: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """By the jackknife. An item that rests on one group of calls has none."""
    n, items = len(replicates), set.intersection(*map(set, replicates))
    variances = {item: (n - 1) * float(np.var([each[item] for each in replicates])) for item in items}
    # A few passes can agree on an item by luck, so its variance is averaged with that of all items.
    pooled = fmean(variances.values()) if items else 0
    return {item: critical_t(n) * ((own + pooled) / 2) ** 0.5 for item, own in variances.items() if pooled > 1e-18}


def _authors(ranked: Sequence[RankedItem]) -> list[Author]:
    scores = defaultdict(list)
    for each in ranked:
        if each.item.generator:
            scores[each.item.generator].append(each.score.value)
    authors = [Author(name, len(own), mean_interval(np.array(own))) for name, own in scores.items()]
    return sorted(authors, key=lambda author: -author.score.value)
