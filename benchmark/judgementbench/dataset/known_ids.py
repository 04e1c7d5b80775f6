"""Matching rows that have no item id to the items already known."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from judgementbench import tables
from judgementbench.core.records import Task
from judgementbench.tables import Row, Sheet
from judgementbench.tables.implied import unnumbered


def with_known_ids(sheets: Sequence[Sheet], stored: Iterable[Task]) -> Sequence[Sheet]:
    """A row with no id of its own is about the item that has its text, if there is one already."""
    if not any(sheet.has_made_ids for sheet in sheets):
        return sheets
    texts = {(task.id, item.id): item.text for task in stored for item in task.items}
    for sheet in sheets:
        if tables.ITEMS in sheet.tables and not sheet.has_made_ids:
            texts |= {(row["task"], row["item"]): row["text"] for row in sheet.rows}
    ids_by_text = defaultdict(list)
    for (task, item), text in texts.items():
        ids_by_text[task, text].append(item)
    existing_ids: dict[tuple[str, str], str] = {}
    rows = [row for sheet in sheets if sheet.has_made_ids and tables.ITEMS in sheet.tables for row in sheet.rows]
    incoming = {(row["task"], row["item"]) for row in rows}
    for row in rows:
        task, generated_id = row["task"], row["item"]
        ids = ids_by_text[task, row["text"]]
        # Ids generated for one text are numbered by row, so they stay valid only if all those rows are imported again.
        if all((task, item) in incoming for item in ids):
            continue
        if len(ids) > 1 or generated_id != unnumbered(generated_id):
            raise row.error(
                "several items have its text, so it cannot be told which is meant. Import all the rows with that "
                "text together, or add an item column."
            )
        existing_ids[task, generated_id] = ids[0]

    def with_known_id(row: Row) -> Row:
        return replace(row, cells=row.cells | {"item": existing_ids.get((row["task"], row["item"]), row["item"])})

    return [replace(sheet, rows=[*map(with_known_id, sheet.rows)]) if sheet.has_made_ids else sheet for sheet in sheets]
