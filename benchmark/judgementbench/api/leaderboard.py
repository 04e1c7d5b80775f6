"""Which entries are ahead: the leaderboard, comparisons, the pick among scaffolds, and the findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from judgementbench.analysis import breakdown, comparison, selecting
from judgementbench.analysis.breakdown import ItemChange, TaskGap
from judgementbench.analysis.comparison import Comparison
from judgementbench.analysis.findings import Finding
from judgementbench.analysis.findings import findings as answer_questions
from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.analysis.leaderboard import leaderboard as view_of
from judgementbench.analysis.names import find_entry, is_scaffold, two_scaffolds
from judgementbench.analysis.results import Results
from judgementbench.analysis.selecting import SelectedEntry
from judgementbench.api.arguments import EntryNames, Names, check_choice, check_flag, check_name, entries_in, names_in
from judgementbench.api.choices import Breakdown, SplitChoice
from judgementbench.api.scoring import scored
from judgementbench.api.session import Session, as_released, open_vault
from judgementbench.core.errors import InputError
from judgementbench.core.records import MetricName
from judgementbench.core.result import NOT_IN_JSON, JsonObject, Result
from judgementbench.report import captions
from judgementbench.report.headline import headline
from judgementbench.report.verdict import verdict
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.scaffolds.versions import versions_tried
from judgementbench.stats.intervals import Interval


@dataclass(frozen=True)
class ShownEntry:
    """A line of the printed table."""

    entry: str
    score: float
    low: float | None
    high: float | None
    drawn: Interval
    """The score, with its interval cut to what a score can be."""
    ranks: str
    tasks: int
    reasoning: str
    remarks: Sequence[str]


@dataclass(frozen=True)
class LeaderboardResult(Result):
    rows: Sequence[ShownEntry]
    """Best first. In one scaffold's view, the preferred entry is among them."""
    tasks: int
    measure: str
    summary: Sequence[str]
    """The headline, then what the ceiling and the intervals mean, and what was left out."""
    has_scorable_tasks: bool = field(repr=False)
    _view: Leaderboard = field(repr=False)

    def as_json(self) -> JsonObject:
        return self._view.as_json()


@dataclass(frozen=True, kw_only=True)
class ComparisonResult(Comparison):
    summary: str = field(metadata=NOT_IN_JSON)
    has_run_control: bool = field(metadata=NOT_IN_JSON)
    """Whether the control of equal compute, if there is one, has been run."""
    versions_tried: Mapping[str, int] = field(default_factory=dict)
    """By scaffold, how many versions have been run on these tasks, where that is more than one."""
    shown_grades: Sequence[str] = ()
    by_task: Sequence[TaskGap] | None = None
    by_item: Sequence[ItemChange] | None = None
    """Only the items that a fixed or broke."""


@dataclass(frozen=True, kw_only=True)
class SelectionResult(SelectedEntry, Result):
    is_simulated: bool = field(metadata=NOT_IN_JSON)
    holdout_has_gold: bool = field(metadata=NOT_IN_JSON)
    """False too if the holdout was not asked for."""
    versions_tried: Mapping[str, int] = field(default_factory=dict)
    """As in a comparison. The score out of sample does not allow for them."""


@dataclass(frozen=True)
class Findings(Result):
    findings: Sequence[Finding]


def leaderboard(
    session: Session,
    /,
    scaffold: str | None = None,
    *,
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    metric: MetricName = "compressed",
    release: str | None = None,
) -> LeaderboardResult:
    """The entries of one scaffold, or all, with 90% intervals and the noise ceiling."""
    check_name("scaffold", scaffold, optional=True)
    vault = as_released(open_vault(session), release)
    results = scored(session, vault, tasks, split, metric, purpose="leaderboard", named=[scaffold or ""])
    view = checked_view(results, scaffold)
    rows = [
        ShownEntry(
            str(row.entry),
            row.score,
            row.standing.score.low,
            row.standing.score.high,
            row.drawn_score,
            captions.rank_range(row, view),
            row.standing.tasks,
            captions.reasoning(row),
            list(captions.remarks(row)),
        )
        for row in view.shown
    ]
    bars_caption = captions.bars_caption(view) if view.rows else ""
    sentences = [
        headline(view),
        captions.ranks_caption(view),
        captions.ceiling_caption(view.ceiling),
        bars_caption,
        captions.elsewhere_caption(view),
        captions.lessons_caption(view),
        *captions.left_out(view),
        results.config.note,
        f'These are the scores of release "{release}".' if release else "",
    ]
    return LeaderboardResult(
        rows, len(view.tasks), captions.measure(view), list(filter(None, sentences)), bool(results.graded_tasks), view
    )


