"""Imports tables, raters' grades and the results of exported calls, sending each file to its reader."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from judgementbench.core.arguments import DataFrame, Names, TableSource, as_list, checked, one_or_more
from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.phrases import listed
from judgementbench.core.records import ChangedText, GroupRuling, RaterRuling
from judgementbench.grading.returns import SAVE_SUFFIX, read_with_returns
from judgementbench.grading.settlement import ScoreWatch
from judgementbench.providers.call_files import content_of
from judgementbench.running.call_results import ImportedResults, import_results
from judgementbench.store.session import Session, open_vault, stale_confirmer
from judgementbench.store.vault import Vault
from judgementbench.tables.columns import GOLD, GRADES, Columns, Intent, ReadOptions, renamed_columns
from judgementbench.tables.file_formats import SUFFIXES
from judgementbench.tasks.table_merge import Imported, import_sheets

_MOST_LINES_NAMED = 10
_NO_TABLES = Imported({}, [], [], had_scores=False, unused_scores=[], flags=[], similar_names=[])


@checked
def import_(
    session: Session,
    /,
    paths: Annotated[Iterable[TableSource] | TableSource, one_or_more(TableSource)],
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
    """Seals tables, the grades that raters send back, or the results of exported calls. Repeating it changes nothing.

    Tables and grades are all or nothing. Of results, each sound line is kept, and the others are named.
    `keep_replies` records that any change of wording is cosmetic, so that the replies to the old wording stand.
    The last four answer the questions at which an import stops.
    """
    if not (sources := as_list(paths)):
        raise InputError("Name at least one file, folder or data frame to import.")
    options = ReadOptions(
        encoding=encoding,
        renamed=renamed_columns(columns),
        ignored=ignore_columns,
        missing=missing,
        raters=rater_columns,
    )
    intent = Intent(scale, keep_replies, revert, changed_text, treat_raters or {}, groups)
    vault = open_vault(session)
    result_files, files = split_off_results([path for path in sources if isinstance(path, Path)])
    table_files: list[Path | DataFrame] = [*files, *(frame for frame in sources if isinstance(frame, DataFrame))]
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


def _import_tables(
    session: Session, vault: Vault, files: Sequence[Path | DataFrame], options: ReadOptions, intent: Intent
) -> Imported:
    sheets, given_at = read_with_returns(vault, files, options, session.hooks.confirm_raters)
    for sheet in sheets:
        session.hooks.notify(sheet.describe())
    watch = ScoreWatch(vault, enabled=any({GRADES, GOLD} & {*sheet.tables} for sheet in sheets))
    imported = import_sheets(vault, sheets, intent, stale_confirmer(session), given_at)
    if edits := imported.cosmetic_edits:
        session.hooks.notify(f"Edits recorded as cosmetic: {edits:,}. Replies to the old wording stand.")
    return replace(imported, moved=watch.moved(), had_scores=watch.has_scores)


def split_off_results(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Returns the files of results, and the other paths. A folder may hold the calls too, which are passed over."""
    results: list[Path] = []
    others: list[Path] = []
    for path in paths:
        files = sorted(filter(Path.is_file, path.glob("[!.]*") if path.is_dir() else [path]))
        contents = {file: content_of(file) for file in files}
        if contents.get(path) == "calls":
            raise InputError(f"{path} holds calls, and not their results. Import the file that answers them.")
        if found := [file for file in files if contents[file] == "results"]:
            results += found
            others += (file for file in files if not contents[file] and {*SUFFIXES, SAVE_SUFFIX} & {*file.suffixes})
        else:
            others.append(path)
    return results, others


def seal_results(session: Session, vault: Vault, paths: Sequence[Path]) -> ImportedResults:
    imported = import_results(vault, paths, session.hooks.notify)
    skipped = defaultdict(list)
    for line in imported.skipped:
        skipped[line.file, line.reason].append(line.line)
    for (file, reason), numbers in skipped.items():
        noun = "line" if len(numbers) == 1 else "lines"
        session.hooks.notify(f"Warning: {file}, {noun} {listed(numbers, _MOST_LINES_NAMED)}: left out, as {reason}.")
    for model, served in sorted(imported.other_names):
        session.hooks.notify(f"The replies for {model} are from {served}. No other model's will be taken for it.")
    return imported
