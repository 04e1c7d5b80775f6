"""Which items each rater is asked to grade."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from random import Random

from judgementbench.core.errors import InputError, warn
from judgementbench.core.hashing import seed, shuffled
from judgementbench.core.phrases import counted
from judgementbench.core.records import Task
from judgementbench.store.gold import Gold, Scope

Assigned = dict[tuple[str, str], set[str]]
"""Items, by task and rater."""

_Pair = frozenset[str]
_SWAPS_PER_PLACE = 20


@dataclass(frozen=True)
class Sharing:
    """With neither, every rater is asked for every item that they have not graded."""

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
    """The same gold and raters give the same result."""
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
    """One for each item in question, with those of `raters` who have graded it or have it in a share already."""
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
    """Each place goes to whoever has least of this task, graded or not, and then least in all."""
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
    """Swap raters between items, which keeps their loads, until all pairs share about as many items.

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
    """By gold alone: choosing by a judge's scores would favour that judge. A settled item has no use for a grade."""
    means = gold.by_item(task)
    open_items = [item for item in task.texts if item in means and gold.settlement(item).gold is None]
    return sorted(shuffled(open_items, "best", task.id), key=lambda item: (-means[item], gold.grade_count(item)))
