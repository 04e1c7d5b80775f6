"""Recording what discussion agreed about one item."""

from math import inf
from typing import Any

from judgementbench import tables
from judgementbench.core.errors import InputError
from judgementbench.core.records import Task
from judgementbench.dataset.importing import import_sheets
from judgementbench.dataset.intent import Intent
from judgementbench.store import Vault
from judgementbench.store.gold import Gold
from judgementbench.tables import Row, Sheet
from judgementbench.tables.strays import strays_among


def settle(vault: Vault, task: Task, item: str, agreed: dict[str, Any]) -> None:
    """Record `agreed`, which holds columns of `gold.csv`. It takes the same path as a row of that file."""
    row = Row("jb gold settle", 0, {"task": task.id, "item": item, **agreed})
    import_sheets(vault, [Sheet(row.source, (tables.GOLD,), [row])], Intent(revert=True, scale=(-inf, inf)))


def known_grades(gold: Gold) -> list[float]:
    """What shows a task's scale: its raters' grades, and its settled or imported ones."""
    return [*gold.all_grades, *(settled.gold for settled in gold.settled.values() if settled.gold is not None)]


def refuse_slip(agreed: float, gold: Gold) -> None:
    """Raise if a grade looks like a typing error: by the scale that raters were given, or else by the known grades."""
    grades, doubt = known_grades(gold), None
    if ends := [end for packet in gold.packets for end in packet.scale]:
        low, high = min(ends + grades), max(ends + grades)
        doubt = None if low <= agreed <= high else f"outside this task's scale, {low:g} to {high:g}"
    elif agreed not in grades and agreed in strays_among([agreed, *grades]):
        doubt = "far from this task's grades"
    if doubt:
        raise InputError(f"{agreed:g} is {doubt}. If it is right, import it in a gold.csv.")
