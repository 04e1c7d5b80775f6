"""Users' tables: reading them as people really save them, and writing them back."""

from judgementbench.tables.layout import GOLD, GRADES, ITEMS, JUDGES, RETURNED, TABLES, TASKS, Table
from judgementbench.tables.options import Known, ReadOptions
from judgementbench.tables.reading import Row, Sheet, read_paths
from judgementbench.tables.values import quoted
from judgementbench.tables.writing import to_csv, to_xlsx

__all__ = [
    "GOLD", "GRADES", "ITEMS", "JUDGES", "RETURNED", "TABLES", "TASKS",
    "Known", "ReadOptions", "Row", "Sheet", "Table", "quoted", "read_paths", "to_csv", "to_xlsx",
]  # fmt: skip
