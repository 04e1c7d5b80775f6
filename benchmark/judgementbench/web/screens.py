"""Each screen and each form. A screen gives what its template, which has the same name, is to show."""

from collections.abc import Callable

from judgementbench import InputError
from judgementbench.api.records import Entry
from judgementbench.api.workbench import comparing, disagreements, entries, items, runs, settling
from judgementbench.web.addresses import decoded
from judgementbench.web.visit import SettleOutcome, Visit

_SEVERE = {"yes": True, "no": False}
_FILTERS = ("entry", "task", "generator", "flaw")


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
    )
    return disagreements.disagreements_screen(visit.split, chosen)


def _failures(visit: Visit) -> runs.FailuresScreen:
    return runs.failures_screen(visit.split, Entry.parse(visit.parameters.get("entry", "")), visit.any_task)


SCREENS: dict[str, Callable[[Visit], object]] = {
    "leaderboard": lambda visit: entries.leaderboard_screen(visit.split),
    "entry": lambda visit: entries.entry_screen(visit.split, visit.entry),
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
    try:
        outcome = _try_settling(visit)
    except InputError as error:
        outcome = SettleOutcome(str(error), visit.parameters)
    return visit.at("settle", task=visit.task.id, item=visit.item.id, outcome=visit.served.outcomes.keep(outcome))


def _try_settling(visit: Visit) -> SettleOutcome:
    form, split, task, item = visit.parameters, visit.split, visit.task, visit.item
    gold, severe = "" if "unsettle" in form else form.get("gold"), _SEVERE.get(form.get("severe", ""))
    # The command's own message would name its options.
    if gold is None and severe is None:
        raise InputError("There is nothing to record. Give a grade, or rule on the flaw.")
    if gold and form.get("confirmed") != gold and (doubt := settling.doubt_about(split, task, gold)):
        return SettleOutcome(f"{doubt} If it is right, press Record again.", {**form, "confirmed": gold})
    return SettleOutcome(moved=settling.settle_item(visit.served.workbench, split, task, item, gold, severe))


def _holdout(visit: Visit) -> str:
    if "open" not in visit.parameters:
        visit.served.workbench.close_holdout()
        return visit.at.in_dev("")
    visit.served.workbench.open_holdout()
    return visit.at.in_dev("", split="holdout")


FORMS: dict[str, Callable[[Visit], str]] = {"disagreements": _search, "settle": _settle, "holdout": _holdout}
"""Each gives the address to go to next, so that the browser keeps no copy of what was sent."""
