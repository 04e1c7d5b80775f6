"""Sheets laid out for people: a column for each rater, a survey's row for each rater, and rows of averages."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean, median, median_low

from judgementbench.core.errors import AmbiguousInputError, InputError
from judgementbench.core.phrases import counted, listed
from judgementbench.tables.columns import (
    GRADES,
    READERS,
    Known,
    ReadOptions,
    is_quotable,
    matches,
    normalised_heading,
    number,
    quoted,
)
from judgementbench.tables.file_formats import Grid, cell_at
from judgementbench.tables.stray_numbers import USUAL_TOP

SUMMARY = re.compile(r"(?i)(grand |overall )?(average|avg|mean|median|total|sum)s?( (grade|score|rating)s?)?\W*")
_QUALTRICS_IDS = '{"ImportId"'
_LEAST_ROWS = 3
_MOST_SHOWN = 12
_MOST_OFFERED = 6

ItemKey = tuple[str, str]
"""A task's id, and an item's."""


def refuse_summary_rows(grid: Grid) -> None:
    """Raises InputError for a row of averages or totals, which would otherwise pass for an item or a rater.

    A row is one if it is named so, or if it closes the sheet or a task and holds its columns' means.
    """
    if not grid.rows or "model" in grid.header or not {"task", "rater"} & {*grid.header}:
        return
    # A panel's mean may be the only rater, and then it is on the first row too.
    names = {"task", "text" if grid.has_made_ids else "item", "rater"} & {*grid.header}
    labels = {name: cells for name in names if not SUMMARY.fullmatch((cells := grid.cells_under(name))[0])}
    numeric = (index for index, name in enumerate(grid.header) if name and READERS.get(name, number) is number)
    columns = list(map(grid.numbers_in, numeric))
    tasks = grid.cells_under("task") if "task" in grid.header else [""] * len(grid.rows)
    start, last_rows = 0, {task: row for row, task in enumerate(tasks)}
    for row, (row_number, _) in enumerate(grid.rows):
        filled, closes = [column for column in columns if row in column], last_rows[tasks[row]] == row
        # An answer or a task may go by one such word, so those count only in a closing row or a task of one row.
        counts = {"text": closes, "task": closes and start == row}
        named = (cells[row] for name, cells in labels.items() if counts.get(name, True))
        is_mean = closes and any(_holds_means(filled, first, row) for first in {0, start})
        if filled and row and (is_mean or any(map(SUMMARY.fullmatch, named))):
            raise InputError(
                f"{grid.source}, row {row_number}: this seems to sum up the rows above it. Delete it, and any like it."
            )
        start = row + 1 if closes else start


def _holds_means(columns: list[dict[int, float]], first: int, row: int) -> bool:
    """Returns whether each number in a row is the mean of those above it, and one has a fraction that they lack."""
    has_a_fraction = False
    for column in columns:
        above = [column[earlier] for earlier in range(first, row) if earlier in column]
        if len(above) < _LEAST_ROWS or abs(fmean(above) - column[row]) > 0.051:
            return False
        has_a_fraction |= column[row] % 1 != 0 and all(grade % 1 == 0 for grade in above)
    return has_a_fraction


def rater_columns(grid: Grid, options: ReadOptions, known: Known) -> dict[int, str]:
    """Returns the rater of each column that is named as a rater's, or headed by a rater whom the workspace knows."""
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
    """Returns the options with the raters' columns that the user confirms, or raises to ask which they are.

    Nothing tells an unknown rater's column of numbers from a criterion, an id or an average.
    """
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
    """Returns the columns that are not ours, each with its numbers, if the grid could have a column for each rater."""
    header = {*grid.header}
    if not {"task", "item"} <= header or "rater" in header or ({"grade", "score"} & header and not options.raters):
        return {}
    spare = (index for index, name in enumerate(grid.header) if name and name not in READERS)
    return {index: list(grid.numbers_in(index, options.missing).values()) for index in spare}


