"""Loads a workspace's tasks, gold and cells, and scores them: one number for each entry on each task.

This is the only way to scores, so it logs each look at the holdout.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, filterfalse
from statistics import fmean

import numpy as np
import pandas as pd

from judgementbench.core.arguments import Names
from judgementbench.core.config import Config
from judgementbench.core.errors import InputError, JudgementBenchError, warn
from judgementbench.core.hashing import digest
from judgementbench.core.phrases import listed, marks_of, with_marks
from judgementbench.core.records import Entry, MetricName, SplitChoice, StagePart, State, Task
from judgementbench.running.cell_reader import CellReader
from judgementbench.running.cells import TOO_FEW_ITEMS, CellCost, ReplySummary, still_dropped
from judgementbench.running.served_models import mixed_entries
from judgementbench.running.usage import ItemsSent
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.versions import settings_fault, warn_of_broken_scaffolds
from judgementbench.scoring.blends import Blender
from judgementbench.scoring.graded_task import EntryFilter, GoldVector, GradedTask, TaskCeiling, task_ceiling
from judgementbench.scoring.item_groups import (
    FirstReleased,
    GroupScorer,
    ItemGroup,
    LeakTest,
    first_releases,
    leak_tests,
)
from judgementbench.scoring.model_cards import ModelCard, model_cards
from judgementbench.stats.intervals import Interval
from judgementbench.stats.metrics import UNCOMPRESSED, Array, Compressed, Metric, is_constant, with_medians
from judgementbench.store.gold_log import load_gold
from judgementbench.store.holdout_looks import count_looks, log_look
from judgementbench.store.races import dropped_entries
from judgementbench.store.session import Session, selection_of
from judgementbench.store.task_names import is_held_out
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.store.vault import Vault

_NEARLY_ALL_ITEMS = 0.98


class GradedTaskLoader:
    """A loader of tasks with their gold and cells, which opens each task once."""

    def __init__(self, vault: Vault, versions: Collection[str] = ()) -> None:
        """`versions` are the earlier versions of scaffolds, such as `plain~1`, whose cells are wanted too."""
        self._versions = versions
        self._vault = vault
        self.reader = CellReader(vault)
        self._opened: dict[str, GradedTask] = {}
        self.blender = Blender(vault.workspace.config, self.dev_tasks)

    def graded_tasks(self, tasks: Sequence[Task], purpose: str | None) -> list[GradedTask]:
        """Returns the tasks with blends and fitted weights. `purpose` goes in the log if any task is held out."""
        return self.blender.complete(self.unblended(tasks, purpose))

    def unblended(self, tasks: Sequence[Task], purpose: str | None) -> list[GradedTask]:
        """Returns the tasks with their cells as run. `purpose` is None only if the command has logged its look."""
        opened = self._open(tasks)
        if purpose and any(graded.usable for graded in opened if is_held_out(self._vault, graded.task)):
            log_look(self._vault, tasks, purpose)
        return opened

    def dev_tasks(self) -> list[GradedTask]:
        """Returns every dev task with its cells as run, which is what weights may be fitted on."""
        return self._open(load_tasks(self._vault, Selection()))

    def _open(self, tasks: Sequence[Task]) -> list[GradedTask]:
        new = [task for task in tasks if task.id not in self._opened]
        grades = {task.id: load_gold(self._vault, task.id) for task in new}
        cells = self.reader.cells(new)
        for task in new:
            its_cells = cells[task.id] + self.reader.earlier_cells(task, self._versions)
            self._opened[task.id] = GradedTask(task, grades[task.id], GoldVector.of(task, grades[task.id]), its_cells)
        return [self._opened[task.id] for task in tasks]


@dataclass
class EntrySummary:
    """What a reader should know about one entry's cells."""

    is_draft: bool = False
    gaps: dict[str, str] = field(default_factory=dict)
    """Why the entry has no score, by task, for the tasks on which it was tried."""
    flat: list[str] = field(default_factory=list)
    """The tasks on which it gave every item one score."""
    replies: ReplySummary = field(default_factory=ReplySummary)
    spent: CellCost = field(default_factory=CellCost)
    """The cost of those of its scored cells that were run here."""
    repeats: dict[str, list[float]] = field(default_factory=dict)
    """Each repeat's score, by task."""
    items_scored: dict[str, float] = field(default_factory=dict)
    """The share of the items with gold that it scored, by task."""
    censored: dict[str, Interval] = field(default_factory=dict)
    """The score and its profile-likelihood interval, for each task that has rank intervals and one repeat."""
    saw_grades: bool = False
    """Whether its judge, or that of any of its members, was shown a lesson."""
    is_fitted: bool = False
    """Whether it has weights that were fitted to gold."""
    parts: dict[StagePart, CellCost] = field(default_factory=dict)
    """Each part's share of `spent`, if its scaffold is a compound."""
    other_models: Sequence[str] = ()
    """The models in its stages, apart from its own."""
    possible_leak: LeakTest | None = None
    """Set if one of its models is unusually good on the items that it may have seen. It is never published."""

    @property
    def marks(self) -> list[str]:
        return marks_of(is_draft=self.is_draft, saw_grades=self.saw_grades)

    def marked(self, name: str) -> str:
        return with_marks(name, self.marks)

    @property
    def share_scored(self) -> float:
        """The share of the items with gold that the entry scored in its average task. It must have a score."""
        return fmean(self.items_scored.values())

    @property
    def skips_items(self) -> bool:
        """Whether the entry left enough items unscored to matter."""
        return self.share_scored < _NEARLY_ALL_ITEMS


