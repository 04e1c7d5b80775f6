import re

import pytest

from judgementbench.workbench.visit import code
from tests.support.space import MODEL, OTHER, Space, jb
from tests.support.viewing import viewing

PLAIN, EARLIER, TWICE = f"{MODEL}@plain", f"{MODEL}@plain~1", f"{MODEL}@engineered-x2"


def test_the_leaderboard_has_the_commands_numbers_and_follows_changes_to_the_workspace(judged, viewer):
    def check():
        text = viewer.get().text
        for row in judged.json("leaderboard")["entries"]:
            assert row["control"] or f"{row['label']} with {row['scaffold']} {row['score']:.3f}" in text
        return text

    before = check()
    judged.jb("gold", "settle", "t1", "i2", "--gold", "9")
    assert check() != before
    judged.jb("task", "retire", "t2")
    assert "nothing at this address" in viewer.get("task", 404, task="t2").text
    (judged.root / "judgementbench.toml").write_text("title = ")
    assert "is not valid TOML" in viewer.get(status=400).text
    judged.configure()
    check()


def test_an_item_has_its_ranks_its_grades_every_judge_and_the_whole_reply_with_its_mentions(viewer):
    entry = viewer.get("entry", entry=TWICE)
    assert entry.listed[0] == "t1, i5"
    item = viewer.request(entry.link("item"))
    for words in (
        "Of 6 items, gold puts it 6th, and the judge tied 1st–2nd. too high",
        "Call 1 of 2 that showed this item",
        "<img src=x>A quokkaitem",
        "annika 1 severe flaw <i>quokkacomment</i> bashir 1",
        f"{OTHER} with plain 0.00 6th 6th",
    ):
        assert words in item.text
    assert "<img" not in item.source.partition("<main")[2]
    for number in (1, 2):
        call = viewer.get("calls", task="t1", item="i5", entry=TWICE, call=number)
        (position,) = re.findall(r'<answer id="(\d)">[^ ]*img', call.text)
        assert re.findall("<mark id.*?>(.*?)</mark>", call.source) == [position] * 2
        assert f"Call {number} of 2 that showed this item, here as answer {position} of 6" in call.text
        assert "<b>quokkareply</b> 1. Answer" in call.text
    viewer.get("calls", 400, task="t1", item="i5", entry=TWICE, call=3)
    assert "A control makes no call" in viewer.get("calls", task="t1", item="i5", entry="control/length@plain").text


def test_a_task_plots_each_item_with_a_reference_line(viewer):
    task = viewer.get("task", task="t1", entry=TWICE)
    assert task.source.count("<circle") == 6
    assert 'class="agreement"' in task.source
    assert "<title>A: i5</title>" in task.source


def test_disagreements_are_filtered_and_searched(viewer):
    def found(**form):
        return viewer.request(viewer.at("disagreements"), {"entry": TWICE, **form}).listed

    assert (len(found()), found()[0]) == (18, "t1, i5")
    assert {name[:2] for name in found(task=code("t2"))} == {"t2"}
    assert (
        found(generator=code("quokkawriter")) == found(flaw="marked") == found(words='"OVERRATE judges"') == ["t1, i5"]
    )
    assert found(words="quokkacomment") == ["t1, i5"]
    assert found(flaw="severe") == ["t2, i1"]
    assert len(found(flaw="none")) == 16
    assert found(words="overrate", task=code("t2")) == []
    assert "the models together" in viewer.get("disagreements").text


def test_a_long_list_is_in_pages_that_keep_its_filters(viewer, monkeypatch):
    whole = viewer.request(viewer.at("disagreements"), {"entry": TWICE, "words": "idea"}).listed
    monkeypatch.setattr("judgementbench.workbench.visit._PAGE_LENGTH", 10)
    first = viewer.request(viewer.at("disagreements"), {"entry": TWICE, "words": "idea"})
    second = viewer.request(next(link for link in first.links if "page=2" in link))
    assert (first.listed + second.listed, len(whole)) == (whole, 17)


