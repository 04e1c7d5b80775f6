"""Each screen's address. A browser writes addresses to disk, so they hold no text of the workspace.

One request, with its parameters read into what they name.

Rendering a screen.

Each screen and each form. A screen gives what its template, which has the same name, is to show.
"""

import secrets
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from jinja2 import ChoiceLoader, PackageLoader
from starlette.responses import HTMLResponse, Response

from judgementbench import InputError
from judgementbench.core.phrases import INVENTED_PRICES, marks_of, with_marks
from judgementbench.core.records import Entry, Item, Task
from judgementbench.report.page import TEMPLATES
from judgementbench.workbench import agenda, entries, failures, items
from judgementbench.workbench.agenda import Recorded
from judgementbench.workbench.state import OpenSplit, Workbench

T = TypeVar("T")

_CODED = ("task", "item", "generator")
"""An id or a name can itself give text away."""
_MOST_KEPT = 1000

_PAGE_LENGTH, _MOST_LISTED = 40, 8
_TEMPLATES = TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader("judgementbench.workbench"), PackageLoader("judgementbench.report")])
)

_SEVERE = {"yes": True, "no": False, "withdraw": None}
_CHANGES = ("gold", "severe", "unsettle", "undo")
_FILTERS = ("entry", "task", "generator", "flaw", "disputed")


class NotFoundError(Exception):
    """The address names nothing that is there now."""


@dataclass(frozen=True)
class Addresses:
    token: str
    split: str | None = None
    """None for the dev split."""

    def __call__(self, screen: str, **parameters: object) -> str:
        """Tasks, items and generators are given by their ids or names. What is None is left out."""
        coded = {
            name: code(str(value)) if name in _CODED else value
            for name, value in parameters.items()
            if value is not None
        }
        return self.with_coded(screen, coded)

    def with_coded(self, screen: str, parameters: Mapping[str, object]) -> str:
        return f"/{screen}?{urlencode({**parameters, **self.carried}, safe='/@')}"

    @property
    def carried(self) -> dict[str, str]:
        """What every address has."""
        return {"split": self.split, "token": self.token} if self.split else {"token": self.token}

    @property
    def in_dev(self) -> "Addresses":
        return Addresses(self.token)


def code(name: str) -> str:
    return sha256(name.encode()).hexdigest()[:12]


def decoded(coded: str, names: Iterable[str]) -> str:
    for name in names:
        if code(name) == coded:
            return name
    raise NotFoundError


class Handles(Generic[T]):
    """Values that stay in memory, so that an address can stand for one without holding it."""

    def __init__(self) -> None:
        self._values: dict[str, T] = {}

    def keep(self, value: T) -> str:
        if len(self._values) >= _MOST_KEPT:
            del self._values[next(iter(self._values))]
        self._values[handle := secrets.token_hex(6)] = value
        return handle

    def find(self, is_wanted: Callable[[T], bool]) -> str | None:
        return next((handle for handle, value in self._values.items() if is_wanted(value)), None)

    def get(self, handle: str | None) -> T | None:
        if handle and handle not in self._values:
            raise NotFoundError
        return self._values.get(handle or "")


@dataclass(frozen=True)
class SettleOutcome:
    form: Mapping[str, str] = field(repr=False)
    """As it was sent."""
    error: str | None = None
    needs_confirming: bool = False
    recorded: Recorded | None = None

    def is_in_force(self, revision: int) -> bool:
        """Whether it was recorded, and the item has not changed since."""
        return self.recorded is not None and self.recorded.revision == revision


@dataclass(frozen=True)
class Served:
    """What lasts from one request to the next."""

    workbench: Workbench
    token: str
    searches: Handles[str] = field(default_factory=Handles)
    outcomes: Handles[SettleOutcome] = field(default_factory=Handles)


@dataclass(frozen=True)
class Visit:
    served: Served
    parameters: Mapping[str, str] = field(repr=False)
    """Those of the address and of any form, without the blank ones."""

    @property
    def at(self) -> Addresses:
        return Addresses(self.served.token, "holdout" if self.parameters.get("split") == "holdout" else None)

    @cached_property
    def split(self) -> OpenSplit:
        workbench = self.served.workbench
        return workbench.holdout() if self.at.split else workbench.dev()

    @cached_property
    def task(self) -> Task:
        return self.split.tasks[decoded(self.parameters.get("task", ""), self.split.tasks)]

    @property
    def any_task(self) -> Task | None:
        return self.task if "task" in self.parameters else None

    @cached_property
    def item(self) -> Item:
        name = decoded(self.parameters.get("item", ""), self.task.texts)
        return next(item for item in self.task.items if item.id == name)

    def any_entry(self, parameter: str = "entry") -> Entry | None:
        return self.split.entry(self.parameters[parameter]) if parameter in self.parameters else None

    @property
    def entry(self) -> Entry:
        """The one named, or else the best model's."""
        if entry := self.any_entry() or next(iter(self.split.models or self.split.results.scored_entries), None):
            return entry
        raise InputError("No entry has scores yet. Start with `jb run`.")

    def number(self, parameter: str) -> int | None:
        if (text := self.parameters.get(parameter)) is None:
            return None
        if not (text.isdecimal() and len(text) < 10 and int(text)):
            raise NotFoundError
        return int(text)


