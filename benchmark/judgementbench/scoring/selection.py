"""Picks the preferred entry, and gives it a score that the picking has not biased."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from judgementbench.core.arguments import Names, checked
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import counted, describe_shown_grades
from judgementbench.core.records import Entry, MetricName
from judgementbench.core.results import JSON_AS_TEXT, NOT_IN_JSON, Result
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.versions import versions_tried
from judgementbench.scoring.captions import possible_leaks
from judgementbench.scoring.entry_sets import complete_set
from judgementbench.scoring.item_groups import LeakTest
from judgementbench.scoring.results import Results, scored
from judgementbench.scoring.view import view_of
from judgementbench.stats.intervals import Interval, mean_interval
from judgementbench.store.session import Session, open_vault


@dataclass(frozen=True)
class SelectionResult(Result):
    entry: Entry = field(metadata=JSON_AS_TEXT)
    candidates: int
    tasks: int
    in_sample: Interval
    """The picked entry's mean score. The lower end allows for its having been picked as the best."""
    out_of_sample: float
    """The mean score of the entry that is best on the other tasks. The picks overlap, so it has no interval."""
    picks: Mapping[str, int]
    """How often each entry was the best with one task left out."""
    set_aside: Mapping[Entry, int]
    """Entries that lack tasks, each with the number of tasks that it has."""
    remarks: Sequence[str] = field(metadata=NOT_IN_JSON)
    """Sentences on what the entries lack, and on anything else that qualifies the pick."""
    holdout: Interval | None
    holdout_tasks: int
    saw_grades: bool
    """Whether the judge of the picked entry was shown a lesson."""
    is_strictly_out_of_sample: bool
    """Whether no candidate was shown grades."""
    possible_leak: LeakTest | None = field(repr=False)
    """Set if the picked entry's model is unusually good on the items that it may have seen."""
    is_simulated: bool = field(metadata=NOT_IN_JSON)
    holdout_has_gold: bool = field(metadata=NOT_IN_JSON)
    """Whether the holdout was asked for and has a task with gold."""
    versions_tried: Mapping[str, int] = field(default_factory=dict)
    """How many versions of each edited scaffold were run. The score out of sample does not allow for them."""


@checked
def select(
    session: Session, /, models: Names = (), *, metric: MetricName = "compressed", also_holdout: bool = False
) -> SelectionResult:
    """Returns the best entry on the dev tasks, with its score out of sample. `also_holdout` counts as a look."""
    vault = open_vault(session)
    dev = scored(session, vault, None, "dev", metric, purpose="select")
    holdout = scored(session, vault, None, "holdout", metric, purpose="select") if also_holdout else None
    selected = select_entry(dev, models, holdout)
    named = _meant_by(dev, models)
    scaffolds = [entry.scaffold for entry in dev.scored_entries if not models or entry.model in named]
    return replace(selected, versions_tried=versions_tried(ScaffoldLibrary.of(vault), scaffolds, dev.tasks))


def select_entry(dev: Results, models: Collection[str] = (), holdout: Results | None = None) -> SelectionResult:
    """Picks the best of the ranked entries, or of those of `models`, less any that lack tasks while others do not."""
    named = _meant_by(dev, models)
    entries = sorted(entry for entry in view_of(dev).by_entry if not models or entry.model in named)
    ranked = {name for entry in entries for name in (entry.model, dev.config.effort_name(entry.model).base)}
    if unknown := set(models) - ranked:
        raise InputError(
            f"{min(unknown)} has no ranked entry. Name a model without its scaffold. See `jb leaderboard`."
        )
    complete = complete_set(dev, [[entry] for entry in entries], least=1)
    entries = list(complete.entries)
    cells = dev.cells(entries)
    shared = ~np.isnan(cells).any(axis=0)
    cells = cells[:, shared]
    if not entries or cells.shape[1] < 2:
        raise InputError("Selecting needs entries that all have scores on two dev tasks or more. See `jb status`.")
    # For each task, the entry that is best on the other tasks.
    picks = (cells.sum(axis=1, keepdims=True) - cells).argmax(axis=0)
    best_index = int(cells.sum(axis=1).argmax())
    best, best_scores = entries[best_index], cells[best_index]
    held_out = holdout.cells([best])[0] if holdout else np.array([])
    held_out = held_out[~np.isnan(held_out)]
    return SelectionResult(
        best,
        len(entries),
        cells.shape[1],
        replace(mean_interval(best_scores), low=mean_interval(best_scores, len(entries)).low),
        float(cells[picks, np.arange(len(picks))].mean()),
        dict(Counter(str(entries[pick]) for pick in picks).most_common()),
        complete.set_aside,
        [
            *complete.remarks,
            *_about_lessons(dev, entries),
            *_about_races(dev, named),
            *possible_leaks([dev.notes[best]]),
        ],
        mean_interval(held_out) if held_out.size else None,
        held_out.size,
        saw_grades=dev.notes[best].saw_grades,
        is_strictly_out_of_sample=not dev.shown_grades(entries),
        possible_leak=dev.notes[best].possible_leak,
        is_simulated=dev.card_of(best).is_simulated,
        holdout_has_gold=bool(holdout and holdout.graded_tasks),
    )


def _meant_by(dev: Results, names: Collection[str]) -> set[str]:
    """Returns the models of these names, with their efforts."""
    models = {entry.model for entry in (*dev.entries, *dev.dropped)}
    return {*names, *(model for model in models if dev.config.effort_name(model).base in names)}


def _about_lessons(dev: Results, entries: Sequence[Entry]) -> list[str]:
    if not (taught := dev.shown_grades(entries)):
        return []
    return [
        f"{describe_shown_grades(taught)} So the score out of sample is not strictly so: a task's "
        "grades helped to judge the tasks on which its entry was picked. The holdout has no such link."
    ]


def _about_races(dev: Results, models: Collection[str]) -> list[str]:
    if not (count := sum(not models or entry.model in models for entry in dev.dropped)):
        return []
    dropped = counted(count, "entry", "entries")
    return [f"A race dropped {dropped} on these same tasks, which flatters its finalists even out of sample."]
