"""Recording what discussion agreed about one item."""

from typing import Any

from judgementbench import tables
from judgementbench.authoring.importing import import_sheets
from judgementbench.errors import InputError
from judgementbench.gold import load_gold
from judgementbench.records import Task
from judgementbench.tables import Row, Sheet
from judgementbench.tables.grades import off_the_scale
from judgementbench.vault import Vault


def settle(vault: Vault, task: Task, item: str, agreed: dict[str, Any]) -> None:
    """`agreed` holds columns of `gold.csv`. It takes the same path as a row of that file."""
    grades = [grade for given in load_gold(vault, task.id).grades.values() for grade in given.values()]
    if agreed.get("gold") is not None:
        stray = off_the_scale([agreed["gold"], *grades], None)
        if stray and stray[0] == 0:
            raise InputError(
                f"{agreed['gold']:g} is far from this task's grades. If it is right, import it in a gold.csv."
            )
    row = Row("jb gold settle", 0, {"task": task.id, "item": item, **agreed})
    import_sheets(vault, [Sheet(row.source, (tables.GOLD,), [row])])
