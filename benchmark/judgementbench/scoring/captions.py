"""Writes the headline of a view and the sentences that go with its numbers, for the terminal and the pages alike."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime

from judgementbench.core.phrases import (
    SAW_GRADES,
    counted,
    listed,
    marks_of,
    money,
    number,
    percent_down,
    span,
    with_marks,
)
from judgementbench.scoring.graded_task import Ceiling
from judgementbench.scoring.item_groups import LeakTest
from judgementbench.scoring.results import EntrySummary, Results
from judgementbench.scoring.view import Leaderboard, LeaderboardRow
from judgementbench.stats.intervals import Interval
from judgementbench.stats.metrics import SCORE_RANGE

_METRICS = {
    "compressed": "correlation, low range compressed",
    "pearson": "Pearson correlation",
    "spearman": "Spearman correlation",
    "kendall": "Kendall's tau-b",
}
_CENSORED = "Spearman correlation from rank intervals"

POSSIBLE_LEAK = "possible leak"
RANGES_CAPTION = "Ranges in brackets, and bars, are 90% intervals over tasks."
LESSONS_CAPTION = (
    f'An entry marked "{SAW_GRADES}" saw graded examples from other tasks, or a rubric drafted from them, and none '
    "from the task that it judged."
)
FITTED_ON_LESSON = (
    "What is fitted for such an entry is not strictly out of sample on dev tasks, as the other tasks were judged "
    "with this one's examples. On the holdout it is."
)
NOT_FOR_SHARING = "From the private report, which may name tasks and drafts. To share results, use jb publish."
HEAT_MAP_CAPTION = "Each entry's score on each task, with the hardest task first. A cross marks a missing score."


def with_interval(estimate: Interval, digits: int = 2) -> str:
    """Formats a value with its interval, for a sentence."""
    interval = "" if estimate.low is None else f" ({span(estimate.low, estimate.high, digits)})"
    return number(estimate.value, digits) + interval


def measure(board: Leaderboard) -> str:
    return _CENSORED if board.tasks and board.ranked_tasks == len(board.tasks) else _METRICS[board.metric]


def source(results: Results) -> str:
    """Returns the benchmark's name, today's date and the version, by which a page or a figure can be cited."""
    name = f"JudgementBench, “{results.config.title}”, as of {datetime.now(UTC):%Y-%m-%d}. "
    release = f"Release {results.release}. " if results.release else ""
    # The private fingerprint seeds the tasks' public numbers.
    return name + release + (f"Benchmark version {results.fingerprint}." if results.is_public else NOT_FOR_SHARING)


def rank_range(row: LeaderboardRow, board: Leaderboard) -> str:
    """Returns a row's range of ranks, which is blank for a control and for a preferred entry from another view."""
    return str(row.rank) if row.entry in board.by_entry and len(board.model_rows) > 1 else ""


def ranks_caption(board: Leaderboard) -> str:
    if len(board.model_rows) < 2 or len(board.tasks) < 2:
        return ""
    caption = "An entry's ranks are its 90% range. It may be best if they include 1."
    if not all(row.can_lead for row in board.model_rows):
        caption += " One that lacks tasks may have lacked its worst, so it never leads."
    return caption


def lead_caption(board: Leaderboard) -> str:
    """Returns the two sentences under the leaderboard's figure. The rest is in `marks_caption` and the method."""
    marks = f"Each mark is a mean score over {counted(len(board.tasks), 'task')}"
    if len(board.tasks) == 1:
        marks = "Each mark is a score on one task, which gives no interval"
    elif any(row.standing.relative for row in board.model_rows):
        marks += ", and its bar a 90% interval for its standing among the models"
        marks += ", not to be read against the ceiling" if board.ceiling else ""
    else:
        marks += ", and its bar a 90% interval"
    if (ceiling := board.ceiling) is None:
        return f"{marks}. {ceiling_caption(None)}"
    if ceiling.source:
        return f"{marks}. The ceiling was not measured here, but supplied: {ceiling.source.rstrip('.')}."
    reach = f", and a perfect one would reach about {number(ceiling.perfect_judge)}" if ceiling.perfect_judge else ""
    return f"{marks}. The ceiling is how well half the raters agree with the other half: a judge can pass it{reach}."


