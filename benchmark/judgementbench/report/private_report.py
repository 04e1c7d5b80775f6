"""`jb report`: writes the private report, which with `--reveal` shows items, grades and replies.

Nothing that publishes may import this module.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, pstdev
from typing import Self

from judgementbench.core.arguments import EntryName, Names, checked
from judgementbench.core.errors import InputError
from judgementbench.core.files import write_files
from judgementbench.core.records import Entry, MetricName, SplitChoice, Task
from judgementbench.core.results import JSON_IF_PRESENT, Result
from judgementbench.report.canvas import Box, Pixel, Segment, wrapped
from judgementbench.report.page import POST_FILE, Contents, describe_scaffolds, render_page
from judgementbench.report.scatter_chart import LabelPlacer, Placement
from judgementbench.report.style import LinearScale, letters
from judgementbench.running.cell_reader import CellReader
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scoring.disagreements import JudgedItem, best_entries, judged_items, worst_first
from judgementbench.scoring.entry_sets import find_entry
from judgementbench.scoring.findings import answer_questions
from judgementbench.scoring.graded_task import GradedTask
from judgementbench.scoring.highlight import PRIVATE, highlight_of
from judgementbench.scoring.item_calls import ItemCall, calls_behind, most_telling
from judgementbench.scoring.results import scored
from judgementbench.scoring.view import Leaderboard, LeaderboardRow
from judgementbench.store.session import Session, as_released, open_vault
from judgementbench.store.vault import Vault
from judgementbench.tasks.listing import flag_items

_WORST = 3
_WIDTH, _HEIGHT = 400, 380
_PLOT = Box(42, 24, _WIDTH - 16, _HEIGHT - 42)
_MOST_LABELLED, _REACH = 100, 100


@dataclass(frozen=True)
class PlottedItem:
    letter: str
    """The name of its row in the table. A number could be taken for its rank, or for what the judge calls it."""
    judged: JudgedItem
    centre: Pixel
    label: Placement | None
    is_among_worst: bool


@dataclass(frozen=True)
class ItemPlot:
    """A plot of one task's items, the judge's score against gold. A page draws it as SVG, so each dot is a link."""

    dots: Sequence[PlottedItem]
    agreement: Segment
    """Where an item lies if the judge puts it as far above or below the task's mean as gold does."""
    x_ticks: Sequence[tuple[float, str]]
    y_ticks: Sequence[tuple[float, str]]
    area: Box = _PLOT
    size: Pixel = (_WIDTH, _HEIGHT)

    @classmethod
    def of(cls, items: Sequence[JudgedItem]) -> Self:
        """Plots `items`, which run from the worst disagreement, and labels them in that order while there is room."""
        gold, scores = [judged.gold for judged in items], [judged.score for judged in items]
        x_scale, y_scale, ends = LinearScale(gold), LinearScale(scores), _agreement(gold, scores)

        def pixel(x: float, y: float) -> Pixel:
            across, up = x_scale.fraction(x), y_scale.fraction(y)
            return round(_PLOT.left + across * _PLOT.width, 1), round(_PLOT.bottom - up * _PLOT.height, 1)

        centres, line = list(map(pixel, gold, scores)), (pixel(*ends[0]), pixel(*ends[1]))
        placer, dots = LabelPlacer(Box(_PLOT.left + 2, _PLOT.top, _WIDTH, _PLOT.bottom - 2), centres, [line]), []
        for index, (letter, judged, centre) in enumerate(zip(letters(), items, centres, strict=False)):
            text = wrapped(letter, size=10)
            label = placer.place(text.width, text.height, [centre], _REACH) if index < _MOST_LABELLED else None
            dots.append(PlottedItem(letter, judged, centre, label, index < _WORST and judged.disagreement > 0))
        return cls(
            dots,
            line,
            [(_PLOT.left + x_scale.fraction(value) * _PLOT.width, text) for value, text in x_scale.ticks(6)],
            [(_PLOT.bottom - y_scale.fraction(value) * _PLOT.height, text) for value, text in y_scale.ticks(7)],
        )


