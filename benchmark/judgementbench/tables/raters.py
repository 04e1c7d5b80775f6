"""Which columns of a wide sheet are raters: those that are named, that the workspace knows, or that are confirmed."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median, median_low

from judgementbench.core.errors import AmbiguousInputError
from judgementbench.core.phrases import listed
from judgementbench.tables.grid import Grid
from judgementbench.tables.layout import READERS
from judgementbench.tables.options import Known, ReadOptions, matches, normalised_heading
from judgementbench.tables.strays import USUAL_TOP
from judgementbench.tables.summary_rows import SUMMARY
from judgementbench.tables.values import is_quotable

_MOST_SHOWN = 12


def rater_columns(grid: Grid, options: ReadOptions, known: Known) -> dict[int, str]:
    """The rater of each column that holds one rater's grades; none unless the grid is laid out that way."""
    if not (columns := _spare_columns(grid, options)):
        return {}
    names, raters = {normalised_heading(rater): rater for rater in known.raters()}, {}
    for index, numbers in columns.items():
        heading, name = grid.headings[index], grid.header[index]
        # A pattern takes only columns of numbers, so that "ada*" passes over "ada_notes".
        is_named = any(matches(pattern, heading) and (numbers or "*" not in pattern) for pattern in options.raters)
        if is_named or name in names:
            raters[index] = heading if heading in known.raters() else names.get(name, heading)
    return raters


def with_confirmed_raters(grids: Sequence[Grid], options: ReadOptions, known: Known) -> ReadOptions:
    """Ask about any other column of numbers, since nothing tells a rater from a criterion, an id or an average."""
    if options.raters:
        return options
    unknown: dict[str, list[float]] = {}
    typical: list[float] = []
    sources = set()
    for grid in grids:
        raters = rater_columns(grid, options, known)
        for index, numbers in _spare_columns(grid, options).items():
            typical += [median(numbers)] if numbers else []
            if numbers and index not in raters:
                unknown.setdefault(_as_shown(grid.headings[index]), []).extend(numbers)
                sources.add(grid.source)
    if not unknown:
        return options
    # This only fills in the question.
    top = max(USUAL_TOP, 3 * median_low(typical))
    likely = [heading for heading, numbers in unknown.items() if median(numbers) <= top and not _is_a_summary(heading)]
    if likely and known.confirm_raters(likely):
        return replace(options, raters=likely)
    described = (f'"{heading}" ({min(numbers):g} to {max(numbers):g})' for heading, numbers in unknown.items())
    meanings = {
        "If these are raters, less any that is a criterion, an average or the like": _each("--rater-column", likely),
        "If none is a rater": _each("--ignore-column", list(unknown)),
    }
    raise AmbiguousInputError(
        f"{listed(sorted(sources))}: which columns each hold one person's grades? {listed(described, _MOST_SHOWN)}.",
        {meaning: words for meaning, words in meanings.items() if words},
    )


def _spare_columns(grid: Grid, options: ReadOptions) -> dict[int, list[float]]:
    """The columns that are not ours, each with its numbers, if the grid could have a column for each rater."""
    header = {*grid.header}
    if not {"task", "item"} <= header or "rater" in header or ({"grade", "score"} & header and not options.raters):
        return {}
    spare = (index for index, name in enumerate(grid.header) if name and name not in READERS)
    return {index: list(grid.numbers_in(index, options.missing).values()) for index in spare}


def _as_shown(heading: str) -> str:
    """A heading of many words may hold a task's text, so it goes by a pattern of its first two."""
    return heading if is_quotable(heading) else " ".join(heading.split()[:2])[:20] + "*"


def _is_a_summary(heading: str) -> bool:
    return any(
        SUMMARY.fullmatch(word) or word in ("sd", "std", "rank") for word in normalised_heading(heading).split("_")
    )


def _each(option: str, headings: Sequence[str]) -> list[str]:
    return [word for heading in headings for word in (option, heading)]
