"""The screens about tasks and items: the tasks, one task, one item, its calls, and the disagreements with gold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from starlette.responses import Response

from judgementbench.core.errors import InputError
from judgementbench.core.records import Entry, Item, Task
from judgementbench.core.text import folded
from judgementbench.report.private_report import ItemPlot
from judgementbench.running.cells import NOT_RUN
from judgementbench.scoring.disagreements import JudgedItem, judged_item, judged_items
from judgementbench.scoring.graded_task import GoldVector
from judgementbench.scoring.item_calls import ItemCall, calls_behind, most_telling
from judgementbench.store.gold import Gold, Remark, Settlement
from judgementbench.tasks.listing import ItemFlag, flag_items
from judgementbench.workbench.entries import entry_names
from judgementbench.workbench.state import OpenSplit
from judgementbench.workbench.visit import Visit, decoded, page

Flaw = Literal["severe", "marked", "none"]
"""An item is severely flawed; or only marked so, by too few raters; or neither, which includes one that was cleared."""

_FILTERS = ("entry", "task", "generator", "flaw", "disputed")


@dataclass(frozen=True)
class TaskDifficulty:
    task: Task
    scores: Sequence[float]
    """The score of each model's best entry, where it has one."""
    ceiling: float | None
    disputed: int
    """How many of its items every model disputes."""

    @property
    def average(self) -> float | None:
        return fmean(self.scores) if self.scores else None


@dataclass(frozen=True)
class RaterGrade:
    rater: str
    grade: float | None = field(repr=False)
    remark: Remark


@dataclass(frozen=True)
class GradedItem:
    task: Task
    item: Item
    grades: Sequence[RaterGrade]
    gold: float | None = field(repr=False)
    settlement: Settlement
    flags: Sequence[ItemFlag]
    is_ranked: bool
    """Whether its task is scored on rank intervals, and not on grades."""

    @property
    def given(self) -> list[float]:
        return [rater.grade for rater in self.grades if rater.grade is not None]


@dataclass(frozen=True)
class StageStep:
    """How an item fared in one stage of a compound."""

    repeat: int
    stage: int
    parts: Sequence[Entry]
    score: float | None
    place: int | None
    """Its rank among the items that the stage scored."""
    items: int
    outcome: str


@dataclass(frozen=True)
class Judgement:
    """What one entry made of an item."""

    entry: Entry
    name: str
    judged: JudgedItem | None
    calls: Sequence[ItemCall] = ()
    members: Sequence[Entry] = ()
    """The entry's members, if it is a blend."""
    way: Sequence[StageStep] = ()
    """The stages that the item reached, if the entry is a compound."""

    @property
    def most_telling(self) -> ItemCall | None:
        return most_telling(self.calls)


@dataclass(frozen=True)
class Filter:
    entry: Entry | None
    """The judge. Without one, it is the mean of each model's best entry."""
    task: str | None
    generator: str | None
    flaw: str | None
    words: str = field(repr=False)
    """Words that must all be in the item's text, its id or the raters' comments on it, in any case."""
    only_disputed: bool
    """Whether to list only the items that every model disputes."""


def tasks_screen(visit: Visit) -> Response:
    """Shows the scored tasks, hardest first."""
    split = visit.split
    results, disputed = split.results, Counter(task for task, _ in split.disputed)
    rows = [
        TaskDifficulty(
            split.tasks[task],
            split.model_scores[task].dropna().tolist(),
            results.ceilings[task].split_half if task in results.ceilings else None,
            disputed[task],
        )
        for task in results.tasks
    ]
    return page(visit, "tasks", rows=sorted(rows, key=lambda row: (row.average is None, row.average)))


def task_screen(visit: Visit) -> Response:
    split, task, entry = visit.split, visit.task, visit.entry
    results, items = split.results_with([entry]), judged_items(split.graded(task.id, [entry]), [entry])
    plotted = {judged.item.id for judged in items}
    return page(
        visit,
        "task",
        task=task,
        entry=entry,
        name=results.name_of(entry),
        entries=entry_names(split) | {entry: results.name_of(entry)},
        score=results.scores[task.id].dropna().to_dict().get(str(entry)),
        plot=ItemPlot.of(items) if items else None,
        cause=results.notes[entry].gaps.get(task.id, NOT_RUN),
        left_out=[item for item in task.items if item.id not in plotted],
    )


def item_screen(visit: Visit) -> Response:
    """Shows an item with its grades, the calls of the entries named (or else the best), and every judge's score."""
    named = [visit.any_entry(), visit.any_entry("versus")]
    entries = list(filter(None, named)) or visit.split.models[:1]
    split, task, item = visit.split, visit.task, visit.item
    is_scored = task.id in split.results.tasks
    names = entry_names(split) if is_scored else {}
    judges = [
        Judgement(entry, name, judged_item(split.graded(task.id), entry, item.id)) for entry, name in names.items()
    ]
    graded = graded_item(visit)
    chosen = [_judgement(split, task, item, entry, entries) for entry in entries if is_scored]
    return page(visit, "item", graded=graded, chosen=chosen, judges=[judge for judge in judges if judge.judged])


