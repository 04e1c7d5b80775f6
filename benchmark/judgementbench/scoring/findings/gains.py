"""Findings on scaffolds: what each adds to a model's score, and whether stronger models gain less."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple

import numpy as np

from judgementbench.core.names import Ensemble
from judgementbench.core.phrases import counted, with_marks
from judgementbench.core.records import Entry
from judgementbench.scoring.captions import with_interval
from judgementbench.scoring.contrasts import Contrast, contrast, gap, mean_gap, mean_of, minus
from judgementbench.scoring.entry_sets import complete_set, one_setting_each, with_both
from judgementbench.scoring.findings.finding import (
    CORRECTED,
    MAX_ROWS,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    certainty,
    sentence,
    stated_magnitude,
)
from judgementbench.scoring.results import Results
from judgementbench.scoring.view import Leaderboard, LeaderboardRow
from judgementbench.stats.intervals import CorrectedTest, Interval, Measurement
from judgementbench.stats.metrics import Array

_WORDING = "corrected wording"
_TASTE_STEPS = {
    "the raters' rubric": ("rubric", "plain"),
    "showing graded examples": ("examples", "plain"),
    "a rubric drafted from grades": ("learned", "plain"),
}
_STEPS = {
    "prompt engineering": ("engineered", "plain"),
    "advice alone": ("engineered-original", "plain"),
    _WORDING: ("engineered", "engineered-original"),
    **_TASTE_STEPS,
}
_STRENGTH_STEPS = ("prompt engineering", "ensembling")
_MEANINGS = {
    "prompt engineering": "Prompt engineering is engineered against plain.",
    "ensembling": "Ensembling is a model's largest ensemble against one pass of it.",
    _WORDING: "Corrected wording is measured only on the tasks that have a correction.",
}
_FROM_A_PART = "in place of its part"
_MIN_MODELS = 4
_MOST_STATED = 6

Step = list[tuple[Entry, Entry]]
"""A change of scaffold: the entries after and before it, for each model that has both.

From a compound's part to the compound, the entry before may be another model's.
"""


def gains(results: Results, board: Leaderboard) -> Finding | None:
    steps = scaffold_steps(results, board)
    overall: dict[str, Contrast] = {}
    by_entry: dict[tuple[str, Entry], Interval] = {}
    for name, step in steps.items():
        relevant = _relevant_results(results, name)
        if len((mean := mean_gap(relevant, step)).tasks) >= MIN_TASKS:
            overall[name] = mean
            if len(step) > 1:
                by_entry |= {(name, pair[1]): gap(relevant, *pair).measurement.interval() for pair in step}
    if not overall:
        return None
    tests = {name: gain.measurement.test(len(overall)) for name, gain in overall.items()}
    draws_models = len(by_entry) <= 2 * MAX_ROWS
    stated = _worth_stating(board, steps, tests)
    points, clauses = [], []
    for name, test in tests.items():
        step = steps[name]
        models = list({board.by_entry[after].card.model_id: board.by_entry[after] for after, _ in step}.values())
        if len(models) > 1:
            whose = "the average model's score"
            points.append(Point(f"{_capitalised(name)}: {_all_models(models)}", test.interval))
        elif len(step) > 1:
            whose = f"the score of {models[0].name_at_any_effort}"
            points.append(Point(f"{_capitalised(name)}: {models[0].name_at_any_effort}", test.interval))
        else:
            name_of_model = _model_name(board, step[0])
            whose = f"the score of {name_of_model}" if name_of_model else "the score"
            points.append(_model_point(board, name, step[0], test.interval))
        points += [
            _model_point(board, name, (after, before), by_entry[name, before])
            for after, before in step
            if draws_models and (name, before) in by_entry
        ]
        if name == _WORDING:
            whose += f", on the {counted(len(overall[name].tasks), 'task')} with a correction,"
        if name in stated:
            clauses.append(_describe_gain(name, whose, test))
    if unstated := tests.keys() - stated:
        clauses.append(f"the report's figure has {counted(len(unstated), 'further step')}")
    method = [
        "Paired differences over tasks.",
        *(text for name, text in _MEANINGS.items() if name in overall),
        CORRECTED,
    ]
    if overall.keys() & _TASTE_STEPS.keys():
        method.append("A rubric or examples are set against plain, and no task is judged with its own grades.")
    if not draws_models:
        method.append("There are too many models to draw each one's gain.")
    return Finding(
        "gains",
        "What do scaffolds add?",
        sentence(clauses),
        " ".join(method),
        points,
        Axis("Gain in score", reference=0),
        numbers={
            "overall": {
                name: test.as_json() | {"pairs": [[str(after), str(before)] for after, before in steps[name]]}
                for name, test in tests.items()
            },
            "by_entry": [
                {"step": name, "entry": str(entry), **asdict(gain)} for (name, entry), gain in by_entry.items()
            ],
        },
        tasks=max(len(gain.tasks) for gain in overall.values()),
    )


def _worth_stating(board: Leaderboard, steps: Mapping[str, Step], tests: Mapping[str, CorrectedTest]) -> list[str]:
    """Returns the steps that the answer has room for: the largest gain, each compound's, and then the clearest.

    A compound is stated only against its best part, as beating a weaker one shows nothing.
    """
    against_best = set()
    for row in board.model_rows:
        parts = {part.entry for part in row.notes.parts}
        against_best |= {(row.entry, best) for best in [each for each in board.by_entry if each in parts][:1]}
    telling = {name for name in tests if against_best.intersection(steps[name])}
    names = [name for name in tests if name in telling or _FROM_A_PART not in name]
    largest = max(names, key=lambda name: tests[name].interval.value, default=None)
    names.sort(
        key=lambda name: (name != largest, name not in telling, not tests[name].sign, -abs(tests[name].interval.value))
    )
    return names[:_MOST_STATED] or list(tests)[:_MOST_STATED]


def _capitalised(step: str) -> str:
    """Returns a step's name with a capital. None starts with a scaffold's or a model's name."""
    return step[0].upper() + step[1:]


