"""The leaderboard, and one entry of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgementbench.analysis.disagreements import JudgedItem
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.api.workbench.open_split import OpenSplit
from judgementbench.cells.cell import NOT_RUN
from judgementbench.core.records import Entry
from judgementbench.report.dots import drawn_rows, score_scale
from judgementbench.report.scales import Scale
from judgementbench.report.style import Palette

_WORST = 5


@dataclass(frozen=True)
class LeaderboardScreen:
    board: Leaderboard
    rows: Sequence[LeaderboardRow]
    scale: Scale
    palette: Palette
    note: str


@dataclass(frozen=True)
class TaskScore:
    task: str
    score: float | None
    cause: str
    """Why it has no score."""
    average: float | None
    """The mean score of each model's best entry."""
    ceiling: float | None


@dataclass(frozen=True)
class EntryScreen:
    entry: Entry
    name: str
    row: LeaderboardRow | None
    """None if it is not ranked."""
    board: Leaderboard
    worst: Sequence[JudgedItem]
    tasks: Sequence[TaskScore]
    """Its lowest score first."""
    alternatives: Sequence[Entry]
    """Its scaffold's earlier versions, then its model's other entries."""


def leaderboard_screen(split: OpenSplit) -> LeaderboardScreen:
    board, results = split.board, split.results
    return LeaderboardScreen(board, drawn_rows(board), score_scale(board), Palette.of(results), results.config.note)


def entry_screen(split: OpenSplit, entry: Entry) -> EntryScreen:
    results = split.results_with([entry])
    scores = results.scores.loc[str(entry)].dropna().to_dict()
    averages = split.model_scores.mean().dropna().to_dict()
    tasks = [
        TaskScore(
            task,
            scores.get(task),
            results.notes[entry].gaps.get(task, NOT_RUN),
            averages.get(task),
            results.ceilings[task].split_half if task in results.ceilings else None,
        )
        for task in results.tasks
    ]
    siblings = [other for other in split.results.scored_entries if other.model == entry.model and other != entry]
    return EntryScreen(
        entry,
        results.name_of(entry),
        next((row for row in split.board.rows if row.entry == entry), None),
        split.board,
        split.disagreements((entry,))[:_WORST],
        sorted(tasks, key=lambda task: (task.score is None, task.score)),
        [*earlier_versions(split, [entry]), *siblings],
    )


def earlier_versions(split: OpenSplit, entries: Sequence[Entry]) -> list[Entry]:
    """Each entry under each earlier version of its scaffold, whether or not its model was run with that."""
    library = split.reader.library
    judges = [entry for entry in entries if not entry.is_control and not entry.is_blend]
    scaffolds = {entry.scaffold for entry in judges if entry.scaffold in library}
    counts = {name: len(library.earlier_versions(name)) for name in scaffolds if not library.is_earlier(name)}
    return [
        Entry(entry.model, f"{entry.scaffold}~{back}")
        for entry in judges
        for back in range(1, counts.get(entry.scaffold, 0) + 1)
    ]


def entry_names(split: OpenSplit) -> dict[Entry, str]:
    """Of those with scores, best first."""
    results = split.results
    entries = dict.fromkeys([*(row.entry for row in split.board.rows), *results.scored_entries])
    return {entry: results.name_of(entry) for entry in entries}