def _as_shown(heading: str) -> str:
    """Returns a heading to show. A long one may hold a task's text, so it goes by a pattern of its first two words."""
    return heading if is_quotable(heading) else " ".join(heading.split()[:2])[:20] + "*"


def _is_a_summary(heading: str) -> bool:
    return any(
        SUMMARY.fullmatch(word) or word in ("sd", "std", "rank") for word in normalised_heading(heading).split("_")
    )


def _each(option: str, headings: Sequence[str]) -> list[str]:
    return [word for heading in headings for word in (option, heading)]


class Items:
    """An index that finds the items which a column's headings name."""

    def __init__(self, texts: Mapping[ItemKey, str], prompts: Mapping[str, str]) -> None:
        self._texts, self._prompts = texts, prompts

    def named_by(self, headings: Iterable[str]) -> list[ItemKey]:
        """Returns the items with the longest text that a heading holds, or else those whose id is a heading."""
        headings = list(headings)
        words = " ".join(map(_words, headings))
        # The question's own words are no item, however short the items are.
        quoted_tasks = [task for task, prompt in self._prompt_words.items() if prompt in words]
        for task in quoted_tasks:
            words = words.replace(self._prompt_words[task], " ")
        text = max((text for text in self._by_text if text in words), key=len, default="")
        by_id = [key for heading in headings for key in self._by_id.get(heading, ())]
        found = [key for key in by_id if key in self._by_text.get(text, ())] or self._by_text.get(text) or by_id
        return [key for key in found if key[0] in quoted_tasks] or found

    @cached_property
    def _by_text(self) -> dict[str, list[ItemKey]]:
        by_text = defaultdict(list)
        for key, text in self._texts.items():
            by_text[_words(text)].append(key)
        return {text: keys for text, keys in by_text.items() if text.strip()}

    @cached_property
    def _by_id(self) -> dict[str, list[ItemKey]]:
        by_id = defaultdict(list)
        for task, item in self._texts:
            by_id[item].append((task, item))
            by_id[f"{task}/{item}"].append((task, item))
        return by_id

    @cached_property
    def _prompt_words(self) -> dict[str, str]:
        return {task: words for task, prompt in self._prompts.items() if (words := _words(prompt)).strip()}


def as_grades(grid: Grid, items: Items, options: ReadOptions) -> Grid:
    """Returns a survey, which has a column for each item, as rows of grades. Any other grid is returned as it is."""
    if {"task", "item", "text", "grade"} & {*grid.header} or not grid.rows:
        return grid
    if "rater" not in grid.header:
        _ask_for_raters(grid, items)
        return grid
    grid, labels = _responses(grid, items)
    spare = [index for index, name in enumerate(grid.header) if name not in ("", "rater")]
    named = {index: found for index in spare if (found := items.named_by(labels[index]))}
    if not named:
        return grid
    numbers = {index: grid.numbers_in(index, options.missing) for index in spare}
    columns = _column_of_each_item(grid, named, numbers)
    _refuse_unmatched(grid, named, numbers)
    rater, rows = grid.header.index("rater"), []
    for row, cells in grid.rows:
        # An unanswered question says nothing, so it withdraws no grade.
        given = ((key, grade) for key, index in columns.items() if (grade := cell_at(cells, index)))
        rows += [(row, [*key, cell_at(cells, rater), grade]) for key, grade in given if grade not in options.missing]
    header = list(GRADES.key + GRADES.required)
    note = f"a survey of {counted(len(columns), 'item')}, with a row for each rater"
    return replace(grid, headings=header, header=header, rows=rows, notes=(*grid.notes, note))


