import json
from math import log

import pytest

from judgementbench.core.records import Token
from judgementbench.scaffolds.replies import expected_digit
from tests.support.server import Fail, fair, fair_scores
from tests.support.space import MODEL
from tests.support.wire import Say


def tail(before, digit, chances, after="}}"):
    return [Token(before), Token(digit, {text: log(chance) for text, chance in chances.items()}), Token(after)]


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        (tail('{"1": ', "7", {"7": 0.5, " 7": 0.1, "8": 0.2, "no": 0.2}), 7.25),
        (tail('{"1":', " 7", {" 7": 0.5, " 6": 0.5}, "}}\n```<|im_end|>"), 6.5),
        (tail('{"1": ', "7", {"7": 0.3, "8": 0.1}), 7),
        (tail('{"1": 6.', "7", {"7": 0.5, "2": 0.5}), 7),
        (tail('{"1": ', "3", {"3": 0.5, "2": 0.5}), 7),
        (tail('{"1": 7}} I rate it ', "7", {"7": 0.5, "2": 0.5}, "."), 7),
        ([], 7),
    ],
)
def test_the_expected_digit_is_the_written_one_unless_its_token_is_certain_and_its_rivals_known(tokens, expected):
    assert expected_digit(tokens, 7, 0, 9) == pytest.approx(expected)


@pytest.fixture
def ranked(empty, tmp_path):
    (path := tmp_path / "ideas.txt").write_text("It is worth 2\nIt is worth 8\n")

    def rank(scaffold):
        found = empty.json("rank", path, "--prompt", "Which?", "--model", MODEL, "--scaffold", scaffold)
        return {each["item"]: each["score"] for each in found["items"]}

    return rank


def test_a_providers_log_probabilities_break_a_tie_between_written_scores(server, ranked):
    def script(seen):
        other = "6" if "worth 8" in seen.answers["1"] else "4"
        return Say('{"scores": {"1": 5}}', chances={"5": 0.75, other: 0.25})

    server.script = script
    assert ranked("pointwise") == pytest.approx({"1": 4.75, "2": 5.25})


def test_alternatives_that_are_spelt_alike_add_up(server, ranked):
    def edit(body):
        alternatives = body["choices"][0]["logprobs"]["content"][1]["top_logprobs"]
        alternatives.append({"token": "8", "logprob": log(0.1), "bytes": None})
        return body

    server.script = lambda seen: Say('{"scores": {"1": 8}}', chances={"8": 0.6, "4": 0.3}, edit=edit)
    assert ranked("pointwise") == pytest.approx({"1": 6.8, "2": 6.8})


def test_they_tell_items_apart_for_a_judge_that_always_writes_the_first(server, ranked):
    def script(seen):
        first = 0.9 if "worth 8" in seen.answers["1"] else 0.6
        return Say('{"winner": "1"}', chances={"1": first, "2": 1 - first})

    server.script = script
    scores = ranked("pairwise")
    assert scores["2"] - scores["1"] == pytest.approx(log(0.65 / 0.35), abs=0.05)


def test_a_provider_that_refuses_them_is_asked_without(server, ranked):
    server.script = lambda seen: Fail(400, "logprobs is not supported") if seen.body.get("logprobs") else fair(seen)
    assert ranked("pointwise") == {"1": 2, "2": 8}
    assert server.seen[0].body["logprobs"]


def test_retrying_leaves_a_finished_tournament_alone(space, server):
    def choose(seen):
        scores = fair_scores(seen)
        is_stuck = seen.turns[0] == server.seen[0].turns[0]
        return Say("No idea." if is_stuck else json.dumps({"winner": max(scores, key=scores.get)}))

    server.script = choose
    space.run("--scaffold", "tournament", "--task", "t1")
    asked = len(server.seen)
    space.run("--scaffold", "tournament", "--task", "t1", "--retry-failed")
    assert len(server.seen) == asked
