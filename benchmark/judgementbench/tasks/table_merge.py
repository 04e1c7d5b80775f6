"""Merges tables into a workspace, all or nothing. A row adds to what is stored, or replaces its counterpart."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from unicodedata import normalize

from judgementbench.core.errors import suggestion, warn
from judgementbench.core.hashing import digest
from judgementbench.core.names import ModelKind
from judgementbench.core.phrases import listed
from judgementbench.core.records import Entry, Item, Task
from judgementbench.core.results import JSON_IF_PRESENT, NOT_IN_JSON, Result
from judgementbench.grading.rulings import Panel, with_group_rulings, with_rater_rulings
from judgementbench.grading.settlement import MovedScore
from judgementbench.running.call_results import ImportedResults
from judgementbench.running.cell_reader import CellReader
from judgementbench.store.gold import Gold, Settlement
from judgementbench.store.gold_log import GoldLog, load_log, save_gold
from judgementbench.store.gold_records import Key, Kind, gold_from, values_of
from judgementbench.store.tasks import (
    EVERY_TASK,
    IMPORTED_SCORES,
    ImportedCell,
    ImportedScores,
    load_imported_scores,
    load_tasks,
    text_digest,
)
from judgementbench.store.transaction import transaction
from judgementbench.store.vault import Envelope, Vault
from judgementbench.tables.columns import GOLD, GRADES, ITEMS, JUDGES, TABLES, TASKS, Intent, Table, quoted
from judgementbench.tables.sheets import Row, Sheet
from judgementbench.tasks.edits import ConfirmStale, store_tasks
from judgementbench.tasks.import_checks import Reverts, UnusedScores, refuse_strays, unused_scores
from judgementbench.tasks.item_identity import as_cosmetic, new_answers, with_known_ids, without_undone_edits
from judgementbench.tasks.listing import ItemFlag, flag_items

_SETTLED_KINDS: dict[str, Kind] = {"gold": "gold", "severe": "severe", "rank_low": "ranks"}

_Tally = defaultdict[str, Counter[str]]
"""By table: how many rows were "new", "changed" or "unchanged"."""


@dataclass(frozen=True)
class RowCounts:
    new: int
    changed: int
    unchanged: int


@dataclass(frozen=True)
class Imported(Result):
    tables: dict[str, RowCounts]
    edited_tasks: Sequence[str]
    """The tasks that are new, or that a judge would now see differently."""
    moved: Sequence[MovedScore]
    had_scores: bool = field(metadata=NOT_IN_JSON)
    """Whether there was any dev score that could have moved."""
    unused_scores: Sequence[UnusedScores]
    flags: Sequence[ItemFlag] = field(metadata=NOT_IN_JSON)
    similar_names: Sequence[Sequence[str]] = field(metadata=NOT_IN_JSON)
    """Task ids or raters that differ only in case or punctuation. They are kept apart."""
    results: ImportedResults | None = field(default=None, metadata=JSON_IF_PRESENT)
    """What came of the files that answer exported calls, if there were any."""
    cosmetic_edits: int = field(default=0, repr=False, metadata=NOT_IN_JSON)


def import_sheets(
    vault: Vault,
    sheets: Sequence[Sheet],
    intent: Intent | None = None,
    confirm_stale: ConfirmStale | None = None,
    given_at: Mapping[str, Mapping[Key, int]] | None = None,
) -> Imported:
    """Seals the sheets' rows, if every one is sound. No file is rewritten unless it changes.

    `given_at` says, by task, when raters gave the values that come from their saves. The result's `moved` and
    `had_scores` are left for the caller to fill in.
    """
    tally, intent, given_at = _Tally(Counter), intent or Intent(), given_at or {}
    log_of, scores_of = cache(partial(load_log, vault)), cache(partial(load_imported_scores, vault))

    def has_gold(task: str, item: str) -> bool:
        # A key without gold access cannot tell.
        return not vault.has("gold") or item in log_of(task).items

    with transaction(vault) as change:
        stored = {task.id: task for task in load_tasks(vault, EVERY_TASK)}
        sheets = with_known_ids(sheets, stored, intent)
        rows = {table: _distinct_rows(table, sheets) for table in TABLES}
        refuse_strays(rows, lambda task: log_of(task).as_given, scores_of, intent.scale)
        afresh = new_answers(rows[ITEMS], stored, has_gold, intent)
        reverts = Reverts(stored, log_of if vault.has("gold") else GoldLog, scores_of, given_at, afresh)
        rows = reverts.resolved(rows, intent.revert)
        tasks = _merge_tasks(stored, rows[TASKS], rows[ITEMS], tally)
        cosmetic_edits = 0
        if intent.keep_replies:
            tasks = as_cosmetic(stored, tasks, vault.user_name)
            cosmetic_edits = sum(
                len(tasks[name].cosmetic_edits) - len(old.cosmetic_edits) for name, old in stored.items()
            )
        else:
            tasks |= {
                name: without_undone_edits(old, tasks[name]) for name, old in stored.items() if old.cosmetic_edits
            }
        grades, settled, scores = (_by_task(rows[table], tasks) for table in (GRADES, GOLD, JUDGES))
        emptied = {name for name, _ in afresh}
        logs = {name: log_of(name) for name in tasks if grades[name] or settled[name] or name in emptied}
        golds = {
            name: _merge_gold(_without_items(log.as_given, afresh), grades[name], settled[name], tally)
            for name, log in logs.items()
        }
        panels = [Panel(tasks[name], golds[name], log.as_given) for name, log in logs.items() if grades[name]]
        golds |= _ruled(panels, intent, map(log_of, stored))
        bundles: dict[Path, Envelope] = {}
        for name, task in tasks.items():
            if scores[name]:
                old_scores = scores_of(name)
                if (recorded := _merge_scores(old_scores, task, scores[name], tally)) != old_scores:
                    bundles |= IMPORTED_SCORES.pack(vault, recorded)
        refilled = {(row["task"], Entry(row["model"], row["scaffold"])) for row in rows[JUDGES]}
        store_tasks(change, [(stored.get(name), task) for name, task in tasks.items()], confirm_stale, refilled)
        change.seal(bundles)
        for name, gold in golds.items():
            save_gold(change, logs[name], gold, _stated(grades[name], settled[name]), given_at.get(name))
    raters = {row["rater"] for row in rows[GRADES]}.union(*(log.as_given.grades for log in logs.values()))
    cells = CellReader(vault).cells([task for task in tasks.values() if scores[task.id]])
    edited = [
        task for name, task in tasks.items() if name not in stored or task.fingerprint != stored[name].fingerprint
    ]
    passed_over = {heading for sheet in sheets for heading in sheet.other_headings}
    for rater in sorted(passed_over & raters - {row["rater"] for row in rows[GRADES]}):
        warn(
            f"the column {quoted(rater)} is not read now, but grades under that name are still in gold. To take them "
            f"out, use `jb gold withdraw --rater {quoted(rater)}`."
        )
    return Imported(
        tables={name: RowCounts(count["new"], count["changed"], count["unchanged"]) for name, count in tally.items()},
        edited_tasks=[task.id for task in edited],
        moved=[],
        had_scores=False,
        unused_scores=[unused for name in cells for unused in unused_scores(cells[name], scores[name])],
        flags=[flag for task in edited for flag in flag_items(task)],
        similar_names=_alike(tasks) + _alike(raters),
        cosmetic_edits=cosmetic_edits,
    )


def graded_tasks_in(sheets: Sequence[Sheet]) -> list[tuple[Task, Gold]]:
    """Returns what an import into an empty workspace would store, and stores nothing."""
    rows, tally = {table: _distinct_rows(table, sheets) for table in TABLES}, _Tally(Counter)
    tasks = _merge_tasks({}, rows[TASKS], rows[ITEMS], tally)
    grades, settled = (_by_task(rows[table], tasks) for table in (GRADES, GOLD))
    return [(task, _merge_gold(Gold(name), grades[name], settled[name], tally)) for name, task in tasks.items()]


def _distinct_rows(table: Table, sheets: Iterable[Sheet]) -> list[Row]:
    """Returns a table's rows from every sheet. A row may be repeated, but not contradicted."""
    distinct: dict[tuple[Any, ...], Row] = {}
    for row in (row for sheet in sheets if table in sheet.tables for row in sheet.rows):
        key = tuple(row[column] for column in table.key)
        first = distinct.setdefault(key, row)
        if first is not row:
            for column, value in row.pick(table.required + table.optional).items():
                if first.cells.setdefault(column, value) != value:
                    raise row.error(
                        f"it gives another {column} than {first.place}, for the same {listed(table.key, 5)}."
                    )
    return list(distinct.values())


