"""Says what the results show about one model, as on the day that it comes out, in claims short enough to post.

Each claim rests on the same test as the finding or the comparison that it repeats.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from judgementbench.core.config import EFFORT_SETTINGS
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.names import EFFORTS
from judgementbench.core.phrases import counted, number, with_marks
from judgementbench.core.records import Entry
from judgementbench.scoring.captions import POSSIBLE_LEAK, with_interval
from judgementbench.scoring.comparison import reasons_more
from judgementbench.scoring.contrasts import gap
from judgementbench.scoring.findings.best_ideas import top_five_record
from judgementbench.scoring.findings.finding import Axis, Finding, Point, stated_magnitude, with_what_it_lacks
from judgementbench.scoring.findings.judge_errors import describe_severe_errors
from judgementbench.scoring.findings.progress import describe_headroom
from judgementbench.scoring.model_cards import ModelCard, version_of
from judgementbench.scoring.results import Results
from judgementbench.scoring.view import Leaderboard, LeaderboardRow, view_of

MOST_WORDS = 150
PRIVATE = "Private:"
"""The start of a summary that is not for posting."""
_IN_HEADLINE = 2
_INTERVAL = re.compile(r"\([-\d.%]+ to [-\d.%]+\)")
_MARKUP = re.compile(r"[\\`*\[\]<>&|~]|(?<![^\W_])_|_(?![^\W_])|^[#+-]")


@dataclass(frozen=True)
class Claim:
    topic: str
    text: str
    pair: tuple[Entry, Entry] | None = None
    """The two entries whose gap it states, if it states one."""


@dataclass(frozen=True)
class Highlight:
    model_id: str
    name: str
    claims: Sequence[Claim]
    """The score, the standing and the rest, from the most needed to the least."""
    effort: Finding | None

    @property
    def headline(self) -> str:
        return _joined(self.claims[:_IN_HEADLINE])

    @property
    def further_claims(self) -> Sequence[Claim]:
        return self.claims[_IN_HEADLINE:]

    def summary(self, note: str = "", *, is_public: bool) -> str:
        """Returns one paragraph of Markdown, with the benchmark's `note` and each claim that still has room."""

        def words(claims: Iterable[Claim]) -> list[str]:
            return f"{'' if is_public else PRIVATE} {_joined(claims)} {note}".split()

        kept = list(self.claims[:_IN_HEADLINE])
        if len(words(kept)) > MOST_WORDS:
            raise InputError(f"The note and the labels leave no room in a summary of {MOST_WORDS} words. Shorten them.")
        for claim in self.further_claims:
            if len(words([*kept, claim])) <= MOST_WORDS:
                kept.append(claim)
        return _MARKUP.sub(r"\\\g<0>", " ".join(words(kept))) + "\n"


def _joined(claims: Iterable[Claim]) -> str:
    text = " ".join(claim.text for claim in claims)
    return f"{text} Brackets hold 90% intervals." if _INTERVAL.search(text) else text


def highlight_of(results: Results, name: str) -> Highlight:
    """Returns what can be said of a model, at all its efforts. Raises InputError if it is not ranked."""
    board = view_of(results)
    model_id = _find_model(results, board, name)
    own = [row for row in board.leader_first if row.card.model_id == model_id]
    best, efforts = own[0], _efforts(results, own)
    effort = _effort_claim(results, efforts, best.entry.scaffold)
    claims = [_score(board, best, len(own)), *_standing(results, board, own), effort, *_qualities(results, board, best)]
    figure = _effort_figure(results, efforts, effort) if effort else None
    return Highlight(model_id, best.name_at_any_effort, list(filter(None, claims)), figure)


def _find_model(results: Results, board: Leaderboard, name: str) -> str:
    """Returns the id of the model, or of a compound of several if it has no entry alone."""
    config = results.config
    if rows := [row for row in board.leader_first if config.stands_for(name, row.entry.model)]:
        return min(rows, key=lambda row: len(row.notes.other_models)).card.model_id
    if any(config.stands_for(name, entry.model) for entry in results.entries):
        raise InputError(f"{name} is not ranked among the models, so it cannot be highlighted. See `jb leaderboard`.")
    models = {config.effort_name(entry.model).base for entry in board.by_entry}
    raise InputError(
        f'There is no model "{name}" to highlight.{suggestion(name, models)} Name one from `jb leaderboard`, with no '
        "@SCAFFOLD."
    )


