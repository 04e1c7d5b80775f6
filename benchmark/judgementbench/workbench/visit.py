"""What every screen of the workbench uses: addresses, a request with its parameters, and the rendering of a page."""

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

from judgementbench.core.errors import InputError
from judgementbench.core.phrases import INVENTED_PRICES, marks_of, with_marks
from judgementbench.core.records import Entry, Item, Task
from judgementbench.grading.settlement import MovedScore
from judgementbench.report.page import TEMPLATES
from judgementbench.workbench.state import OpenSplit, Workbench

T = TypeVar("T")

_CODED = ("task", "item", "generator")
"""The parameters that an address holds only in code, as an id or a name can itself give text away."""
_MOST_KEPT = 1000
_PAGE_LENGTH, _MOST_LISTED = 40, 8
_TEMPLATES = TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader("judgementbench.workbench"), PackageLoader("judgementbench.report")])
)


class NotFoundError(Exception):
    """An error for an address that names nothing that is there now."""


@dataclass(frozen=True)
class Addresses:
    """The maker of the screens' addresses. A browser writes addresses to disk, so they hold no workspace text."""

    token: str
    split: str | None = None
    """The split's name, or None for the dev split."""

    def __call__(self, screen: str, **parameters: object) -> str:
        """Returns a screen's address. It codes tasks, items and generators, and leaves out what is None."""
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
        """The parameters that every address has."""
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
    """What came of sending the form that settles an item."""

    form: Mapping[str, str] = field(repr=False)
    """The form as it was sent."""
    error: str | None = None
    needs_confirming: bool = False
    before: dict[str, Any] | None = field(default=None, repr=False)
    """The values to settle in order to undo it. None if nothing was recorded."""
    revision: int | None = None
    """The item's revision, as the form left it. None if nothing was recorded."""
    moved: Sequence[MovedScore] | None = None
    """The scores that it changed. None on the holdout, where seeing them is a look."""

    def is_in_force(self, revision: int) -> bool:
        """Returns whether the form was recorded, and the item has not changed since."""
        return self.revision == revision


@dataclass(frozen=True)
class Served:
    """The state that lasts from one request to the next."""

    workbench: Workbench
    token: str
    searches: Handles[str] = field(default_factory=Handles)
    outcomes: Handles[SettleOutcome] = field(default_factory=Handles)


@dataclass(frozen=True)
class Visit:
    """One request, with its parameters read into what they name."""

    served: Served
    parameters: Mapping[str, str] = field(repr=False)
    """The parameters of the address and of any form, without the blank ones."""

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
        """The entry that the request names, or else the best model's."""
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


def page(visit: Visit, name: str, status: int = 200, /, **shown: object) -> Response:
    """Renders the template `NAME.html`, with `shown` as its variables."""
    template = _TEMPLATES.get_template(f"{name}.html")
    context = {"visit": visit, "at": visit.at, "pager": Pager(visit, name)}
    return HTMLResponse(template.render(_HELPERS | context | shown), status)


def style_sheet() -> Response:
    sheets = (_TEMPLATES.get_template(name).render() for name in ("base.css", "items.css", "workbench.css"))
    return Response("\n".join(sheets), media_type="text/css")


def _tally(grades: Collection[float]) -> str:
    """Lists a few grades, or says how many raters gave each if there are more."""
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