def test_two_versions_have_the_commands_verdict_and_items_and_their_prompts_difference(judged, viewer):
    assert viewer.at("compare", a=PLAIN, b=EARLIER) in viewer.get("entry", entry=PLAIN).links
    page, compared = viewer.get("compare", a=PLAIN, b=EARLIER), judged.json("compare", PLAIN, EARLIER, "--by", "item")
    assert f"{compared['low']:.3f} to {compared['high']:.3f}) {compared['difference']:+.3f}" in page.text
    assert set(page.listed) == {f"{change['task']}, {change['item']}" for change in compared["by_item"]}
    assert page.listed[0] == "t1, i5"
    assert (re.findall("<ins>(.*?)</ins>", page.source), "<del>" in page.source) == (["Take care. "], False)
    both = viewer.request(page.link("item")).text
    assert both.index("Read from the reply: score 0.") < both.index("Read from the reply: score 10.")
    assert "the same, word for word" in viewer.get("compare", a=PLAIN, b=f"{OTHER}@plain").text
    assert "has 1 earlier version" in viewer.get("compare", 400, a=PLAIN, b=f"{MODEL}@plain~2").text
    judged.reword_scaffold()
    assert f"jb run --model {MODEL} --scaffold plain --split dev" in viewer.get("compare", 400, a=PLAIN, b=EARLIER).text
    assert "named twice" in viewer.get("compare", 400, a=TWICE, b=TWICE).text


def test_an_earlier_version_with_fitted_weights_scores_as_it_does_in_the_command(tmp_path):
    jb("simulate", "trial", "--tasks", 3, "--items", 8, "--judge", "one")
    space, now = Space(tmp_path / "trial"), "sim/one@facets-fitted"
    space.run("--scaffold", "facets-fitted", model="sim/one")
    space.reword_scaffold("facets-fitted")
    space.run("--scaffold", "facets-fitted", model="sim/one")
    with viewing(space) as viewer:
        text = viewer.get("compare", a=now, b=f"{now}~1").text
    assert f"facets-fitted~1 {space.json('compare', now, f'{now}~1')['score_b']:.3f}" in text


def test_settling_records_what_the_command_would_and_says_how_the_scores_moved(judged, viewer):
    before = {row["model"] + row["scaffold"]: row["score"] for row in judged.json("leaderboard")["entries"]}
    first, second = judged.json("gold", "agenda")["agenda"][:2]
    agenda = viewer.get("agenda")
    assert agenda.listed[:2] == [f"{topic['task']}, {topic['item']}" for topic in (first, second)]
    address, unchanged = agenda.link("settle"), judged.snapshot()
    for form, message in (
        ({"gold": "seventy"}, "not a number"),
        ({"gold": "12", "confirmed": "13"}, "outside the range"),
        ({"gold": "700"}, "700 is far from"),
        ({"gold": "700", "confirmed": "700"}, "far from"),
        ({"gold": " "}, "nothing"),
    ):
        assert message in viewer.request(address, form).text.partition("Nothing was recorded.")[2][:200]
    assert '<option value="yes" selected>' in viewer.request(address, {"gold": "7x", "severe": "yes"}).source
    assert judged.snapshot() == unchanged
    assert 'name="confirmed" value="12"' in viewer.request(address, {"gold": "12"}).source
    assert "Gold is 12.00" in viewer.request(address, {"gold": "12", "confirmed": "12"}).text
    viewer.request(address, {"unsettle": "yes"})

    done = viewer.request(address, {"gold": "2.5", "severe": "no"})
    assert "Gold is 2.50, as settled in discussion. It was ruled not severely flawed." in done.text
    after = judged.json("leaderboard")["entries"][0]
    assert f"{before[after['model'] + after['scaffold']]:.4f} {after['score']:.4f}" in done.text
    assert f"{first['task']}, {first['item']}" not in viewer.get("agenda").listed
    assert judged.json("gold", "history")["changes"][-1]["by"] == "owner"
    assert "the panel's mean" in viewer.request(address, {"unsettle": "yes", "gold": "3"}).text
    assert "was ruled" not in viewer.request(address, {"unsettle": "yes", "severe": "withdraw"}).text


