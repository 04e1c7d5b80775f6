"""Recording what discussion agreed about one item."""

from dataclasses import replace
from typing import Any

from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.records import Task
from judgementbench.store import Vault
from judgementbench.store.gold import Gold, load_log, save_gold
from judgementbench.store.gold.records import Key
from judgementbench.store.transaction import transaction
from judgementbench.tables.strays import strays_among
from judgementbench.tables.values import quoted


def settle(vault: Vault, task: Task, item: str, agreed: dict[str, Any]) -> None:
    """Records `agreed`, which holds "gold", "severe" or both. A value of None is withdrawn."""
    if item not in task.texts:
        raise InputError(f'Item {quoted(item)} is not in task "{task.id}".{suggestion(item, task.texts)}')
    with transaction(vault) as change:
        log = load_log(vault, task.id)
        settled = log.as_given.settled | {item: replace(log.as_given.settlement(item), **agreed)}
        stated = [Key(kind, "", item) for kind in ("gold", "severe") if kind in agreed]
        save_gold(change, log, replace(log.as_given, settled=settled), stated)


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
