import json

import pytest

from tests.support.server import fair, fair_scores
from tests.support.space import MODEL, OTHER, read_csv, write_csv
from tests.support.wire import Say

WORTH = {"a": 2, "b": 9, "c": 5, "d": 7, "e": 1}
AUTHORS = {"a": "Ann", "b": "Bob", "c": "Ann", "d": "Bob", "e": ""}


@pytest.fixture
def ideas(tmp_path):
    rows = [(item, f"Zebrafish {item} is worth {worth}", AUTHORS[item]) for item, worth in WORTH.items()]
    return write_csv(tmp_path / "ideas.csv", "item,text,author", rows)


@pytest.fixture
def rank(empty, server, ideas):
    return lambda *options, model=MODEL, status=0: empty.json(
        "rank", ideas, "--prompt", "Which quokka?", "--model", model, *options, status=status
    )


def order(found):
    return "".join(each["item"] for each in found["items"])


@pytest.mark.parametrize("scaffold", ["plain", "paired", "critique", "tournament"])
def test_any_scaffold_ranks_the_items(rank, scaffold):
    found = rank(model=f"{MODEL}@{scaffold}")
    assert (order(found), found["entry"]) == ("bdcae", f"{MODEL}@{scaffold}")
    assert [each["rank"] for each in found["items"]] == [1, 2, 3, 4, 5]


def test_authors_are_ranked_by_their_mean_and_hidden_from_the_judge(rank, server):
    assert [(each["author"], each["items"], each["score"]) for each in rank()["authors"]] == [
        ("Bob", 2, 8),
        ("Ann", 2, 3.5),
    ]
    assert not any("Bob" in seen.turns[0] for seen in server.seen)


def test_an_author_spelt_in_two_ways_is_pointed_out(empty, ideas):
    ideas.write_text("text,author\nOne,Ann\nTwo,ann.\nThree,Bob\n")
    told = empty.jb("rank", ideas, "--prompt", "Which?", "--model", "control/length").err
    assert "'Ann' and 'ann.' count as different authors" in told
    assert "Bob" not in told


def test_the_cost_per_item_is_given_and_a_second_ranking_makes_no_call(rank, empty, server):
    empty.configure(f'[models."{MODEL}"]\nprices = {{ input = 1000, output = 0 }}')
    first = rank()
    assert (first["cost_per_item"], first["tokens_per_item"]) == pytest.approx((4 / 5, 4 * 1200 / 5))
    assert rank() == first
    assert len(server.seen) == 4
    assert empty.json("leaderboard")["entries"] == []


def test_intervals_come_from_how_the_scores_vary_between_passes(rank, server):
    def script(seen):
        shift = 0.5 if len(server.seen) % 2 else -0.5
        return Say(json.dumps({"scores": {place: score + shift for place, score in fair_scores(seen).items()}}))

    server.script = script
    best, second, *_ = rank()["items"]
    margin = 2.353 * (1 / 3) ** 0.5 / 2
    assert (best["low"], best["high"]) == pytest.approx((9 - margin, 9 + margin), abs=1e-3)
    assert (second["rank_low"], second["rank_high"]) == (2, 2)
    assert {each["low"] for each in rank("--scaffold", "plain")["items"]} == {None}


def test_nothing_is_left_or_shown_in_plain_form_unless_asked_for(rank, empty, ideas, tmp_path):
    shown = empty.jb("rank", ideas, "--prompt", "Which quokka?", "--model", MODEL, "--out", tmp_path / "out.csv").text
    files = [path.read_bytes() + bytes(path) for path in tmp_path.rglob("*") if path.is_file() and path != ideas]
    assert not any(word in each for word in (b"Zebrafish", b"quokka") for each in [*files, shown.encode()])
    assert [row["item"] for row in read_csv(tmp_path / "out.csv")] == list("bdcae")
    assert rank("--reveal")["items"][0]["text"] == "Zebrafish b is worth 9"