def _model_name(board: Leaderboard, pair: tuple[Entry, Entry]) -> str:
    """Returns the name of the model that takes a step, with its marks after it. It is empty between two models."""
    after, before = pair
    return board.by_entry[after].model_name if after.model == before.model else ""


def _all_models(rows: Sequence[LeaderboardRow]) -> str:
    marks = [mark for row in rows for mark in (*row.card.marks, *row.notes.marks)]
    counts = {mark: "" if marks.count(mark) == len(rows) else f"{marks.count(mark)} " for mark in marks}
    return with_marks(f"all {len(rows)} models", [count + mark for mark, count in counts.items()])


def _model_point(board: Leaderboard, step: str, pair: tuple[Entry, Entry], gain: Interval) -> Point:
    after, before = (board.by_entry[entry] for entry in pair)
    label = ": ".join(filter(None, [_capitalised(step), _model_name(board, pair)]))
    return Point(label, gain, before.card.family, is_complete=after.is_complete and before.is_complete)


def _describe_gain(step: str, whose: str, gain: CorrectedTest) -> str:
    if gain.sign:
        return f"{step} {'raises' if gain.sign > 0 else 'lowers'} {whose} by {stated_magnitude(gain.interval, 3)}"
    return (
        f"{step} changes {whose} by {with_interval(gain.interval, 3)}, which {certainty(gain, 'the other gains here')}"
    )


def _relevant_results(results: Results, step: str) -> Results:
    """Keeps the tasks where a step matters. With no corrected wording, its two scaffolds make the same calls."""
    if step != _WORDING:
        return results
    return results.on_tasks({graded.task.id for graded in results.graded_tasks if graded.task.corrected_prompt})


def scaffold_steps(results: Results, board: Leaderboard) -> dict[str, Step]:
    """Returns the changes of scaffold for which some model has both sides, by name. None is there twice."""
    steps = {
        name: with_both(_relevant_results(results, name), board.by_entry, *sides) for name, sides in _STEPS.items()
    }
    ensembles = {entry.scaffold: Ensemble.parse(entry.scaffold) for entry in board.by_entry}
    largest: dict[str, tuple[Entry, Entry]] = {}
    for name, (base, times, is_fixed) in sorted(ensembles.items(), key=lambda pair: (pair[1].times, pair[0])):
        if times > 1 and not is_fixed:
            largest |= {pair[0].model: pair for pair in with_both(results, board.by_entry, name, base)}
    steps["ensembling"] = sorted(largest.values())
    for name, step in (*_from_baselines(results, board), *_from_parts(results, board)):
        if step not in steps.values():
            steps[name] = step
    return {name: step for name, step in steps.items() if step}


def _from_baselines(results: Results, board: Leaderboard) -> Iterator[tuple[str, Step]]:
    """Yields the step to each scaffold from a baseline that it shares a model with.

    The baseline is `plain`. For scaffolds that share none with it, it is the one that most models have, so that none is
    picked for its score.
    """
    counts = Counter(entry.scaffold for entry in board.by_entry if not entry.is_blend)
    left = sorted(counts, key=lambda name: (name != "plain", -counts[name], name))
    while left:
        baseline, *others = left
        steps = {name: with_both(results, board.by_entry, name, baseline) for name in others}
        yield from ((f"using {name} in place of {baseline}", step) for name, step in steps.items() if step)
        left = [name for name in others if not steps[name]]