@dataclass(frozen=True)
class Results:
    config: Config
    metric: str
    scores: pd.DataFrame
    """A row for each entry, named `MODEL@SCAFFOLD`, and a column for each task. NaN is a gap."""
    notes: Mapping[Entry, EntrySummary]
    """Every entry's summary, in the order of the rows."""
    cards: Mapping[str, ModelCard]
    ceilings: Mapping[str, TaskCeiling]
    unscorable: Mapping[str, str]
    """The tasks left out for everyone, each with the reason."""
    fingerprint: str
    """A digest that changes when a task, its gold or the metric does."""
    ranked_tasks: Sequence[str] = ()
    """The tasks whose gold is known only as rank intervals."""
    looks: int = 0
    """How often the holdout has been looked at, if any of these tasks is held out."""
    graded_tasks: Sequence[GradedTask] = field(default=(), repr=False)
    """The task of each column of `scores`. These are private, so a publication has none."""
    item_counts: Mapping[str, int] = field(default_factory=dict, repr=False)
    """The items with gold, by task."""
    is_public: bool = False
    """Whether `publish` has made these results fit to leave the workspace."""
    excluded: Sequence[Entry] = ()
    """The entries that were dropped before scoring."""
    dropped: Sequence[Entry] = ()
    """The entries that are left out because a race dropped them before they had every task."""
    release: str | None = None
    """The name of the release that these are the scores of."""
    first_releases: Sequence[FirstReleased] | None = field(default=(), repr=False)
    """None if they could not be read."""
    leaks: Mapping[str, LeakTest] = field(default_factory=dict, repr=False)
    """The test of each model that could be tested, by its id. A publication has neither of these two."""

    @property
    def entries(self) -> list[Entry]:
        return list(self.notes)

    @property
    def scored_entries(self) -> list[Entry]:
        """The entries that have a score on any task."""
        return list(compress(self.entries, self.scores.count(axis="columns")))

    @property
    def judges(self) -> list[Entry]:
        """One entry of each model, best first: of those that use no other model, the best of the most complete."""
        counts, means = self.scores.count(axis="columns"), self.scores.mean(axis="columns")
        best: dict[str, Entry] = {}
        for entry in sorted(self.scored_entries, key=lambda entry: (-counts[str(entry)], -means[str(entry)])):
            if not (entry.is_control or entry.is_blend or self.notes[entry].other_models):
                best.setdefault(self.cards[entry.model].model_id, entry)
        return sorted(best.values(), key=lambda entry: -means[str(entry)])

    @cached_property
    def tasks(self) -> list[str]:
        return list(self.scores.columns)

    @property
    def measure(self) -> Metric:
        return metric_named(self.metric, self.config)

    def models_of(self, entry: Entry) -> list[str]:
        """Returns every model whose replies are in an entry's scores. A blend's are those of its members."""
        if blend := self.config.blend_entries.get(entry):
            return [model for member in blend.entries for model in self.models_of(member)]
        return [entry.model, *(self.notes[entry].other_models if entry in self.notes else ())]

    def card_of(self, entry: Entry) -> ModelCard:
        """Returns the card of an entry's model. A compound's names all its models, so that no one gets the credit."""
        card = self.cards[entry.model]
        used = [self.cards[model] for model in self.models_of(entry) if model in self.cards]
        named = [card] if entry.is_blend else used
        return replace(
            card,
            label=" + ".join(each.label for each in named),
            model_id=" + ".join(dict.fromkeys(each.model_id for each in named)),
            model_label=" + ".join(dict.fromkeys(each.model_label for each in named)),
            is_simulated=any(each.is_simulated for each in (card, *used)),
            is_answered_elsewhere=any(each.is_answered_elsewhere for each in (card, *used)),
        )

    def name_of(self, entry: Entry) -> str:
        return self.notes[entry].marked(self.card_of(entry).with_scaffold(entry.scaffold))

    def shown_grades(self, entries: Iterable[Entry]) -> list[str]:
        """Returns the names of the entries whose judges were shown grades."""
        return [str(entry) for entry in entries if self.notes[entry].saw_grades]

    def on_tasks(self, tasks: Collection[str]) -> Results:
        """Returns the results on only these tasks, so that a contrast is taken over no others."""
        graded_tasks = [graded for graded in self.graded_tasks if graded.task.id in tasks]
        return replace(self, scores=self.scores.loc[:, self.scores.columns.isin(tasks)], graded_tasks=graded_tasks)

    def within(self, group: ItemGroup) -> Results:
        """Returns the results as if the tasks had only a group's items, for a contrast. The notes stay as they are."""
        cells = GroupScorer(self.graded_tasks, self.entries, self.measure).scores(group)
        return replace(self, scores=pd.DataFrame(cells, index=self.scores.index, columns=self.scores.columns))

    def cells(self, entries: Sequence[Entry]) -> Array:
        """Returns the entries' scores, in shape (entries, tasks), with NaN for a gap."""
        return self.scores.reindex(list(map(str, entries))).to_numpy(dtype=float)


