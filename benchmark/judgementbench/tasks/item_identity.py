"""Decides which stored item an imported row is about, and whether its text is a new answer or a cosmetic edit."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from zlib import crc32

from judgementbench.core.errors import AmbiguousInputError, warn
from judgementbench.core.hashing import digest
from judgementbench.core.records import CosmeticEdit, Task
from judgementbench.store.journal_records import now
from judgementbench.tables.columns import ITEMS, Intent
from judgementbench.tables.sheets import Row, Sheet, unnumbered

_SAME_ANSWER = 0.5
_MENDED = 0.6
_SHORT_TEXT, _LONG_TEXT = 50, 400

_FEW_WORDS = 3
_SMALL_SHARE = 0.2


def with_known_ids(sheets: Sequence[Sheet], stored: Mapping[str, Task], intent: Intent) -> Sequence[Sheet]:
    """Returns the sheets, with the stored id in each row that is about a stored item and has another id or none."""
    with_ids: list[Row] = []
    without_ids: list[Row] = []
    for sheet in sheets:
        if ITEMS in sheet.tables:
            (without_ids if sheet.has_made_ids else with_ids).extend(sheet.rows)
    known_ids = _ids_by_text(without_ids, with_ids, stored) if without_ids else {}
    alike = _mended(without_ids, stored, known_ids) + _renumbered(with_ids, stored)
    if alike and intent.changed_text != "new":
        if not (intent.changed_text or intent.keep_replies):
            row, item = alike[0]
            raise AmbiguousInputError(
                f'{row.place}: its text is that of item "{item}", or close to it, and it lacks that id. Rows like '
                f"that: {len(alike):,}. If they differ in kind, import them apart.",
                {
                    "If each is that item, with any change to its text": ["--changed-text", "same"],
                    "If each is a new answer, beside it": ["--changed-text", "new"],
                },
            )
        known_ids |= {(row["task"], row["item"]): item for row, item in alike}

    def with_known_id(row: Row) -> Row:
        item = known_ids.get((row["task"], row.cells.get("item", "")))
        return replace(row, cells=row.cells | {"item": item}) if item else row

    return [replace(sheet, rows=[*map(with_known_id, sheet.rows)]) for sheet in sheets] if known_ids else sheets


def _ids_by_text(
    rows: Sequence[Row], with_ids: Sequence[Row], stored: Mapping[str, Task]
) -> dict[tuple[str, str], str]:
    """Maps the ids that were made for `rows` to the id of the item that has the text, or once had it."""
    texts = {(task.id, item.id): item.text for task in stored.values() for item in task.items}
    texts |= {(row["task"], row["item"]): row["text"] for row in with_ids}
    ids_by_text = defaultdict(list)
    for (task, item), text in texts.items():
        ids_by_text[task, text].append(item)
    existing_ids: dict[tuple[str, str], str] = {}
    earlier = {(task.id, text_digest): item for task in stored.values() for item, text_digest in task.replaced_items}
    incoming = {(row["task"], row["item"]) for row in rows}
    for row in rows:
        task, generated_id = row["task"], row["item"]
        if not (ids := ids_by_text[task, row["text"]]) and (former := earlier.get((task, digest(row["text"])))):
            ids = [former]
        # Ids generated for one text are numbered by row, so they stay valid only if all those rows are imported again.
        if all((task, item) in incoming for item in ids):
            continue
        if len(ids) > 1 or generated_id != unnumbered(generated_id):
            raise row.error(
                "several items have its text, so it cannot be told which is meant. Import all the rows with that "
                "text together, or add an item column."
            )
        existing_ids[task, generated_id] = ids[0]
    return existing_ids


def _mended(
    rows: Sequence[Row], stored: Mapping[str, Task], existing_ids: Mapping[tuple[str, str], str]
) -> list[tuple[Row, str]]:
    """Pairs each row that has a new text with the stored item that it resembles most, of those that no row is about."""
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


def _renumbered(rows: Sequence[Row], stored: Mapping[str, Task]) -> list[tuple[Row, str]]:
    """Returns each row that gives a new id to a stored item which the files lack, if most of its task's new ids do."""
    by_id = {(row["task"], row["item"]): row for row in rows if row["task"] in stored}
    absent = {
        (task.id, item.text): item.id
        for task in stored.values()
        for item in task.items
        if (task.id, item.id) not in by_id
    }
    new = [row for (task, item), row in by_id.items() if item not in stored[task].texts]
    alike = [(row, item) for row in new if (item := absent.pop((row["task"], row["text"]), None))]
    added, repeated = Counter(row["task"] for row in new), Counter(row["task"] for row, _ in alike)
    return [(row, item) for row, item in alike if repeated[row["task"]] > max(1, added[row["task"]] / 2)]


