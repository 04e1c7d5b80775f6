"""Recording that a change of wording is cosmetic, so that the replies to the old wording stand."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from judgementbench.core.errors import warn
from judgementbench.core.records import CosmeticEdit, Task
from judgementbench.store.journal import now

_FEW_WORDS = 3
_SMALL_SHARE = 0.2


def as_cosmetic(stored: Mapping[str, Task], edited: Mapping[str, Task], by: str) -> dict[str, Task]:
    """The edited tasks, with each text that differs from its stored self recorded. Added items are not covered."""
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
    """To restore the wording from before a cosmetic edit takes that edit back, with any later one of the same text."""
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