@dataclass(frozen=True)
class Pager:
    """One page of long lists."""

    visit: Visit
    screen: str

    @property
    def number(self) -> int:
        return self.visit.number("page") or 1

    @property
    def start(self) -> int:
        return (self.number - 1) * _PAGE_LENGTH

    def of(self, rows: Sequence[T]) -> Sequence[T]:
        return rows[self.start : self.start + _PAGE_LENGTH]

    def count(self, rows: int) -> int:
        return max(1, -(-rows // _PAGE_LENGTH))

    def address(self, number: int) -> str:
        return self.visit.at.with_coded(self.screen, {**self.visit.parameters, "page": number})


def page(visit: Visit, name: str, screen: object, status: int = 200, **extra: object) -> Response:
    template = _TEMPLATES.get_template(f"{name}.html")
    context = {"visit": visit, "at": visit.at, "screen": screen, "pager": Pager(visit, name)}
    return HTMLResponse(template.render(_HELPERS | context | extra), status)


def style_sheet() -> Response:
    sheets = (_TEMPLATES.get_template(name).render() for name in ("base.css", "items.css", "workbench.css"))
    return Response("\n".join(sheets), media_type="text/css")


def _tally(grades: Collection[float]) -> str:
    """A few are listed, and more are counted."""
    if len(grades) <= _MOST_LISTED:
        return ", ".join(f"{grade:g}" for grade in sorted(grades))
    return ", ".join(f"{count} gave {grade:g}" for grade, count in sorted(Counter(grades).items()))


_HELPERS = {
    "INVENTED_PRICES": INVENTED_PRICES,
    "code": code,
    "marks_of": marks_of,
    "tally": _tally,
    "with_marks": with_marks,
}


def _item(visit: Visit) -> items.ItemScreen:
    named = [visit.any_entry(), visit.any_entry("versus")]
    chosen = list(filter(None, named)) or visit.split.models[:1]
    return items.item_screen(visit.split, visit.task, visit.item, chosen)


def _disagreements(visit: Visit) -> items.DisagreementsScreen:
    generator = visit.parameters.get("generator")
    chosen = items.Filter(
        visit.any_entry(),
        visit.task.id if visit.any_task else None,
        generator and decoded(generator, items.generators(visit.split)),
        visit.parameters.get("flaw"),
        visit.served.searches.get(visit.parameters.get("search")) or "",
        "disputed" in visit.parameters,
    )
    return items.disagreements_screen(visit.split, chosen)


def _failures(visit: Visit) -> failures.FailuresScreen:
    return failures.failures_screen(visit.split, Entry.parse(visit.parameters.get("entry", "")), visit.any_task)


SCREENS: dict[str, Callable[[Visit], object]] = {
    "leaderboard": lambda visit: entries.leaderboard_screen(visit.split),
    "entry": lambda visit: entries.entry_screen(visit.split, visit.entry),
    "tasks": lambda visit: items.tasks_screen(visit.split),
    "task": lambda visit: items.task_screen(visit.split, visit.task, visit.entry),
    "item": _item,
    "calls": lambda visit: items.calls_screen(visit.split, visit.task, visit.item, visit.entry, visit.number("call")),
    "disagreements": _disagreements,
    "compare": lambda visit: entries.compare_screen(visit.split, visit.any_entry("a"), visit.any_entry("b")),
    "agenda": lambda visit: agenda.agenda_screen(visit.split),
    "settle": lambda visit: agenda.settle_screen(visit.split, visit.task, visit.item),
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
    revision = agenda.revision(visit.split, visit.task, visit.item)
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
        recorded = agenda.settle_item(visit.served.workbench, visit.split, visit.task, visit.item, _agreed(visit))
    except InputError as error:
        return SettleOutcome(form, str(error), needs_confirming=isinstance(error, agenda.UnusualGradeError))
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
        agreed["gold"] = agenda.typed_grade(visit.split, visit.task, typed, is_confirmed=is_confirmed)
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
