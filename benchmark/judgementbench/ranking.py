"""The workflow of `jb rank`, which ranks items that have no gold, with intervals and each author's mean.

Replies are sealed and reused, as in a run.
"""

import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import pstdev

import numpy as np

from judgementbench.core.arguments import Count, DataFrame, EntryName, PathLike, TableSource, checked
from judgementbench.core.errors import InputError
from judgementbench.core.hashing import digest, shuffled
from judgementbench.core.names import ranking_id, side_job_label
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Entry, Item, State, Task
from judgementbench.core.results import JSON_AS_TEXT, JSON_IF_PRESENT, NOT_IN_JSON, Result, json_fields
from judgementbench.core.text import folded
from judgementbench.core.workspace import Workspace
from judgementbench.running.cells import CellCost
from judgementbench.running.job import Job, describe_idle, takes_part
from judgementbench.running.prepared_run import PreparedRun, RunResult
from judgementbench.scaffolds.controls import control_scores
from judgementbench.scaffolds.kind import SimpleScaffold, score_facets
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.rounds import Outcome, Scaffold
from judgementbench.scaffolds.versions import settings_fault
from judgementbench.scoring.blends import standardised_scores, weighted_sum
from judgementbench.scoring.captions import possible_leaks
from judgementbench.scoring.picks import TrackRecord, most_picks, track_record
from judgementbench.scoring.results import GradedTaskLoader, load_results
from judgementbench.stats.intervals import critical_t, jackknife_error, mean_interval
from judgementbench.store.git import write_plain_text
from judgementbench.store.session import Session, open_vault
from judgementbench.store.tasks import Selection
from judgementbench.store.vault import Vault
from judgementbench.tables.answers import read_answers
from judgementbench.tables.columns import Columns, ReadOptions, column_value, renamed_columns
from judgementbench.tables.delimited import to_csv
from judgementbench.tables.file_formats import name_of

_GROUPS = 10
_ROUNDING = 1e-18

MAX_ITEMS = 5_000


@dataclass(frozen=True)
class ItemScores:
    scores: Mapping[str, float]
    margins: Mapping[str, float]
    """Half of each 90% interval, where there is one."""
    spent: CellCost


@dataclass(frozen=True)
class RankedItem:
    rank: int
    item: str
    author: str | None
    score: float
    low: float | None
    high: float | None
    rank_low: int | None
    rank_high: int | None
    """With `rank_low`, the range of ranks that the intervals allow."""
    text: str | None = field(default=None, repr=False, metadata=JSON_IF_PRESENT)


@dataclass(frozen=True)
class AuthorScore:
    author: str
    items: int
    score: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Ranking(Result):
    entry: Entry = field(metadata=JSON_AS_TEXT)
    simulated: bool
    items: Sequence[RankedItem]
    authors: Sequence[AuthorScore]
    unscored: Sequence[str]
    cost: float | None
    """The cost of all the calls that the ranking rests on, whenever they were made."""
    cost_per_item: float | None
    tokens_per_item: float | None
    run: RunResult = field(repr=False, metadata=NOT_IN_JSON)
    saw_grades: bool = False
    tied_with_last: int = 0
    """How many items `top` left out that score the same as the last one listed."""
    track_record: TrackRecord | None = field(default=None, repr=False)
    """What the entry's picks were worth on the dev tasks. It is given only with `top`."""
    about_record: str | None = None
    """That record in words, or why there is none."""


