"""The screens about entries: the leaderboard, one entry, and two entries side by side with their prompts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from starlette.responses import Response

from judgementbench.core.records import Call, Entry, Task
from judgementbench.report.figures import drawn_rows, score_scale
from judgementbench.report.style import Palette
from judgementbench.running.cells import NOT_RUN
from judgementbench.scaffolds.versions import versions_tried
from judgementbench.scoring import comparison, verdicts
from judgementbench.scoring.comparison import Comparison
from judgementbench.scoring.disagreements import JudgedItem, judged_item
from judgementbench.scoring.graded_task import GradedTask
from judgementbench.scoring.verdicts import ItemChange, TaskGap, verdict
from judgementbench.workbench.state import OpenSplit
from judgementbench.workbench.visit import Visit, page

_WORST = 5
_CONTEXT_LINES = 2
_MOST_WORDS = 3000
"""The longest change that is marked word by word, since matching words takes quadratic time."""


@dataclass(frozen=True)
class TaskScore:
    task: str
    score: float | None
    cause: str
    """Why the entry has no score on the task."""
    average: float | None
    """The mean score of each model's best entry."""
    ceiling: float | None


def leaderboard_screen(visit: Visit) -> Response:
    board, results = visit.split.board, visit.split.results
    return page(
        visit,
        "leaderboard",
        board=board,
        rows=drawn_rows(board),
        scale=score_scale(board),
        palette=Palette.of(results),
        note=results.config.note,
    )


def entry_screen(visit: Visit) -> Response:
    """Shows an entry's worst disagreements, its tasks from the lowest score, and entries to compare it with."""
    split, entry = visit.split, visit.entry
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
    return page(
        visit,
        "entry",
        entry=entry,
        name=results.name_of(entry),
        row=next((row for row in split.board.rows if row.entry == entry), None),
        board=split.board,
        worst=split.disagreements((entry,))[:_WORST],
        tasks=sorted(tasks, key=lambda task: (task.score is None, task.score)),
        alternatives=[*earlier_versions(split, [entry]), *siblings],
    )


def earlier_versions(split: OpenSplit, entries: Sequence[Entry]) -> list[Entry]:
    """Returns each entry under each earlier version of its scaffold, whether or not its model was run with that."""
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
    """Returns the names of the entries that have scores, best first."""
    results = split.results
    entries = dict.fromkeys([*(row.entry for row in split.board.rows), *results.scored_entries])
    return {entry: results.name_of(entry) for entry in entries}


@dataclass(frozen=True)
class Piece:
    text: str = field(repr=False)
    differs: bool


@dataclass(frozen=True)
class Block:
    """Some lines of each prompt, to be shown side by side."""

    a: Sequence[Piece]
    b: Sequence[Piece]


def prompt_difference(a: Sequence[Call], b: Sequence[Call]) -> list[list[Block]]:
    """Returns each stretch in which the first calls of two entries' steps differ, with the lines around it."""
    a_lines, b_lines = _lines(a), _lines(b)
    matcher = SequenceMatcher(None, a_lines, b_lines, autojunk=False)
    return [
        [
            _block("\n".join(a_lines[a_start:a_end]), "\n".join(b_lines[b_start:b_end]))
            for _, a_start, a_end, b_start, b_end in stretch
        ]
        for stretch in matcher.get_grouped_opcodes(_CONTEXT_LINES)
    ]


def _lines(calls: Sequence[Call]) -> list[str]:
    firsts: dict[str, Call] = {}
    for call in calls:
        firsts.setdefault(call.step, call)
    return [line for call in firsts.values() for line in _lines_of(call, is_one_of_several=len(firsts) > 1)]


def _lines_of(call: Call, *, is_one_of_several: bool) -> Iterator[str]:
    if is_one_of_several:
        yield f"[step: {call.step or 'scoring'}]"
    if call.system:
        yield from ("[system prompt]", *call.system.splitlines(), "[prompt]")
    yield from call.prompt.splitlines()


def _block(a: str, b: str) -> Block:
    a_words, b_words = (re.findall(r"\S+\s*|\s+", text) for text in (a, b))
    if a == b or len(a_words) + len(b_words) > _MOST_WORDS:
        return Block([Piece(a, a != b)], [Piece(b, a != b)])
    a_pieces, b_pieces = [], []
    for change, a_start, a_end, b_start, b_end in SequenceMatcher(None, a_words, b_words).get_opcodes():
        a_pieces.append(Piece("".join(a_words[a_start:a_end]), change != "equal"))
        b_pieces.append(Piece("".join(b_words[b_start:b_end]), change != "equal"))
    return Block(a_pieces, b_pieces)


@dataclass(frozen=True)
class Prompts:
    task: str
    calls: tuple[int, int]
    """How many calls each entry made on the task. 0 for scores that come from no call."""
    difference: Sequence[Sequence[Block]]


@dataclass(frozen=True)
class ChangedItem:
    change: ItemChange
    graded: GradedTask
    entries: tuple[Entry, Entry]

    @property
    def sides(self) -> list[JudgedItem | None]:
        """The item as each entry judged it, which is worked out only for the items that are shown."""
        return [judged_item(self.graded, entry, self.change.item) for entry in self.entries]


@dataclass(frozen=True)
class SideBySide:
    entries: tuple[Entry, Entry]
    names: tuple[str, str]
    compared: Comparison
    verdict: str
    versions_tried: Mapping[str, int]
    prompts: Prompts
    by_task: Sequence[TaskGap]
    fixed: Sequence[ChangedItem]
    broken: Sequence[ChangedItem]
    """The items that the first entry breaks, against the second. Both lists start with the largest change."""


def compare_screen(visit: Visit) -> Response:
    """Shows two entries side by side. Either may be under an earlier version of its scaffold."""
    split, a, b = visit.split, visit.any_entry("a"), visit.any_entry("b")
    results = split.results
    versions = {
        entry: results.cards[entry.model].with_scaffold(entry.scaffold)
        for entry in earlier_versions(split, results.entries)
    }
    pair = _side_by_side(split, a, b) if a and b else None
    return page(visit, "compare", entries=entry_names(split), versions=versions, pair=pair)


def _side_by_side(split: OpenSplit, a: Entry, b: Entry) -> SideBySide:
    results = split.results_with([a, b])
    for entry in (a, b):
        split.require_scores(results, entry)
    compared = comparison.compare_entries(results, [a], [b])
    by_task, changes = verdicts.by_task(results, compared), verdicts.by_item(results, compared, reveal=True)
    changed = [ChangedItem(change, split.graded(change.task, [a, b]), (a, b)) for change in changes]
    task = split.tasks[min(gap.task for gap in by_task)]
    a_calls, b_calls = (_calls(split, task, entry) for entry in (a, b))
    difference = prompt_difference(a_calls, b_calls) if a_calls and b_calls else []
    return SideBySide(
        (a, b),
        (results.name_of(a), results.name_of(b)),
        compared,
        verdict(compared, split.board),
        versions_tried(split.reader.library, [a.scaffold, b.scaffold], results.tasks),
        Prompts(task.id, (len(a_calls), len(b_calls)), difference),
        by_task,
        [item for item in changed if item.change.change == "fixed"],
        [item for item in reversed(changed) if item.change.change == "broke"],
    )


def _calls(split: OpenSplit, task: Task, entry: Entry) -> list[Call]:
    """Returns the calls of the entry's first repeat on the task."""
    return [outcome.call for _, replay in split.reader.entry_replays(task, entry)[:1] for outcome in replay.history]
