"""The order in which a pass shows a task's items. It depends on the draw, never on the model."""

from collections.abc import Iterable
from typing import Literal

from judgementbench.hashing import shuffled
from judgementbench.records import Draw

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
