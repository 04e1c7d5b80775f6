"""Collecting grades, and settling disagreements."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from judgementbench.api.arguments import (
    Names,
    PathLike,
    check_choice,
    check_count,
    check_flag,
    check_name,
    column_value,
    expecting,
    names_in,
    path_in,
)
from judgementbench.api.choices import GroupRuling, SplitChoice
from judgementbench.api.score_changes import MovedScore, ScoreWatch
from judgementbench.api.session import Session, one_task, open_vault, selected_tasks
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import listed
from judgementbench.core.records import Task
from judgementbench.core.result import JSON_IF_PRESENT, JSON_INLINE, NOT_IN_JSON, Result
from judgementbench.core.text import encodable
from judgementbench.grading.assignment import Sharing
from judgementbench.grading.discussion import AgendaItem, RaterStatus, agenda, rater_statuses
from judgementbench.grading.packets import PacketFile, PacketOptions, issue_packets
from judgementbench.grading.settling import refuse_slip, settle
from judgementbench.grading.withdrawing import withdraw
from judgementbench.stats.metrics import Compressed
from judgementbench.store.gold import Clash, Gold, GoldChange, load_gold, load_log
from judgementbench.store.lessons import current_lesson_ids

MAX_NOTE = 20_000
_USUAL_SCALE = (0, 10)


@dataclass(frozen=True)
class Packets(Result):
    packets: Sequence[PacketFile]


@dataclass(frozen=True)
class GoldStatus(Result):
    raters: Sequence[RaterStatus]
    items: dict[str, int]
    """By task."""
    raters_by_task: dict[str, int] = field(metadata=NOT_IN_JSON)
    clashes: Sequence[Clash] = ()


@dataclass(frozen=True)
class Disagreement(AgendaItem):
    text: str | None = field(default=None, repr=False, metadata=JSON_IF_PRESENT)
    comments: dict[str, str] | None = field(default=None, repr=False, metadata=JSON_IF_PRESENT)
    """By rater. This and `text` are None unless they were asked for."""


@dataclass(frozen=True)
class Agenda(Result):
    agenda: Sequence[Disagreement]
    not_shown: int = field(metadata=NOT_IN_JSON)
    has_two_raters: bool = field(metadata=NOT_IN_JSON)
    """On any task."""


@dataclass(frozen=True)
class Settled(Result):
    task: str
    item: str
    moved: Sequence[MovedScore]
    had_scores: bool = field(metadata=NOT_IN_JSON)
    """Whether there was any dev score that could have moved."""
    gold: float | None = field(metadata=NOT_IN_JSON)
    is_settled: bool = field(metadata=NOT_IN_JSON)
    """False if `gold` is the panel's mean."""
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


def gold_packet(
    session: Session,
    /,
    raters: Names,
    *,
    out: PathLike | None = None,
    scale: tuple[int, int] | None = None,
    spreadsheet: bool = False,
    note: str | None = None,
    per_item: int | None = None,
    best: int | None = None,
    tasks: Names | None = None,
    split: SplitChoice = "dev",
) -> Packets:
    """Write a file for each rater, with the items that they have not graded. Its passphrase is given only now.

    `scale` is 0 to 10 by default.
    `note` is shown to them first. The default is the workspace's `note`. `per_item` shares the items out, so that
    each ends with that many grades. `best` asks only about that many of each task's items, those with the highest gold.
    """
    check_flag("spreadsheet", spreadsheet)
    for argument, count in (("per_item", per_item), ("best", best)):
        if count is not None:
            check_count(argument, count)
    with expecting("scale", "two whole numbers"):
        low, high = map(operator.index, _USUAL_SCALE if scale is None else scale)
    vault = open_vault(session)
    folder = vault.workspace.root / "reports" / "packets" if out is None else path_in("out", out)
    names = _rater_names(raters)
    selected = selected_tasks(session, vault, tasks, split)
    shown_note = vault.workspace.config.note if note is None else _note(note)
    options = PacketOptions(
        folder, (low, high), shown_note, Sharing(per_item, best), as_sheet=spreadsheet, is_scale_given=scale is not None
    )
    packets = issue_packets(vault, selected, names, options)
    if shown_note and note is None:
        session.hooks.notify("Raters will see the workspace's note. --note gives them another, or none.")
    if idle := set(names) - {packet.rater for packet in packets}:
        session.hooks.notify(f"No packet for {listed(sorted(idle))}, as no item is left for them.")
    if repeated := [packet.rater for packet in packets if packet.sent_before == packet.items]:
        session.hooks.notify(
            f"Nothing is new for {listed(repeated, len(repeated))}, who can go on with what they have."
        )
    return Packets(packets)