def _merge_tasks(stored: dict[str, Task], prompts: list[Row], items: list[Row], tally: _Tally) -> dict[str, Task]:
    tasks = dict(stored)
    for row in prompts:
        old = stored.get(row["task"])
        # A blank split leaves a task where it is: no holdout task moves to dev by omission.
        split = row.cells.get("split") or (old.split if old else "dev")
        new = replace(old or Task(row["task"], ""), **row.pick(["prompt", "corrected_prompt", "rubric"]), split=split)
        tasks[new.id] = new
        _count(tally, TASKS, old, new)
    for name, rows in _by_task(items, tasks, items_exist=False).items():
        by_id = {item.id: item for item in tasks[name].items}
        for row in rows:
            old_item = by_id.get(row["item"])
            by_id[row["item"]] = replace(old_item or Item(row["item"], ""), **row.pick(["text", "generator"]))
            _count(tally, ITEMS, old_item, by_id[row["item"]])
        tasks[name] = replace(tasks[name], items=tuple(by_id.values()))
    return tasks


def _by_task(rows: list[Row], tasks: dict[str, Task], *, items_exist: bool = True) -> defaultdict[str, list[Row]]:
    by_task = defaultdict(list)
    for row in rows:
        task = tasks.get(row["task"])
        if task is None:
            hint = suggestion(row["task"], tasks) or " Import a tasks.csv that has it, before or with this file."
            raise row.error(f"there is no task {quoted(row['task'])}.{hint}")
        if items_exist and row["item"] not in task.texts:
            hint = suggestion(row["item"], task.texts) or " Import an items.csv that has it, before or with this file."
            raise row.error(f'item {quoted(row["item"])} is not in task "{task.id}".{hint}')
        by_task[task.id].append(row)
    return by_task


