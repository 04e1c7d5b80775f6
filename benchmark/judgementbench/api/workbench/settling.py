"""The discussion agenda, and settling an item."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgementbench.api.arguments import column_value
from judgementbench.api.gold import agreed_columns
from judgementbench.api.score_changes import MovedScore, moved_scores
from judgementbench.api.workbench.items import GradedItem, graded_item
from judgementbench.api.workbench.open_split import OpenSplit
from judgementbench.api.workbench.workbench import Workbench
from judgementbench.core.records import Item, Task
from judgementbench.grading.discussion import AgendaItem
from judgementbench.grading.settling import settle


@dataclass(frozen=True)
class AgendaScreen:
    items: Sequence[tuple[AgendaItem, str]]
    """Each with its text."""
    has_two_raters: bool


@dataclass(frozen=True)
class SettleScreen:
    graded: GradedItem
    following: AgendaItem | None
    """The next on the agenda."""


def agenda_screen(split: OpenSplit) -> AgendaScreen:
    split.require("gold")
    items = [(topic, split.tasks[topic.task].texts[topic.item]) for topic in split.agenda]
    return AgendaScreen(items, any(len(split.gold(task).grades) > 1 for task in split.tasks))


def settle_screen(split: OpenSplit, task: Task, item: Item) -> SettleScreen:
    """One that is no longer on the agenda is followed by the agenda's first."""
    places = [place for place, topic in enumerate(split.agenda) if (topic.task, topic.item) == (task.id, item.id)]
    rest = split.agenda[places[0] + 1 :] if places else split.agenda
    return SettleScreen(graded_item(split, task, item), rest[0] if rest else None)


def doubt_about(split: OpenSplit, task: Task, gold: str) -> str | None:
    """Why a typed grade should be confirmed before it is recorded, if it should."""
    grade, given = column_value("gold", gold), split.gold(task.id).all_grades
    if not given or min(given) <= grade <= max(given):
        return None
    return f"{grade:g} is outside the range of this task's grades, {min(given):g} to {max(given):g}."


def settle_item(
    workbench: Workbench, split: OpenSplit, task: Task, item: Item, gold: str | None, severe: bool | None
) -> list[MovedScore] | None:
    """As `gold_settle`. It gives the scores that moved, by entry's name; or None on the holdout, as that is a look."""
    split.require("gold")
    agreed = agreed_columns(gold, severe)
    before = _scores(split) if split.name == "dev" else None
    settle(split.vault, task, item.id, agreed)
    return None if before is None else moved_scores(before, _scores(workbench.dev()))


def _scores(split: OpenSplit) -> dict[str, float]:
    return {row.name: row.score for row in split.board.rows}