def compare(
    session: Session,
    /,
    a: EntryNames,
    b: EntryNames,
    *,
    gain_over: str | None = None,
    by: Breakdown | None = None,
    reveal: bool = False,
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    metric: MetricName = "compressed",
    release: str | None = None,
) -> ComparisonResult:
    """Whether one entry, group or scaffold is really ahead of another. The test is paired, over tasks.

    With the scaffold `gain_over`, it compares what each side gains over the same models under that scaffold.
    `by` adds each task's gap, or the items that a fixed and broke, with their text if `reveal`.
    """
    _check_breakdown(by, gain_over, reveal)
    vault, a, b = as_released(open_vault(session), release), entries_in("Each side", a), entries_in("Each side", b)
    results = scored(session, vault, tasks, split, metric, purpose="compare", named=[*a, *b, gain_over or ""])
    compared = compare_named(results, a, b, gain_over)
    return replace(
        comparison_result(results, ScaffoldLibrary.of(vault), compared),
        by_task=breakdown.by_task(results, compared) if by == "task" else None,
        by_item=breakdown.by_item(results, compared, reveal=reveal) if by == "item" else None,
    )


def comparison_result(results: Results, library: ScaffoldLibrary, compared: Comparison) -> ComparisonResult:
    entries = [entry for side in compared.sides for entry in side.entries]
    scaffolds = [entry.scaffold for entry in entries]
    return ComparisonResult(
        **vars(compared),
        summary=verdict(compared, view_of(results) if compared.decided_pair else None),
        has_run_control=compared.equal_compute_control in results.entries,
        versions_tried=versions_tried(library, scaffolds, results.tasks),
        shown_grades=results.shown_grades(entries),
    )


def _check_breakdown(by: Breakdown | None, gain_over: str | None, reveal: bool) -> None:
    check_name("gain_over", gain_over, optional=True)
    check_flag("reveal", reveal)
    if by is not None:
        check_choice("by", by, Breakdown)
    if reveal and by != "item":
        raise InputError("--reveal adds the items' text to --by item. Add that, or leave it out.")
    if by == "item" and gain_over is not None:
        raise InputError("A gain is not made of items. Use --by task, or compare the two scaffolds.")


def select(
    session: Session, /, models: Names = (), *, metric: MetricName = "compressed", also_holdout: bool = False
) -> SelectionResult:
    """The best entry on the dev tasks, with its score out of sample. `also_holdout` counts as a look."""
    check_flag("also_holdout", also_holdout)
    names, vault = names_in("models", models), open_vault(session)
    dev = scored(session, vault, None, "dev", metric, purpose="select")
    holdout = scored(session, vault, None, "holdout", metric, purpose="select") if also_holdout else None
    selected = selecting.select(dev, names, holdout)
    scaffolds = [entry.scaffold for entry in dev.scored_entries if not names or entry.model in names]
    return SelectionResult(
        **vars(selected),
        is_simulated=dev.cards[selected.entry.model].is_simulated,
        holdout_has_gold=bool(holdout and holdout.graded_tasks),
        versions_tried=versions_tried(ScaffoldLibrary.of(vault), scaffolds, dev.tasks),
    )


def findings(
    session: Session, /, *, tasks: Names | None = None, split: SplitChoice = "dev", metric: MetricName = "compressed"
) -> Findings:
    """The answer to each research question that the data can address."""
    return Findings(answer_questions(scored(session, open_vault(session), tasks, split, metric, purpose="findings")))


def checked_view(results: Results, scaffold: str | None) -> Leaderboard:
    check_name("scaffold", scaffold, optional=True)
    return view_of(results, scaffold)


def compare_named(results: Results, a: EntryNames, b: EntryNames, gain_over: str | None = None) -> Comparison:
    check_name("gain_over", gain_over, optional=True)
    first, second = (entries_in("Each side", side) for side in (a, b))
    if not first or not second:
        raise InputError("Name at least one entry on each side.")
    names = [*first, *second]
    if not any(is_scaffold(results, name) for name in names):
        entries = [find_entry(results, name) for name in names]
        return comparison.compare(results, entries[: len(first)], entries[len(first) :], gain_over)
    if gain_over is not None:
        raise InputError("--gain-over compares entries, written MODEL@SCAFFOLD. Leave it out to compare two scaffolds.")
    return comparison.compare_scaffolds(results, *two_scaffolds(results, names))