def _without_items(gold: Gold, items: Collection[tuple[str, str]]) -> Gold:
    """Returns the gold without the grades, remarks and settled values of `items`, each a task and an id."""
    if not items:
        return gold
    kept = {key: value for key, value in values_of(gold).items() if (gold.task, key.item) not in items}
    return replace(gold_from(gold.task, kept), packets=gold.packets)


def _ruled(panels: Sequence[Panel], intent: Intent, every_log: Iterable[GoldLog]) -> dict[str, Gold]:
    if not (panels or intent.rulings):
        return {}
    earlier = {rater: ruling for log in every_log for rater, ruling in log.as_given.rulings.items()}
    golds = with_rater_rulings(panels, intent, earlier)
    return with_group_rulings([(panel.task, golds[panel.task.id]) for panel in panels], intent.groups)


def _merge_gold(old: Gold, grade_rows: list[Row], gold_rows: list[Row], tally: _Tally) -> Gold:
    grades = defaultdict(dict, {rater: dict(given) for rater, given in old.grades.items()})
    remarks = defaultdict(dict, {rater: dict(made) for rater, made in old.remarks.items()})
    for row in grade_rows:
        rater, item = row["rater"], row["item"]
        if "grade" in row.cells:
            _count(tally, GRADES, _put(grades[rater], item, row["grade"]), row["grade"])
        remark = replace(old.remark(rater, item), **row.pick(GRADES.optional))
        _put(remarks[rater], item, remark if remark.flaw or remark.comment else None)
    settled = dict(old.settled)
    for row in gold_rows:
        merged = replace(old.settlement(row["item"]), **row.pick(GOLD.optional))
        if (merged.rank_low is None) != (merged.rank_high is None) or (merged.rank_low or 0) > (merged.rank_high or 0):
            raise row.error("rank_low and rank_high go together, and rank_low cannot be the greater.")
        new = None if merged == Settlement() else merged
        _count(tally, GOLD, _put(settled, row["item"], new), new)
    return replace(
        old,
        grades={rater: given for rater, given in grades.items() if given},
        remarks={rater: made for rater, made in remarks.items() if made},
        settled=settled,
    )


