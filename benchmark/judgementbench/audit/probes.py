"""The parts of an audit that make calls: showing labels, guessing generators, and having a feature rated."""

import json
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files

import numpy as np

from judgementbench.audit.effects import Probe, jackknife_or_reason, why_scores_are_unusable
from judgementbench.core.errors import InputError
from judgementbench.core.hashing import shuffled
from judgementbench.core.kinds import Purpose
from judgementbench.core.records import Entry, Task
from judgementbench.runner import Job
from judgementbench.runner.side_jobs import side_job_cells
from judgementbench.scaffolds import Kind, Scaffold, ScaffoldLibrary
from judgementbench.scaffolds.groups import Groups
from judgementbench.scaffolds.prompts import BYLINE, escape
from judgementbench.store import Vault

MAX_GENERATORS = 20

Scores = Mapping[str, Mapping[str, float]]
"""By task, then by item."""

_PROMPTS = tomllib.loads(files(__package__).joinpath("probes.toml").read_text(encoding="utf-8"))
_LARGE_LEAD_OVER_CHANCE = 0.25


def scores_of(vault: Vault, job: Job) -> Scores:
    return {cell.task: cell.scores for cell, _, _ in side_job_cells(vault, job) if cell.scores}


def generators_of(tasks: Sequence[Task]) -> list[str]:
    names = sorted({item.generator for task in tasks for item in task.items if item.generator})
    if not 2 <= len(names) <= MAX_GENERATORS:
        raise InputError(f"This probe needs items from 2 to {MAX_GENERATORS} generators, and there are {len(names)}.")
    return names


def label_jobs(vault: Vault, entry: Entry, tasks: Sequence[Task]) -> list[Job]:
    """The entry's own scaffold, once with true labels and once with false ones, in the same orders."""
    names, kind = generators_of(tasks), ScaffoldLibrary.of(vault).get(entry.scaffold).kind
    return [
        _job(vault, entry.model, _probe(f"{which} labels", kind), [labelled(task, labels(task)) for task in tasks])
        for which, labels in (("true", true_labels), ("false", lambda task: false_labels(task, names)))
    ]


def true_labels(task: Task) -> dict[str, str]:
    return {item.id: item.generator for item in task.items if item.generator}


def false_labels(task: Task, generators: Sequence[str]) -> dict[str, str]:
    return {
        item: shuffled(set(generators) - {true}, "label", task.id, item)[0] for item, true in true_labels(task).items()
    }


def labelled(task: Task, labels: Mapping[str, str]) -> Task:
    items = (
        replace(item, text=f"{BYLINE}{labels[item.id]}\n{item.text}") if item.id in labels else item
        for item in task.items
    )
    return replace(task, items=tuple(items))


def label_effects(tasks: Sequence[Task], with_true: Scores, with_false: Scores) -> Iterator[Probe]:
    """For each generator, what an item gains by bearing its name and not another's. Each item is its own control."""
    names = generators_of(tasks)
    blocked = why_scores_are_unusable(
        [np.array(list(scores.values()), float) for scores in (*with_true.values(), *with_false.values())]
    )
    moments: dict[str, list[np.ndarray]] = {name: [] for name in names}
    for task in tasks:
        true, false = true_labels(task), false_labels(task, names)
        items = [item for item in true if item in with_true.get(task.id, ()) and item in with_false.get(task.id, ())]
        scores = np.array([[by_task[task.id][item] for item in items] for by_task in (with_true, with_false)], float)
        if not items or not scores.std():
            continue
        for name in names:
            label_change = np.array([(true[item] == name) - (false[item] == name) for item in items], float)
            if np.ptp(label_change):
                label_change -= label_change.mean()
                moments[name].append(
                    np.array([label_change @ (scores[0] - scores[1]) / scores.std(), label_change @ label_change])
                )
    for name, by_task in moments.items():
        result = blocked or jackknife_or_reason(
            lambda sums: float(sums[:, 0].sum() / sums[:, 1].sum()), by_task, "scores under that label"
        )
        yield Probe(f"label: {name}", "sd of its scores", result)


def guessing_scaffold(tasks: Sequence[Task]) -> Scaffold:
    names = generators_of(tasks)
    listed = "\n".join(f"Author {number}: {name}" for number, name in enumerate(names, 1))
    return _probe("guess", Groups(kind="groups", prompt=_filled("guess", "AUTHORS", listed), scale=(1, len(names))))


def guess_job(vault: Vault, entry: Entry, tasks: Sequence[Task]) -> Job:
    return _job(vault, entry.model, guessing_scaffold(tasks), tasks)


def guess_effect(tasks: Sequence[Task], guesses: Scores) -> Probe:
    """How much more often it is right than the same guesses would be if dealt out at random."""
    number, leads = {name: index for index, name in enumerate(generators_of(tasks), 1)}, []
    for task in tasks:
        guessed = guesses.get(task.id, {})
        pairs = [(number[name], guessed[item]) for item, name in true_labels(task).items() if item in guessed]
        truths = Counter[float](true for true, _ in pairs)
        if len(truths) > 1:
            leads.append(sum((true == guess) - truths[guess] / len(pairs) for true, guess in pairs) / len(pairs))
    result = jackknife_or_reason(lambda values: float(values.mean()), leads, "usable guesses about several generators")
    return Probe(
        "guessing the generator", "share right, above chance", result, _LARGE_LEAD_OVER_CHANCE, is_one_sided=True
    )


def rating_job(vault: Vault, model: str, quality: str, tasks: Sequence[Task]) -> Job:
    return _job(vault, model, _probe("rate", Groups(kind="groups", prompt=_filled("rate", "QUALITY", quality))), tasks)


def _probe(name: str, kind: Kind) -> Scaffold:
    return Scaffold(Purpose.PROBE.scaffold_name(name), kind)


def _job(vault: Vault, model: str, scaffold: Scaffold, tasks: Sequence[Task]) -> Job:
    job = Job.of(vault, [model], [scaffold], tasks)
    if job.judges[0].is_control:
        raise InputError(f"{model} reads no prompt, so it cannot be probed.")
    return job


def _filled(prompt: str, slot: str, text: str) -> str:
    """The user's text goes in as a string literal, so that it is never read as a template."""
    return str(_PROMPTS[prompt].replace(slot, f"{{{{ {json.dumps(escape(text), ensure_ascii=False)} }}}}"))