def gold_status(session: Session, /, *, tasks: Names | None = None, split: SplitChoice = "dev") -> GoldStatus:
    """Who has graded what, how well each agrees with the rest, and what colleagues have set differently."""
    vault = open_vault(session)
    logs = [(task, load_log(vault, task.id)) for task in selected_tasks(session, vault, tasks, split)]
    graded = [(task, log.gold) for task, log in logs]
    return GoldStatus(
        rater_statuses(graded),
        {task.id: len(task.items) for task, _ in graded},
        {task.id: len(gold.grades) for task, gold in graded},
        [clash for task, log in logs for clash in log.clashes if clash.item in task.texts],
    )


def gold_agenda(
    session: Session, /, *, top: int = 10, reveal: bool = False, tasks: Names | None = None, split: SplitChoice = "dev"
) -> Agenda:
    """The items most worth discussing. `reveal` adds their text and the raters' comments."""
    check_count("top", top)
    check_flag("reveal", reveal)
    vault = open_vault(session)
    graded = [(task, load_gold(vault, task.id)) for task in selected_tasks(session, vault, tasks, split)]
    by_id = {task.id: (task, gold) for task, gold in graded}
    items = agenda(graded, Compressed(**vault.workspace.config.compression.model_dump()))
    return Agenda(
        [_revealed(item, *by_id[item.task]) if reveal else Disagreement(**vars(item)) for item in items[:top]],
        not_shown=len(items[top:]),
        has_two_raters=any(len(gold.grades) > 1 for _, gold in graded),
    )


def gold_settle(
    session: Session,
    /,
    task: str,
    item: str,
    *,
    gold: float | str | None = None,
    severe: bool | None = None,
    split: SplitChoice = "dev",
) -> Settled:
    """Record what discussion agreed. A `gold` of "" goes back to the panel's mean. First grades are always kept."""
    check_name("item", item)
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
    """As the columns of `gold.csv`."""
    agreed: dict[str, Any] = {}
    if gold is not None:
        agreed["gold"] = None if gold == "" else column_value("gold", str(gold))
    if severe is not None:
        agreed["severe"] = column_value("severe", str(severe))
    if not agreed:
        raise InputError("There is nothing to record. Give --gold GRADE, --severe or --not-severe.")
    return agreed


def gold_withdraw(
    session: Session,
    /,
    raters: Names,
    *,
    groups: GroupRuling | None = None,
    tasks: Names | None = None,
    split: SplitChoice = "all",
) -> Withdrawn:
    """Take raters' grades, flaw marks and comments out of gold. The grades stay in its history."""
    if groups is not None:
        check_choice("groups", groups, GroupRuling)
    vault = open_vault(session)
    selected = selected_tasks(session, vault, tasks, split, with_retired=True)
    watch = ScoreWatch(vault)
    counts = withdraw(vault, selected, _rater_names(raters), groups)
    if counts and (lessons := current_lesson_ids(vault)):
        session.hooks.notify(
            f"A lesson keeps their grades and comments until `jb learn` makes it again: {listed(lessons)}."
        )
    return Withdrawn(counts, watch.moved(), watch.has_scores)


def gold_history(session: Session, /, *, tasks: Names | None = None, split: SplitChoice = "dev") -> GoldHistory:
    """Every change to a grade or to what was settled, oldest first."""
    vault = open_vault(session)
    selected = selected_tasks(session, vault, tasks, split, with_retired=True)
    rows = [HistoryRow(task.id, change) for task in selected for change in load_gold(vault, task.id).history]
    return GoldHistory(sorted(rows, key=lambda row: row.change.time))


def _rater_names(raters: Names) -> list[str]:
    if not (names := names_in("raters", raters)):
        raise InputError("Name at least one rater.")
    return list(dict.fromkeys(column_value("rater", name) for name in names))


def _note(note: str) -> str:
    if not isinstance(note, str) or len(note) > MAX_NOTE:
        raise InputError(f"The note must be a string of at most {MAX_NOTE:,} characters.")
    return encodable(note)


def _revealed(item: AgendaItem, task: Task, gold: Gold) -> Disagreement:
    return Disagreement(**vars(item), text=task.texts[item.item], comments=gold.comments_on(item.item))