def _responses(grid: Grid, items: Items) -> tuple[Grid, list[list[str]]]:
    """Returns a survey's responses, and each column's headings.

    Under its own headings, Qualtrics writes the questions and then their ids.
    It also exports the responses from its author's previews, which are left out.
    """

    def holds_ids(cells: Sequence[str]) -> bool:
        return any(cell.startswith(_QUALTRICS_IDS) for cell in cells)

    def holds_questions(cells: Sequence[str]) -> bool:
        return not any(map(str.isdecimal, cells)) and sum(bool(items.named_by([cell])) for cell in cells) > 1

    top = [cells for _, cells in grid.rows[:2]]
    further = top if holds_ids(top[-1]) else top[:1] if holds_ids(top[0]) or holds_questions(top[0]) else []
    questions = [cells for cells in further if not holds_ids(cells)]
    labels = [[heading, *(cell_at(cells, index) for cells in questions)] for index, heading in enumerate(grid.headings)]
    rows = grid.rows[len(further) :]
    if "distributionchannel" in grid.header:
        channel = grid.header.index("distributionchannel")
        rows = [row for row in rows if cell_at(row[1], channel) not in ("preview", "test")]
    return replace(grid, rows=rows), labels


def _column_of_each_item(
    grid: Grid, named: Mapping[int, Sequence[ItemKey]], numbers: Mapping[int, Mapping[int, float]]
) -> dict[ItemKey, int]:
    """Returns each item's column. A heading that fits several items means the one in the other columns' tasks."""
    tasks = {found[0][0] for found in named.values() if len(found) == 1}
    columns: dict[ItemKey, int] = {}
    # Columns of numbers come first, so that a comment on an item gives way to its grade.
    for index in sorted(named, key=lambda index: not numbers[index]):
        key, *others = [key for key in named[index] if key[0] in tasks] or named[index]
        if others:
            raise InputError(f"{_place(grid, index)} could be about several items. Head it TASK/ITEM, with their ids.")
        if columns.setdefault(key, index) != index and numbers[index]:
            raise InputError(
                f"{_place(grid, index)} is about the same item as column {columns[key] + 1}. Pass over all but one "
                "grade for each item with --ignore-column, in which * stands for anything."
            )
    return columns


def _refuse_unmatched(
    grid: Grid, named: Mapping[int, Sequence[ItemKey]], numbers: Mapping[int, Mapping[int, float]]
) -> None:
    """Raises InputError for a column of grades that matches no item, and so would be lost in silence."""
    grades = [grade for index in named for grade in numbers[index].values()] or [0]
    # What comes before the raters' names and the items is the survey's own record of each response.
    first = min(grid.header.index("rater"), min(named) - 1)
    for index, column in numbers.items():
        if index >= first and index not in named and column and min(grades) <= median(column.values()) <= max(grades):
            raise InputError(
                f"{_place(grid, index)} seems to hold grades, and its heading is no item's id or text. Head it with "
                "the item's id, or pass over it with --ignore-column."
            )


def _ask_for_raters(grid: Grid, items: Items) -> None:
    """Raises AmbiguousInputError if the grid is a survey in which no column is known to name the rater."""
    rows = [grid.headings, *(cells for _, cells in grid.rows[:3])] if grid.headings else [row for _, row in grid.rows]
    rows = [row for row in rows if len(row) == max(map(len, rows))][:3]
    about_items = [bool(items.named_by(column)) for column in zip(*rows[:2], strict=True)]
    if sum(about_items) > 1:
        others = [heading for heading, is_item in zip(rows[0], about_items, strict=True) if heading and not is_item]
        offered = [heading for heading in others if is_quotable(heading)][-_MOST_OFFERED:]
        raise AmbiguousInputError(
            f"{grid.source} is a survey. Say which column names the rater, with --column rater=HEADING.",
            {f'If it is "{heading}"': ["--column", f"rater={heading}"] for heading in reversed(offered)},
        )


def _place(grid: Grid, index: int) -> str:
    return f"{grid.source}: column {index + 1}, {quoted(grid.headings[index])},"


def _words(text: str) -> str:
    """Returns a text's words, free of a survey's case, spacing and punctuation, with a space at each end."""
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])