@checked
def prepare_rank(
    session: Session,
    /,
    file: TableSource,
    prompt: str,
    *,
    model: EntryName | None = None,
    scaffold: str | None = None,
    top: Count | None = None,
    out: PathLike | None = None,
    reveal: bool = False,
    columns: Columns = (),
    encoding: str | None = None,
) -> PreparedRun[Ranking]:
    """Prepares to rank the items of a table or a text file, as answers to `prompt`. `reveal` adds their text.

    `top` lists only so many of the best, and adds what the entry's picks were worth on the dev tasks.
    """
    source = file if isinstance(file, DataFrame) else Path(file)
    options = ReadOptions(encoding, renamed_columns(columns))
    prompt = column_value("prompt", prompt)
    csv_path = None if out is None else Path(out)
    _refuse_to_replace(csv_path)
    vault = open_vault(session)
    entry = _entry(vault.workspace, None if model is None else str(model), scaffold)
    if (model is None or entry.is_blend) and (
        fault := settings_fault(ScaffoldLibrary.of(vault), vault.workspace.config)
    ):
        raise InputError(fault)
    items = read_answers(source, options)
    ranker = Ranker(vault, entry, prompt, items)
    session.hooks.notify(f"Read {counted(len(items), 'item')} from {name_of(source)}.")
    for names in authors_spelt_alike(items):
        session.hooks.notify(f"Warning: {listed(map(repr, names))} count as different authors.")

    record, about_record = _track_record(vault, entry, top) if top else (None, None)

    def ranking(run: RunResult) -> Ranking:
        scored = ranker.scores()
        ranked, spent = ranked_items(items, scored, reveal=reveal), scored.spent
        best = ranked[:top]
        if csv_path and best:
            _write_csv(csv_path, best)
        return Ranking(
            entry,
            simulated=any(member.is_simulated for member in ranker.members),
            items=best,
            authors=author_scores(ranked),
            unscored=[item.id for item in items if item.id not in scored.scores],
            cost=spent.cost,
            cost_per_item=None if spent.cost is None else spent.cost / len(items),
            tokens_per_item=spent.tokens / len(items) if spent.are_tokens_known else None,
            run=run,
            saw_grades=any(job.shows_grades and not job.judges[0].is_control for job in ranker.jobs),
            tied_with_last=sum(item.rank == best[-1].rank for item in ranked[len(best) :]),
            track_record=record,
            about_record=about_record,
        )

    return PreparedRun(session, vault, ranker.jobs, ranking, before_calls=lambda: _refuse_to_replace(csv_path))


def _track_record(vault: Vault, entry: Entry, top: int) -> tuple[TrackRecord | None, str]:
    """Returns what an entry's `top` picks were worth on the dev tasks, and that in words, or why it is not known."""
    if not vault.has("gold"):
        return None, "This entry's record is not shown, as your key has no gold access."
    versions = list(filter(ScaffoldLibrary.of(vault).is_earlier, [entry.scaffold]))
    results = load_results(vault, Selection(), purpose="rank", versions=versions, with_leak_tests=True)
    if entry not in results.scored_entries:
        blend = vault.workspace.config.blend_entries.get(entry)
        options = shlex.join(word for each in (blend.entries if blend else [entry]) for word in ("--model", str(each)))
        measured = [each.scaffold for each in results.scored_entries if each.model == entry.model]
        others = f" Its model has a record under {listed(measured)}." if measured else ""
        needs = "" if results.graded_tasks else "import some graded tasks, and then "
        remedy = f"To measure it, {needs}run: jb run {options}"
        return None, f"{entry} was never measured, so its picks have no record.{others} {remedy}"
    picks = min(top, most_picks(results.graded_tasks, entry))
    if not picks or not (record := track_record(results.graded_tasks, entry, picks)):
        return None, "This entry's picks have no record, as its dev tasks have only ranks and no grades."
    sentences = [
        *([f"The dev tasks are too small for a top {top}."] if picks < top else []),
        f"On the dev tasks ({record.basis()}), raters grade its top {picks} {record.grades()}.",
        record.verdict(),
        "That says nothing certain of a longer list, or of another kind of question.",
        *possible_leaks([results.notes[entry]]),
    ]
    return record, " ".join(sentences)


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
    """Parses `MODEL@SCAFFOLD`, or a model's name, which may hold an @ of its own."""
    model, _, scaffold = name.rpartition("@")
    if model and (scaffold in ScaffoldLibrary(workspace) or Entry(model, scaffold).is_blend):
        return Entry(model, scaffold)
    return Entry(name, "rubric-x4" if workspace.config.rubric else "plain-x4")


