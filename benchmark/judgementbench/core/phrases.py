"""Numbers, lists and entries' marks, as they are written in sentences and tables."""

from collections.abc import Iterable, Sequence
from math import floor

SAW_GRADES = "shown grades"
"""The mark of an entry whose scaffold uses a lesson."""
INVENTED_PRICES = "A simulated judge's prices are invented, and nothing is billed for it."


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def number(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{round(value, digits) + 0.0:.{digits}f}"


def signed(value: float | None, digits: int = 2) -> str:
    if value is None:
        return "–"
    return f"{value:+.{digits}f}" if round(value, digits) else "0"


def span(low: float | None, high: float | None, digits: int = 2) -> str:
    """Formats an interval. One that excludes 0 gets up to two more digits, if it would otherwise seem to touch 0."""
    if low is None or high is None:
        return "none"
    if (nearest := max(low, -high)) > 0:
        digits = next((more for more in range(digits, digits + 3) if round(nearest, more)), digits)
    return f"{number(low, digits)} to {number(high, digits)}"


def ordinal(count: int) -> str:
    is_teen = count % 100 in (11, 12, 13)
    return f"{count:,}{'th' if is_teen else {1: 'st', 2: 'nd', 3: 'rd'}.get(count % 10, 'th')}"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def percent_down(share: float) -> str:
    """Formats a share to a tenth of a percent, and never rounds up, so that 100% means all."""
    return f"{floor(round(1000 * share, 6)) / 10:g}%"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"${dollars:,.2f}" if dollars >= 1 or dollars == 0 else f"${max(dollars, 0.0001):.4f}"


def listed(things: Iterable[object], most: int = 4) -> str:
    """Returns "a, b and c", with a count in place of any beyond `most`."""
    words = list(map(str, things))
    named = [*words[: most - 1], f"{len(words) - most + 1} more"] if len(words) > most else words
    return " and ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))


def marks_of(*, is_draft: bool = False, saw_grades: bool) -> list[str]:
    """Returns the marks that go with an entry wherever it is named."""
    return [mark for mark, applies in (("draft", is_draft), (SAW_GRADES, saw_grades)) if applies]


def with_marks(name: object, marks: Sequence[str]) -> str:
    return f"{name} ({', '.join(marks)})" if marks else str(name)


def describe_shown_grades(entries: Sequence[object]) -> str:
    """Returns a sentence that names the entries that were shown grades, or nothing if there are none."""
    return f"Shown grades from other tasks: {listed(entries, len(entries))}." if entries else ""