def _stated(grade_rows: list[Row], gold_rows: list[Row]) -> set[Key]:
    """Returns the keys of the values that the rows give, whether or not they change them."""
    stated = {Key("grade", row["rater"], row["item"]) for row in grade_rows if "grade" in row.cells}
    for column, kind in _SETTLED_KINDS.items():
        stated |= {Key(kind, "", row["item"]) for row in gold_rows if column in row.cells}
    return stated


def _merge_scores(old: ImportedScores, task: Task, rows: list[Row], tally: _Tally) -> ImportedScores:
    cells = {(cell.entry, cell.repeat): cell for cell in old.cells}
    touched: dict[tuple[Entry, int], dict[str, float]] = {}
    marks: dict[tuple[Entry, int], bool] = {}
    for row in rows:
        if ModelKind.of(row["model"]) in (ModelKind.CONTROL, ModelKind.BLEND) or "@" in row["scaffold"]:
            raise row.error("a model cannot take a control's or a blend's name, and a scaffold's name cannot hold @.")
        key = Entry(row["model"], row["scaffold"]), row["repeat"]
        if key not in touched:
            # Stale scores are not carried into a cell that is about to be marked as fresh.
            touched[key] = dict(cells[key].scores) if key in cells and not cells[key].is_stale(task) else {}
        _count(tally, JUDGES, _put(touched[key], row["item"], row["score"]), row["score"])
        if "saw_grades" in row.cells:
            marks[key] = marks.get(key, False) or bool(row["saw_grades"])
    for key, scores in touched.items():
        old_cell = cells.get(key) or ImportedCell(*key, {}, text_digest(task, ()))
        # An export that comes back beside reworded items brings blanks, or the very scores that went stale.
        is_reworded = old_cell.is_stale(task) and old_cell.scores.keys() <= task.texts.keys()
        if not (is_reworded and scores.items() <= old_cell.scores.items()):
            is_extended = old_cell.scores.items() <= scores.items()
            replaced = old_cell.replaced if is_extended else (*old_cell.replaced, digest(old_cell.scores))
            saw_grades = marks.get(key, old_cell.saw_grades)
            cells[key] = ImportedCell(*key, scores, text_digest(task, scores), saw_grades, replaced)
    return ImportedScores(task.id, tuple(cells[key] for key in sorted(cells)))


def _count(tally: _Tally, table: Table, old: object, new: object) -> None:
    if old is not None or new is not None:
        tally[table.name]["unchanged" if old == new else "new" if old is None else "changed"] += 1


def _put(values: dict[str, Any], key: str, value: object) -> object:
    """Stores a value, or withdraws the old one if it is None. Returns the old one."""
    old = values.get(key)
    if value is None:
        values.pop(key, None)
    else:
        values[key] = value
    return old


def _alike(names: Iterable[str]) -> list[list[str]]:
    by_folded = defaultdict(list)
    for name in sorted(names):
        by_folded[re.sub(r"[\W_]+", " ", normalize("NFKC", name).casefold()).strip() or name].append(name)
    return [group for group in by_folded.values() if len(group) > 1]