def new_answers(
    rows: Sequence[Row], stored: Mapping[str, Task], has_gold: Callable[[str, str], bool], intent: Intent
) -> set[tuple[str, str]]:
    """Returns the task and id of each graded item whose row gives it another answer, which inherits no grades."""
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
    """Returns whether the text shares little with the item's, is another item's, or takes a dropped item's id."""
    is_earlier = task.once_had(f"item {item}", text)
    if item not in task.texts:
        return task.has_dropped(item) and not is_earlier
    # The question about undoing work comes first.
    if text == task.texts[item] or (is_earlier and not revert):
        return False
    return text in task.texts.values() or _similarity(task.texts[item], text) < _SAME_ANSWER


def _similarity(first: str, second: str) -> float:
    """Returns the share of runs of letters that two texts have in common. Long texts share short runs by chance."""
    shorter = min(len(first), len(second))
    ours, theirs = (_runs(text, 2 if shorter < _SHORT_TEXT else 4, shorter >= _LONG_TEXT) for text in (first, second))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


@lru_cache(maxsize=4096)
def _runs(text: str, size: int, is_sampled: bool) -> frozenset[str]:
    """Returns a text's runs of `size` letters. A sample is the same eighth of all possible runs, whatever the text."""
    padded = f" {' '.join(text.casefold().split())} "
    runs = {padded[start : start + size] for start in range(len(padded) - size + 1)}
    return frozenset(run for run in runs if not is_sampled or crc32(run.encode()) % 8 == 0)


def as_cosmetic(stored: Mapping[str, Task], edited: Mapping[str, Task], by: str) -> dict[str, Task]:
    """Returns the edited tasks, with each reworded text recorded as cosmetic, so that the old replies stand.

    Added items are not covered.
    """
    edits = {name: tuple(_edits(stored[name], task, by)) for name, task in edited.items() if name in stored}
    if not any(edits.values()):
        warn(
            "--keep-replies found no reworded text. If the edit was imported without it, import the old wording with "
            "--revert, and then the new with --revert --keep-replies."
        )
    for name, its_edits in edits.items():
        for edit in filter(_is_large, its_edits):
            warn(
                f'{edit.place} of task "{name}" has changed by more than a few words, yet its old replies will count. '
                "If a judge might see it differently, import the old wording and then the new, each with --revert."
            )
    return {
        name: replace(task, cosmetic_edits=task.cosmetic_edits + edits.get(name, ())) for name, task in edited.items()
    }


def without_undone_edits(old: Task, new: Task) -> Task:
    """Returns `new` without each cosmetic edit whose earlier wording it restores, or any later edit of that text."""
    restored = {(edit.place, edit.after) for edit in _edits(old, new, by="")}
    kept, undone = [], set()
    for edit in new.cosmetic_edits:
        if (edit.place, edit.before) in restored:
            undone.add(edit.place)
        if edit.place not in undone:
            kept.append(edit)
    return replace(new, cosmetic_edits=tuple(kept))


def _edits(old: Task, new: Task, by: str) -> Iterator[CosmeticEdit]:
    time = now()
    if old.prompt != new.prompt:
        yield CosmeticEdit(time, by, "prompt", None, old.prompt, new.prompt)
    if old.corrected_prompt and new.corrected_prompt and old.corrected_prompt != new.corrected_prompt:
        yield CosmeticEdit(time, by, "corrected_prompt", None, old.corrected_prompt, new.corrected_prompt)
    for item, text in new.texts.items():
        if old.texts.get(item, text) != text:
            yield CosmeticEdit(time, by, "item", item, old.texts[item], text)


def _is_large(edit: CosmeticEdit) -> bool:
    before, after = Counter(edit.before.split()), Counter(edit.after.split())
    changed = max((before - after).total(), (after - before).total())
    return changed > max(_FEW_WORDS, _SMALL_SHARE * before.total())
