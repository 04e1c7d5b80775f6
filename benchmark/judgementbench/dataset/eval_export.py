"""Writing out what each judge was asked and what it answered, in plain text, on purpose.

The journal holds no prompts. They come from replaying each cell again, so a stale cell has no transcript.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from judgementbench.cells.reader import CellReader
from judgementbench.core.errors import InputError
from judgementbench.core.records import Call, Request, Task
from judgementbench.core.workspace import file_stem
from judgementbench.providers.eval_logs import EvalArchive, Exchange
from judgementbench.scaffolds.replay import Ask, Replay
from judgementbench.store import Vault
from judgementbench.store.gitignore import write_plain_text
from judgementbench.store.journal import Attempt, Journal


def export_transcripts(
    vault: Vault, tasks: Sequence[Task], folder: Path, *, overwrite: bool, with_grades: bool
) -> dict[str, int]:
    """Write a log for each entry that only its owner can read. Returns the number of samples in each."""
    reader = CellReader(vault)
    logs: dict[str, EvalArchive] = {}
    for task in tasks:
        for cell, replay, journal in reader.replays(task):
            if cell.saw_grades and not with_grades:
                raise InputError(
                    f"The transcripts of {cell.entry} reveal dev tasks' grades, so nothing was written. To allow "
                    "that, add --with-grades."
                )
            name = f"{file_stem(str(cell.entry))}.eval"
            for exchange in _exchanges(task, cell.repeat, replay, journal):
                if name not in logs:
                    if (folder / name).exists() and not overwrite:
                        raise InputError(f"{folder} already holds {name}. Choose another folder, or add --overwrite.")
                    logs[name] = EvalArchive(cell.entry, journal.model)
                logs[name].add(exchange)
    if not logs:
        raise InputError(
            "These tasks have no transcripts: controls, imported scores and stale cells have none. See `jb status`."
        )
    write_plain_text({folder / name: log.finish() for name, log in logs.items()})
    return {name: len(logs[name]) for name in sorted(logs)}


def _exchanges(task: Task, repeat: int, replay: Replay, journal: Journal) -> Iterator[Exchange]:
    """Every reply to the cell's calls, and the fault of any call that ended in one."""
    counted = {outcome.call: outcome.reply for outcome in replay.history}
    for number, call in enumerate(dict.fromkeys([*counted, *replay.unfinished_round]), 1):
        attempts = journal.attempts_at(call)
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
            }
            name = f"{file_stem(task.id)}-call{number:03}" + (f"-ask{index + 1}" if index else "")
            turns = _re_asked(task, replay, call, kept[:index]) if attempt.ask > 1 else (call.prompt,)
            yield Exchange(name, Request(call, turns), attempt, metadata)


def _re_asked(task: Task, replay: Replay, call: Call, earlier: Sequence[Attempt]) -> tuple[str, ...]:
    """The conversation that was due when the call had only its `earlier` replies."""
    replies = [(attempt.ask, attempt.reply) for attempt in earlier if attempt.reply]
    due = Replay(replay.planner, task, call.draw.repeat, lambda _: replies).examine(call)
    # A reader that has improved since finds no problem to name.
    return due.request.turns if isinstance(due, Ask) else (call.prompt,)