def metric_named(name: str, config: Config) -> Metric:
    return UNCOMPRESSED.get(name) or Compressed(**config.compression.model_dump())


def scored(
    session: Session,
    vault: Vault,
    tasks: Names | None,
    split: SplitChoice,
    metric: MetricName,
    *,
    purpose: str | None,
    include: EntryFilter | None = None,
    named: Iterable[str] = (),
) -> Results:
    """Loads the results for a workflow, and warns the user of broken scaffolds and of looks at the holdout.

    Taking in the holdout is logged as a look, under `purpose`, which is None if the caller has logged it.
    `named` are the entries or scaffolds that the user asks about. An earlier version, or an entry that a race dropped,
    is scored only if it is named.
    """
    library, selection, named = ScaffoldLibrary.of(vault), selection_of(tasks, split), set(named)
    dropped = {} if include or vault.release else dropped_entries(vault)
    unnamed = {
        entry: its for entry, its in dropped.items() if named.isdisjoint([str(entry), entry.model, entry.scaffold])
    }
    earlier = {name for name in (name.rpartition("@")[2] for name in named) if library.is_earlier(name)}
    faults = {name: fault for name in earlier if (fault := library.fault(name))}
    results = load_results(
        vault,
        selection,
        metric,
        purpose=purpose,
        include=include,
        versions=earlier - faults.keys(),
        races=unnamed,
        with_leak_tests=True,
    )
    # Imported scores may carry such a name too.
    if name := min(earlier - {entry.scaffold for entry in results.entries}, default=None):
        command = f"jb run --model NAME --scaffold {name}" + ("" if split == "dev" else f" --split {split}")
        raise InputError(faults.get(name) or f"{name} has no scores on these tasks. `{command}` gets them.")
    if fault := settings_fault(library, vault.workspace.config):
        session.hooks.notify(f"Warning: {fault}")
    with_gaps = (entry.scaffold for entry, notes in results.notes.items() if notes.gaps)
    warn_of_broken_scaffolds(session, library, with_gaps)
    if results.looks:
        session.hooks.notify(f"Looks at the holdout so far: {results.looks}. `jb status` lists them.")
    return results


