"""`Benchmark.analyse`, which gives the results as data frames and plotly figures."""

import math
from dataclasses import asdict
from typing import Any, NoReturn

import pandas as pd
import plotly.graph_objects as go

from judgementbench.core.arguments import EntryNames, Names, checked
from judgementbench.core.records import MetricName, SplitChoice
from judgementbench.report.figures import HeatMap, dots_figure, finding_figure, heat_map_figure
from judgementbench.report.style import Palette
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scoring.findings import answer_questions
from judgementbench.scoring.results import Results, scored
from judgementbench.scoring.verdicts import compare_named
from judgementbench.scoring.view import view_of
from judgementbench.store.session import Session, as_released, open_vault

_COLUMNS = [
    "model", "scaffold", "score", "low", "high", "interval", "tasks", "complete", "label", "family", "released",
    "simulated", "control", "blend", "tokens_per_task", "cost_per_task", "rank_low", "rank_high", "may_be_best",
    "items_scored", "draft", "retired", "answered_elsewhere", "saw_grades",
]  # fmt: skip
_NUMBERS = dict.fromkeys(["score", "low", "high", "tokens_per_task", "cost_per_task", "rank_low", "rank_high"], float)


class Analysis:
    """The scores as they stood when `Benchmark.analyse` made this. No method gives a task's text."""

    def __init__(self, results: Results, library: ScaffoldLibrary) -> None:
        self._results = results
        self._library = library

    def __repr__(self) -> str:
        entries, tasks = self._results.scores.shape
        return f"<Analysis of {entries} entries on {tasks} tasks>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("An Analysis holds the tasks in plain text, so it cannot be pickled. Keep its data frames.")

    @checked
    def leaderboard(self, scaffold: str | None = None) -> pd.DataFrame:
        """Returns the ranked entries, best first, indexed by `MODEL@SCAFFOLD`. `low` to `high` is a 90% interval."""
        board = view_of(self._results, scaffold)
        index = pd.Index([str(row.entry) for row in board.rows], name="entry")
        return pd.DataFrame(board.as_json()["entries"], index=index, columns=_COLUMNS).astype(_NUMBERS)

    def ceiling(self) -> dict[str, Any] | None:
        """Returns the ceiling as in `jb leaderboard --json`, or None if no task has two raters."""
        ceiling = view_of(self._results).ceiling
        return asdict(ceiling) if ceiling else None

    def task_scores(self) -> pd.DataFrame:
        """Returns a row for each entry and a column for each task. NaN is a gap."""
        return self._results.scores.rename_axis(index="entry", columns="task")

    def item_scores(self) -> pd.DataFrame:
        """Returns a row for each item of each cell that counts, with its score and its gold (NaN if it has none)."""
        rows = []
        for graded in self._results.graded_tasks:
            gold = dict(zip(graded.gold.items, graded.gold.values.tolist(), strict=True))
            rows += [
                (cell.entry.model, cell.entry.scaffold, cell.task, cell.repeat, item, score, gold.get(item, math.nan))
                for cell in graded.usable
                for item, score in sorted(cell.scores.items())
            ]
        return pd.DataFrame(rows, columns=["model", "scaffold", "task", "repeat", "item", "score", "gold"])

    @checked
    def compare(self, a: EntryNames, b: EntryNames, *, gain_over: str | None = None) -> dict[str, Any]:
        """Returns the paired verdict on two entries, groups or scaffolds, as in `jb compare --json`."""
        return compare_named(self._results, self._library, a, b, gain_over).as_json()

    def findings(self) -> pd.DataFrame:
        """Returns each research question that the data can address, indexed by its key in `finding_figures`."""
        rows = [
            (finding.key, finding.question, finding.answer, finding.caption)
            for finding in answer_questions(self._results)
        ]
        return pd.DataFrame(rows, columns=["key", "question", "answer", "method"]).set_index("key")

    @checked
    def leaderboard_figure(self, scaffold: str | None = None) -> go.Figure:
        return go.Figure(dots_figure(view_of(self._results, scaffold), Palette.of(self._results)))

    @checked
    def heat_map_figure(self, scaffold: str | None = None) -> go.Figure:
        """Returns a figure of each entry's score on each task. It names the tasks by id."""
        return go.Figure(heat_map_figure(HeatMap.of(view_of(self._results, scaffold))))

    def finding_figures(self) -> dict[str, go.Figure]:
        palette = Palette.of(self._results)
        return {finding.key: go.Figure(finding_figure(finding, palette)) for finding in answer_questions(self._results)}


@checked
def analyse(
    session: Session,
    /,
    *,
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    metric: MetricName = "compressed",
    release: str | None = None,
) -> Analysis:
    """Scores what has been run against gold, for data frames and figures. Taking in the holdout counts as a look."""
    vault = as_released(open_vault(session), release)
    return Analysis(scored(session, vault, tasks, split, metric, purpose="python"), ScaffoldLibrary.of(vault))
