"""The order and the pairs in which a pass shows a task's items. They depend on the draw, never on the model."""

from collections.abc import Iterable
from itertools import combinations
from typing import Literal

from judgementbench.core.hashing import shuffled
from judgementbench.core.records import Draw

Order = Literal["balanced", "independent"]

BLOCKS = 4


def order_items(items: Iterable[str], draw: Draw, order: Order) -> list[str]:
    """Item ids in a uniformly random order.

    Balanced orders rotate four blocks over four passes, shuffling within each block every time, so
    that each item visits each quarter of the list once and position bias cancels.
    """
    if order == "independent":
        return shuffled(items, "order", draw.task, draw.repeat, draw.pass_)
    cycle, turn = divmod(draw.pass_ - 1, BLOCKS)
    blocks = deal(shuffled(items, "blocks", draw.task, draw.repeat, cycle), BLOCKS)
    return [
        item
        for block in blocks[turn:] + blocks[:turn]
        for item in shuffled(block, "within", draw.task, draw.repeat, draw.pass_)
    ]


def deal(items: list[str], groups: int) -> list[list[str]]:
    """Even groups, dealt like cards, so that an item near the top of `items` is near the top of its own."""
    return [items[start::groups] for start in range(groups)]


def balanced_pairs(items: Iterable[str], draw: Draw, matches: int) -> list[tuple[str, str]]:
    """Each item has `matches` different rivals, or as many as the task allows, and is first against half of them.

    Items stand in a random ring, and each is first against those some fixed steps ahead. One step is 1, so that
    all are connected. The rest are random, so that any two items are few matches apart.
    """
    ring = shuffled(items, "ring", draw.task, draw.repeat, draw.pass_)
    longer_steps = shuffled(map(str, range(2, (len(ring) + 1) // 2)), "steps", draw.task, draw.repeat, draw.pass_)
    if len(ring) < 3:
        return list(combinations(ring, 2))
    steps = [1, *map(int, longer_steps)][: matches // 2]
    return [(item, ring[(position + step) % len(ring)]) for step in steps for position, item in enumerate(ring)]