class Ranker:
    """The jobs that rank a list of items, and the scores that their replies give."""

    def __init__(self, vault: Vault, entry: Entry, prompt: str, items: Sequence[Item]) -> None:
        """Plans the jobs. Everything that can be refused is refused here, before any call."""
        if not 2 <= len(items) <= MAX_ITEMS:
            raise InputError(f"Ranking takes from 2 to {MAX_ITEMS:,} items, and there are {len(items):,}.")
        self._vault, self._entry = vault, entry
        self._task = Task(ranking_id(prompt), prompt, items=tuple(items))
        blend, library = vault.workspace.config.blend_entries.get(entry), ScaffoldLibrary.of(vault)
        self.members = blend.entries if blend else [entry]
        self._scaffolds = {member: library.get(member.scaffold) for member in self.members}

        blender = GradedTaskLoader(vault).blender
        self._weights: dict[Entry, Mapping[str, float]] = {}
        for member, scaffold in self._scaffolds.items():
            if any(leaf.kind.is_fitted for leaf in scaffold.leaves) and not member.is_control:
                self._keep_weights(member, blender.fitted(member))
        if blend:
            self._keep_weights(entry, blender.weights(entry, blend.members))

        self.jobs = [self._job(member, scaffold) for member, scaffold in self._scaffolds.items()]

    def scores(self) -> ItemScores:
        """Returns the items' scores from the replies that the journal holds."""
        by_member = {member: self._scores_of(member, job) for member, job in zip(self.members, self.jobs, strict=True)}
        return _blended(by_member, self._weights[self._entry]) if self._entry.is_blend else by_member[self._entry]

    def _job(self, member: Entry, scaffold: Scaffold) -> Job:
        if not takes_part(member, scaffold):
            raise InputError(describe_idle(member, scaffold))
        labelled = replace(scaffold, name=side_job_label(f"rank {scaffold.name}"))
        return replace(Job.of(self._vault, [(member.model, labelled)], [self._task]), scaffolds=(scaffold.name,))

    def _keep_weights(self, entry: Entry, weights: Mapping[str, float] | None) -> None:
        if weights is None:
            raise InputError(
                f"{self._entry} has no dev task to fit its weights on. Run it on some with `jb run` first."
            )
        self._weights[entry] = weights

    def _scores_of(self, member: Entry, job: Job) -> ItemScores:
        if member.is_control:
            return ItemScores(control_scores(member.model, self._task, 1), {}, CellCost())
        [replay], scaffold = job.as_stored(self._vault), self._scaffolds[member]
        cell, spent = replay.cell(), replay.cost()
        # Leaving out a compound's calls would change its shortlist, which takes new calls, so it has no interval.
        if cell.state != State.DONE or not isinstance(scaffold, SimpleScaffold):
            return ItemScores(cell.scores, {}, spent)

        def score(history: Sequence[Outcome]) -> dict[str, float]:
            if member in self._weights and (facets := score_facets(history)):
                return weighted_sum(facets, self._weights[member])
            return scaffold.score(history)

        return ItemScores(score(replay.history), score_margins(replay.history, score), spent)


def _blended(by_member: Mapping[Entry, ItemScores], weights: Mapping[str, float]) -> ItemScores:
    spent = sum((member.spent for member in by_member.values()), CellCost())
    if not all(member.scores for member in by_member.values()):
        return ItemScores({}, {}, spent)
    scores = {str(entry): standardised_scores(member.scores) for entry, member in by_member.items()}
    # Members' errors are taken as independent, so their squares add. A control has none.
    squares = {str(entry): _squared_margins(member) for entry, member in by_member.items() if not entry.is_control}
    total = weighted_sum(squares, {name: weight**2 for name, weight in weights.items()}) if squares else {}
    return ItemScores(weighted_sum(scores, weights), {item: square**0.5 for item, square in total.items()}, spent)


