"""Shares out items among raters, and writes each rater's packet.

A packet shows its items in an order of the rater's own, each known only by a random code.
"""

import re
import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import ceil, floor
from pathlib import Path
from random import Random
from typing import Annotated

from pydantic import Field

from judgementbench.core.arguments import Count, Names, PathLike, SomeNames, checked
from judgementbench.core.errors import AmbiguousInputError, InputError, warn
from judgementbench.core.files import write_files
from judgementbench.core.hashing import digest, seed, shuffled
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import SplitChoice, Task
from judgementbench.core.results import Result
from judgementbench.core.text import encodable
from judgementbench.grading.contents import Contents, Question, render_spreadsheet
from judgementbench.grading.returns import new_passphrase
from judgementbench.store.git import write_plain_text
from judgementbench.store.gold import Gold, ItemCode, Packet, Scope
from judgementbench.store.gold_log import load_log, save_gold
from judgementbench.store.session import Session, open_vault, selected_tasks
from judgementbench.store.transaction import transaction
from judgementbench.tables.columns import column_value

Assigned = dict[tuple[str, str], set[str]]
"""Items, by task and rater."""

_Pair = frozenset[str]

MAX_STEPS = 20
MAX_NOTE = 20_000
_USUAL_SCALE = (0, 10)
_USUAL_TOPS = (5, 7, 10)
_MIN_GRADES_FOR_A_SCALE = 10
_SWAPS_PER_PLACE = 20


@dataclass(frozen=True)
class Sharing:
    """How items are shared out. With neither field, every rater is asked for every item that they have not graded."""

    per_item: int | None = None
    """The grades that each item should have in the end, counting those that it has."""
    best: int | None = None
    """Only this many items of each task: those that look best. Without `per_item`, each gets one more grade."""

    @property
    def scope(self) -> Scope:
        if self.best:
            return "best"
        return "share" if self.per_item else "all"


@dataclass
class _Panel:
    """The raters of one item, among those who were named."""

    item: str
    size: int
    graded: list[str]
    kept: list[str]
    added: list[str] = field(default_factory=list)

    @property
    def raters(self) -> list[str]:
        return [*self.graded, *self.kept, *self.added]


def assign(graded: Sequence[tuple[Task, Gold]], raters: Sequence[str], sharing: Sharing) -> Assigned:
    """Returns the items that each rater is asked to grade. The same gold and raters give the same result."""
    return _all_ungraded(graded, raters) if sharing.scope == "all" else _shares(graded, sorted(raters), sharing)


def _all_ungraded(graded: Sequence[tuple[Task, Gold]], raters: Sequence[str]) -> Assigned:
    assigned: Assigned = {}
    for rater in raters:
        theirs = {(task.id, rater): task.texts.keys() - gold.grades.get(rater, {}).keys() for task, gold in graded}
        if not any(theirs.values()):
            raise InputError(f"There is no item that {rater} has not graded. See `jb gold status`.")
        assigned |= theirs
    return assigned


def _shares(graded: Sequence[tuple[Task, Gold]], raters: Sequence[str], sharing: Sharing) -> Assigned:
    assigned: Assigned = {(task.id, rater): set() for task, _ in graded for rater in raters}
    loads: Counter[str] = Counter()
    overlaps: Counter[_Pair] = Counter()
    for task, gold in graded:
        panels, rng = _panels(task, gold, raters, sharing), Random(seed("share", task.id))
        _fill(panels, raters, loads, rng)
        _even_out(panels, overlaps, rng)
        for panel in panels:
            for rater in (*panel.kept, *panel.added):
                assigned[task.id, rater].add(panel.item)
    if any(assigned.values()):
        return assigned
    if sharing.best and not any(_best_items(task, gold) for task, gold in graded):
        raise InputError("No item looks best yet: --best needs items that are graded, and not settled.")
    why = (
        f"Each of these items has {sharing.per_item} grades" if sharing.per_item else "They have graded the best items"
    )
    raise InputError(f"There is nothing to ask of these raters. {why} already.")


def _panels(task: Task, gold: Gold, raters: Sequence[str], sharing: Sharing) -> list[_Panel]:
    """Returns a panel for each item in question, of the `raters` who have graded it or have it in a share already."""
    items = _best_items(task, gold)[: sharing.best] if sharing.best else sorted(task.texts)
    sent = {(packet.rater, item) for packet in gold.packets if packet.scope != "all" for item in packet.items}
    panels = []
    for item in items:
        graded = [rater for rater in raters if item in gold.grades.get(rater, {})]
        wanted = max(sharing.per_item - gold.grade_count(item), 0) if sharing.per_item else 1
        # They may be part-way through the packet that has it.
        kept = [rater for rater in raters if (rater, item) in sent and rater not in graded][:wanted]
        panels.append(_Panel(item, len(graded) + wanted, graded, kept))
    if short := sum(panel.size > len(raters) for panel in panels):
        if sharing.per_item:
            raise InputError(
                f'These raters cannot bring {counted(short, "item")} of task "{task.id}" to {sharing.per_item} grades. '
                "Name more raters, or lower --per-item."
            )
        warn(f'these raters have all graded {short} of the best items of task "{task.id}", which get no further grade.')
    return [panel for panel in panels if panel.size <= len(raters)]


