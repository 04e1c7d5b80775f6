"""No two statements conflict, of all that the headline, the findings, a summary and `jb compare` make about a pair."""

import re
from collections import defaultdict
from datetime import date
from itertools import combinations

import numpy as np
import pytest

from judgementbench.core.config import Config, ModelConfig
from judgementbench.core.records import Entry
from judgementbench.running.cells import CellCost
from judgementbench.scoring.captions import headline
from judgementbench.scoring.comparison import compare_entries as compare
from judgementbench.scoring.comparison import compare_scaffolds
from judgementbench.scoring.findings import answer_questions as findings
from judgementbench.scoring.highlight import highlight_of
from judgementbench.scoring.results import load_results
from judgementbench.scoring.verdicts import verdict
from judgementbench.scoring.view import views
from judgementbench.store.tasks import Selection
from tests.support.planted import Planted

NUMBER = r"(-?\d\.\d+)"
SIGNS = {"a ahead": 1, "too close to call": 0, "b ahead": -1}
WORDS = {"beats": 1, "adds": 1, "trails": -1, "loses": -1, "too close": 0, "may be chance": 0, "not clear after": None}
STEPS = {
    "prompt engineering": ("engineered", "plain"),
    "ensembling": ("engineered-x4", "engineered"),
    "using engineered-x4 in place of plain": ("engineered-x4", "plain"),
}


class Statements:
    """About pairs of entries, or of scaffolds. A sign is 1 for "ahead", −1 for "behind" and 0 for "may be chance"."""

    def __init__(self):
        self.signs, self.intervals = defaultdict(dict), defaultdict(dict)

    def add(self, source, a, b, sign=None, interval=None):
        pair, flip = ((str(a), str(b)), 1) if str(a) < str(b) else ((str(b), str(a)), -1)
        if sign is not None:
            self.signs[pair][source] = flip * sign
        if interval is not None:
            self.intervals[pair][source] = sorted(flip * float(end) for end in interval)

    def conflicts(self):
        yield from ((pair, said) for pair, said in self.signs.items() if len(set(said.values())) > 1)
        # Sentences round to three places.
        yield from (
            (pair, said) for pair, said in self.intervals.items() if np.ptp([*said.values()], axis=0).max() > 6e-4
        )

    def sources(self):
        return {source for said in (*self.signs.values(), *self.intervals.values()) for source in said}


def sign_in(words, value):
    """Read from a sentence, as a user would."""
    return 0 if "may be chance" in words else int(np.sign(float(value)))


def from_pairs(said, results, board):
    for a, b in combinations(board.by_entry, 2):
        found = compare(results, [a], [b])
        said.add("compare", a, b, SIGNS[found.verdict], (found.low, found.high))
        if found.verdict != "too close to call":
            behind = board.by_entry[b if found.verdict == "a ahead" else a]
            assert ("may still be best" in verdict(found, board)) == behind.may_be_best


def from_compare(said, results, board):
    from_pairs(said, results, board)
    for a, b in STEPS.values():
        found = compare_scaffolds(results, a, b)
        said.add("compare", a, b, SIGNS[found.verdict], (found.low, found.high))
        for gap in found.by_model:
            said.add("compare by model", Entry(gap.model, a), Entry(gap.model, b), interval=(gap.low, gap.high))


def from_headline(said, board):
    text, (leader, *rivals) = headline(board), board.leader_first
    for rival in rivals:
        name = rival.model_name if board.scaffold else rival.name
        if "ahead of all others" in text:
            said.add("headline", leader.entry, rival.entry, 1)
        elif "too close to call" in text and re.search(rf" {re.escape(name)}[ ,]", text):
            said.add("headline", leader.entry, rival.entry, 0)
            assert rival.may_be_best


def from_findings(said, results, board):
    found = {finding.key: finding for finding in findings(results)}
    assert found["ranks"].numbers["ranks"] == {
        str(row.entry): (row.rank.low, row.rank.high) for row in board.model_rows
    }
    for a, rivals in found["ranks"].numbers["ahead_of"].items():
        for b in rivals:
            said.add("ranks", a, b, 1)
            assert not board.by_entry[Entry.parse(b)].may_be_best
    if gap := re.search(rf"the gap of {NUMBER} \({NUMBER} to {NUMBER}\)(.*)", found["cost"].answer):
        numbers = found["cost"].numbers
        said.add("cost", numbers["efficient"][-1], numbers["cheapest"], sign_in(gap[4], gap[1]), gap.group(2, 3))
    for clause in found["gains"].answer.lower().split("; "):
        step = next(step for step in STEPS if clause.startswith(step))
        gain = found["gains"].numbers["overall"][step]
        said.add("gains", *STEPS[step], sign_in(clause, gain["value"]), (gain["low"], gain["high"]))
    for gain in found["gains"].numbers["by_entry"]:
        after = Entry(Entry.parse(gain["entry"]).model, STEPS[gain["step"]][0])
        said.add("gains by model", after, gain["entry"], interval=(gain["low"], gain["high"]))
    scaffolds = STEPS[found["gain_by_strength"].value.title.removeprefix("Gain from ")]
    for point in found["gain_by_strength"].points:
        pair = (Entry(point.label.removesuffix(" (simulated)"), scaffold) for scaffold in scaffolds)
        said.add("strength", *pair, interval=(point.estimate.low, point.estimate.high))
    for name, gain in found["ensemble_size"].numbers["gains"].items():
        if name.endswith("-x4"):
            sign = int(np.sign(gain["value"])) if gain["is_clear"] else None
            said.add("passes", name, name.removesuffix("-x4"), sign, (gain["low"], gain["high"]))


