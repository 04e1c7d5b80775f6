"""Exports a workspace in plain text: as the five tables, or as transcripts of the judges' calls.

The journal holds no prompts. They come from replaying each cell again, so a stale cell has no transcript.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from judgementbench.core.arguments import Names, PathLike, checked
from judgementbench.core.errors import InputError
from judgementbench.core.records import Call, ExportFormat, Request, SplitChoice, Task
from judgementbench.core.results import JSON_IF_PRESENT, Result
from judgementbench.core.workspace import file_stem
from judgementbench.running.cell_reader import CellReader
from judgementbench.running.cell_replay import CellReplay
from judgementbench.scaffolds.replay import Ask
from judgementbench.store.git import write_plain_text
from judgementbench.store.journal_records import Attempt
from judgementbench.store.session import Session, open_vault, selected_tasks
from judgementbench.store.vault import Vault
from judgementbench.tables.columns import GOLD, GRADES, ITEMS, JUDGES, TABLES, TASKS, Table
from judgementbench.tables.delimited import to_csv

if TYPE_CHECKING:
    from judgementbench.scoring.graded_task import GradedTask


@dataclass(frozen=True)
class Exported(Result):
    folder: Path
    rows: dict[str, int] | None = field(default=None, metadata=JSON_IF_PRESENT)
    """The number of rows by file, for tables."""
    samples: dict[str, int] | None = field(default=None, metadata=JSON_IF_PRESENT)
    """The number of samples by file, for Inspect logs."""


@checked
def export(
    session: Session,
    /,
    folder: PathLike,
    *,
    format: ExportFormat = "tables",
    overwrite: bool = False,
    with_grades: bool = False,
    tasks: Names | None = None,
    split: SplitChoice = "dev",
) -> Exported:
    """Writes the five tables, or an Inspect log of each entry's calls. Either is private data, in plain text.

    The log of an entry that was shown a lesson is refused without `with_grades`.
    """
    path, vault = Path(folder), open_vault(session)
    selected = selected_tasks(session, vault, tasks, split)
    if format == "eval":
        samples = export_transcripts(vault, selected, path, overwrite=overwrite, with_grades=with_grades)
        exported = Exported(path, samples=samples)
    else:
        exported = Exported(path, rows=export_tables(vault, selected, path, overwrite=overwrite))
    private = "tasks and replies" if format == "eval" else "tasks and grades"
    session.hooks.notify(f"These files are plain text, {private} included. Delete them when done.")
    return exported


def export_tables(vault: Vault, tasks: Sequence[Task], folder: Path, *, overwrite: bool) -> dict[str, int]:
    """Writes the tables, which only their owner can read. Returns the number of rows in each."""
    # Scoring loads pandas, which is slow, and transcripts need none of it.
    from judgementbench.scoring.results import GradedTaskLoader

    existing = [table.file_name for table in TABLES if (folder / table.file_name).exists()]
    if existing and not overwrite:
        raise InputError(f"{folder} already holds {', '.join(existing)}. Choose another folder, or add --overwrite.")
    rows: dict[Table, list[Sequence[object]]] = {table: [] for table in TABLES}
    for graded in GradedTaskLoader(vault).graded_tasks(tasks, "export"):
        for table, row in _rows_of(graded):
            rows[table].append((graded.task.id, *row))
    contents = {folder / table.file_name: to_csv(table.columns, rows[table]) for table in rows}
    write_plain_text(contents)
    return {table.file_name: len(rows[table]) for table in rows}


def _rows_of(graded: "GradedTask") -> Iterator[tuple[Table, Sequence[object]]]:
    """Yields each of a task's rows without its first column, which is always the task."""
    task, gold = graded.task, graded.grades
    yield TASKS, (task.prompt, task.corrected_prompt, task.split, task.rubric)
    for item in task.items:
        yield ITEMS, (item.id, item.text, item.generator)
        for rater in gold.grades | gold.remarks:
            said = gold.grades.get(rater, {}).get(item.id), *astuple(gold.remark(rater, item.id))
            if any(part is not None for part in said):
                yield GRADES, (item.id, rater, *said)
        if item.id in gold.settled:
            yield GOLD, (item.id, *astuple(gold.settled[item.id]))
    for cell in graded.cells:
        if not cell.entry.is_control and not cell.entry.is_blend:
            for item in task.items:
                score = cell.scores.get(item.id)
                yield JUDGES, (item.id, *astuple(cell.entry), cell.repeat, score, cell.saw_grades)


