"""Tests the paired gap between two entries, groups or scaffolds, and warns of what else may explain it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.names import Ensemble
from judgementbench.core.phrases import describe_shown_grades, listed
from judgementbench.core.records import Entry
from judgementbench.core.results import JSON_AS_TEXT, NOT_IN_JSON, Result
from judgementbench.running.cells import ReplySummary
from judgementbench.scaffolds.kind import MAX_PASSES
from judgementbench.scoring.captions import possible_leaks
from judgementbench.scoring.contrasts import Contrast, Weights, contrast, gap, mean_gap, mean_of, minus, model_shares
from judgementbench.scoring.entry_sets import with_both
from judgementbench.scoring.results import Results
from judgementbench.scoring.view import small_task_remark, view_of
from judgementbench.stats.intervals import ROUNDING, ComparisonVerdict, verdict
from judgementbench.stats.power import MIN_TASKS, tasks_needed

UNEQUAL_TOKENS = 1.25


@dataclass(frozen=True)
class Side:
    name: str
    entries: Sequence[Entry]
    weights: Weights
    """The weights that give its score."""

    @classmethod
    def of(cls, entries: Sequence[Entry], gain_over: str | None = None) -> "Side":
        return cls(" + ".join(map(str, entries)), entries, mean_of(entries, gain_over))


@dataclass(frozen=True)
class ModelGap:
    model: str
    difference: float
    low: float | None
    high: float | None
    tasks: int
    simulated: bool


@dataclass(frozen=True)
class Comparison(Result):
    a: str
    b: str
    """A side's name: an entry, several joined by " + ", or a scaffold."""
    metric: str
    gain_over: str | None
    """A scaffold. With one, each side's score is its gain over the same models under that scaffold."""
    score_a: float
    score_b: float
    """A side's mean score on the tasks that the sides share."""
    difference: float
    low: float | None
    high: float | None
    tasks: int
    verdict: ComparisonVerdict
    tasks_needed: int | None
    """The tasks needed to show a true gap of the size seen, which is uncertain. `jb plan` takes a chosen size."""
    tokens_a: float | None
    tokens_b: float | None
    """The tokens that a side's average entry uses on one task, or None for scores that were not made here."""
    equal_compute_control: Entry | None = field(metadata=JSON_AS_TEXT)
    """An entry that would spend about as much as the costlier side, on nothing but repetition."""
    warnings: Sequence[str]
    by_model: Sequence[ModelGap]
    """Each model's own gap, between two scaffolds."""
    sides: tuple[Side, Side] = field(metadata=NOT_IN_JSON)
    simulated: tuple[bool, bool] = field(metadata=NOT_IN_JSON)
    models: int = field(metadata=NOT_IN_JSON)
    """How many models side a has, with all the efforts of each as one."""

    @property
    def is_one_pair(self) -> bool:
        return self.gain_over is None and all(len(side.entries) == 1 for side in self.sides)

    @property
    def decided_pair(self) -> tuple[Entry, Entry] | None:
        """The entry that is ahead and the one that is behind, if this is a clear verdict between two."""
        if not self.is_one_pair or self.verdict == "too close to call":
            return None
        a, b = (side.entries[0] for side in self.sides)
        return (a, b) if self.verdict == "a ahead" else (b, a)

    @property
    def can_be_planned(self) -> bool:
        """Whether `jb plan` can take these sides: two entries or two scaffolds, with enough tasks."""
        return self.tasks >= MIN_TASKS and (self.is_one_pair or bool(self.by_model))


