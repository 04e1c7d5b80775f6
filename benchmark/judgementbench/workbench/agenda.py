"""The screens of the discussion agenda and of settling an item, with the form that records a settlement."""

from collections.abc import Iterable, Iterator
from typing import Any

from starlette.responses import Response

from judgementbench.core.errors import InputError
from judgementbench.core.records import Item, Task
from judgementbench.grading.discussion import AgendaItem, needs_discussion
from judgementbench.grading.settlement import known_grades, moved_scores, refuse_slip, settle
from judgementbench.tables.columns import column_value
from judgementbench.workbench.items import graded_item
from judgementbench.workbench.state import OpenSplit
from judgementbench.workbench.visit import SettleOutcome, Visit, page

_SEVERE = {"yes": True, "no": False, "withdraw": None}
_CHANGES = ("gold", "severe", "unsettle", "undo")


class UnusualGradeError(InputError):
    """An error for a grade outside the task's range, which can be recorded once it is confirmed."""


def agenda_screen(visit: Visit) -> Response:
    split = visit.split
    split.require("gold")
    topics = [(topic, split.tasks[topic.task].texts[topic.item]) for topic in _on_agenda(split, split.by_priority)]
    has_two_raters = any(len(split.gold(task).grades) > 1 for task in split.tasks)
    return page(visit, "agenda", topics=topics, has_two_raters=has_two_raters)


def settle_screen(visit: Visit) -> Response:
    split, task, item = visit.split, visit.task, visit.item
    place = [(topic.task, topic.item) for topic in split.by_priority].index((task.id, item.id))
    following = next(_on_agenda(split, split.by_priority[place + 1 :]), None)
    return page(visit, "settle", graded=graded_item(visit), revision=_revision(split, task, item), following=following)


def settle_form(visit: Visit) -> str:
    """Settles an item, and returns the address that shows the outcome.

    A double click sends a form twice, or sends it and then the blank form that follows. Both lead to one outcome.
    """
    outcomes, form = visit.served.outcomes, visit.parameters
    revision = _revision(visit.split, visit.task, visit.item)
    shown = form.get("outcome") if form.keys().isdisjoint(_CHANGES) else None
    repeated = outcomes.find(lambda each: each.form == form and each.is_in_force(revision))
    handle = shown or repeated or outcomes.keep(_try_settling(visit, revision))
    return visit.at("settle", task=visit.task.id, item=visit.item.id, outcome=handle)


def _try_settling(visit: Visit, revision: int) -> SettleOutcome:
    form = visit.parameters
    if form.get("revision", str(revision)) != str(revision):
        # What was typed is not offered again, or the second click of a double click would record it unseen.
        return SettleOutcome({}, "This item has been settled elsewhere since. It now stands as shown below.")
    try:
        return _record(visit, _agreed(visit))
    except InputError as error:
        return SettleOutcome(form, str(error), needs_confirming=isinstance(error, UnusualGradeError))


def _agreed(visit: Visit) -> dict[str, Any]:
    """Returns the values that the form asks to record, by their columns in `gold.csv`."""
    form = visit.parameters
    if (undone := visit.served.outcomes.get(form.get("undo"))) and undone.before:
        return undone.before
    agreed: dict[str, Any] = {"severe": _SEVERE[form["severe"]]} if form.get("severe") in _SEVERE else {}
    if "unsettle" in form:
        agreed["gold"] = None
    elif typed := form.get("gold"):
        agreed["gold"] = _typed_grade(visit, typed, is_confirmed=form.get("confirmed") == typed)
    if not agreed:
        raise InputError("There is nothing to record. Give a grade, or rule on the flaw.")
    return agreed


def _typed_grade(visit: Visit, text: str, *, is_confirmed: bool) -> float:
    grade, gold = float(column_value("gold", text)), visit.split.gold(visit.task.id)
    refuse_slip(grade, gold)
    known = known_grades(gold)
    if known and not is_confirmed and not min(known) <= grade <= max(known):
        span = f"{min(known):g} to {max(known):g}"
        raise UnusualGradeError(f"{grade:g} is outside the range of this task's grades, {span}.")
    return grade


def _record(visit: Visit, agreed: dict[str, Any]) -> SettleOutcome:
    workbench, split, task, item = visit.served.workbench, visit.split, visit.task, visit.item
    before = {column: getattr(split.gold(task.id).settlement(item.id), column) for column in agreed}
    scores = _scores(split) if split.name == "dev" else None
    settle(split.vault, task, item.id, agreed)
    now = workbench.dev() if split.name == "dev" else workbench.holdout()
    moved = None if scores is None else moved_scores(scores, _scores(now))
    return SettleOutcome(visit.parameters, before=before, revision=_revision(now, task, item), moved=moved)


def _revision(split: OpenSplit, task: Task, item: Item) -> int:
    """Counts the changes to the item's settlement. A form names the revision that it was filled in from."""
    return sum(change.item == item.id and change.what in ("gold", "severe") for change in split.gold(task.id).history)


def _on_agenda(split: OpenSplit, topics: Iterable[AgendaItem]) -> Iterator[AgendaItem]:
    return (topic for topic in topics if needs_discussion(topic, split.gold(topic.task)))


def _scores(split: OpenSplit) -> dict[str, float]:
    return {row.name: row.score for row in split.board.rows}