def _squared_margins(member: ItemScores) -> dict[str, float]:
    """Returns a member's squared margins, in the units of its standardised scores."""
    spread = pstdev(member.scores.values()) or 1
    return {item: (margin / spread) ** 2 for item, margin in member.margins.items()}


def score_margins(
    history: Sequence[Outcome], score: Callable[[Sequence[Outcome]], Mapping[str, float]]
) -> dict[str, float]:
    """Returns half of each item's 90% interval, by the jackknife. An item that rests on one group of calls has none."""
    groups = _groups(history)
    replicates = [
        score([outcome for outcome, group in zip(history, groups, strict=True) if group != left_out])
        for left_out in sorted(set(groups))
    ]
    items = sorted(set.intersection(*map(set, replicates)))
    variances = jackknife_error(np.array([[scores[item] for item in items] for scores in replicates])) ** 2
    if not items or variances.mean() <= _ROUNDING:
        return {}
    # A few passes can agree on an item by luck, so its variance is averaged with that of all items.
    margins = critical_t(len(replicates)) * np.sqrt((variances + variances.mean()) / 2)
    return dict(zip(items, margins.tolist(), strict=True))


def _groups(history: Sequence[Outcome]) -> list[int]:
    """Returns each call's pass or, if there is only one pass, which tenth of the sets of items it showed."""
    passes = [outcome.call.draw.pass_ for outcome in history]
    if len(set(passes)) > 1:
        return passes
    shown = [digest(sorted(outcome.call.shown)) for outcome in history]
    group_of = {items: index % _GROUPS for index, items in enumerate(shuffled(set(shown)))}
    return [group_of[items] for items in shown]


def ranked_items(items: Sequence[Item], scored: ItemScores, *, reveal: bool) -> list[RankedItem]:
    """Returns the items that have a score, best first. Ties share a rank."""
    ordered = sorted((item for item in items if item.id in scored.scores), key=lambda item: -scored.scores[item.id])
    scores = np.array([scored.scores[item.id] for item in ordered], float)
    margins = np.array([scored.margins.get(item.id) or np.nan for item in ordered], float)
    lows, highs = scores - margins, scores + margins
    ranked = []
    for item, score, low, high in zip(ordered, scores, lows.tolist(), highs.tolist(), strict=True):
        has_interval = not np.isnan(low)
        ranked.append(
            RankedItem(
                rank=1 + int((scores > score).sum()),
                item=item.id,
                author=item.generator,
                score=scored.scores[item.id],
                low=low if has_interval else None,
                high=high if has_interval else None,
                rank_low=1 + int((lows > high).sum()) if has_interval else None,
                rank_high=len(ordered) - int((highs < low).sum()) if has_interval else None,
                text=item.text if reveal else None,
            )
        )
    return ranked


def author_scores(ranked: Sequence[RankedItem]) -> list[AuthorScore]:
    """Returns each author's mean score, best first."""
    by_author = defaultdict(list)
    for row in ranked:
        if row.author:
            by_author[row.author].append(row.score)
    authors = []
    for author, scores in by_author.items():
        mean = mean_interval(np.array(scores))
        authors.append(AuthorScore(author, len(scores), mean.value, mean.low, mean.high))
    return sorted(authors, key=lambda author: -author.score)


def authors_spelt_alike(items: Sequence[Item]) -> list[list[str]]:
    """Returns each set of authors whose names differ only in case, spacing or punctuation."""
    spellings = defaultdict(set)
    for name in filter(None, (item.generator for item in items)):
        spellings["".join(filter(str.isalnum, folded(name)))].add(name)
    return [sorted(names) for names in spellings.values() if len(names) > 1]