def marks_caption(board: Leaderboard) -> str:
    rows, sentences = board.shown, []
    if len({row.card.label for row in board.model_rows}) < len(board.model_rows):
        sentences.append("Models are in the order of their best score, which is the number on the right.")
    if any(row.is_preferred for row in rows):
        sentences.append("The ring is on the entry that the benchmark's authors prefer, the same in every view.")
    if incomplete := [row for row in rows if not row.is_complete]:
        is_adjusted = all(row.standing.relative for row in incomplete)
        outcome = "is adjusted for how hard they were" if is_adjusted else "is flattered if they were hard"
        sentences.append(f"A hollow mark lacks some tasks, and {outcome}.")
    if any(row.notes.skips_items for row in rows):
        sentences.append("An item that an entry left unscored counts as its median score.")
    if any(row.entry.is_control for row in rows):
        sentences.append("Grey controls use no model: they score by length, or at random.")
    if any(row.notes.is_draft for row in rows):
        sentences.append("A draft is outside the suite, and is not published.")
    if claimed := elsewhere_caption(board):
        sentences.append(claimed)
    if shown_grades := lessons_caption(board):
        sentences.append(shown_grades)
    if any(row.card.is_simulated for row in rows):
        sentences.append("Simulated judges say nothing about any real model.")
    return " ".join(sentences)


def elsewhere_caption(board: Leaderboard) -> str:
    if not any(row.card.is_answered_elsewhere for row in board.shown):
        return ""
    return "Replies that were answered elsewhere were not obtained here, so their model's name is only claimed."


def lessons_caption(board: Leaderboard) -> str:
    if not (rows := [row for row in board.shown if row.notes.saw_grades]):
        return ""
    return f"{LESSONS_CAPTION} {FITTED_ON_LESSON}" if any(row.notes.is_fitted for row in rows) else LESSONS_CAPTION


def bars_caption(board: Leaderboard) -> str:
    relative = [row.standing.relative for row in board.rows if not row.entry.is_control]
    if len(board.tasks) == 1:
        return "There are no intervals, as one task cannot show how much a score varies."
    if not any(relative):
        return "With no other model to compare against, a model's 90% interval is absolute: it is for the score itself."
    return (
        "Each 90% interval is for an entry's standing relative to the other models, after removing how hard each "
        "task is for them all. It is not for the score itself, so do not read it against the ceiling. Whether two "
        "intervals overlap is not the test of a gap: a paired comparison is."
    )


def ceiling_caption(ceiling: Ceiling | None) -> str:
    if ceiling is None:
        return "There is no noise ceiling, which needs a task with two raters."
    if ceiling.source:
        return f"The ceiling, {number(ceiling.split_half)}, was supplied, not measured here. Source: {ceiling.source}."
    drawn = Interval(ceiling.split_half, ceiling.low, ceiling.high).within(*SCORE_RANGE)
    interval = "" if drawn.low is None else f"90% interval {span(drawn.low, drawn.high)}, "
    sentence = (
        f"The split-half ceiling, {number(ceiling.split_half)} ({interval}{counted(ceiling.tasks, 'task')}), is how "
        "well one half of the raters agrees with the other half."
    )
    if ceiling.perfect_judge_low is None:
        return f"{sentence} A judge can pass it."
    reach = span(ceiling.perfect_judge_low, ceiling.perfect_judge_high)
    return f"{sentence} A judge can pass it: a perfect one would reach about {number(ceiling.perfect_judge)} ({reach})."


def reading_line(board: Leaderboard) -> str:
    """Returns the one line that a terminal gives to the ceiling and the intervals. A page gives their captions."""
    ceiling = "No noise ceiling."
    if board.ceiling:
        ceiling = f"{'Supplied' if board.ceiling.source else 'Split-half'} ceiling: {number(board.ceiling.split_half)}."
    if len(board.tasks) == 1:
        intervals = "One task gives no interval"
    elif any(row.standing.relative for row in board.model_rows):
        intervals = "Intervals are relative to the other models" + (", not to it" if board.ceiling else "")
    else:
        intervals = "With one model, intervals are absolute"
    return f"{ceiling} {intervals}. See docs/statistics.md."


def remarks(row: LeaderboardRow) -> Iterator[str]:
    """Yields the remarks that qualify a row's score."""
    yield from row.card.marks
    yield from row.notes.marks
    if row.notes.possible_leak:
        yield POSSIBLE_LEAK
    if row.card.is_retired:
        yield "retired"
    if row.is_preferred:
        yield "preferred"
    if row.entry.is_blend:
        yield "blend"
    if others := row.notes.other_models:
        yield f"uses {listed(others, len(others))}"
    if len(row.by_task) == 1 and (interval := row.notes.censored.get(min(row.by_task))):
        yield f"likelihood interval {span(interval.low, interval.high)}"
    if not row.is_complete:
        yield f"incomplete, bounds {span(*row.standing.bounds)}"
    elif row.gaps:
        yield f"lacks {counted(len(row.gaps), 'task')} that this view leaves out"
    if row.notes.share_scored < 1:
        yield f"scored {percent_down(row.notes.share_scored)} of items"
    if row.notes.flat:
        yield f"told nothing apart on {counted(len(row.notes.flat), 'task')}"


