import json
import re

import pytest

from judgementbench.scoring.item_calls import passages


def marked(text, position=7, shown=20):
    return "".join(f"[{part.text}]" if part.is_mention else part.text for part in passages(text, position, shown))


@pytest.mark.parametrize(
    "expected",
    [
        "Answer [7] is best, and answer 17 is not.",
        "- 1, [7], 8 and 40 offer no measure. 16 is false.",
        "3 ranks above [7], while [7] points to a real gap.",
        "Answers [5–9] are vague, as are [6-8] and [2 to 7].",
        "I prefer [9 to 7].",
        '**#[7]** and idea([7]) and <answer id="[7]">',
        "Best: [7]. The strongest ([7]) is cheap.",
        "第[7]个答案最好。",
        '{"scores": {"6": 7, "[7]": 7.7, "8": 7}}',
        "| 6 | 7 |\n| [7] | 3 |",
        "Answer [7]: 7/10. Answer 3: 7. I gave 4 a score of 7, or 7 out of 10.",
        "It takes 7 years, 7 km, $7, 7% or 7,000 people by 7:30, in 2027, with GPT-7, 1.7, 7.5 or a 7-day trial.",
        "The top 7 are close. Step 7 is to check all 7 answers.",
        "Ranking:\n1. Answer [7]\n2. Answer 3\n7. Answer 12",
        "My steps:\n" + "".join(f"{step}. Read them\n" for step in range(1, 9)) + "\nWeak:\n[7]. Vague.",
        "Weak ones:\n[7]. Vague.\n8. Off topic.\n15. False.\n\n**20.** Good.\n### [7]. Solar roofs",
        "Scores range from 2 to 9. I use 1 to 10, so they are graded 1-10, or 0 to 7. Most get 6 or 7.",
        'Answer 14 - 7. Answer 3 (7). Answer 4 got 7. {"id": 3, "score": 7}, {"id": [7], "score": 3}',
        "My 7 criteria: (6) impact, (7) cost. It is worth 7,5.",
        "Top 3: [7], 22, 23. The rest deserve a 6 or 7.",
        "Tier 7: [7], 3. The order is 3,[7],12 or [7],3,12 or 12,3,[7].",
        "Answers [1-10] are weak, as is [\N{ARABIC-INDIC DIGIT SEVEN}].",
        "Ages 5-30 are covered.",
    ],
)
def test_only_numbers_that_name_the_answer_are_marked(expected):
    assert marked(expected.replace("[", "").replace("]", "")) == expected


def test_a_lists_numbers_are_the_answers_own_only_if_it_goes_through_them_all_and_names_no_other():
    assert marked("1. Weak.\n**2.** Strong.\n3) Fair.", 2, 3) == "1. Weak.\n**[2].** Strong.\n3) Fair."
    assert marked("1. Answer 2\n2. Answer 3\n3. Answer 1", 2, 3) == "1. Answer [2]\n2. Answer 3\n3. Answer 1"
    assert (
        marked("1. **2** is best\n2. **3** is next\n3. **1**", 2, 3) == "1. **[2]** is best\n2. **3** is next\n3. **1**"
    )


def test_in_a_large_language_models_replies_every_answers_number_is_marked_and_no_score_is(shared):
    count = 0
    for line in (shared / "replies" / "long_lists.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        prose, opening, scores = case["reply"].partition('{"scores"')
        for position in range(1, len(case["shown"]) + 1):
            # In these replies, every whole number in the prose that could be an answer's is one.
            in_prose, found = re.subn(rf"(?<![\w.]){position}(?!\w|\.\d)", f"[{position}]", prose)
            expected = in_prose + opening + scores.replace(f'"{position}":', f'"[{position}]":')
            assert marked(case["reply"], position, len(case["shown"])) == expected
            count += found
    assert count > 400


def test_a_very_long_reply_of_numbers_is_returned_whole():
    text = "1. 7, " * 50_000 + "9" * 5_000
    assert "".join(part.text for part in passages(text, 7, 20)) == text
