"""Writing a workspace out as the five tables, in plain text, on purpose."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path

from judgementbench import tables
from judgementbench.analysis.graded_task import GradedTask
from judgementbench.analysis.loading import GradedTaskLoader
from judgementbench.core.errors import InputError
from judgementbench.core.records import Task
from judgementbench.store import Vault
from judgementbench.store.gitignore import write_plain_text
from judgementbench.tables import Table


def export_tables(vault: Vault, tasks: Sequence[Task], folder: Path, *, overwrite: bool) -> dict[str, int]:
    """Write files that only their owner can read. Returns the number of rows in each."""
    existing = [table.file_name for table in tables.TABLES if (folder / table.file_name).exists()]
    if existing and not overwrite:
        raise InputError(f"{folder} already holds {', '.join(existing)}. Choose another folder, or add --overwrite.")
    rows: dict[Table, list[Sequence[object]]] = {table: [] for table in tables.TABLES}
    for graded in GradedTaskLoader(vault).graded_tasks(tasks, "export"):
        for table, row in _rows_of(graded):
            rows[table].append((graded.task.id, *row))
    contents = {folder / table.file_name: tables.to_csv(table.columns, rows[table]) for table in rows}
    write_plain_text(contents)
    return {table.file_name: len(rows[table]) for table in rows}


def _rows_of(graded: GradedTask) -> Iterator[tuple[Table, Sequence[object]]]:
    """Each row without its first column, which is always the task."""
    task, gold = graded.task, graded.grades
    yield tables.TASKS, (task.prompt, task.corrected_prompt, task.split, task.rubric)
    for item in task.items:
        yield tables.ITEMS, (item.id, item.text, item.generator)
        for rater in gold.grades | gold.remarks:
            said = gold.grades.get(rater, {}).get(item.id), *astuple(gold.remark(rater, item.id))
            if any(part is not None for part in said):
                yield tables.GRADES, (item.id, rater, *said)
        if item.id in gold.settled:
            yield tables.GOLD, (item.id, *astuple(gold.settled[item.id]))
    for cell in graded.cells:
        if not cell.entry.is_control and not cell.entry.is_blend:
            for item in task.items:
                score = cell.scores.get(item.id)
                yield tables.JUDGES, (item.id, *astuple(cell.entry), cell.repeat, score, cell.saw_grades)