def test_an_item_that_the_judge_will_not_score_is_named_and_not_ranked(rank, server):
    def script(seen):
        return Say(json.dumps({"scores": {place: score for place, score in fair_scores(seen).items() if score != 5}}))

    server.script = script
    found = rank("--scaffold", "plain", status=3)
    assert (order(found), found["unscored"]) == ("bdae", ["c"])


def test_a_blend_ranks_by_its_members_standardised_scores(rank, empty, server):
    def script(seen):
        only_e = {place: 0.1 * (score == 1) for place, score in fair_scores(seen).items()}
        return Say(json.dumps({"scores": only_e})) if seen.model == "other" else fair(seen)

    server.script = script
    empty.configure(f'[blends.duo]\nmembers = ["{MODEL}@plain", "{OTHER}@plain"]')
    assert order(rank(model="blend/duo")) == "bedca"
    assert rank(model="blend/duo@plain")["entry"] == "blend/duo@plain"


def test_the_preferred_entry_is_the_default(empty, server, ideas):
    assert "--model" in empty.jb("rank", ideas, "--prompt", "Which?", status=2).err
    empty.configure(f'preferred = "{MODEL}@plain-x2"')
    assert empty.json("rank", ideas, "--prompt", "Which?")["entry"] == f"{MODEL}@plain-x2"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("item,idea\na,One\nb,Two\n", (), "text"),
        ("item,text\na,One\na,Two\n", (), "row 3"),
        ("item,text\na,One\nb,\n", (), "row 3"),
        ("text\nOne\n", (), "from 2 to"),
        ("", (), "ideas.csv"),
        ("text\nOne\nTwo\n", ("--out", "ideas.csv"), "exists"),
        ("text\nOne\nTwo\n", ("--scaffold", "facets-fitted"), "no dev task to fit"),
        ("text\nOne\nTwo\n", ("--model", "blend/none"), "[blends]"),
        ("text\nOne\nTwo\n", ("--prompt", " "), "blank"),
    ],
)
def test_bad_input_is_refused_before_any_call(empty, server, ideas, content, options, message):
    ideas.write_text(content)
    before = empty.snapshot()
    assert message in empty.jb("rank", ideas, "--prompt", "Which?", "--model", MODEL, *options, status=2).err
    assert (server.seen, empty.snapshot()) == ([], before)


def test_the_top_few_come_with_the_entrys_record_or_the_command_that_measures_it(empty, rank, ideas):
    empty.fill(items=10)
    found = rank("--top", "2")
    assert (order(found), len(found["authors"]), found["track_record"]) == ("bd", 2, None)
    empty.jb(*found["about_record"].partition(": jb ")[2].split())
    record = rank("--top", "2")["track_record"]
    assert (record["top"], record["tasks"], record["judge"] > 8 > 6 > record["random"]) == (2, 3, True)
    assert record["one_rater_low"] <= record["one_rater"] <= record["one_rater_high"]
    told = empty.jb("rank", ideas, "--prompt", "Which quokka?", "--model", MODEL, "--top", "50").out
    assert "(3 tasks of about 10 items), raters grade its top 5 at" in " ".join(told.split())


def test_a_tie_at_the_end_of_the_top_is_counted(rank, ideas):
    ideas.write_text("text\nA is worth 9\nB is worth 5\nC is worth 5\nD is worth 5\nE is worth 1\n")
    found = rank("--top", "2")
    assert (len(found["items"]), found["tied_with_last"]) == (2, 2)


def test_five_hundred_ideas_cost_one_screen_and_one_shortlist(empty, rank, ideas, server):
    write_csv(ideas, "item,text", [(f"n{k}", f"Idea {k} is worth {k / 50}") for k in range(500)])
    empty.write_stages("funnel", {"scaffold": "plain", "keep": 20}, {"scaffold": "engineered"})
    found = rank("--top", "3", model=f"{MODEL}@funnel")
    assert [each["item"] for each in found["items"]] == ["n499", "n498", "n497"]
    assert sum(len(seen.answers) for seen in server.seen) == 500 + 20
