"""Whatever the headline, the findings and `jb compare` say about a pair of entries, no two statements conflict."""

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
from judgementbench.scoring.results import load_results
from judgementbench.scoring.verdicts import verdict
from judgementbench.scoring.view import views
from judgementbench.store.tasks import Selection
from tests.support.planted import Planted

NUMBER = r"(-?\d\.\d+)"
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


def from_compare(said, results, board):
    signs = {"a ahead": 1, "too close to call": 0, "b ahead": -1}
    for a, b in combinations(board.by_entry, 2):
        found = compare(results, [a], [b])
        said.add("compare", a, b, signs[found.verdict], (found.low, found.high))
        if found.verdict != "too close to call":
            behind = board.by_entry[b if found.verdict == "a ahead" else a]
            assert ("may still be best" in verdict(found, board)) == behind.may_be_best
    for a, b in STEPS.values():
        found = compare_scaffolds(results, a, b)
        said.add("compare", a, b, signs[found.verdict], (found.low, found.high))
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


def gathered(results):
    said, boards = Statements(), views(results)
    from_compare(said, results, boards[0])
    from_findings(said, results, boards[0])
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
    assert {"compare", "ranks", "gains", "gains by model", "strength", "passes"} <= said.sources()


def test_nor_in_the_demo(demo):
    said = gathered(load_results(demo.vault, Selection(), purpose="test"))
    assert list(said.conflicts()) == []
    assert {"headline", "cost"} <= said.sources()


def test_a_denied_gap_or_a_second_interval_would_be_a_conflict():
    said = Statements()
    said.add("one", "a", "b", 1, (0.1, 0.3))
    said.add("other", "b", "a", 0, (-0.4, 0.0))
    assert len(list(said.conflicts())) == 2
