"""Items beside their grades, scores and replies, for error analysis. All of it is private."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from judgementbench.analysis.disagreements import judged_items
from judgementbench.analysis.graded_task import GradedTask
from judgementbench.analysis.names import find_entry
from judgementbench.api.arguments import EntryNames, Names, entries_in
from judgementbench.api.choices import SplitChoice
from judgementbench.api.scoring import scored
from judgementbench.api.session import Session, open_vault
from judgementbench.cells.reader import CellReader
from judgementbench.cells.transcripts import Transcript
from judgementbench.core.errors import InputError
from judgementbench.core.records import Entry, Reply

_COLUMNS = [
    "entry", "task", "item", "score", "gold", "gap", "prompt", "text", "generator", "grades", "comments", "replies",
]  # fmt: skip


@dataclass(frozen=True)
class ItemReply:
    """A reply that counted, to a call that showed the item."""

    text: str = field(repr=False)
    reasoning: str = field(repr=False)
    position: int
    """The number by which the reply knows the item."""
    shown: tuple[str, ...] = field(repr=False)
    repeat: int
    pass_: int
    step: str


def reveal_items(
    session: Session, /, entries: EntryNames, *, tasks: Names | None = None, split: SplitChoice = "dev"
) -> pd.DataFrame:
    """A row for each entry and each item that has both its score and gold. **It holds private text.**

    `score` is the mean over repeats. `gap` is the score minus gold, each standardised within the task. `grades` and
    `comments` are by rater. `replies` is empty for a control, a blend or imported scores.
    """
    if not (names := entries_in("entries", entries)):
        raise InputError("Name at least one entry.")
    vault = open_vault(session)
    results = scored(session, vault, tasks, split, "compressed", purpose="reveal_items")
    chosen = list(dict.fromkeys(find_entry(results, name) for name in names))
    reader = CellReader(vault)
    rows: list[tuple[object, ...]] = []
    for entry, by_task in reader.transcripts([graded.task for graded in results.graded_tasks], chosen).items():
        for graded in results.graded_tasks:
            replies = _replies_by_item(by_task.get(graded.task.id, ()), reader.replies(graded.task, entry.model))
            rows += _rows(graded, entry, replies)
    return pd.DataFrame(rows, columns=_COLUMNS)


def _replies_by_item(transcripts: Sequence[Transcript], replies: Mapping[str, Reply]) -> dict[str, list[ItemReply]]:
    by_item = defaultdict(list)
    for call in (call for transcript in transcripts for call in transcript.calls):
        reply = replies[call.attempt]
        for position, item in enumerate(call.shown, 1):
            by_item[item].append(
                ItemReply(
                    reply.text, reply.reasoning, position, call.shown, call.draw.repeat, call.draw.pass_, call.step
                )
            )
    return by_item


def _rows(graded: GradedTask, entry: Entry, replies: Mapping[str, list[ItemReply]]) -> Iterator[tuple[object, ...]]:
    task, gold = graded.task, graded.grades
    for judged in sorted(judged_items(graded, [entry]), key=lambda judged: (-judged.gold, judged.item.id)):
        item = judged.item
        grades = {rater: given[item.id] for rater, given in gold.grades.items() if item.id in given}
        yield (
            *(str(entry), task.id, item.id, judged.score, judged.gold, judged.gap),
            *(task.prompt, item.text, item.generator, grades, gold.comments_on(item.id), replies.get(item.id, [])),
        )