def export_transcripts(
    vault: Vault, tasks: Sequence[Task], folder: Path, *, overwrite: bool, with_grades: bool
) -> dict[str, int]:
    """Writes a log for each entry that only its owner can read. Returns the number of samples in each."""
    # inspect-ai is slow to load, and tables need none of it.
    from judgementbench.providers.eval_logs import EvalArchive

    reader = CellReader(vault)
    logs: dict[str, EvalArchive] = {}
    for task in tasks:
        for cell, replay in reader.replays(task):
            if cell.saw_grades and not with_grades:
                raise InputError(
                    f"The transcripts of {cell.entry} reveal dev tasks' grades, so nothing was written. To allow "
                    "that, add --with-grades."
                )
            name = f"{file_stem(str(cell.entry))}.eval"
            for sample_id, request, attempt, metadata in _exchanges(task, cell.repeat, replay):
                if name not in logs:
                    if (folder / name).exists() and not overwrite:
                        raise InputError(f"{folder} already holds {name}. Choose another folder, or add --overwrite.")
                    logs[name] = EvalArchive(cell.entry, vault.workspace.config.model(cell.entry.model))
                logs[name].add(sample_id, request, attempt, metadata)
    if not logs:
        raise InputError(
            "These tasks have no transcripts: controls, imported scores and stale cells have none. See `jb status`."
        )
    write_plain_text({folder / name: log.finish() for name, log in logs.items()})
    return {name: len(logs[name]) for name in sorted(logs)}


def _exchanges(
    task: Task, repeat: int, replay: CellReplay
) -> Iterator[tuple[str, Request, Attempt, Mapping[str, object]]]:
    """Yields a sample for every reply to the cell's calls, and for the fault of any call that ended in one."""
    counted = {outcome.call: outcome.reply for outcome in replay.history}
    for number, call in enumerate(dict.fromkeys([*counted, *replay.unfinished_round]), 1):
        attempts = replay.attempts_at(call)
        kept = [attempt for attempt in attempts if attempt.reply or attempt is attempts[-1]]
        for index, attempt in enumerate(kept):
            metadata = {
                "task": task.id,
                "repeat": repeat,
                "pass": call.draw.pass_,
                "step": call.step,
                "shown": list(call.shown),
                "ask": attempt.ask,
                "counted": attempt.reply is not None and attempt.reply is counted.get(call),
                "problem": replay.read(call, attempt.reply).problem if attempt.reply else None,
                "sent": attempt.reply.sent if attempt.reply else {},
                **(asdict(call.part) if call.part else {}),
            }
            name = f"{file_stem(task.id)}-call{number:03}" + (f"-ask{index + 1}" if index else "")
            turns = _re_asked(replay, call, kept[:index]) if attempt.ask > 1 else (call.prompt,)
            yield name, Request(call, turns), attempt, metadata


def _re_asked(replay: CellReplay, call: Call, earlier: Sequence[Attempt]) -> tuple[str, ...]:
    """Returns the conversation that was due when the call had only its `earlier` replies."""
    replies = [(attempt.ask, attempt.reply) for attempt in earlier if attempt.reply]
    due = replay.after(call, replies)
    # A reader that has improved since finds no problem to name.
    return due.request.turns if isinstance(due, Ask) else (call.prompt,)
