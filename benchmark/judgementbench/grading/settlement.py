"""Settles items, withdraws raters and lists gold's history, and says how each change moves the scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import SkipValidation

from judgementbench.core.arguments import Names, SomeNames, checked
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.phrases import listed
from judgementbench.core.records import GroupRuling, SplitChoice, Task
from judgementbench.core.results import JSON_INLINE, NOT_IN_JSON, Result
from judgementbench.grading.packets import rater_names
from judgementbench.store.gold import Gold, GoldChange
from judgementbench.store.gold_log import load_gold, load_log, save_gold
from judgementbench.store.gold_records import Key
from judgementbench.store.lessons import current_lesson_ids
from judgementbench.store.session import Session, one_task, open_vault, selected_tasks
from judgementbench.store.tasks import Selection
from judgementbench.store.transaction import transaction
from judgementbench.store.vault import Vault
from judgementbench.tables.columns import column_value, quoted
from judgementbench.tables.stray_numbers import strays_among

_ROUNDING = 1e-9


@dataclass(frozen=True)
class MovedScore:
    entry: str
    before: float
    after: float


def moved_scores(before: Mapping[str, float], after: Mapping[str, float]) -> list[MovedScore]:
    return [
        MovedScore(entry, score, after[entry])
        for entry, score in before.items()
        if entry in after and abs(after[entry] - score) > _ROUNDING
    ]


class ScoreWatch:
    """The dev scores from before a change to gold. It leaves out the holdout, whose scores are seen only on purpose."""

    def __init__(self, vault: Vault, *, enabled: bool = True) -> None:
        self._vault = vault
        self._before = self._scores() if enabled else {}

    @property
    def has_scores(self) -> bool:
        return bool(self._before)

    def moved(self) -> list[MovedScore]:
        return moved_scores(self._before, self._scores() if self._before else {})

    def _scores(self) -> dict[str, float]:
        if not any((self._vault.workspace.root / "runs").rglob("*.age")):
            return {}
        # Scoring is slow to load, and a workspace that is still being built needs none.
        from judgementbench.scoring.results import load_results
        from judgementbench.scoring.view import view_of

        results = load_results(self._vault, Selection(), purpose="a change to gold")
        return {str(row.entry): row.score for row in view_of(results).rows}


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
    """Returns the grades that show a task's scale: its raters', and its settled or imported ones."""
    return [*gold.all_grades, *(settled.gold for settled in gold.settled.values() if settled.gold is not None)]


def refuse_slip(agreed: float, gold: Gold) -> None:
    """Raises if a grade looks like a typing error: by the scale that raters were given, or else by the known grades."""
    grades, doubt = known_grades(gold), None
    if ends := [end for packet in gold.packets for end in packet.scale]:
        low, high = min(ends + grades), max(ends + grades)
        doubt = None if low <= agreed <= high else f"outside this task's scale, {low:g} to {high:g}"
    elif agreed not in grades and agreed in strays_among([agreed, *grades]):
        doubt = "far from this task's grades"
    if doubt:
        raise InputError(f"{agreed:g} is {doubt}. If it is right, import it in a gold.csv.")


@dataclass(frozen=True)
class Settled(Result):
    task: str
    item: str
    moved: Sequence[MovedScore]
    had_scores: bool = field(metadata=NOT_IN_JSON)
    """Whether there was any dev score that could have moved."""
    gold: float | None = field(metadata=NOT_IN_JSON)
    is_settled: bool = field(metadata=NOT_IN_JSON)
    """Whether `gold` was settled, and is not the panel's mean."""
    severe: bool | None = field(metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class Withdrawn(Result):
    withdrawn: dict[str, int]
    """The number of grades, by rater."""
    moved: Sequence[MovedScore]
    had_scores: bool = field(metadata=NOT_IN_JSON)
    """Whether there was any dev score that could have moved."""


@dataclass(frozen=True)
class HistoryRow:
    task: str
    change: GoldChange = field(metadata=JSON_INLINE)


@dataclass(frozen=True)
class GoldHistory(Result):
    changes: Sequence[HistoryRow]


@checked
def gold_settle(
    session: Session,
    /,
    task: str,
    item: str,
    *,
    gold: SkipValidation[float | str | None] = None,
    severe: bool | None = None,
    split: SplitChoice = "dev",
) -> Settled:
    """Records what discussion agreed. A `gold` of "" goes back to the panel's mean. First grades are always kept."""
    agreed = _agreed_columns(gold, severe)
    vault = open_vault(session)
    stored = one_task(vault, task, split)
    if agreed.get("gold") is not None:
        refuse_slip(agreed["gold"], load_gold(vault, stored.id))
    watch = ScoreWatch(vault, enabled=stored.split == "dev")
    settle(vault, stored, item, agreed)
    now = load_gold(vault, stored.id)
    return Settled(
        stored.id,
        item,
        moved=watch.moved(),
        had_scores=watch.has_scores,
        gold=now.by_item(stored).get(item),
        is_settled=now.settlement(item).gold is not None,
        severe=now.settlement(item).severe,
    )


def _agreed_columns(gold: float | str | None, severe: bool | None) -> dict[str, Any]:
    """Returns what was agreed as the columns of `gold.csv`."""
    agreed: dict[str, Any] = {}
    if gold is not None:
        agreed["gold"] = None if gold == "" else column_value("gold", str(gold))
    if severe is not None:
        agreed["severe"] = column_value("severe", str(severe))
    if not agreed:
        raise InputError("There is nothing to record. Give --gold GRADE, --severe or --not-severe.")
    return agreed


@checked
def gold_withdraw(
    session: Session,
    /,
    raters: SomeNames,
    *,
    groups: GroupRuling | None = None,
    tasks: Names | None = None,
    split: SplitChoice = "all",
) -> Withdrawn:
    """Takes raters' grades, flaw marks and comments out of gold. The grades stay in its history."""
    # numpy is slow to load, and most gold commands need none.
    from judgementbench.grading.rulings import with_group_rulings

    vault = open_vault(session)
    selected = selected_tasks(session, vault, tasks, split, with_retired=True)
    watch = ScoreWatch(vault)
    counts = dict.fromkeys(rater_names(raters), 0)
    with transaction(vault) as change:
        logs = [load_log(vault, task.id) for task in selected]
        known = {rater for log in logs for rater in (*log.as_given.grades, *log.as_given.remarks)}
        for rater in counts:
            if rater not in known:
                raise InputError(f'"{rater}" has graded none of these tasks.{suggestion(rater, known)}')
            counts[rater] = sum(len(log.as_given.grades.get(rater, {})) for log in logs)
        changed = []
        for task, log in zip(selected, logs, strict=True):
            grades = {rater: given for rater, given in log.as_given.grades.items() if rater not in counts}
            remarks = {rater: made for rater, made in log.as_given.remarks.items() if rater not in counts}
            if (gold := replace(log.as_given, grades=grades, remarks=remarks)) != log.as_given:
                changed.append((task, gold))
        # Without this rater, the rest may fall into groups that share no item, which needs a ruling.
        golds = with_group_rulings(changed, groups)
        for log in logs:
            save_gold(change, log, golds.get(log.task, log.as_given))
    if lessons := current_lesson_ids(vault):
        session.hooks.notify(
            f"A lesson keeps their grades and comments until `jb learn` makes it again: {listed(lessons)}."
        )
    return Withdrawn(counts, watch.moved(), watch.has_scores)


@checked
def gold_history(session: Session, /, *, tasks: Names | None = None, split: SplitChoice = "dev") -> GoldHistory:
    """Returns every change to a grade or to what was settled, oldest first."""
    vault = open_vault(session)
    selected = selected_tasks(session, vault, tasks, split, with_retired=True)
    rows = [HistoryRow(task.id, change) for task in selected for change in load_gold(vault, task.id).history]
    return GoldHistory(sorted(rows, key=lambda row: row.change.time))