def _fill(panels: Sequence[_Panel], raters: Sequence[str], loads: Counter[str], rng: Random) -> None:
    """Gives each free place to whoever has least of this task, graded or not, and then least in all."""
    here = Counter(rater for panel in panels for rater in panel.raters)
    loads.update(here)
    # Items that fewest raters can take come first, so that the rest can even out the loads.
    for panel in sorted(rng.sample(panels, len(panels)), key=lambda panel: -len(panel.raters)):
        taken = panel.raters
        free = sorted(set(raters) - set(taken))
        rng.shuffle(free)
        panel.added = sorted(free, key=lambda rater: (here[rater], loads[rater]))[: panel.size - len(taken)]
        here.update(panel.added)
        loads.update(panel.added)


def _even_out(panels: Sequence[_Panel], earlier: Counter[_Pair], rng: Random) -> None:
    """Swaps raters between items, which keeps their loads, until all pairs share about as many items.

    A swap stands unless it raises the sum of the squared counts, in this task and with the `earlier` ones.
    """
    here = Counter(frozenset(pair) for panel in panels for pair in combinations(panel.raters, 2))
    places = [(panel, index) for panel in panels for index in range(len(panel.added))]

    def cost(pair: _Pair, change: int) -> int:
        return (here[pair] + change) ** 2 + (earlier[pair] + here[pair] + change) ** 2

    for _ in range(_SWAPS_PER_PLACE * len(places)):
        (first, i), (second, j) = rng.choices(places, k=2)
        a, b = first.added[i], second.added[j]
        if a in second.raters or b in first.raters:
            continue
        changes: Counter[_Pair] = Counter()
        for panel, leaves, joins in ((first, a, b), (second, b, a)):
            for other in set(panel.raters) - {leaves}:
                changes[frozenset((leaves, other))] -= 1
                changes[frozenset((joins, other))] += 1
        if sum(cost(pair, change) - cost(pair, 0) for pair, change in changes.items()) <= 0:
            first.added[i], second.added[j] = b, a
            here.update(changes)
    earlier.update(here)


def _best_items(task: Task, gold: Gold) -> list[str]:
    """Returns the graded items that are not settled, best first. Going by a judge's scores would favour that judge."""
    means = gold.by_item(task)
    open_items = [item for item in task.texts if item in means and gold.settlement(item).gold is None]
    return sorted(shuffled(open_items, "best", task.id), key=lambda item: (-means[item], gold.grade_count(item)))


@dataclass(frozen=True)
class PacketFile:
    rater: str
    path: Path
    items: int
    passphrase: str | None = field(repr=False)
    """The page's passphrase. None for a spreadsheet, which is plain text."""
    sent_before: int
    """How many of its items are in the rater's earlier packets too."""


@dataclass(frozen=True)
class Packets(Result):
    packets: Sequence[PacketFile]


