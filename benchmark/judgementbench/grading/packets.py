"""What a rater is sent: items in an order of their own, each known only by a random code."""

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, floor
from pathlib import Path

from judgementbench.core.errors import AmbiguousInputError, InputError
from judgementbench.core.files import write_files
from judgementbench.core.hashing import digest, shuffled
from judgementbench.core.records import Task
from judgementbench.grading.assignment import Sharing, assign
from judgementbench.grading.cipher import new_passphrase
from judgementbench.grading.contents import Contents, Question
from judgementbench.grading.spreadsheet import render_spreadsheet
from judgementbench.store import Vault
from judgementbench.store.gitignore import write_plain_text
from judgementbench.store.gold import Gold, ItemCode, Packet, load_log, save_gold
from judgementbench.store.transaction import transaction

MAX_STEPS = 20

_MIN_GRADES_FOR_A_SCALE = 10
_USUAL_TOPS = (5, 7, 10)


@dataclass(frozen=True)
class PacketFile:
    rater: str
    path: Path
    items: int
    passphrase: str | None = field(repr=False)
    """None for a spreadsheet, which is plain text."""
    sent_before: int = 0
    """How many of its items are in the rater's earlier packets too."""


@dataclass(frozen=True)
class PacketOptions:
    folder: Path
    scale: tuple[int, int]
    note: str = field(repr=False)
    sharing: Sharing
    as_sheet: bool
    is_scale_given: bool


def issue_packets(
    vault: Vault, tasks: Sequence[Task], raters: Sequence[str], options: PacketOptions
) -> list[PacketFile]:
    """One file for each rater who is assigned any item."""
    # Jinja is slow to load, and no other gold command needs it.
    from judgementbench.grading.page import render_page

    low, high = options.scale
    if not 0 <= low < high <= low + MAX_STEPS:
        raise InputError(f"--scale takes the lowest grade, from 0, and then the highest, at most {MAX_STEPS} above it.")
    if not any(task.items for task in tasks):
        raise InputError("There are no items to grade. Add some with `jb task new`, `jb task add` or `jb import`.")
    rubric = vault.workspace.config.rubric
    render = render_spreadsheet if options.as_sheet else render_page
    with transaction(vault) as change:
        logs = {task.id: load_log(vault, task.id) for task in tasks}
        golds = {task: log.gold for task, log in logs.items()}
        _refuse_case_variants(raters, {rater for gold in golds.values() for rater in gold.raters})
        assigned = assign([(task, golds[task.id]) for task in tasks], raters, options.sharing)
        for task in tasks:
            if any(assigned[task.id, rater] for rater in raters):
                _refuse_a_second_scale(golds[task.id], options, raters)
        issued, files = [], {}
        for rater in raters:
            parts = [(task, _item_codes(task, items, rater)) for task in tasks if (items := assigned[task.id, rater])]
            if not parts:
                continue
            blank = Packet(secrets.token_hex(8), rater, new_passphrase(), options.scale, {}, options.sharing.scope)
            sent_before = sum(len(assigned[task.id, rater] & _sent_to(rater, golds[task.id])) for task, _ in parts)
            for task, codes in parts:
                gold = golds[task.id]
                golds[task.id] = replace(gold, packets=(*gold.packets, replace(blank, slips=codes)))
            path = _path_of(blank, options)
            questions = [Question.of(task, codes, rubric) for task, codes in parts]
            files[path] = render(Contents(blank, options.note, rubric, questions))
            count = sum(len(codes) for _, codes in parts)
            issued.append(PacketFile(rater, path, count, None if options.as_sheet else blank.passphrase, sent_before))
        for log in logs.values():
            save_gold(change, log, replace(log.as_given, packets=golds[log.task].packets))
    (write_plain_text if options.as_sheet else write_files)(files)
    return issued


def _refuse_a_second_scale(gold: Gold, options: PacketOptions, raters: Sequence[str]) -> None:
    """A new packet replaces that of a rater who has returned nothing, so a wrong scale can still be put right."""
    latest = {packet.rater: packet.scale for packet in gold.packets}
    scales = [scale for rater, scale in latest.items() if rater in gold.grades or rater not in raters]
    (low, high), grades = options.scale, gold.all_grades
    is_sound = options.scale in scales or not scales
    if grades and not scales:
        # Imported grades do not state their scale.
        top = next((top for top in _USUAL_TOPS if top >= max(grades)), ceil(max(grades)))
        is_evident = len(grades) >= _MIN_GRADES_FOR_A_SCALE
        fits = low <= min(grades) and max(grades) <= high and not (is_evident and 2 * max(grades) <= low + high)
        is_sound = fits and (options.is_scale_given or not is_evident or top == high)
        scales = [(min(floor(min(grades)), 1), top), *([options.scale] if fits else [])]
    if is_sound:
        return
    problem = f'Task "{gold.task}" seems to be graded from {scales[0][0]} to {scales[0][1]}, not from {low} to {high}.'
    offered = {
        f"If its scale is {bottom} to {top}": ["--scale", str(bottom), str(top)]
        for bottom, top in scales
        if 0 <= bottom < top <= bottom + MAX_STEPS
    }
    if not offered:
        raise InputError(f"{problem} No packet has such a scale, so collect further grades in a table.")
    raise AmbiguousInputError(f"{problem} A task has one scale: if tasks differ, choose them with --task.", offered)


def _sent_to(rater: str, gold: Gold) -> set[str]:
    return {item for packet in gold.packets if packet.rater == rater for item in packet.items}


def _refuse_case_variants(raters: Sequence[str], existing: set[str]) -> None:
    """One person under two names would count twice in gold, and agree with themselves in the ceiling."""
    spellings = {name.casefold(): name for name in sorted(existing)}
    for rater in raters:
        if rater not in existing and (first := spellings.setdefault(rater.casefold(), rater)) != rater:
            raise InputError(f'There is already a rater "{first}". Write that, or give "{rater}" a distinct name.')


def _item_codes(task: Task, items: Iterable[str], rater: str) -> dict[str, ItemCode]:
    order = shuffled(items, "packet", task.id, rater)
    return {f"c{secrets.token_hex(6)}": ItemCode(item, digest(task.texts[item])) for item in order}


def _path_of(packet: Packet, options: PacketOptions) -> Path:
    """The id keeps a second packet from overwriting one that a rater is part-way through."""
    stem = "-".join([*re.findall(r"\w+", packet.rater.lower()[:40]), packet.id[:6]])
    return options.folder / f"{stem}.{'xlsx' if options.as_sheet else 'html'}"
