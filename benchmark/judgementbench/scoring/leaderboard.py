"""The workflow of `jb leaderboard`: a view's rows and summary, ready to print."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from judgementbench.core.arguments import Names, checked
from judgementbench.core.records import MetricName, SplitChoice
from judgementbench.core.results import JsonObject, Result
from judgementbench.scoring.captions import (
    ceiling_caption,
    elsewhere_caption,
    headline,
    left_out,
    lessons_caption,
    measure,
    possible_leaks,
    rank_range,
    reading_line,
    reasoning,
    remarks,
)
from judgementbench.scoring.results import Results, scored
from judgementbench.scoring.view import Leaderboard, view_of
from judgementbench.stats.intervals import Interval
from judgementbench.store.session import Session, as_released, open_vault


@dataclass(frozen=True)
class ShownEntry:
    """A line of the printed table."""

    entry: str
    score: float
    low: float | None
    high: float | None
    drawn: Interval = field(repr=False)
    """The score, with its interval cut to what a score can be."""
    ranks: str
    tasks: int
    reasoning: str
    remarks: Sequence[str]


@dataclass(frozen=True)
class LeaderboardResult(Result):
    rows: Sequence[ShownEntry]
    """The entries, best first. In one scaffold's view, the preferred entry is among them."""
    tasks: int
    measure: str
    summary: Sequence[str]
    """Any notes and what was left out, then the headline, and a line on the ceiling and the intervals."""
    has_scorable_tasks: bool = field(repr=False)
    _view: Leaderboard = field(repr=False)

    def as_json(self) -> JsonObject:
        return self._view.as_json()


@checked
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
    """Returns the entries of one scaffold, or all, with 90% intervals and the noise ceiling."""
    vault = as_released(open_vault(session), release)
    results = scored(session, vault, tasks, split, metric, purpose="leaderboard", named=[scaffold or ""])
    view = view_of(results, scaffold)
    rows = [
        ShownEntry(
            str(row.entry),
            row.score,
            row.standing.score.low,
            row.standing.score.high,
            row.drawn_score,
            rank_range(row, view),
            row.standing.tasks,
            reasoning(row),
            list(remarks(row)),
        )
        for row in view.shown
    ]
    sentences = [
        f'These are the scores of release "{release}".' if release else "",
        results.config.note,
        *left_out(view),
        *possible_leaks(row.notes for row in view.shown),
        "" if release else _parts_not_run(results, view),
        elsewhere_caption(view),
        ceiling_caption(view.ceiling) if view.rows and view.ceiling and view.ceiling.source else "",
        lessons_caption(view) if any(row.notes.is_fitted for row in view.shown) else "",
        headline(view),
        reading_line(view) if view.rows else ceiling_caption(view.ceiling),
    ]
    return LeaderboardResult(
        rows, len(view.tasks), measure(view), list(filter(None, sentences)), bool(results.graded_tasks), view
    )


def _parts_not_run(results: Results, view: Leaderboard) -> str:
    """Returns the command that runs a compound's parts alone, since it is often no better than the best of them."""
    parts = {part.entry for row in view.rows for part in row.notes.parts} - {*results.entries, *results.dropped}
    options = shlex.join(word for part in sorted(parts) for word in ("--model", str(part)))
    return f"To see each compound beside its parts: jb run {options} --dry-run" if parts else ""