def calls_screen(visit: Visit) -> Response:
    task, item, entry, number = visit.task, visit.item, visit.entry, visit.number("call")
    judgement = _judgement(visit.split, task, item, entry, [entry])
    if number and number > len(judgement.calls):
        raise InputError("There is no such call.")
    opened = judgement.calls[number - 1] if number else judgement.most_telling
    return page(visit, "calls", task=task, item=item, judgement=judgement, opened=opened)


def graded_item(visit: Visit) -> GradedItem:
    task, item = visit.task, visit.item
    gold = visit.split.gold(task.id)
    grades = [
        RaterGrade(rater, gold.grades.get(rater, {}).get(item.id), gold.remark(rater, item.id))
        for rater in sorted({*gold.grades, *gold.remarks})
    ]
    return GradedItem(
        task,
        item,
        [given for given in grades if given.grade is not None or given.remark.comment or given.remark.flaw],
        gold.by_item(task).get(item.id),
        gold.settlement(item.id),
        [flag for flag in flag_items(task) if flag.item == item.id],
        GoldVector.of(task, gold).bands is not None,
    )


def _judgement(split: OpenSplit, task: Task, item: Item, entry: Entry, together: Sequence[Entry]) -> Judgement:
    results = split.results_with(together)
    blend = results.config.blend_entries.get(entry)
    return Judgement(
        entry,
        results.name_of(entry),
        judged_item(split.graded(task.id, together), entry, item.id),
        calls_behind(item.id, split.reader.exchanges(task, entry)),
        blend.entries if blend else (),
        list(_way(split, task, item, entry)) if entry in results.notes and results.notes[entry].parts else (),
    )


def _way(split: OpenSplit, task: Task, item: Item, entry: Entry) -> Iterator[StageStep]:
    for cell, replay in split.reader.entry_replays(task, entry):
        stages = replay.judged.stages if replay.judged and not replay.judged.has_failed else ()
        for number, stage in enumerate(stages, 1):
            score = stage.scores.get(item.id)
            place = None if score is None else 1 + sum(other > score for other in stage.scores.values())
            if number < len(stages) and item.id in stage.kept:
                outcome = f"Among the {len(stage.kept)} kept"
            elif score is None:
                outcome = "Left unscored"
            else:
                outcome = f"Dropped; {len(stage.kept)} were kept" if number < len(stages) else "Placed here"
            parts = [each.part.entry for each in cell.parts if each.part.stage == number]
            yield StageStep(cell.repeat, number, parts, score, place, len(stage.scores), outcome)
            if item.id not in stage.kept:
                break


def disagreements_screen(visit: Visit) -> Response:
    split, generator = visit.split, visit.parameters.get("generator")
    generators = sorted({item.generator for task in split.tasks.values() for item in task.items if item.generator})
    chosen = Filter(
        visit.any_entry(),
        visit.task.id if visit.any_task else None,
        generator and decoded(generator, generators),
        visit.parameters.get("flaw"),
        visit.served.searches.get(visit.parameters.get("search")) or "",
        "disputed" in visit.parameters,
    )
    entries, names = (chosen.entry,) if chosen.entry else split.models, entry_names(split)
    if chosen.entry:
        names[chosen.entry] = split.results_with(entries).name_of(chosen.entry)
    golds = {graded.task.id: graded.grades for graded in split.results.graded_tasks}
    items = [judged for judged in split.disagreements(entries) if _matches(judged, golds[judged.task], chosen)]
    if chosen.only_disputed:
        items = [judged for judged in items if (judged.task, judged.item.id) in split.disputed]
    return page(visit, "disagreements", chosen=chosen, items=items, entries=names, generators=generators)


def search_form(visit: Visit) -> str:
    """Returns the address of the filtered list, in which a handle stands for the words to search for."""
    filters = {name: visit.parameters[name] for name in _FILTERS if name in visit.parameters}
    if words := visit.parameters.get("words"):
        filters["search"] = visit.served.searches.keep(words)
    return visit.at.with_coded("disagreements", filters)


def _matches(judged: JudgedItem, gold: Gold, chosen: Filter) -> bool:
    item = judged.item
    if chosen.task not in (None, judged.task) or chosen.generator not in (None, item.generator):
        return False
    if chosen.flaw and chosen.flaw != _flaw(gold, item.id):
        return False
    if not chosen.words:
        return True
    text = folded(" ".join([item.id, item.text, *gold.comments_on(item.id).values()]))
    return all(word in text for word in folded(chosen.words).replace('"', " ").split())


def _flaw(gold: Gold, item: str) -> Flaw:
    if gold.is_severely_flawed(item):
        return "severe"
    return "marked" if gold.settlement(item).severe is None and gold.flaw_marks(item) else "none"
