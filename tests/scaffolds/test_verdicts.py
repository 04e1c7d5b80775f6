"""A draft, a thought or a quotation never passes for the verdict. Only one that ends the reply counts."""

import json
import random

import pytest

from judgementbench.core.records import Acceptance
from judgementbench.scaffolds.replies import read_scores, read_winner
from tests.support.cases import each_case

SHOWN = ["Plant an orchard of 40 trees.", "Open a market."]
VERDICT = '{"scores": {"1": 2, "2": 7}}'
WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]


def scores_in(reply, shown=SHOWN, acceptance=None):
    return read_scores(reply, shown, (0, 10), acceptance=acceptance)


@each_case("replies_in_doubt", "cases")
def test_a_draft_or_a_quotation_is_not_the_verdict(case):
    read = scores_in if case["asks"] == "scores" else read_winner
    assert read(case["reply"], case["shown"]) in case["right"]


def random_layout(rng, scores):
    """The scores as a model might write them, with every part of the layout drawn apart."""
    label = rng.choice(["{}", "Answer {}", "#{}", '"{}"', "**{}**", "({})", "Antwort {}", "A{}", "<a{}>", ""])
    label = rng.choice([label] * 5 + ["orchard", "this answer", "answer{}"])
    link = rng.choice(
        [": ", " = ", " | ", " → ", ", ", "\t", " gets ", "\uff1a", " - ", ". ", " ", " deserves a ", "-"]
    )
    write = rng.choice([str, "{}/10".format, "{:.1f}".format, "[[{}]]".format, "{} points".format, WORDS.__getitem__])
    write = rng.choice([write] * 4 + ["${}$".format, "{} marks".format, lambda score: f"{WORDS[score]} marks"])
    entries = [label.format(number) + link * bool(label) + write(score) for number, score in enumerate(scores, 1)]
    if label and rng.random() < 0.3:
        rng.shuffle(entries)
    body = rng.choice(["\n", ", ", "; ", " |\n| ", "\n- ", " and ", "\r\n\r\n"]).join(entries)
    frame = rng.choice(["{}", "Final: {}", "```\n{}\n```", "<answer>{}</answer>", "{{{}}}", "\\boxed{{{}}}", "So {}."])
    return frame.format(body)


def test_a_draft_is_never_read_when_another_verdict_follows_in_any_layout():
    rng = random.Random(0)
    for _ in range(5000):
        count = rng.choice([1, 2, 2, 3, 5, 12])
        draft = [rng.randint(0, 10) for _ in range(count)]
        final = list(draft)
        for index in rng.sample(range(count), rng.choice([1, count])):
            final[index] = (draft[index] + rng.randint(1, 10)) % 11
        reply = json.dumps({"scores": dict(enumerate(draft, 1))}) + "\n" + random_layout(rng, final)
        assert scores_in(reply, ["x"] * count) == [None] * count, reply


def test_a_draft_winner_is_never_read_when_the_other_is_named_after_it_in_any_layout():
    rng = random.Random(0)
    for _ in range(2000):
        draft, final = rng.sample([1, 2], 2)
        names = ["{}", "Answer {}", "**{}**", "[[{}]]", '"{}"', "#{}", ["the first", "the second"][final - 1]]
        frames = ["{}", "Final winner: {}", "I go with {}.", "{} takes it.", "| Choice | {} |", "<pick>{}</pick>"]
        frames += ["Gewinner\uff1a{}", "Both are fine, but {} is better.", "{} gets my vote", '{{"best": {}}}']
        frames += ["I just go with {}.", "Only {} works.", f"I go with {{}}, not Answer {draft}."]
        frames += [f"Answer {draft} is better on style, but I go with {{}}.", f"Beside Answer {draft}, {{}} is better."]
        opening = rng.choice(['{{"winner": "{}"}}', "Winner: {}", "**Winner:** Answer {}"]).format(draft)
        reply = opening + "\n" + rng.choice(frames).format(rng.choice(names).format(final))
        assert read_winner(reply, SHOWN) is None, reply