def test_gold_that_is_only_ranks_or_has_no_grades_behind_it_is_shown_as_what_it_is(empty):
    items = [(task, f"i{k}") for task in ("ranked", "bare") for k in range(1, 7)]
    empty.load("items.csv", "task,prompt,item,text", [(task, "Why?", item, f"Idea {item}") for task, item in items])
    ranks = [(1, 6), (1, 1), (2, 3), (2, 3), (4, 5), (6, 6)]
    empty.load(
        "r.csv", "task,item,rank_low,rank_high", [(*key, *pair) for key, pair in zip(items, ranks, strict=False)]
    )
    empty.load("g.csv", "task,item,gold", [(*key, k) for k, key in enumerate(items[6:])])
    empty.load(
        "j.csv", "task,item,model,scaffold,repeat,score", [(*key, "m", "s", 1, -k) for k, key in enumerate(items)]
    )
    with viewing(empty) as viewer:
        text = viewer.get("item", task="ranked", item="i1").text
        assert "gold puts it from 1st to 6th, and the judge 1st." in text
        assert "too high" not in text
        assert 'name="gold"' not in viewer.get("settle", task="ranked", item="i1").source
        text = viewer.get("settle", task="bare", item="i1").text
        assert ("as imported or settled" in text, "back to the mean" in text) == (True, False)


def test_many_raters_grades_are_tallied(judged, viewer):
    judged.load("g.csv", "task,item,rater,grade", [("t1", "i5", f"rater-{n}", 1 + n % 2) for n in range(10)])
    assert "The grades of 12 raters: 7 gave 1, 5 gave 2." in viewer.get("settle", task="t1", item="i5").text


def test_failures_are_listed_with_their_replies_and_never_with_a_providers_words(viewer):
    runs = viewer.get("runs")
    assert f"{OTHER} with plain 3 done server error 1, unreadable 1" in runs.text
    failures = viewer.request(runs.link("failures"))
    assert "server error (HTTP 500)" in failures.text
    assert "Bad:" not in failures.text
    assert "<u>quokkagarble</u>" in failures.text


def test_a_blend_leads_to_its_members_and_imported_scores_say_that_they_have_no_reply(judged, viewer):
    judged.configure(f'[blends.duo]\nmembers = ["{PLAIN}", "{OTHER}@plain"]')
    judged.load(
        "j.csv", "task,item,model,scaffold,repeat,score", [("t1", f"i{k}", "m", "s", 1, k) for k in range(1, 7)]
    )
    blend = viewer.get("item", task="t1", item="i5", entry="blend/duo@plain")
    assert viewer.at("item", task="t1", item="i5", entry=PLAIN) in blend.links
    assert "were imported" in viewer.get("item", task="t1", item="i5", entry="m@s").text
    assert "not ranked" in viewer.get("entry", entry="m@s").text
    assert "no score on this task" in viewer.get("task", task="t2", entry="m@s").text


@pytest.mark.parametrize("workspace", ["empty", "space"])
def test_every_screen_opens_before_anything_has_been_run(workspace, request):
    with viewing(request.getfixturevalue(workspace)) as viewer:
        pages = list(viewer.crawl(viewer.at("")))
    assert len(pages) > 5
    assert [(page.address, page.text) for page in pages if page.status != 200] == []


def test_a_mistyped_address_is_answered_and_an_unexpected_error_keeps_its_message_back(viewer, monkeypatch):
    for screen, parameters in (("nothing", {}), ("item", {"task": "t1"}), ("agenda", {"page": "-1"})):
        viewer.get(screen, 404, **parameters)
    viewer.get("disagreements", 404, search="forgotten")
    assert 'no entry "<b>x"' in viewer.get("entry", 400, entry="<b>x").text
    viewer.request(viewer.at("disagreements"), {"words": "x" * 20_000}, 413)

    def crash(*_):
        raise ValueError("quokkaitem")

    monkeypatch.setattr("judgementbench.workbench.entries.drawn_rows", crash)
    text = viewer.get(status=500).text
    assert ("ValueError" in text, "quokkaitem" in text) == (True, False)


def test_an_items_screen_shows_its_way_through_the_stages(space, server):
    space.write_stages("screen", {"scaffold": "plain", "model": OTHER, "keep": 2}, {"scaffold": "engineered"})
    space.run("--scaffold", "screen")
    with viewing(space) as viewer:
        best, worst = (viewer.get("item", task="t1", item=item, entry=f"{MODEL}@screen").text for item in ("i3", "i5"))
        calls = viewer.get("calls", task="t1", item="i3", entry=f"{MODEL}@screen").text
    assert f"1 {OTHER}@plain 10.00 1 of 6 Among the 2 kept 2 {MODEL}@engineered 10.00 1 of 2 Placed here" in best
    assert f"1 {OTHER}@plain 2.00 6 of 6 Dropped; 2 were kept" in worst
    assert f"{MODEL}@engineered" not in worst
    assert f"Call 2 stage 2, {MODEL}" in calls
