"""Users' tables: reading them as people really save them, and writing them back."""

from judgementbench.tables.columns import (
    GOLD,
    GRADES,
    ITEMS,
    JUDGES,
    RETURNED,
    TABLES,
    TASKS,
    Known,
    ReadOptions,
    Table,
    quoted,
)
from judgementbench.tables.delimited import to_csv, to_xlsx
from judgementbench.tables.reading import Row, Sheet, read_paths

__all__ = [
    "GOLD", "GRADES", "ITEMS", "JUDGES", "RETURNED", "TABLES", "TASKS",
    "Known", "ReadOptions", "Row", "Sheet", "Table", "quoted", "read_paths", "to_csv", "to_xlsx",
]  # fmt: skip