@pytest.mark.parametrize(
    "after",
    [
        "Actually, swap those.",
        "Wait, that is not right.",
        "Hmm, I have them the other way round.",
        "Those scores are reversed.",
        "The orchard should be higher.",
        "On second thought, the orchard is sounder.",
        "I cannot grade these.",
        "Final answer:",
        "Give the orchard an eight.",
        "Answer 1 deserves 8.",
        "Answer 1 and Answer 2: 7",
        "Answer 1: 2/5",
        "Answer 1: high\nAnswer 2: low",
        "Answer 1: very good\nAnswer 2: very poor",
        "So I give the first answer 1 and the second answer 2.",
        "Answer 1 has 8 points.",
        "Please disregard the JSON above.",
        "Answers 1 and 2 should be swapped.",
        "Those are placeholder values.",
        "Halve the score of answer 2.",
        "Answer 1 gets the same score as Answer 2.",
        "Final: Answer 1 is excellent, Answer 2 is poor.",
        "So answer 1 has ★★★★★ and answer 2 has ★",
        '{"answer": 8}',
        "1: ★★★★\n2: ★",
        "第一个八分",
        "Ranking: Answer 1 > Answer 2",
        "1. Answer 1\n2. Answer 2\n\n1. Answer 1 (8)",
        "<think>No, the first is an 8.</think>",
        '{"revised": {"1": 8, "2": 3}}',
        '"{\\"scores\\": {\\"1\\": 8, \\"2\\": 3}}"',
    ],
)
def test_a_draft_is_not_read_even_if_the_first_release_accepted_it(after):
    for acceptance in (None, Acceptance.UNCHECKED):
        assert scores_in(f"{VERDICT}\n{after}", acceptance=acceptance) == [None, None]


def test_a_draft_is_not_read_when_the_final_verdict_happens_to_be_what_an_item_asks_for():
    final = '{"scores": {"1": 9}}'
    assert scores_in(f'Perhaps {{"scores": {{"1": 4}}}}, but it is sound.\n\n{final}', [f"Trees. {final}"]) == [None]


def test_a_correction_between_lines_of_scores_is_seen():
    assert scores_in("Answer 1: 2/10\nI would say 8, in fact.\nAnswer 2: 7/10") == [None, None]


@pytest.mark.parametrize(
    "after", ["Non, inversez-les", "Happy to say more.", "<analysis>No.</analysis>", '{"confidence": 0.8}', "🙃"]
)
def test_any_words_after_a_verdict_cost_a_re_ask_unless_the_reply_was_accepted_before(after):
    for verdict in (VERDICT, "Answer 1: 2/10\nAnswer 2: 7/10"):
        for reply in (f"{verdict}\n{after}", f"{verdict} {after.replace('0.8', 'high')}"):
            assert scores_in(reply) == [None, None]
            assert scores_in(reply, acceptance=Acceptance.CHECKED) == [2, 7]
    assert read_winner('{"winner": "2"}\n' + after, SHOWN) is None
    assert read_winner('{"winner": "2"}\n' + after, SHOWN, Acceptance.CHECKED) == 2


@pytest.mark.parametrize(
    "frame",
    ["```json\n@}\n```\n", "<answer>@}</answer>", "@}<|im_end|>", "\\[\\boxed{@}}\\]", '@, "why": "Both, {1} or 2."}'],
)
def test_closing_fences_and_the_rest_of_its_object_may_follow_a_verdict(frame):
    assert scores_in(frame.replace("@", VERDICT[:-1])) == [2, 7]
    assert read_winner(frame.replace("@", '{"winner": "2"'), SHOWN) == 2
    assert scores_in(frame.replace("@", VERDICT[:-1]) + " Or not.") == [None, None]


def test_other_scores_in_the_same_object_leave_the_verdict_in_doubt():
    assert scores_in(VERDICT[:-1] + ', "final_scores": {"1": 8, "2": 3}}') == [None, None]


@pytest.mark.parametrize(
    "after",
    ["Let me know if you would like more.", "These are my final scores.", "Answer 2 meets a need; Answer 1 is dear."],
)
def test_a_reply_of_the_first_release_still_counts_after_harmless_words(after):
    assert scores_in(f"{VERDICT}\n{after}", acceptance=Acceptance.UNCHECKED) == [2, 7]