def cautions(row: LeaderboardRow) -> list[str]:
    """Returns the remarks that even a figure's label must make."""
    skipping = [f"{percent_down(row.notes.share_scored)} of items"] if row.notes.skips_items else []
    return [*row.notes.marks, *skipping, *row.card.marks, *([POSSIBLE_LEAK] if row.notes.possible_leak else [])]


def describe_leak(name: object, leak: LeakTest) -> str:
    advantage = leak.advantage
    return (
        f"{name} scores {number(leak.exposed)} on the items that were {leak.exposure}, before it came out, and "
        f"{number(leak.rest)} on the rest. That gap is {with_interval(advantage.interval)} more than the other "
        f"models', where one of about {number(advantage.detectable)} would be found 80% of the time. Look into it: "
        "this is no proof of a leak, as it may only be worse on newer items."
    )


def possible_leaks(summaries: Iterable[EntrySummary]) -> list[str]:
    """Returns a sentence for each model among these entries that may have been trained on some of the items."""
    leaks = {leak.entry: leak for notes in summaries if (leak := notes.possible_leak)}
    return [describe_leak(entry, leak) for entry, leak in leaks.items()]


def cost(row: LeaderboardRow) -> str:
    """Returns the cost of one task in dollars, or else in tokens. It is blank for scores that were not made here."""
    if row.cost or not row.tokens:
        return money(row.cost) if row.notes.spent.cells else ""
    return f"{row.tokens:,.0f} tokens"


def reasoning(row: LeaderboardRow) -> str:
    """Returns the effort that was sent and the reasoning tokens used, so that a difference in defaults is seen."""
    tokens = f"{row.reasoning_tokens:,.0f} tokens" if row.reasoning_tokens else None
    return ", ".join(filter(None, [row.card.effort, tokens]))


def causes(gaps: Mapping[str, str]) -> str:
    return "; ".join(f"{cause} ({counted(count, 'task')})" for cause, count in Counter(gaps.values()).most_common())


def failures(row: LeaderboardRow) -> str:
    """Describes the tasks that a row lacks, and the calls or items that fell short in the tasks that it has."""
    replies = row.notes.replies
    short = f"{replies.incomplete:,} of {counted(replies.count, 'call')} lacked scores" if replies.incomplete else ""
    unscored = "some items unscored" if row.notes.share_scored < 1 else ""
    return "; ".join(filter(None, [causes(row.gaps), short or unscored]))


def left_out(board: Leaderboard) -> Iterator[str]:
    yield from about_tasks(board)
    for unranked in board.unranked:
        detail = f" Missing: {causes(unranked.gaps)}." if unranked.gaps else ""
        simulated = " (simulated)" if unranked.entry.is_simulated else ""
        marks = marks_of(is_draft=unranked.draft, saw_grades=unranked.saw_grades)
        name = with_marks(f"{unranked.entry}{simulated}", marks)
        yield f"Not ranked: {name}, as {unranked.reason}.{detail}"
    if board.dropped:
        yield f"Dropped in a race, and not shown: {counted(len(board.dropped), 'entry', 'entries')}."


def about_tasks(board: Leaderboard) -> Iterator[str]:
    if 0 < board.ranked_tasks < len(board.tasks):
        yield f"On {counted(board.ranked_tasks, 'task')}, the score is the {_CENSORED}."
    if board.small_task_remark:
        yield board.small_task_remark
    for reason in dict.fromkeys(board.left_out.values()):
        yield f"Left out, as {reason}: {', '.join(task for task, why in board.left_out.items() if why == reason)}."


def headline(board: Leaderboard) -> str:
    """Says who leads and who is too close to call, in at most two sentences with one claim each."""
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


def all_others(board: Leaderboard) -> str:
    return "all others that are ranked" if board.unranked or board.dropped else "all others"


def _rivals(board: Leaderboard) -> str:
    if not (rivals := board.unbeaten_rivals):
        return f"It is ahead of {all_others(board)}."
    names = listed(row.model_name if board.scaffold else row.name for row in rivals)
    # Only an entry that lacks tasks can be ahead of the leader on those that it has.
    if any(row.against_leader for row in rivals):
        return f"{names} may also be best."
    return f"{names} {'is' if len(rivals) == 1 else 'are'} too close to call."
