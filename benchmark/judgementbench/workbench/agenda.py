"""The discussion agenda, and settling an item."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from judgementbench.core.errors import InputError
from judgementbench.core.records import Item, Task
from judgementbench.grading.discussion import AgendaItem, needs_discussion
from judgementbench.grading.settlement import MovedScore, known_grades, moved_scores, refuse_slip, settle
from judgementbench.tables.columns import column_value
from judgementbench.workbench.items import GradedItem, graded_item
from judgementbench.workbench.state import OpenSplit, Workbench


class UnusualGradeError(InputError):
    """The grade can be recorded, once it is confirmed."""


@dataclass(frozen=True)
class AgendaScreen:
    items: Sequence[tuple[AgendaItem, str]]
    """Each with its text."""
    has_two_raters: bool


@dataclass(frozen=True)
class SettleScreen:
    graded: GradedItem
    revision: int
    following: AgendaItem | None
    """The next on the agenda."""


@dataclass(frozen=True)
class Recorded:
    before: dict[str, Any] = field(repr=False)
    """What to settle, to undo it."""
    revision: int
    """The item's, as this left it."""
    moved: Sequence[MovedScore] | None
    """By entry's name. None on the holdout, where seeing them is a look."""


def agenda_screen(split: OpenSplit) -> AgendaScreen:
    split.require("gold")
    items = [(topic, split.tasks[topic.task].texts[topic.item]) for topic in _on_agenda(split, split.by_priority)]
    return AgendaScreen(items, any(len(split.gold(task).grades) > 1 for task in split.tasks))


def settle_screen(split: OpenSplit, task: Task, item: Item) -> SettleScreen:
    place = [(topic.task, topic.item) for topic in split.by_priority].index((task.id, item.id))
    following = next(_on_agenda(split, split.by_priority[place + 1 :]), None)
    return SettleScreen(graded_item(split, task, item), revision(split, task, item), following)


def revision(split: OpenSplit, task: Task, item: Item) -> int:
    """How many changes the item's settlement has had. A form names the revision that it was filled in from."""
    return sum(change.item == item.id and change.what in ("gold", "severe") for change in split.gold(task.id).history)


def typed_grade(split: OpenSplit, task: Task, text: str, *, is_confirmed: bool) -> float:
    grade, gold = float(column_value("gold", text)), split.gold(task.id)
    refuse_slip(grade, gold)
    known = known_grades(gold)
    if known and not is_confirmed and not min(known) <= grade <= max(known):
        span = f"{min(known):g} to {max(known):g}"
        raise UnusualGradeError(f"{grade:g} is outside the range of this task's grades, {span}.")
    return grade


def settle_item(workbench: Workbench, split: OpenSplit, task: Task, item: Item, agreed: dict[str, Any]) -> Recorded:
    """Record `agreed`, which holds columns of `gold.csv`."""
    before = {column: getattr(split.gold(task.id).settlement(item.id), column) for column in agreed}
    scores = _scores(split) if split.name == "dev" else None
    settle(split.vault, task, item.id, agreed)
    now = workbench.dev() if split.name == "dev" else workbench.holdout()
    return Recorded(before, revision(now, task, item), None if scores is None else moved_scores(scores, _scores(now)))


def _on_agenda(split: OpenSplit, topics: Iterable[AgendaItem]) -> Iterator[AgendaItem]:
    return (topic for topic in topics if needs_discussion(topic, split.gold(topic.task)))


def _scores(split: OpenSplit) -> dict[str, float]:
    return {row.name: row.score for row in split.board.rows}