@checked
def gold_packet(
    session: Session,
    /,
    raters: SomeNames,
    *,
    out: PathLike | None = None,
    scale: tuple[int, int] | None = None,
    spreadsheet: bool = False,
    note: Annotated[str, Field(max_length=MAX_NOTE)] | None = None,
    per_item: Count | None = None,
    best: Count | None = None,
    tasks: Names | None = None,
    split: SplitChoice = "dev",
) -> Packets:
    """Writes a file for each rater, with the items that they have not graded. Its passphrase is given only now.

    `scale` is 0 to 10 by default.
    `note` is shown to them first. The default is the workspace's `note`. `per_item` shares the items out, so that
    each ends with that many grades. `best` asks only about that many of each task's items, those with the highest gold.
    """
    # Jinja is slow to load, and no other gold command needs it.
    from judgementbench.grading.page import render_page

    vault = open_vault(session)
    folder = vault.workspace.root / "reports" / "packets" if out is None else Path(out)
    names = rater_names(raters)
    selected = selected_tasks(session, vault, tasks, split)
    shown_note = vault.workspace.config.note if note is None else encodable(note)
    low, high = scale or _USUAL_SCALE
    if not 0 <= low < high <= low + MAX_STEPS:
        raise InputError(f"--scale takes the lowest grade, from 0, and then the highest, at most {MAX_STEPS} above it.")
    if not any(task.items for task in selected):
        raise InputError("There are no items to grade. Add some with `jb task new`, `jb task add` or `jb import`.")
    rubric, sharing = vault.workspace.config.rubric, Sharing(per_item, best)
    render, suffix = (render_spreadsheet, "xlsx") if spreadsheet else (render_page, "html")
    with transaction(vault) as change:
        logs = {task.id: load_log(vault, task.id) for task in selected}
        golds = {task: log.gold for task, log in logs.items()}
        _refuse_case_variants(names, {rater for gold in golds.values() for rater in gold.raters})
        assigned = assign([(task, golds[task.id]) for task in selected], names, sharing)
        for task in selected:
            if any(assigned[task.id, rater] for rater in names):
                _refuse_a_second_scale(golds[task.id], scale, names)
        packets, files = [], {}
        for rater in names:
            parts = [
                (task, _item_codes(task, items, rater)) for task in selected if (items := assigned[task.id, rater])
            ]
            if not parts:
                continue
            blank = Packet(secrets.token_hex(8), rater, new_passphrase(), (low, high), {}, sharing.scope)
            sent_before = sum(len(assigned[task.id, rater] & _sent_to(rater, golds[task.id])) for task, _ in parts)
            for task, codes in parts:
                gold = golds[task.id]
                golds[task.id] = replace(gold, packets=(*gold.packets, replace(blank, slips=codes)))
            path = folder / f"{_file_stem(blank)}.{suffix}"
            questions = [Question.of(task, codes, rubric) for task, codes in parts]
            files[path] = render(Contents(blank, shown_note, rubric, questions))
            count = sum(len(codes) for _, codes in parts)
            packets.append(PacketFile(rater, path, count, None if spreadsheet else blank.passphrase, sent_before))
        for log in logs.values():
            save_gold(change, log, replace(log.as_given, packets=golds[log.task].packets))
    (write_plain_text if spreadsheet else write_files)(files)
    if shown_note and note is None:
        session.hooks.notify("Raters will see the workspace's note. --note gives them another, or none.")
    if idle := set(names) - {packet.rater for packet in packets}:
        session.hooks.notify(f"No packet for {listed(sorted(idle))}, as no item is left for them.")
    if repeated := [packet.rater for packet in packets if packet.sent_before == packet.items]:
        session.hooks.notify(
            f"Nothing is new for {listed(repeated, len(repeated))}, who can go on with what they have."
        )
    return Packets(packets)


def rater_names(raters: Collection[str]) -> list[str]:
    """Returns the distinct names, held to the rules of a table's rater column."""
    return list(dict.fromkeys(column_value("rater", name) for name in raters))


def _refuse_a_second_scale(gold: Gold, given: tuple[int, int] | None, raters: Sequence[str]) -> None:
    """Raises if the task seems to be graded on another scale than the one `given`, or than the usual one.

    A new packet replaces that of a rater who has returned nothing, so a wrong scale can still be put right.
    """
    latest = {packet.rater: packet.scale for packet in gold.packets}
    scales = [scale for rater, scale in latest.items() if rater in gold.grades or rater not in raters]
    (low, high), grades = given or _USUAL_SCALE, gold.all_grades
    is_sound = (low, high) in scales or not scales
    if grades and not scales:
        # Imported grades do not state their scale.
        top = next((top for top in _USUAL_TOPS if top >= max(grades)), ceil(max(grades)))
        is_evident = len(grades) >= _MIN_GRADES_FOR_A_SCALE
        fits = low <= min(grades) and max(grades) <= high and not (is_evident and 2 * max(grades) <= low + high)
        is_sound = fits and (given is not None or not is_evident or top == high)
        scales = [(min(floor(min(grades)), 1), top), *([(low, high)] if fits else [])]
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


def _refuse_case_variants(raters: Sequence[str], existing: set[str]) -> None:
    """Raises if two raters' names differ only in case.

    One person under two names would count twice in gold, and agree with themselves in the ceiling.
    """
    spellings = {name.casefold(): name for name in sorted(existing)}
    for rater in raters:
        if rater not in existing and (first := spellings.setdefault(rater.casefold(), rater)) != rater:
            raise InputError(f'There is already a rater "{first}". Write that, or give "{rater}" a distinct name.')


def _sent_to(rater: str, gold: Gold) -> set[str]:
    return {item for packet in gold.packets if packet.rater == rater for item in packet.items}


def _item_codes(task: Task, items: Iterable[str], rater: str) -> dict[str, ItemCode]:
    order = shuffled(items, "packet", task.id, rater)
    return {f"c{secrets.token_hex(6)}": ItemCode(item, digest(task.texts[item])) for item in order}


def _file_stem(packet: Packet) -> str:
    """Returns the rater's name and an id, which keeps a second packet from overwriting one that is in use."""
    return "-".join([*re.findall(r"\w+", packet.rater.lower()[:40]), packet.id[:6]])