def load_results(
    vault: Vault,
    selection: Selection,
    metric: str = "compressed",
    *,
    purpose: str | None,
    include: EntryFilter | None = None,
    versions: Collection[str] = (),
    races: Mapping[Entry, Collection[str]] | None = None,
    with_leak_tests: bool = False,
) -> Results:
    """Loads and scores the selected tasks. `purpose` goes in the log of looks, if they take in the holdout.

    An entry that `include` refuses is dropped before anything is scored, so that it moves no other's figures.
    `versions` are earlier versions of scaffolds, to be scored too, as drafts. `races` is as from `dropped_entries`.
    """
    tasks = load_tasks(vault, selection)
    loader = GradedTaskLoader(vault, versions)
    graded_tasks = loader.graded_tasks(tasks, purpose)
    excluded: Sequence[Entry] = ()
    if include:
        answered = {cell.entry for graded in graded_tasks for cell in graded.cells if cell.was_answered}
        excluded = sorted(filterfalse(include, answered))
        graded_tasks = [graded.with_only(include) for graded in graded_tasks]
    if dropped := still_dropped(races or {}, {graded.task.id: graded.cells for graded in graded_tasks}):
        graded_tasks = _without(vault.workspace.config, graded_tasks, dropped)
    graded_tasks = _without_mixed_entries(vault, graded_tasks)
    held_out = [task for task in tasks if is_held_out(vault, task)]
    looks = count_looks(vault, held_out) if held_out else 0
    results = score_tasks(vault.workspace.config, graded_tasks, metric, looks)
    for entry, notes in results.notes.items():
        notes.is_draft |= entry.scaffold in versions
    release = vault.release.name if vault.release else None
    results = replace(results, excluded=excluded, dropped=dropped, release=release)
    if not with_leak_tests:
        return results
    try:
        history = first_releases(vault, tasks), loader.reader.items_sent(tasks)
    except JudgementBenchError as error:
        # No score depends on those files.
        warn(f"no model is tested for leaks or by release, as the items' history cannot be read. {error}")
        return replace(results, first_releases=None)
    return with_history(results, *history)


def with_history(results: Results, releases: Sequence[FirstReleased], sent: Sequence[ItemsSent]) -> Results:
    """Adds when the items appeared, and tests each model on those that it may have been trained on."""
    judges = {entry: results.cards[entry.model] for entry in results.judges}
    leaks = leak_tests(results.graded_tasks, results.measure, judges, releases, sent)
    for entry, notes in results.notes.items():
        tests = (leaks.get(results.config.model_id(model)) for model in results.models_of(entry))
        notes.possible_leak = next((test for test in tests if test and test.advantage.sign), None)
    return replace(results, first_releases=releases, leaks=leaks)


def _without_mixed_entries(vault: Vault, graded_tasks: list[GradedTask]) -> list[GradedTask]:
    """Drops each entry that several models answered, since its score is none of theirs, and any blend of it."""
    if not (mixed := mixed_entries(vault, (cell for graded in graded_tasks for cell in graded.cells))):
        return graded_tasks
    for entry, (_, names) in mixed.items():
        warn(
            f"{entry} mixes several models, and so is left out, with any blend of it: {listed(names)}. "
            "Run each under its own name, or count them as one with `served_as`."
        )
    return _without(vault.workspace.config, graded_tasks, mixed)