def _agreement(gold: Sequence[float], scores: Sequence[float]) -> list[tuple[float, float]]:
    """Returns the ends of the line of agreement, within the range of both gold and the scores."""
    axes = [(fmean(values), pstdev(values), min(values), max(values)) for values in (gold, scores)]
    low = max(((least - mean) / spread for mean, spread, least, _ in axes if spread), default=0)
    high = min(((most - mean) / spread for mean, spread, _, most in axes if spread), default=0)
    (gold_mean, gold_spread, *_), (mean, spread, *_) = axes
    return [(gold_mean + end * gold_spread, mean + end * spread) for end in (low, high)]


@dataclass(frozen=True)
class _TaskView:
    task: Task
    plot: ItemPlot
    worst: Sequence[tuple[JudgedItem, ItemCall | None]]


def render_revealed(vault: Vault, contents: Contents, entry: Entry | None) -> str:
    """Renders the page that reveals the replies of `entry`, or else of the best model that is not a blend."""
    board, graded_tasks = contents.views[0].board, contents.results.graded_tasks
    judge = _judge(board, entry)
    models = best_entries(board)
    disputed = [
        judged for graded in graded_tasks for judged in judged_items(graded, models) if judged.is_disputed_by_all
    ]
    in_dispute = {judged.task for judged in disputed}
    worst_tasks_first = sorted(graded_tasks, key=lambda graded: judge.by_task.get(graded.task.id, 1))
    return render_page(
        contents,
        "revealed.html",
        judge=judge,
        models=len(models),
        disputed=worst_first(disputed),
        flags={graded.task.id: flag_items(graded.task) for graded in graded_tasks if graded.task.id in in_dispute},
        tasks=list(_task_views(CellReader(vault), worst_tasks_first, judge.entry)),
    )


def _judge(board: Leaderboard, entry: Entry | None) -> LeaderboardRow:
    for row in board.rows:
        if row.entry == entry or not (entry or row.entry.is_blend or row.entry.is_control):
            return row
    problem = f"{entry} is not ranked" if entry else "No model is ranked"
    raise InputError(f"{problem}, so there is nothing to reveal.")


def _task_views(reader: CellReader, graded_tasks: Sequence[GradedTask], entry: Entry) -> Iterator[_TaskView]:
    for graded in graded_tasks:
        if items := judged_items(graded, [entry]):
            plot, exchanges = ItemPlot.of(items), reader.exchanges(graded.task, entry)
            worst = [dot.judged for dot in plot.dots if dot.is_among_worst]
            calls = [most_telling(calls_behind(judged.item.id, exchanges)) for judged in worst]
            yield _TaskView(graded.task, plot, list(zip(worst, calls, strict=True)))


@dataclass(frozen=True)
class Report(Result):
    report: Path
    summary: Path | None = field(default=None, metadata=JSON_IF_PRESENT)


@checked
def report(
    session: Session,
    /,
    *,
    highlight: str | None = None,
    reveal: bool = False,
    entry: EntryName | None = None,
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    metric: MetricName = "compressed",
    release: str | None = None,
) -> Report:
    """Writes reports/index.html. `reveal` adds items, grades and the replies of `entry` or the best, in plain text.

    `highlight` leads the page with one model, and writes a paragraph about it as reports/summary.md.
    """
    if entry and not reveal:
        raise InputError("--entry goes with --reveal.")
    vault = as_released(open_vault(session), release)
    results = scored(session, vault, tasks, split, metric, purpose="report")
    judge = find_entry(results, str(entry)) if entry else None
    highlighted = None if highlight is None else highlight_of(results, highlight)
    scaffolds = describe_scaffolds(results, ScaffoldLibrary.of(vault))
    contents = Contents.of(results, answer_questions(results), scaffolds, highlighted)
    page = render_revealed(vault, contents, judge) if reveal else render_page(contents)
    # There is one report, so writing a plain one removes any that revealed the tasks.
    path = vault.workspace.root / "reports" / "index.html"
    summary = {path.with_name(name): content for name, content in contents.summary_file.items()}
    write_files({path: page.encode()} | summary, mode=0o600)
    # An earlier report's summary is now out of date. Any other file of that name is the user's own.
    earlier = path.with_name(POST_FILE)
    if not summary and earlier.is_file() and earlier.read_bytes().startswith(PRIVATE.encode()):
        earlier.unlink()
    return Report(path.resolve(), next((each.resolve() for each in summary), None))
