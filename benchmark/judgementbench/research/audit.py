"""The workflow of `jb audit`, and its probes that make calls: showing labels, guessing generators, rating a quality."""

import json
import tomllib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import numpy as np

from judgementbench.core.arguments import EntryNames, ExistingPath, Names, checked, entry_names, one_or_more
from judgementbench.core.errors import InputError
from judgementbench.core.hashing import shuffled
from judgementbench.core.names import side_job_label
from judgementbench.core.phrases import describe_shown_grades
from judgementbench.core.records import Entry, MetricName, ProbeName, SplitChoice, Task
from judgementbench.core.results import NOT_IN_JSON, Result
from judgementbench.research.biases import (
    Calls,
    Effect,
    Feature,
    Probe,
    bias_probes,
    built_in_features,
    effects_of,
    explain_gap,
    features_in,
    jackknife_or_reason,
    why_scores_are_unusable,
)
from judgementbench.running.cell_reader import CellReader
from judgementbench.running.job import Job
from judgementbench.running.prepared_run import PreparedRun, RunResult
from judgementbench.scaffolds.groups import Groups
from judgementbench.scaffolds.kind import Kind, SimpleScaffold
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.prompts import BYLINE, escape
from judgementbench.scaffolds.rounds import Scaffold
from judgementbench.scoring.contrasts import gap
from judgementbench.scoring.entry_sets import find_entry
from judgementbench.scoring.results import Results, scored
from judgementbench.scoring.view import view_of
from judgementbench.store.session import Session, open_vault
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.store.vault import Vault

MAX_GENERATORS = 20

Scores = Mapping[str, Mapping[str, float]]
"""Scores by task, then by item."""

_PROMPTS = tomllib.loads(files(__package__).joinpath("probes.toml").read_text(encoding="utf-8"))
_LARGE_LEAD_OVER_CHANCE = 0.25


@dataclass(frozen=True)
class Audit(Result):
    effects: Sequence[Effect]
    simulated: dict[str, bool] = field(metadata=NOT_IN_JSON)
    """Whether each audited entry is simulated."""
    gap: float | None = field(metadata=NOT_IN_JSON)
    """The first entry's score minus the second's, if there are two and they share a task."""
    run: RunResult = field(repr=False, metadata=NOT_IN_JSON)
    shown_grades: Sequence[str] = ()


@checked
def prepare_audit(
    session: Session,
    /,
    entries: EntryNames = (),
    *,
    features: ExistingPath | None = None,
    rate: Names = (),
    rated_by: str | None = None,
    probes: Annotated[Collection[str], one_or_more(ProbeName)] = (),
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    metric: MetricName = "compressed",
) -> PreparedRun[Audit]:
    """Prepares to find what one entry or two reward that people do not. Only `rate` and `probes` make calls."""
    names = entry_names(entries)
    if len(names) > 2:
        raise InputError("Name one entry to audit, or two to explain their gap.")
    if bool(rate) != bool(rated_by):
        raise InputError("Give --rate and --rated-by together: what to rate, and the model that rates it.")
    vault = open_vault(session)
    results = scored(session, vault, tasks, split, metric, purpose="audit")
    chosen = [find_entry(results, name) for name in names] or [row.entry for row in view_of(results).model_rows[:1]]
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError("An audit needs one entry that has scores, or two different ones. See `jb leaderboard`.")
    if shown := results.shown_grades(chosen):
        session.hooks.notify(describe_shown_grades(shown))
    audited = [graded.task for graded in results.graded_tasks]
    from_file = features_in(Path(features), load_tasks(vault, EVERY_TASK)) if features else []
    ratings = {quality: _job(vault, rated_by, rating_scaffold(quality), audited) for quality in rate if rated_by}
    labels = {entry: label_jobs(vault, entry, audited) for entry in chosen if "labels" in probes}
    guesses = {
        entry: _job(vault, entry.model, guessing_scaffold(audited), audited) for entry in chosen if "guess" in probes
    }

    def probes_of(entry: Entry, tested: Sequence[Feature], calls: Calls) -> Iterator[Probe]:
        yield from bias_probes(results, entry, tested, calls)
        if entry in labels:
            yield from label_effects(audited, *(scores_of(vault, job) for job in labels[entry]))
        if entry in guesses:
            yield guess_effect(audited, scores_of(vault, guesses[entry]))

    def audit(run: RunResult) -> Audit:
        rated = [Feature(f"rated: {quality}", scores_of(vault, job)) for quality, job in ratings.items()]
        tested = [*built_in_features(results), *from_file, *rated]
        calls = {
            entry: {task: [call for cell in cells for call in cell.calls] for task, cells in by_task.items()}
            for entry, by_task in CellReader(vault).transcripts(audited, chosen).items()
        }
        by_subject = [(str(entry), probe) for entry in calls for probe in probes_of(entry, tested, calls[entry])]
        if len(calls) == 2:
            by_subject += [(" minus ".join(map(str, calls)), probe) for probe in explain_gap(results, calls, tested)]
        simulated = {str(entry): results.card_of(entry).is_simulated for entry in chosen}
        return Audit(effects_of(by_subject), simulated, _gap(results, chosen), run, shown)

    jobs = [*ratings.values(), *(job for pair in labels.values() for job in pair), *guesses.values()]
    return PreparedRun(session, vault, jobs, audit)


def _gap(results: Results, entries: Sequence[Entry]) -> float | None:
    found = gap(results, *entries) if len(entries) == 2 else None
    return found.measurement.value if found and found.tasks else None


def scores_of(vault: Vault, job: Job) -> Scores:
    cells = (replay.cell() for replay in job.as_stored(vault))
    return {cell.task: cell.scores for cell in cells if cell.scores}


def generators_of(tasks: Sequence[Task]) -> list[str]:
    names = sorted({item.generator for task in tasks for item in task.items if item.generator})
    if not 2 <= len(names) <= MAX_GENERATORS:
        raise InputError(f"This probe needs items from 2 to {MAX_GENERATORS} generators, and there are {len(names)}.")
    return names


def label_jobs(vault: Vault, entry: Entry, tasks: Sequence[Task]) -> list[Job]:
    """Returns jobs for the entry's own scaffold, once with true labels and once with false ones, in the same orders."""
    names, scaffold = generators_of(tasks), ScaffoldLibrary.of(vault).get(entry.scaffold)
    return [
        _job(
            vault,
            entry.model,
            replace(scaffold, name=side_job_label(f"{which} labels")),
            [labelled(task, labels(task)) for task in tasks],
        )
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
    """Yields what an item gains by bearing each generator's name and not another's. Each item is its own control."""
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


def guess_effect(tasks: Sequence[Task], guesses: Scores) -> Probe:
    """Measures how much more often the judge's guesses are right than they would be if dealt out at random."""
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


def rating_scaffold(quality: str) -> Scaffold:
    return _probe("rate", Groups(kind="groups", prompt=_filled("rate", "QUALITY", quality)))


def _probe(name: str, kind: Kind) -> Scaffold:
    return SimpleScaffold(side_job_label(name), kind)


def _job(vault: Vault, model: str, scaffold: Scaffold, tasks: Sequence[Task]) -> Job:
    job = Job.of(vault, [(model, scaffold)], tasks)
    if job.judges[0].is_control:
        raise InputError(f"{model} reads no prompt, so it cannot be probed.")
    return job


def _filled(prompt: str, slot: str, text: str) -> str:
    """Fills a probe's slot. The user's text goes in as a string literal, so that it is never read as a template."""
    return str(_PROMPTS[prompt].replace(slot, f"{{{{ {json.dumps(escape(text), ensure_ascii=False)} }}}}"))
