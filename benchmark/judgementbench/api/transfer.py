"""Moving tables into a workspace, and out of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from judgementbench import tables
from judgementbench.api.arguments import (
    Names,
    PathLike,
    check_choice,
    check_flag,
    check_name,
    existing_paths,
    expecting,
    names_in,
    path_in,
)
from judgementbench.api.choices import ChangedText, ExportFormat, GroupRuling, RaterRuling, SplitChoice
from judgementbench.api.columns import Columns, renamed_columns
from judgementbench.api.results_files import seal_results, split_off_results
from judgementbench.api.score_changes import MovedScore, ScoreWatch
from judgementbench.api.session import Session, open_vault, selected_tasks, stale_confirmer
from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.result import JSON_IF_PRESENT, NOT_IN_JSON, Result
from judgementbench.dataset.importing import import_sheets
from judgementbench.dataset.intent import Intent
from judgementbench.dataset.item_checks import ItemFlag, flag_items
from judgementbench.dataset.unused_scores import UnusedScores
from judgementbench.grading.returns import read_with_returns
from judgementbench.runner.deferred.importing import ImportedResults
from judgementbench.store import Vault


@dataclass(frozen=True)
class RowCounts:
    new: int
    changed: int
    unchanged: int


@dataclass(frozen=True)
class Imported(Result):
    tables: dict[str, RowCounts]
    edited_tasks: Sequence[str]
    """Those that are new, or that a judge would now see differently."""
    moved: Sequence[MovedScore]
    had_scores: bool = field(metadata=NOT_IN_JSON)
    """Whether there was any dev score that could have moved."""
    unused_scores: Sequence[UnusedScores]
    flags: Sequence[ItemFlag] = field(metadata=NOT_IN_JSON)
    similar_names: Sequence[Sequence[str]] = field(metadata=NOT_IN_JSON)
    """Task ids or raters that differ only in case or punctuation. They are kept apart."""
    results: ImportedResults | None = field(default=None, metadata=JSON_IF_PRESENT)
    """What came of the files that answer exported calls, if there were any."""


_NO_TABLES = Imported({}, [], [], had_scores=False, unused_scores=[], flags=[], similar_names=[])


@dataclass(frozen=True)
class Exported(Result):
    folder: Path
    rows: dict[str, int] | None = field(default=None, metadata=JSON_IF_PRESENT)
    """By file, for tables."""
    samples: dict[str, int] | None = field(default=None, metadata=JSON_IF_PRESENT)
    """By file, for Inspect logs."""


def import_(
    session: Session,
    /,
    paths: PathLike | Iterable[PathLike],
    *,
    columns: Columns = (),
    ignore_columns: Names = (),
    rater_columns: Names = (),
    missing: Names = (),
    scale: tuple[float, float] | None = None,
    encoding: str | None = None,
    keep_replies: bool = False,
    revert: bool | None = None,
    changed_text: ChangedText | None = None,
    treat_raters: Mapping[str, RaterRuling] | None = None,
    groups: GroupRuling | None = None,
) -> Imported:
    """Seal tables, the grades that raters send back, or the results of exported calls. Repeating it changes nothing.

    Tables and grades are all or nothing. Of results, each sound line is kept, and the others are named.
    `keep_replies` records that any change of wording is cosmetic, so that the replies to the old wording stand.
    The last four answer the questions at which an import stops.
    """
    files = existing_paths("paths", paths)
    if not files:
        raise InputError("Name at least one file or folder to import.")
    check_name("encoding", encoding, optional=True)
    if scale is not None:
        with expecting("scale", "two numbers"):
            low, high = map(float, scale)
        scale = low, high
    options = tables.ReadOptions(
        encoding=encoding,
        renamed=renamed_columns(columns),
        ignored=names_in("ignore_columns", ignore_columns),
        missing=names_in("missing", missing),
        raters=names_in("rater_columns", rater_columns),
    )
    intent = _checked(Intent(scale, keep_replies, revert, changed_text, treat_raters or {}, groups))
    vault = open_vault(session)
    result_files, table_files = split_off_results(files)
    imported = _NO_TABLES
    if table_files:
        imported = _import_tables(session, vault, table_files, options, intent)
    if not result_files:
        return imported
    results = seal_results(session, vault, result_files)
    ways_on = ["", *results.other_models.values()]
    if not (table_files or results.replies or results.faults or results.unchanged):
        raise InputError("No line of these results could be used, so nothing was changed." + "\n".join(ways_on))
    if results.other_models:
        raise JudgementBenchError(
            "Another model's replies were left out, so keep the file. The other lines are sealed." + "\n".join(ways_on)
        )
    return replace(imported, results=results)


def _checked(intent: Intent) -> Intent:
    check_flag("keep_replies", intent.keep_replies)
    check_flag("revert", False if intent.revert is None else intent.revert)
    if intent.changed_text is not None:
        check_choice("changed_text", intent.changed_text, ChangedText)
    if intent.groups is not None:
        check_choice("groups", intent.groups, GroupRuling)
    with expecting("treat_raters", 'a mapping such as {"ada": "reverse"}'):
        rulings = dict(intent.rulings)
    for ruling in rulings.values():
        check_choice("A rater's treatment", ruling, RaterRuling)
    return replace(intent, rulings=rulings)


def _import_tables(
    session: Session, vault: Vault, files: Sequence[Path], options: tables.ReadOptions, intent: Intent
) -> Imported:
    sheets, given_at = read_with_returns(vault, files, options, session.hooks.confirm_raters)
    for sheet in sheets:
        session.hooks.notify(sheet.describe())
    watch = ScoreWatch(vault, enabled=any({tables.GRADES, tables.GOLD} & {*sheet.tables} for sheet in sheets))
    counts = import_sheets(vault, sheets, intent, stale_confirmer(session), given_at)
    if counts.cosmetic_edits:
        session.hooks.notify(
            f"Edits recorded as cosmetic: {counts.cosmetic_edits:,}. Replies to the old wording stand."
        )
    return Imported(
        tables={name: RowCounts(rows["new"], rows["changed"], rows["unchanged"]) for name, rows in counts.rows.items()},
        edited_tasks=[task.id for task in counts.edited],
        moved=watch.moved(),
        had_scores=watch.has_scores,
        unused_scores=counts.unused,
        flags=[flag for task in counts.edited for flag in flag_items(task)],
        similar_names=counts.alike,
    )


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
    """Write the five tables, or an Inspect log of each entry's calls. Either is private data, in plain text.

    The log of an entry that was shown a lesson is refused without `with_grades`.
    """
    check_flag("with_grades", with_grades)
    check_flag("overwrite", overwrite)
    check_choice("format", format, ExportFormat)
    path, vault = path_in("folder", folder), open_vault(session)
    selected = selected_tasks(session, vault, tasks, split)
    # Each format needs a library that is slow to load.
    if format == "eval":
        from judgementbench.dataset.eval_export import export_transcripts

        samples = export_transcripts(vault, selected, path, overwrite=overwrite, with_grades=with_grades)
        exported = Exported(path, samples=samples)
    else:
        from judgementbench.dataset.exporting import export_tables

        exported = Exported(path, rows=export_tables(vault, selected, path, overwrite=overwrite))
    private = "tasks and replies" if format == "eval" else "tasks and grades"
    session.hooks.notify(f"These files are plain text, {private} included. Delete them when done.")
    return exported
