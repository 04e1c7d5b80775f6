"""Ranking items that have no gold."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from judgementbench.api.arguments import (
    EntryName,
    PathLike,
    check_flag,
    check_name,
    column_value,
    entry_name,
    existing_path,
    path_in,
)
from judgementbench.api.columns import Columns, renamed_columns
from judgementbench.api.running import PreparedRun, RunResult
from judgementbench.api.scaffolds import settings_fault
from judgementbench.api.session import Session, open_vault
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Entry
from judgementbench.core.result import JSON_AS_TEXT, NOT_IN_JSON, Result, json_fields
from judgementbench.core.workspace import Workspace
from judgementbench.ranking.ranker import Ranker
from judgementbench.ranking.table import AuthorScore, RankedItem, author_scores, authors_spelt_alike, ranked_items
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store.gitignore import write_plain_text
from judgementbench.tables import ReadOptions, to_csv
from judgementbench.tables.answers import read_answers


@dataclass(frozen=True)
class Ranking(Result):
    entry: Entry = field(metadata=JSON_AS_TEXT)
    simulated: bool
    items: Sequence[RankedItem]
    authors: Sequence[AuthorScore]
    unscored: Sequence[str]
    cost: float | None
    """Of all the calls that it rests on, whenever they were made."""
    cost_per_item: float | None
    tokens_per_item: float | None
    run: RunResult = field(repr=False, metadata=NOT_IN_JSON)
    saw_grades: bool = False


def prepare_rank(
    session: Session,
    /,
    file: PathLike,
    prompt: str,
    *,
    model: EntryName | None = None,
    scaffold: str | None = None,
    out: PathLike | None = None,
    reveal: bool = False,
    columns: Columns = (),
    encoding: str | None = None,
) -> PreparedRun[Ranking]:
    """Rank the items of a table or a text file, as answers to `prompt`. `reveal` adds their text."""
    check_flag("reveal", reveal)
    check_name("scaffold", scaffold, optional=True)
    check_name("encoding", encoding, optional=True)
    path, options = existing_path("file", file), ReadOptions(encoding, renamed_columns(columns))
    prompt = column_value("prompt", prompt)
    csv_path = None if out is None else path_in("out", out)
    _refuse_to_replace(csv_path)
    vault = open_vault(session)
    entry = _entry(vault.workspace, entry_name("model", model), scaffold)
    if (model is None or entry.is_blend) and (
        fault := settings_fault(ScaffoldLibrary.of(vault), vault.workspace.config)
    ):
        raise InputError(fault)
    items = read_answers(path, options)
    ranker = Ranker(vault, entry, prompt, items)
    session.hooks.notify(f"Read {counted(len(items), 'item')} from {path}.")
    for names in authors_spelt_alike(items):
        session.hooks.notify(f"Warning: {listed(map(repr, names))} count as different authors.")

    def ranking(run: RunResult) -> Ranking:
        scored = ranker.scores()
        ranked, spent = ranked_items(items, scored, reveal=reveal), scored.spent
        if csv_path and ranked:
            _write_csv(csv_path, ranked)
        return Ranking(
            entry,
            simulated=any(member.is_simulated for member in ranker.members),
            items=ranked,
            authors=author_scores(ranked),
            unscored=[item.id for item in items if item.id not in scored.scores],
            cost=spent.cost,
            cost_per_item=None if spent.cost is None else spent.cost / len(items),
            tokens_per_item=spent.tokens / len(items) if spent.are_tokens_known else None,
            run=run,
            saw_grades=any(job.shows_grades and not job.judges[0].is_control for job in ranker.jobs),
        )

    return PreparedRun(session, vault, ranker.jobs, ranking, before_calls=lambda: _refuse_to_replace(csv_path))


def _refuse_to_replace(path: Path | None) -> None:
    if path and path.exists():
        raise InputError(f"{path} exists. Name a new file.")


def _write_csv(path: Path, ranked: Sequence[RankedItem]) -> None:
    rows = [json_fields(item) for item in ranked]
    write_plain_text({path: to_csv(list(rows[0]), (list(row.values()) for row in rows))})


def _entry(workspace: Workspace, model: str | None, scaffold: str | None) -> Entry:
    config = workspace.config
    named = config.preferred_entry if model is None else _parse_judge(workspace, model)
    if named is None:
        raise InputError("Name a judge with --model, or set preferred in judgementbench.toml.")
    blend = next((entry for entry in config.blend_entries if entry.model == named.model), None)
    if named.is_blend and (blend is None or scaffold not in (None, blend.scaffold)):
        raise InputError(f"{named.model} must be under [blends] in judgementbench.toml, which sets its scaffolds.")
    return blend or Entry(named.model, scaffold or named.scaffold)


def _parse_judge(workspace: Workspace, name: str) -> Entry:
    """`MODEL@SCAFFOLD`, or a model's name, which may hold an @ of its own."""
    model, _, scaffold = name.rpartition("@")
    if model and (scaffold in ScaffoldLibrary(workspace) or Entry(model, scaffold).is_blend):
        return Entry(model, scaffold)
    return Entry(name, "rubric-x4" if workspace.config.rubric else "plain-x4")