def _setting(row: LeaderboardRow) -> str:
    effort = f" at {row.card.effort} effort" if row.card.effort else ""
    return f"the {row.entry.scaffold} scaffold{effort}"


def _score(board: Leaderboard, row: LeaderboardRow, tries: int) -> Claim:
    name = with_marks(row.name_at_any_effort, [POSSIBLE_LEAK] if row.notes.possible_leak else [])
    text = (
        f"{with_what_it_lacks(name, row)} scores {number(row.score)} on JudgementBench, which correlates a model's "
        f"ratings of ideas with raters' grades. That is over {counted(row.standing.tasks, 'task')}, with "
        f"{_setting(row)}{f', the best of {tries} set-ups' if tries > 1 else ''}."
    )
    if control := next((each for each in board.rows if each.entry.is_control and each.score >= row.score), None):
        text += f" {control.entry.model}, which uses no model, scores {number(control.score)}."
    return Claim("Score", text)


def _standing(results: Results, board: Leaderboard, own: Sequence[LeaderboardRow]) -> Iterator[Claim]:
    """Yields the gap to the leader, or if this is the leader to its closest rival, and then to the predecessor."""
    best, others = own[0], [row for row in board.leader_first if row.card.model_id != own[0].card.model_id]
    if not others:
        yield Claim("Standing", "There is no other model to compare it with.")
        return
    rival = next((row for row in others if row.against_leader >= 0), others[0]) if best.is_leader else others[0]
    earlier = _against_predecessor(own, others)
    is_one_gap = earlier is not None and (earlier[0].entry, earlier[1].entry) == (best.entry, rival.entry)
    if best.is_leader:
        field = "" if board.model_rows[0] is best else " the complete entries"
        opening = f"It leads{field}, {'but' if rival.against_leader >= 0 else 'and'}"
        role = "its predecessor" if is_one_gap else "" if rival.against_leader >= 0 else "the next best"
    else:
        opening, role = "It", "the leader, its predecessor" if is_one_gap else "the leader"
    yield from _gap_claim(results, "Standing", opening, best, rival, role, len(own) if is_one_gap else 1)
    if earlier and not is_one_gap:
        row, predecessor = earlier
        opening = "It" if row is best else f"With {_setting(row)}, it"
        yield from _gap_claim(results, "Predecessor", opening, row, predecessor, "its predecessor", len(own))


def _gap_claim(
    results: Results, topic: str, opening: str, row: LeaderboardRow, other: LeaderboardRow, role: str, tries: int
) -> Iterator[Claim]:
    """Yields the paired gap between two rows, if they share a task. `row` was picked as the best of `tries`."""
    if not (found := gap(results, row.entry, other.entry)).tasks:
        return
    name = other.model_name if other.entry.scaffold == row.entry.scaffold else other.name
    if reasons_more(results, [row.entry], [other.entry]):
        name += " without reasoning"
    elif reasons_more(results, [other.entry], [row.entry]):
        name += " with reasoning"
    whom = ", ".join(filter(None, [role, with_what_it_lacks(name, other)]))
    lead = found.measurement.test_as_best_of(tries)
    size, comma = stated_magnitude(lead.interval), "," if role else ""
    if lead.sign:
        words = f"{'beats' if lead.sign > 0 else 'trails'} {whom}{comma} by {size}"
    elif lead.interval.sign:
        words = f"scores {size} above {whom}, which is not clear after correction for its {tries} set-ups"
    else:
        words = f"is too close to call against {whom}: the gap is {size}"
    yield Claim(topic, f"{opening} {words}.", (row.entry, other.entry))


def _against_predecessor(
    own: Sequence[LeaderboardRow], others: Iterable[LeaderboardRow]
) -> tuple[LeaderboardRow, LeaderboardRow] | None:
    """Returns the model's best row and its predecessor's, under one scaffold if they share any."""
    card = own[0].card
    alone = (row for row in others if not row.entry.is_blend and not row.notes.other_models)
    earlier = [row for row in alone if row.card.line == card.line and _precedes(row.card, card)]
    if not earlier:
        return None
    latest = reduce(lambda first, second: second if _precedes(first.card, second.card) else first, earlier)
    its = [row for row in earlier if row.card.model_id == latest.card.model_id]
    shared = ((row, other) for row in own for other in its if row.entry.scaffold == other.entry.scaffold)
    return next(shared, (own[0], its[0]))


