"""A comparison in words."""

from judgementbench.analysis.comparison import Comparison
from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.core.phrases import counted
from judgementbench.core.records import Entry


def verdict(result: Comparison, board: Leaderboard | None) -> str:
    """`board` is the view of all entries. Only a comparison with a `decided_pair` needs it."""
    sentences = [_outcome(result)]
    if board and result.decided_pair:
        sentences.append(_against_the_ranks(board, *result.decided_pair))
    if result.can_be_planned and result.verdict == "too close to call":
        sentences.append("`jb plan` says how many tasks would show a gap of the size that matters to you.")
    elif result.can_be_planned:
        sentences.append("`jb plan` says what a smaller gap would take.")
    return " ".join(filter(None, sentences))


def _outcome(result: Comparison) -> str:
    if result.low is None:
        return "Too close to call: one shared task gives no interval."
    basis = counted(result.tasks, "shared task")
    if result.by_model:
        basis = f"{counted(len(result.by_model), 'model')} and {counted(result.tasks, 'task')}"
    if result.verdict == "too close to call":
        return f"Too close to call: over {basis}, the 90% interval of the difference holds 0."
    ahead = result.a if result.verdict == "a ahead" else result.b
    claim = f"has the higher gain over {result.gain_over}" if result.gain_over else "is ahead"
    return f"{ahead} {claim}: over {basis}, the 90% interval of the difference excludes 0."


def _against_the_ranks(board: Leaderboard, ahead: Entry, behind: Entry) -> str:
    """Why an entry that is behind here may still be best there."""
    row = board.by_entry.get(behind)
    if not (row and row.may_be_best and ahead in board.by_entry):
        return ""
    return f"That is one test, taken alone. Set against all its rivals, {row.entry} may still be best."
