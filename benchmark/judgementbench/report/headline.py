"""A view's headline: who leads, and how sure that is."""

from collections.abc import Iterator, Sequence

from judgementbench.analysis.complete_sets import skipped_items_remarks
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.core.phrases import counted, listed, number
from judgementbench.core.records import Entry


def headline(board: Leaderboard) -> str:
    if not board.model_rows:
        return "No model has been ranked yet."
    sentences = [_leader(board), _certainty(board)]
    involved = _involved(board)
    if board.common_view and len(board.common_view.model_rows) > 1:
        sentences.append(_leading_model(board.common_view, board))
        involved |= _involved(board.common_view)
    rows = [row for row in board.model_rows if row.entry in involved]
    return " ".join([*sentences, *_what_is_missing(board, rows)])


def _leader(board: Leaderboard) -> str:
    leader, top = board.model_rows[0], board.rows[0]
    if top.entry.is_control:
        return (
            f"No model outscores {top.entry.model}, at {number(top.score)}. The best, {leader.name}, scores "
            f"{number(leader.score)}."
        )
    if board.scaffold:
        return f"Under {board.scaffold}, {leader.model_name} has the highest score, {number(leader.score)}."
    return f"{leader.name} has the highest score, {number(leader.score)}."


def _certainty(board: Leaderboard) -> str:
    if len(board.model_rows) == 1:
        return "There is no other model to compare it with."
    is_outright = board.winner == board.model_rows[0].entry
    claim = "it is ahead of all others" if is_outright else _who_may_be_best(board, "entries")
    return f"On {board.basis_of_ranks}, {claim}."


def _leading_model(view: Leaderboard, overall: Leaderboard) -> str:
    leader = view.model_rows[0]
    rivals = view.by_entry.keys() - {leader.entry}
    group = f"the {len(view.model_rows)} models"
    if overall.model_count > len(view.model_rows):
        group += f" (of {overall.model_count})"
    opening = f"Among {group} under {view.scaffold}, {leader.model_name}"
    if view.winner != leader.entry:
        return f"{opening} has the highest score, {number(leader.score)}, and {_who_may_be_best(view, 'models')}."
    claim = "is ahead of the other" + (f" {len(rivals)}" if len(rivals) > 1 else "")
    if any(row.may_be_best for row in overall.rows if row.entry in rivals):
        claim += f", though not after correction for all {len(overall.model_rows)} entries"
    return f"{opening} leads with {number(leader.score)}, and {claim}."


def _who_may_be_best(board: Leaderboard, noun: str) -> str:
    """For a leader that has not won outright. A range holds for one entry, so this makes no claim about a pair."""
    leader, total = board.model_rows[0], len(board.model_rows)
    # Scores rest on each entry's own tasks and items, and the tests on those that a pair shares.
    if board.winner:
        return f"{board.by_entry[board.winner].name} is ahead of all others on the tasks and items that they share"
    count = sum(row.may_be_best for row in board.model_rows)
    if not count:
        return f"each of the {total} {noun} is behind another on the tasks and items that they share"
    clause = f"{count} of the {total} {noun} may be best"
    return clause if leader.may_be_best else f"{clause}, but on shared tasks and items it is not among them"


def _involved(board: Leaderboard) -> set[Entry]:
    """The entries that its claim rests on: all for an outright win, or else the top two and those that may be best."""
    return {row.entry for place, row in enumerate(board.model_rows) if board.winner or place < 2 or row.may_be_best}


def _what_is_missing(board: Leaderboard, rows: Sequence[LeaderboardRow]) -> Iterator[str]:
    counts = {row.name: len(row.by_task.keys() & board.tasks) for row in rows}
    total = len(board.tasks)
    if incomplete := [f"{name} ({count} of {total} tasks)" for name, count in counts.items() if count < total]:
        yield f"Incomplete, and compared on shared tasks: {listed(incomplete)}."
    if left_out := {task for row in rows for task in row.gaps if task not in board.tasks}:
        names = [row.name for row in rows if left_out & row.gaps.keys()]
        yield f"Left out of the scores: {counted(len(left_out), 'task')} missing for {listed(names)}."
    yield from skipped_items_remarks((row.name, row.notes) for row in rows)
