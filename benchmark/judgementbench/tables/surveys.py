"""A survey's export, with a row for each rater and a column for each item, as a table of grades."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import median

from judgementbench.core.errors import AmbiguousInputError, InputError
from judgementbench.core.phrases import counted
from judgementbench.tables.grid import Grid, cell_at
from judgementbench.tables.layout import GRADES
from judgementbench.tables.options import ReadOptions
from judgementbench.tables.values import is_quotable, quoted

ItemKey = tuple[str, str]
"""A task's id, and an item's."""

_QUALTRICS_IDS = '{"ImportId"'
_MOST_OFFERED = 6


class Items:
    """Finds the items that a column's headings name."""

    def __init__(self, texts: Mapping[ItemKey, str], prompts: Mapping[str, str]) -> None:
        self._texts, self._prompts = texts, prompts

    def named_by(self, headings: Iterable[str]) -> list[ItemKey]:
        """Those with the longest text that a heading holds, or else those whose id is a heading."""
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
    """The grid as rows of grades if it is a survey, and otherwise as it is."""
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
    for number, cells in grid.rows:
        # An unanswered question says nothing, so it withdraws no grade.
        given = ((key, grade) for key, index in columns.items() if (grade := cell_at(cells, index)))
        rows += [(number, [*key, cell_at(cells, rater), grade]) for key, grade in given if grade not in options.missing]
    header = list(GRADES.key + GRADES.required)
    note = f"a survey of {counted(len(columns), 'item')}, with a row for each rater"
    return replace(grid, headings=header, header=header, rows=rows, notes=(*grid.notes, note))


def _responses(grid: Grid, items: Items) -> tuple[Grid, list[list[str]]]:
    """Also gives each column's headings. Under its own, Qualtrics writes the questions and then their ids.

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
    """A heading that fits several items means the one in the tasks that the other columns are about."""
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
    """A question whose wording differs from its item's would lose its grades in silence."""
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
    """Stop if it is a survey in which no column is known to name the rater."""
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
    """The same whatever a survey did to its case, spacing and punctuation. It starts and ends with a space."""
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])
