"""Each screen and each form. A screen gives what its template, which has the same name, is to show."""

from collections.abc import Callable
from typing import Any

from judgementbench import InputError
from judgementbench.api.records import Entry
from judgementbench.api.workbench import comparing, disagreements, entries, items, runs, settling
from judgementbench.web.addresses import decoded
from judgementbench.web.visit import SettleOutcome, Visit

_SEVERE = {"yes": True, "no": False, "withdraw": None}
_CHANGES = ("gold", "severe", "unsettle", "undo")
_FILTERS = ("entry", "task", "generator", "flaw", "disputed")


def _item(visit: Visit) -> items.ItemScreen:
    named = [visit.any_entry(), visit.any_entry("versus")]
    chosen = list(filter(None, named)) or visit.split.models[:1]
    return items.item_screen(visit.split, visit.task, visit.item, chosen)


def _disagreements(visit: Visit) -> disagreements.DisagreementsScreen:
    generator = visit.parameters.get("generator")
    chosen = disagreements.Filter(
        visit.any_entry(),
        visit.task.id if visit.any_task else None,
        generator and decoded(generator, disagreements.generators(visit.split)),
        visit.parameters.get("flaw"),
        visit.served.searches.get(visit.parameters.get("search")) or "",
        "disputed" in visit.parameters,
    )
    return disagreements.disagreements_screen(visit.split, chosen)


def _failures(visit: Visit) -> runs.FailuresScreen:
    return runs.failures_screen(visit.split, Entry.parse(visit.parameters.get("entry", "")), visit.any_task)


SCREENS: dict[str, Callable[[Visit], object]] = {
    "leaderboard": lambda visit: entries.leaderboard_screen(visit.split),
    "entry": lambda visit: entries.entry_screen(visit.split, visit.entry),
    "tasks": lambda visit: items.tasks_screen(visit.split),
    "task": lambda visit: items.task_screen(visit.split, visit.task, visit.entry),
    "item": _item,
    "calls": lambda visit: items.calls_screen(visit.split, visit.task, visit.item, visit.entry, visit.number("call")),
    "disagreements": _disagreements,
    "compare": lambda visit: comparing.compare_screen(visit.split, visit.any_entry("a"), visit.any_entry("b")),
    "agenda": lambda visit: settling.agenda_screen(visit.split),
    "settle": lambda visit: settling.settle_screen(visit.split, visit.task, visit.item),
    "runs": lambda visit: visit.split.status,
    "failures": _failures,
    "holdout": lambda visit: visit.served.workbench.looks(),
}


def _search(visit: Visit) -> str:
    filters = {name: visit.parameters[name] for name in _FILTERS if name in visit.parameters}
    if words := visit.parameters.get("words"):
        filters["search"] = visit.served.searches.keep(words)
    return visit.at.with_coded("disagreements", filters)


def _settle(visit: Visit) -> str:
    """A double click sends a form twice, or sends it and then the blank form that follows. Both lead to one outcome."""
    outcomes, form = visit.served.outcomes, visit.parameters
    revision = settling.revision(visit.split, visit.task, visit.item)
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
        recorded = settling.settle_item(visit.served.workbench, visit.split, visit.task, visit.item, _agreed(visit))
    except InputError as error:
        return SettleOutcome(form, str(error), needs_confirming=isinstance(error, settling.UnusualGradeError))
    return SettleOutcome(form, recorded=recorded)


def _agreed(visit: Visit) -> dict[str, Any]:
    form = visit.parameters
    if (undone := visit.served.outcomes.get(form.get("undo"))) and undone.recorded:
        return undone.recorded.before
    agreed: dict[str, Any] = {"severe": _SEVERE[form["severe"]]} if form.get("severe") in _SEVERE else {}
    if "unsettle" in form:
        agreed["gold"] = None
    elif typed := form.get("gold"):
        is_confirmed = form.get("confirmed") == typed
        agreed["gold"] = settling.typed_grade(visit.split, visit.task, typed, is_confirmed=is_confirmed)
    if not agreed:
        raise InputError("There is nothing to record. Give a grade, or rule on the flaw.")
    return agreed


def _holdout(visit: Visit) -> str:
    if "open" not in visit.parameters:
        visit.served.workbench.close_holdout()
        return visit.at.in_dev("")
    visit.served.workbench.open_holdout()
    return visit.at.in_dev("", split="holdout")


FORMS: dict[str, Callable[[Visit], str]] = {"disagreements": _search, "settle": _settle, "holdout": _holdout}
"""Each gives the address to go to next, so that the browser keeps no copy of what was sent."""