def _precedes(first: ModelCard, second: ModelCard) -> bool:
    """Goes by dates. A model that is too new to have a known one is placed by the version in its name."""
    if first.released and second.released:
        return first.released < second.released
    return () < version_of(first.model_id) < version_of(second.model_id)


def _efforts(results: Results, own: Sequence[LeaderboardRow]) -> list[LeaderboardRow]:
    """Returns the largest set of a model's rows that differ only in effort, from the least effort to the most.

    Among equal sets it takes `plain`, or the first by name, so that none is picked for its scores.
    """
    sets: dict[str, dict[str | None, LeaderboardRow]] = {}
    for row in sorted(own, key=lambda row: (row.entry.scaffold != "plain", row.entry.scaffold, row.entry.model)):
        settings = results.config.model(row.entry.model).settings
        rest = {name: value for name, value in settings.items() if name not in EFFORT_SETTINGS}
        sets.setdefault(f"{row.entry.scaffold} {rest}", {}).setdefault(row.card.effort, row)
    rows = list(max(sets.values(), key=len).values())
    # The provider's default, or a budget of tokens, has no place among the named efforts but by what it uses.
    if all(row.card.effort in EFFORTS for row in rows):
        return sorted(rows, key=lambda row: EFFORTS.index(row.card.effort))
    return sorted(rows, key=lambda row: row.tokens or 0)


def _effort_name(row: LeaderboardRow) -> str:
    return row.card.effort or "default"


def _effort_claim(results: Results, rows: Sequence[LeaderboardRow], stated_scaffold: str) -> Claim | None:
    least, most = rows[0], rows[-1]
    if least is most or not (found := gap(results, most.entry, least.entry)).tasks:
        return None
    gain, scaffold = found.measurement.interval(), most.entry.scaffold
    text = "Going" if scaffold == stated_scaffold else f"With the {scaffold} scaffold, going"
    text += f" from {_effort_name(least)} to {_effort_name(most)} effort"
    if gain.sign:
        text += f" {'adds' if gain.sign > 0 else 'loses'} {stated_magnitude(gain)}"
    else:
        text += f" changes its score by {with_interval(gain)}, which may be chance"
    if least.cost and most.cost:
        invented = " at invented prices" if most.card.is_simulated else ""
        text += f", for {most.cost / least.cost:.1f} times the cost{invented}"
    elif least.tokens and most.tokens:
        text += f", for {most.tokens / least.tokens:.1f} times the tokens"
    return Claim("Effort", f"{text}.", (most.entry, least.entry))


def _effort_figure(results: Results, rows: Sequence[LeaderboardRow], claim: Claim) -> Finding:
    in_dollars = all(row.cost for row in rows)
    prices = [row.cost if in_dollars else row.tokens for row in rows]
    return Finding(
        "effort",
        f"What does effort buy {rows[0].name_at_any_effort}?",
        claim.text,
        f"Every effort is under {rows[0].entry.scaffold}. The gain is a paired comparison of the least effort with the "
        "most. The bars are for each one's standing among the models, and their overlap is no test.",
        [
            Point.of(row, row.drawn_score, label=f"{_effort_name(row)} effort", x=price, line="efforts")
            for row, price in zip(rows, prices, strict=True)
        ],
        Axis("Score"),
        Axis.of_cost(in_dollars=in_dollars) if all(prices) else None,
        tasks=len(gap(results, rows[0].entry, rows[-1].entry).tasks),
    )


def _qualities(results: Results, board: Leaderboard, row: LeaderboardRow) -> Iterator[Claim]:
    if headroom := describe_headroom(results, board, row):
        yield Claim("Headroom", f"It scores {headroom}.")
    if record := top_five_record(results, board, row):
        yield Claim("Top picks", f"Its top five ideas get a mean grade of {record.in_brief()}.")
    if errors := describe_severe_errors(results, row):
        yield Claim("Severe errors", f"It {errors}.")