def _from_parts(results: Results, board: Leaderboard) -> Iterator[tuple[str, Step]]:
    """Yields the step to each compound from each of its parts that was also run alone."""
    for row in sorted(board.model_rows, key=lambda row: row.entry):
        for part in (part.entry for part in row.notes.parts if part.entry in board.by_entry):
            name = f"using {row.entry.scaffold} {_FROM_A_PART} {part.scaffold}"
            if part.model == row.entry.model:
                yield name, with_both(results, board.by_entry, row.entry.scaffold, part.scaffold)
            else:
                yield f"using {row.entry} {_FROM_A_PART} {part}", [(row.entry, part)]


def gain_by_strength(results: Results, board: Leaderboard) -> Finding | None:
    steps, complete = {}, {}
    for name, step in scaffold_steps(results, board).items():
        if name in _STRENGTH_STEPS:
            kept = one_setting_each(results, (after for after, _ in step))
            complete[name] = complete_set(results, [pair for pair in step if pair[0] in kept], least=_MIN_MODELS)
            steps[name] = [pair for pair in step if pair[0] in complete[name].entries]
    measured = {name: slope for name, step in steps.items() if (slope := _slope(results, step))}
    if not measured:
        return None
    slopes = {name: slope.test(len(measured)) for name, slope in measured.items()}
    clauses = [_describe(name, slope) for name, slope in slopes.items() if slope.interval.sign]
    if unclear := [f"from {name}" for name, slope in slopes.items() if not slope.interval.sign]:
        clauses.append(f"the data cannot tell whether stronger models gain more or less {' or '.join(unclear)}")
    # The last step whose slope is clear, or else the last of all.
    drawn_step = max(reversed(slopes), key=lambda name: abs(slopes[name].sign))
    points = []
    for after, before in steps[drawn_step]:
        row, gain = board.by_entry[before], gap(results, after, before)
        strength = float(gain.under({before: 1}).mean())
        points.append(Point.of(row, gain.measurement.interval(), label=row.model_name, x=strength))
    return Finding(
        "gain_by_strength",
        "Do stronger models gain less?",
        sentence(clauses),
        "It rests on the slope, across models, of the gain against the score without it. Strength and gain come from "
        "different tasks, since bad luck on a task would otherwise make a model look both weak and much improved. With "
        "few tasks the slope's size is understated, and a comparison of two groups' gains shows more. The dots use all "
        f"tasks. {CORRECTED}",
        points,
        Axis(f"Gain from {drawn_step}", reference=0),
        Axis("Score without it"),
        {"slopes": {name: slope.as_json() for name, slope in slopes.items()}},
        tasks=measured[drawn_step].tasks,
        sets=[complete[name] for name in slopes],
    )


def _describe(step: str, slope: CorrectedTest) -> str:
    word = "more" if slope.interval.sign > 0 else "less"
    per_tenth = Interval(*(value / 10 for value in astuple(slope.interval)))
    size = f"a model that starts 0.1 ahead gains {stated_magnitude(per_tenth, 3)} {word}"
    if slope.sign:
        return f"stronger models gain {word} from {step}: {size}"
    return f"from {step}, {size}, which {certainty(slope, 'the other slope')}"


def _slope(results: Results, step: Step) -> Measurement | None:
    if len(step) < _MIN_MODELS:
        return None
    changes = contrast(results, minus(*(mean_of(side) for side in zip(*step, strict=True))))
    after, before = np.split(changes.cells, 2)
    if len(changes.tasks) <= MIN_TASKS or not np.ptp(before.mean(axis=1)):
        return None
    covariance = Measurement.jackknife(_covariance_across_tasks, np.stack([before.T, (after - before).T], axis=1))
    variance = float(before.mean(axis=1).var())
    return Measurement(covariance.value / variance, covariance.error / variance, covariance.tasks)


def _covariance_across_tasks(table: Array) -> float:
    """Returns the covariance, over models, of strength on one task with gain on another.

    `table` has shape (tasks, 2, models).
    """
    strength, gain = (table - table.mean(axis=2, keepdims=True)).transpose(1, 0, 2)
    tasks, models = gain.shape
    return float((strength.sum(axis=0) @ gain.sum(axis=0) - np.sum(strength * gain)) / (tasks * (tasks - 1) * models))
