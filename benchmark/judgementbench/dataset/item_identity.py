"""Which stored item a row is about, and whether it is still the same answer."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from zlib import crc32

from judgementbench import tables
from judgementbench.core.errors import AmbiguousInputError
from judgementbench.core.records import Task
from judgementbench.dataset.intent import Intent
from judgementbench.tables import Row, Sheet
from judgementbench.tables.implied import unnumbered

_SAME_ANSWER = 0.5
_MENDED = 0.6
_SHORT_TEXT, _LONG_TEXT = 50, 400


def with_known_ids(sheets: Sequence[Sheet], stored: Mapping[str, Task], intent: Intent) -> Sequence[Sheet]:
    """A row with no id of its own is about the item that has its text, if there is one already."""
    if not any(sheet.has_made_ids for sheet in sheets):
        return sheets
    texts = {(task.id, item.id): item.text for task in stored.values() for item in task.items}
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

    is_a_typo = intent.changed_text == "same" or (intent.keep_replies and not intent.changed_text)
    if intent.changed_text != "new" and (mended := _mended(rows, stored, existing_ids)):
        if not is_a_typo:
            row, item = mended[0]
            raise AmbiguousInputError(
                f'{row.place}: it has no item id, and its text is close to that of item "{item}", which these files '
                f"lack. Rows like that: {len(mended):,}.",
                {
                    "If each mends that item's text": ["--changed-text", "same"],
                    "If each is a new answer, beside it": ["--changed-text", "new"],
                },
            )
        existing_ids |= {(row["task"], row["item"]): item for row, item in mended}

    def with_known_id(row: Row) -> Row:
        item = existing_ids.get((row["task"], row.cells.get("item", "")))
        return replace(row, cells=row.cells | {"item": item}) if item else row

    return [replace(sheet, rows=[*map(with_known_id, sheet.rows)]) for sheet in sheets]


def new_answers(
    rows: Sequence[Row], stored: Mapping[str, Task], has_gold: Callable[[str, str], bool], intent: Intent
) -> set[tuple[str, str]]:
    """The tasks and ids of the graded items whose rows give them another answer, which must not inherit the grades."""
    if intent.changed_text == "same":
        return set()
    changed = [
        row
        for row in rows
        if (task := stored.get(row["task"])) and _is_another_answer(task, row["item"], row["text"], intent.revert)
        if has_gold(task.id, row["item"])
    ]
    if changed and not intent.changed_text:
        raise AmbiguousInputError(
            f'{changed[0].place}: item "{changed[0]["item"]}" has grades, and this is a substantially new text. Rows '
            f"like that: {len(changed):,}. If the texts have slipped against their ids, mend the file.",
            {
                "If each is the same answer in other words, which keeps its grades": ["--changed-text", "same"],
                "If each is a new answer, whose stored grades are withdrawn": ["--changed-text", "new"],
            },
        )
    return {(row["task"], row["item"]) for row in changed}


def _is_another_answer(task: Task, item: str, text: str, revert: bool | None) -> bool:
    """Whether the text shares little with the item's, is another item's, or takes a dropped item's id."""
    is_earlier = task.once_had(f"item {item}", text)
    if item not in task.texts:
        return task.has_dropped(item) and not is_earlier
    # The question about undoing work comes first.
    if text == task.texts[item] or (is_earlier and not revert):
        return False
    return text in task.texts.values() or _similarity(task.texts[item], text) < _SAME_ANSWER


def _mended(
    rows: Sequence[Row], stored: Mapping[str, Task], existing_ids: Mapping[tuple[str, str], str]
) -> list[tuple[Row, str]]:
    """Each row with a new text, and the stored item that it resembles most among those that no row is about."""
    by_id = {(row["task"], existing_ids.get((row["task"], row["item"]), row["item"])): row for row in rows}
    candidates = [
        (similarity, task.id, item, other)
        for (name, item), row in by_id.items()
        if (task := stored.get(name)) and item not in task.texts and not task.has_dropped(item)
        for other, text in task.texts.items()
        if (name, other) not in by_id and (similarity := _similarity(text, row["text"])) >= _MENDED
    ]
    mended, taken = [], set[tuple[str, str]]()
    for _, name, item, other in sorted(candidates, reverse=True):
        if taken.isdisjoint(pair := {(name, item), (name, other)}):
            taken |= pair
            mended.append((by_id[name, item], other))
    return mended


def _similarity(first: str, second: str) -> float:
    """The share of their runs of letters that two texts have in common. Long texts share short runs by chance."""
    shorter = min(len(first), len(second))
    ours, theirs = (_runs(text, 2 if shorter < _SHORT_TEXT else 4, shorter >= _LONG_TEXT) for text in (first, second))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


@lru_cache(maxsize=4096)
def _runs(text: str, size: int, is_sampled: bool) -> frozenset[str]:
    """A sample is the same eighth of all possible runs, whatever the text."""
    padded = f" {' '.join(text.casefold().split())} "
    runs = {padded[start : start + size] for start in range(len(padded) - size + 1)}
    return frozenset(run for run in runs if not is_sampled or crc32(run.encode()) % 8 == 0)
