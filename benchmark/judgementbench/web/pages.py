"""Rendering a screen."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

from jinja2 import ChoiceLoader, PackageLoader
from starlette.responses import HTMLResponse, Response

from judgementbench.api.wording import INVENTED_PRICES, marks_of, with_marks
from judgementbench.report.page import TEMPLATES
from judgementbench.web.addresses import code
from judgementbench.web.visit import Visit

T = TypeVar("T")

_PAGE_LENGTH, _MOST_LISTED = 40, 8
_TEMPLATES = TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader("judgementbench.web"), PackageLoader("judgementbench.report")])
)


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