def from_summaries(said, results, board):
    """Each model's paragraph, read as it would be posted. Its numbers have two places."""
    found = {finding.key: finding for finding in findings(results)}
    for model in {row.card.model_id for row in board.model_rows}:
        highlight = highlight_of(results, model)
        summary = highlight.summary(is_public=True)
        for claim in (claim for claim in highlight.claims if claim.pair):
            assert claim.text in summary
            value, *ends = map(float, re.search(rf"{NUMBER} \({NUMBER} to {NUMBER}\)", claim.text).groups())
            sign = next(sign for words, sign in WORDS.items() if words in claim.text)
            compared = compare(results, *([entry] for entry in claim.pair))
            stated = sorted(number * (sign or 1) for number in (value, *ends))
            assert stated == pytest.approx([compared.low, compared.difference, compared.high], abs=0.0051)
            said.add(f"summary: {claim.topic}", *claim.pair, sign)
        assert ("It leads" in summary) == (model == board.leader_first[0].card.model_id)
        if "It leads" in summary:
            rivals = [row for row in board.unbeaten_rivals if row.card.model_id != model]
            assert ("It leads, and" in summary or "entries, and" in summary) == (not rivals)
            shared = {"Headroom": "headroom", "Severe errors": "severe_errors"}
            for claim in (claim for claim in highlight.claims if claim.topic in shared):
                assert claim.text.removeprefix("It ").removeprefix("scores ")[:-1] in found[shared[claim.topic]].answer


def gathered(results):
    said, boards = Statements(), views(results)
    from_compare(said, results, boards[0])
    from_findings(said, results, boards[0])
    from_summaries(said, results, boards[0])
    for board in boards:
        from_headline(said, board)
    return said


def untidy_results(seed):
    """Close models on few tasks, some of which lack items or tasks."""
    world, judges = Planted(tasks=7, items=20, seed=seed), {}
    for model in "abcd":
        noise = world.rng.uniform(0.5, 1.5)
        passes = tuple(world.without_worst(world.judge(noise), world.rng.integers(3)) for _ in range(4))
        judges |= {f"{model}@engineered": passes[0], f"{model}@engineered-x4": passes}
        judges[f"{model}@plain"] = world.without_worst(world.judge(noise), world.rng.integers(3))
    judges["a@plain"][seed] = judges["b@engineered"][-1] = np.nan
    spent = {name: CellCost(1, 1, int(world.rng.integers(100, 1000))) for name in judges}
    config = Config(models={model: ModelConfig(released=date(2020 + year, 1, 1)) for year, model in enumerate("abcd")})
    return world.results(judges, config, spent=spent)


@pytest.mark.parametrize("seed", range(4))
def test_no_two_statements_conflict_with_gaps_and_skipped_items(seed):
    said = gathered(untidy_results(seed))
    assert list(said.conflicts()) == []
    assert {"compare", "ranks", "gains", "gains by model", "strength", "passes", "summary: Standing"} <= said.sources()


@pytest.mark.parametrize("seed", range(3))
def test_nor_about_what_effort_buys(seed):
    world, said = Planted(tasks=7, seed=seed), Statements()
    results = world.results(
        {f"{name}@plain": world.judge(world.rng.uniform(0.5, 1.5)) for name in ("a+low", "a+high", "b")}
    )
    board = views(results)[0]
    from_pairs(said, results, board)
    from_summaries(said, results, board)
    assert (list(said.conflicts()), "summary: Effort" in said.sources()) == ([], True)


def test_nor_in_the_demo(demo):
    said = gathered(load_results(demo.vault, Selection(), purpose="test"))
    assert list(said.conflicts()) == []
    assert {"headline", "cost", "summary: Predecessor"} <= said.sources()


def test_a_denied_gap_or_a_second_interval_would_be_a_conflict():
    said = Statements()
    said.add("one", "a", "b", 1, (0.1, 0.3))
    said.add("other", "b", "a", 0, (-0.4, 0.0))
    assert len(list(said.conflicts())) == 2