def compare_entries(
    results: Results, a: Sequence[Entry], b: Sequence[Entry], gain_over: str | None = None
) -> Comparison:
    """Compares two groups by a t interval on the differences of their means, over the tasks that every entry has."""
    entries, sides = [*a, *b], (Side.of(a, gain_over), Side.of(b, gain_over))
    if repeated := [entry for entry in entries if entries.count(entry) > 1]:
        raise InputError(f"{repeated[0]} is named twice. Name different entries.")
    if gain_over is not None:
        _check_baselines(results, entries, gain_over)
    compared = contrast(results, minus(sides[0].weights, sides[1].weights))
    if not compared.tasks:
        raise InputError(f"{sides[0].name} and {sides[1].name} have no scored task in common. See `jb status`.")
    return _comparison(results, compared, sides, gain_over)


def compare_scaffolds(results: Results, a: str, b: str) -> Comparison:
    """Compares two scaffolds by the mean gap of the models that have both."""
    pairs = scaffold_pairs(results, a, b)
    under_a, under_b = zip(*pairs, strict=True)
    sides = Side(a, under_a, model_shares(results, under_a)), Side(b, under_b, model_shares(results, under_b))
    compared = _comparison(results, mean_gap(results, pairs), sides)
    warnings = list(compared.warnings)
    ran_both = [entry for entry in results.entries if entry.scaffold == a and Entry(entry.model, b) in results.notes]
    if left_out := [entry.model for entry in ran_both if entry not in sides[0].entries and not entry.is_control]:
        warnings.append(f"Left out, as a blend, a second name or a model with too few tasks: {listed(left_out)}.")
    return replace(compared, warnings=warnings, by_model=[_model_gap(results, *pair) for pair in pairs])


def scaffold_pairs(results: Results, a: str, b: str) -> list[tuple[Entry, Entry]]:
    """Returns each model's entries under two scaffolds. A model with an unranked entry counts only if no other does."""
    for entries in (view_of(results).by_entry, results.entries):
        if pairs := with_both(results, entries, a, b):
            return pairs
    raise InputError(
        f"No model has scores under both {a} and {b} on one task. Run an edited scaffold again. See `jb status`."
    )


def _check_baselines(results: Results, entries: Sequence[Entry], scaffold: str) -> None:
    for entry in entries:
        if entry.scaffold == scaffold:
            raise InputError(f"{entry} has no gain over {scaffold}, its own scaffold. Name it with the other one.")
        if Entry(entry.model, scaffold) not in results.notes:
            hint = suggestion(scaffold, (known.scaffold for known in results.entries if known.model == entry.model))
            raise InputError(f'{entry.model} has no scores under "{scaffold}" to gain over.{hint} See `jb status`.')


def _model_gap(results: Results, a: Entry, b: Entry) -> ModelGap:
    measured = gap(results, a, b).measurement
    found = measured.interval()
    return ModelGap(a.model, found.value, found.low, found.high, measured.tasks, results.card_of(a).is_simulated)


def _comparison(
    results: Results, compared: Contrast, sides: tuple[Side, Side], gain_over: str | None = None
) -> Comparison:
    a, b = sides
    gaps, difference = compared.by_task, compared.measurement.interval()
    tokens_a, tokens_b = (tokens_per_task(results, side.entries) for side in sides)
    warnings, control = list(_warnings(results, compared, sides)), None
    # Groups whose gains are compared are meant to differ in size.
    if tokens_a and tokens_b and gain_over is None:
        cheaper, costlier = sides if tokens_a < tokens_b else (b, a)
        if (ratio := max(tokens_a, tokens_b) / min(tokens_a, tokens_b)) >= UNEQUAL_TOKENS:
            warnings.append(f"{costlier.name} used {ratio:.1f} times the tokens of {cheaper.name}.")
            if len(a.entries) == len(b.entries) == 1:
                control = equal_compute_control(cheaper.entries[0], costlier.entries[0], ratio)
    if remark := small_task_remark(results, compared.tasks, (gaps - gaps.mean())[None]):
        warnings.append(remark)
    return Comparison(
        a=a.name,
        b=b.name,
        metric=results.metric,
        gain_over=gain_over,
        score_a=float(compared.under(a.weights).mean()),
        score_b=float(compared.under(b.weights).mean()),
        difference=difference.value,
        low=difference.low,
        high=difference.high,
        tasks=len(gaps),
        verdict=verdict(difference),
        tasks_needed=tasks_needed(difference.value, float(gaps.std(ddof=1))) if len(gaps) > 1 else None,
        tokens_a=tokens_a,
        tokens_b=tokens_b,
        equal_compute_control=control,
        warnings=warnings,
        by_model=(),
        sides=sides,
        simulated=(_is_simulated(results, a), _is_simulated(results, b)),
        models=len({results.cards[entry.model].model_id for entry in a.entries}),
    )


