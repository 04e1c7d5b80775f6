"""Recording what discussion agreed about one item."""

from math import inf
from typing import Any

from judgementbench import tables
from judgementbench.core.errors import InputError
from judgementbench.core.records import Task
from judgementbench.dataset.importing import import_sheets
from judgementbench.dataset.intent import Intent
from judgementbench.store import Vault
from judgementbench.store.gold import Gold, load_gold
from judgementbench.tables import Row, Sheet
from judgementbench.tables.strays import strays_among


def settle(vault: Vault, task: Task, item: str, agreed: dict[str, Any]) -> None:
    """`agreed` holds columns of `gold.csv`. It takes the same path as a row of that file."""
    if agreed.get("gold") is not None and (doubt := _doubt(agreed["gold"], load_gold(vault, task.id))):
        raise InputError(f"{agreed['gold']:g} is {doubt}. If it is right, import it in a gold.csv.")
    row = Row("jb gold settle", 0, {"task": task.id, "item": item, **agreed})
    import_sheets(vault, [Sheet(row.source, (tables.GOLD,), [row])], Intent(revert=True, scale=(-inf, inf)))


def _doubt(agreed: float, gold: Gold) -> str | None:
    """Why a grade looks like a typing error: by the scale that raters were given, or else by their grades."""
    grades = gold.all_grades
    if ends := [end for packet in gold.packets for end in packet.scale]:
        low, high = min(ends + grades), max(ends + grades)
        return None if low <= agreed <= high else f"outside this task's scale, {low:g} to {high:g}"
    is_stray = agreed not in grades and agreed in strays_among([agreed, *grades])
    return "far from this task's grades" if is_stray else None
