"""A view's headline: who leads, and who is too close to call."""

from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.core.phrases import counted, listed, number


def headline(board: Leaderboard) -> str:
    """At most two sentences, each with one claim."""
    if not board.model_rows:
        return "No model has been ranked yet."
    leader, top = board.leader_first[0], board.rows[0]
    name = leader.model_name if board.scaffold else leader.name
    result = f"{number(leader.score)} on {counted(len(board.tasks), 'task')}"
    if top.entry.is_control:
        return f"No model outscores {top.entry.model}, at {number(top.score)}. The leader, {name}, scores {result}."
    under = f"Under {board.scaffold}, " if board.scaffold else ""
    if len(board.model_rows) == 1:
        return f"{under}{name} scores {result}. There is no other model to compare it with."
    field = "" if top is leader else " the complete entries"
    return f"{under}{name} leads{field}, with {result}. {_rivals(board)}"


def _rivals(board: Leaderboard) -> str:
    if not (rivals := board.unbeaten_rivals):
        return "It is ahead of all others."
    names = listed(row.model_name if board.scaffold else row.name for row in rivals)
    # Only an entry that lacks tasks can be ahead of the leader on those that it has.
    if any(row.against_leader for row in rivals):
        return f"{names} may also be best."
    return f"{names} {'is' if len(rivals) == 1 else 'are'} too close to call."
