"""Columns that a sheet implies and does not have: the task from its name, and item ids from the answers."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from unicodedata import normalize

from judgementbench.core.hashing import digest
from judgementbench.tables.grid import Grid


def with_tasks_from_sheet_names(workbook: Sequence[Grid], tasks: Collection[str]) -> list[Grid]:
    """If the workbook has a sheet for each task: one is named after one of `tasks`, or several each have a prompt."""
    candidates = [grid for grid in workbook if may_be_a_task_sheet(grid)]
    all_have_prompts = len(candidates) > 1 and all("prompt" in grid.header for grid in candidates)
    if not all_have_prompts and not any(_sheet_name(grid) in tasks for grid in candidates):
        return list(workbook)
    return [_with_task_column(grid) if grid in candidates else grid for grid in workbook]


def _with_task_column(grid: Grid) -> Grid:
    return grid.with_column("task", [_sheet_name(grid)] * len(grid.rows), "the sheet's name is the task")


def _sheet_name(grid: Grid) -> str:
    return str(grid.sheet).strip()


def may_be_a_task_sheet(grid: Grid) -> bool:
    """Whether it is a workbook's sheet of items that has no task column."""
    return bool(grid.sheet and "task" not in grid.header and {"item", "text"} & {*grid.header})


def with_item_ids(grid: Grid) -> Grid:
    """If ids are all that it lacks. An id comes from the task and the text, so it survives sorting the rows.

    Where a row is a whole item, rows that give the same answer and differ otherwise are different items.
    """
    if "item" in grid.header or not {"task", "text"} <= {*grid.header}:
        return grid
    tasks, texts = grid.cells_under("task"), grid.cells_under("text")
    ids = [
        f"a{digest(task, normalize('NFC', text).splitlines())[:10]}" for task, text in zip(tasks, texts, strict=True)
    ]
    if not {"rater", "model"} & {*grid.header}:
        contents = [tuple(cells) for _, cells in grid.rows]
    elif "generator" in grid.header:
        contents = [(generator,) for generator in grid.cells_under("generator")]
    else:
        contents = [()] * len(ids)
    numbers: defaultdict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
    for item, content in sorted(set(zip(ids, contents, strict=True))):
        numbers[item][content] = len(numbers[item]) + 1
    numbered = []
    for item, content in zip(ids, contents, strict=True):
        number = numbers[item][content]
        numbered.append(item if number == 1 else f"{item}-{number}")
    grid = grid.with_column("item", numbered, "it has no item column, so ids were made from the text")
    return replace(grid, has_made_ids=True)


def unnumbered(generated_id: str) -> str:
    """The id of the first item with the same text."""
    return generated_id.partition("-")[0]