def tokens_per_task(results: Results, entries: Sequence[Entry]) -> float | None:
    """Returns the tokens that the average entry uses on one task, or None if any scores were not made here."""
    costs = [results.notes[entry].spent for entry in entries]
    if not all(cost.tokens for cost in costs):
        return None
    return sum(cost.tokens / cost.cells for cost in costs) / len(costs)


def equal_compute_control(cheaper: Entry, costlier: Entry, ratio: float) -> Entry | None:
    """Returns an entry that would spend about as much as `costlier`, on nothing but repetition."""
    cheap, dear = Ensemble.parse(cheaper.scaffold), Ensemble.parse(costlier.scaffold)
    share_a_base = (cheaper.model, cheap.base) == (costlier.model, dear.base)
    passes = dear.times if share_a_base else min(round(ratio * cheap.times), MAX_PASSES)
    control = Entry(cheaper.model, f"{cheap.base}-x{passes}-fixed")
    return control if passes > cheap.times and control != costlier and not cheaper.is_blend else None


def _is_simulated(results: Results, side: Side) -> bool:
    return any(results.card_of(entry).is_simulated for entry in side.entries)


def _warnings(results: Results, compared: Contrast, sides: tuple[Side, Side]) -> Iterator[str]:
    entries, gaps = list(compared.weights), compared.by_task
    if drafts := [entry for entry in entries if results.notes[entry].is_draft]:
        yield f"Outside the suite, and so a draft: {listed(drafts)}."
    if taught := results.shown_grades(entries):
        yield describe_shown_grades(taught)
    yield from possible_leaks(results.notes[entry] for entry in entries)
    if claimed := [entry for entry in entries if results.card_of(entry).is_answered_elsewhere]:
        yield f"Answered elsewhere, so the model's name is only claimed: {listed(claimed)}."
    present = ~np.isnan(results.cells(entries))
    total = int(present.any(axis=0).sum())
    counts = zip(entries, present.sum(axis=1).tolist(), strict=True)
    if lacking := [f"{entry} lacks {total - count}" for entry, count in counts if count < total]:
        yield f"Of {total} tasks, {listed(lacking)}. If an entry failed on hard ones, that flatters it."
    # Two scaffolds may make the same calls wherever a task has no corrected wording.
    if 1 < (same := int((np.abs(gaps) < ROUNDING).sum())) < len(gaps):
        yield (
            f"On {same} of the {len(gaps)} tasks the sides score exactly the same. If they make the same calls there, "
            "choose the other tasks with --task to see the gap undiluted."
        )
    for this, other in (sides, sides[::-1]):
        if reasons_more(results, this.entries, other.entries):
            yield (
                f"{this.name} reasoned before most of its replies and {other.name} did not. The gap may come from "
                "that setting, and not from judgement."
            )
    for entry in entries:
        if len(served := results.notes[entry].replies.served_models) > 1:
            yield f"{entry} was answered by more than one model: {', '.join(sorted(served))}."


def reasons_more(results: Results, this: Sequence[Entry], other: Sequence[Entry]) -> bool:
    """Says whether the side `this` reasoned before most of its replies, and `other` did not."""
    ours, theirs = (sum((results.notes[entry].replies for entry in side), ReplySummary()) for side in (this, other))
    return 2 * ours.reasoned > ours.count and 2 * theirs.reasoned < theirs.count