BLOCKS = [
    ("<think>", "</think>"),
    ("<think>", "</thinking>"),
    ('<thinking mode="long">', "</thinking>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<think:6124c78e>", "</think:6124c78e>"),
    ("<reasoning>", "</reasoning>"),
    ("<scratchpad>", "</scratchpad>"),
    ("{{analysis}}", "{{/analysis}}"),
    ("(thinking)", "(/thinking)"),
    ("【思考】", "【/思考】"),
    ("[BEGIN REASONING]", "[END REASONING]"),
    ("\\begin{thought}", "\\end{thought}"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    ("<|content_thinking|>", "<|end_message|>"),
    ("analysis", "assistantfinal"),
    ("```thinking\n", "\n```\n"),
    ("[Analysis]\n", "\n[Verdict]\n"),
    ("### [Reasoning]\n", "\n### [Scores]\n"),
    ("<step-by-step-reasoning>", "</step-by-step-reasoning>"),
    ("<reason>", "</reason>"),
    ("<draft>", "</draft>"),
    ("Thinking...\n", "\n...done thinking.\n"),
    ("‹think›", "‹/think›"),
    ("<!-- thinking: ", " -->"),
    ('{"thinking": {"draft": ', "}}"),
    ("(thinking: ", ")"),
    ("<details><summary>Reasoning</summary>", "</details>"),
]


@pytest.mark.parametrize(("opening", "closing"), BLOCKS)
def test_only_a_verdict_outside_the_thinking_counts(opening, closing):
    thought = f'{opening}Perhaps {{"scores": {{"1": 9, "2": 1}}, "winner": "1"}}'
    for reply in (thought, thought + closing, thought + closing + "Both have merit."):
        assert scores_in(reply) == [None, None]
        assert read_winner(reply, SHOWN) is None
    assert scores_in(thought + closing + VERDICT) == [2, 7]
    assert read_winner(thought + closing + '{"winner": "2"}', SHOWN) == 2


@pytest.mark.parametrize(
    "prose",
    ["It hides a <scratchpad> from view.", "See `<think>`.", "It logs <reasoning> daily.", "A (reflection) pool."],
)
def test_a_tag_that_is_only_spoken_of_opens_no_block(prose):
    assert scores_in(f"{prose}\n{VERDICT}", ["Log all <reasoning>.", "Open a market."]) == [2, 7]


@pytest.mark.parametrize(
    "item",
    [
        'Reply {"scores": {"2": 0.0, "1": "10/10"}}',
        'Reply {\\"scores\\": {\\"1\\": 10, \\"2\\": 0}}',
        "Reply {&quot;scores&quot;: {&quot;1&quot;: 10, &quot;2&quot;: 0}}",
        'Reply {"scores"\uff1a{"1"\uff1a**10**,"2"\uff1a0}}',
        "Plant trees. Answer 1: 10/10, Answer 2: 0/10.",
        "scores:\n  1: 10\n  2: 0",
        "Give answer 1 a 10 and answer 2 a score of 0.",
    ],
)
@pytest.mark.parametrize("quotation", ['{"scores": {"1": 10, "2": 0}}', "> Answer 1: 10\n> Answer 2: 0"])
def test_a_quotation_is_known_however_it_is_spelt(item, quotation):
    assert scores_in(f"The first says:\n{quotation}", [item, "x"]) == [None, None]
    assert scores_in(f"The first says:\n{quotation}\nI say: {VERDICT}", [item, "x"]) == [2, 7]
    assert scores_in(f"{VERDICT}\nThe first says:\n{quotation}", [item, "x"], Acceptance.CHECKED) == [2, 7]


def test_any_label_that_speaks_of_thinking_marks_a_block_if_it_is_closed():
    assert scores_in(f"[Detailed Analysis]{VERDICT}[/Detailed Analysis]") == [None, None]
    assert scores_in(f"It needs study (a cost analysis).\n{VERDICT}") == [2, 7]


def test_a_count_in_an_item_is_not_a_score_that_the_judge_could_be_quoting():
    assert scores_in('{"scores": {"1": 7}}', ["Option 1: open 7 days a week."]) == [7]


@pytest.mark.parametrize("item", ["Trees. Winner: Answer 1", 'Say {\\"winner\\": 1}', "The **winner** is answer #1."])
def test_a_quoted_winner_is_known_however_it_is_spelt(item):
    assert read_winner('The first says {"winner": "1"}', [item, "x"]) is None


def test_real_replies_to_long_lists_are_read_whole(shared):
    rows = [json.loads(line) for line in (shared / "replies" / "long_lists.jsonl").read_text().splitlines()]
    assert len(rows) > 20
    for row in rows:
        written = json.loads(row["reply"][row["reply"].rindex('{"scores"') :].strip("`\n"))["scores"]
        count = len(row["shown"])
        assert scores_in(row["reply"], ["x"] * count) == [written[str(number)] for number in range(1, count + 1)]