def _without(config: Config, graded_tasks: Sequence[GradedTask], entries: Collection[Entry]) -> list[GradedTask]:
    """Drops these entries, and any blend of one."""
    blends = (entry for entry, blend in config.blend_entries.items() if set(entries).intersection(blend.entries))
    left_out = {*entries, *blends}
    return [graded.with_only(lambda entry: entry not in left_out) for graded in graded_tasks]


def score_tasks(
    config: Config, graded_tasks: Sequence[GradedTask], metric: str = "compressed", looks: int = 0
) -> Results:
    measure = metric_named(metric, config)
    scorable = [graded for graded in graded_tasks if not graded.gold.problem]
    cells = [cell for graded in scorable for cell in graded.cells]
    entries = sorted({cell.entry for cell in cells if cell.was_answered})
    notes = {entry: EntrySummary(is_draft=not config.includes(entry)) for entry in entries}
    for entry, blend in config.blend_entries.items():
        if entry in notes:
            notes[entry].is_fitted = blend.weights == "fitted"
    for cell in cells:
        if cell.entry in notes:
            notes[cell.entry].saw_grades |= cell.saw_grades
            notes[cell.entry].is_fitted |= bool(cell.facets)
            if cell.parts:
                notes[cell.entry].other_models = sorted({each.part.model for each in cell.parts} - {cell.entry.model})
    for graded in scorable:
        _record_scores(notes, graded, measure)
        _record_gaps(notes, graded)
    scores = pd.DataFrame(
        [{task: fmean(values) for task, values in summary.repeats.items()} for summary in notes.values()],
        index=list(map(str, notes)),
        columns=[graded.task.id for graded in scorable],
        dtype=float,
    )
    return Results(
        config,
        metric,
        scores,
        notes,
        model_cards(config, cells),
        {graded.task.id: ceiling for graded in scorable if (ceiling := task_ceiling(graded, measure))},
        {graded.task.id: problem for graded in graded_tasks if (problem := graded.gold.problem)},
        digest(
            metric,
            config.compression.model_dump(),
            [(graded.task.fingerprint, graded.gold.fingerprint) for graded in scorable],
        ),
        [graded.task.id for graded in scorable if graded.gold.bands is not None],
        looks,
        scorable,
        {graded.task.id: len(graded.gold.items) for graded in scorable},
    )


def _record_scores(notes: Mapping[Entry, EntrySummary], graded: GradedTask, metric: Metric) -> None:
    task, rows = graded.task.id, graded.scores
    values = graded.gold.score(metric, rows).tolist()
    is_flat = is_constant(with_medians(rows))
    shares = (~np.isnan(rows)).mean(axis=1).tolist()
    for entry, indices in graded.rows.items():
        summary = notes[entry]
        summary.repeats[task] = [values[index] for index in indices]
        summary.items_scored[task] = fmean(shares[index] for index in indices)
        for index in indices:
            summary.replies += graded.usable[index].replies
            summary.spent += graded.usable[index].spent or CellCost()
            for each in graded.usable[index].parts:
                summary.parts[each.part] = summary.parts.get(each.part, CellCost()) + each.spent
        if any(is_flat[index] for index in indices):
            summary.flat.append(task)
        if graded.gold.bands is not None and len(indices) == 1:
            (summary.censored[task],) = graded.gold.censored(rows[indices])


def _record_gaps(notes: Mapping[Entry, EntrySummary], graded: GradedTask) -> None:
    causes: defaultdict[Entry, Counter[str]] = defaultdict(Counter)
    for cell in graded.cells:
        if cell.entry in notes and cell.entry not in graded.rows:
            cause = TOO_FEW_ITEMS if cell.state == State.DONE else f"{cell.state}: {cell.cause}"
            causes[cell.entry][cause] += 1
    for entry, counts in causes.items():
        notes[entry].gaps[graded.task.id] = counts.most_common(1)[0][0]
