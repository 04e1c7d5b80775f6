"""In Chromium: the workbench records what was meant, once, and shows what happened."""

import json
import re
from contextlib import ExitStack

import pytest

from tests.conftest import launch_chromium
from tests.support.server import Fail, fair_scores
from tests.support.space import MODEL
from tests.support.viewing import viewing
from tests.support.wire import Say

pytestmark = pytest.mark.slow


@pytest.fixture
def tab(chromium):
    """Opens a screen of a workspace in a new tab. Make every run before the first."""
    from playwright.sync_api import sync_playwright

    started = {}

    def open_tab(space, screen="", width=1280, **parameters):
        if not started:
            playwright = cleanup.enter_context(sync_playwright())
            started["browser"] = cleanup.enter_context(launch_chromium(playwright, chromium))
            started["viewer"] = cleanup.enter_context(viewing(space))
        page = started["browser"].new_page(viewport={"width": width, "height": 800})
        page.set_default_timeout(15_000)
        page.goto(f"http://{started['viewer'].host}{started['viewer'].at(screen, **parameters)}")
        return page

    with ExitStack() as cleanup:
        yield open_tab


def words(page):
    return " ".join(page.inner_text("main").split())


def follow(page, selector):
    with page.expect_navigation():
        page.locator(selector).first.click()
    return words(page)


def record(page, grade="", severe=None):
    page.fill("[name=gold]", grade)
    if severe:
        page.select_option("[name=severe]", label=severe)
    return follow(page, "button:text-is('Record')")


def click_twice(page, button):
    """As a double click on a slow server does: the first sending is acted on, but its answer is never shown."""
    button = page.locator(button)
    address, fields = button.evaluate("(it) => [it.form.action, Object.fromEntries(new FormData(it.form, it))]")
    assert page.request.post(address, form=fields).ok
    with page.expect_navigation():
        button.click()
    return words(page)


def changes(space):
    return [(change["old"], change["new"]) for change in space.json("gold", "history")["changes"]]


def imported_scores(space, by_model):
    rows = [(*key, model, "s", 1, score) for model, scores in by_model.items() for key, score in scores.items()]
    space.load("j.csv", "task,item,model,scaffold,repeat,score", rows)


def with_gold_only(space, tasks, items):
    gold = {(task, f"i{k}"): k % 10 for task in tasks for k in range(items)}
    rows = [(*key, "Why?", f"Idea {key} " + "that goes on " * 20) for key in gold]
    space.load("items.csv", "task,item,prompt,text", rows)
    space.load("g.csv", "task,item,gold", [(*key, grade) for key, grade in gold.items()])
    return gold


def test_on_a_task_with_only_gold_a_slip_is_refused_and_any_record_can_be_undone(empty, tab):
    imported_scores(empty, {"m": with_gold_only(empty, ["t"], 20)})
    assert "far from" in empty.jb("gold", "settle", "t", "i3", "--gold", 75, status=2).err
    page = tab(empty, "settle", task="t", item="i3")
    refusal = record(page, "75")
    assert ("75 is far from" in refusal, "anyway" in refusal, "Gold is 3.00" in refusal) == (True, False, True)
    assert "Record it anyway" in record(page, "11", "Yes")
    assert "Nothing was recorded" in follow(page, "button:text-is('Record')")
    assert re.search("from 1.0000 to 0.*Gold is 11.00.*was ruled severely", follow(page, "text=Record it anyway"))
    undone = follow(page, "text=Undo")
    assert re.search("Undone.* to 1.0000.*Gold is 3.00", undone)
    assert "was ruled" not in undone


def test_a_double_click_logs_one_look_and_records_one_change_with_its_effect(judged, tab):
    click_twice(tab(judged, "holdout"), "[name=open]")
    assert len(judged.json("status")["holdout_looks"]) == 1
    page, before = tab(judged, "settle", task="t1", item="i2"), changes(judged)
    page.fill("[name=gold]", "8")
    assert "scores moved" in click_twice(page, "button:text-is('Record')")
    assert "scores moved" in follow(page, "button:text-is('Record')")
    assert re.search("Undone. . scores moved", click_twice(page, "text=Undo"))
    assert changes(judged) == [*before, (None, 8), (8, None)]


def test_an_older_tab_overwrites_nothing_until_it_has_shown_what_was_settled(judged, tab):
    first, second = (tab(judged, "settle", task="t1", item="i2") for _ in range(2))
    record(first, "8")
    assert re.search("Nothing was recorded.*settled elsewhere.*Gold is 8.00", record(second, "3"))
    assert re.search("settled elsewhere.*Gold is 8.00", follow(second, "button:text-is('Record')"))
    assert re.search("Recorded.*Gold is 3.00", record(second, "3"))
    assert re.search("Nothing was recorded.*Gold is 3.00", follow(first, "text=Undo"))


def test_the_agenda_goes_on_past_what_was_skipped_and_a_ruling_can_be_withdrawn(judged, tab):
    topics = [f"Task {each['task']} Settle item {each['item']}" for each in judged.json("gold", "agenda")["agenda"]]
    page = tab(judged, "agenda")
    follow(page, ".cards a")
    assert topics[1] in follow(page, "text=Next on the agenda")
    assert "was ruled severely flawed" in record(page, "4", "Yes")
    assert "was ruled" not in record(page, "", "Withdraw the ruling")
    assert topics[2] in follow(page, "text=Next on the agenda")


@pytest.fixture
def troubled(space, server):
    """Each call fails once without charge, reasons at length with no verdict, and is then answered with bare JSON."""
    space.jb("task", "edit", "t3", "--move-to", "holdout")
    space.configure(f'[models."{MODEL}"]\nprices = {{ input = 100, output = 1000 }}')
    troubles = iter([Fail(429, "Slow down")])

    def script(seen):
        if len(seen.turns) > 1:
            return Say(json.dumps({"scores": fair_scores(seen)}))
        remarks = "".join(f"Answer {number} is a quokka.\n" for number in seen.answers)
        return next(troubles, None) or Say("Let me think.\n" * 90 + remarks)

    server.script = script
    space.run("--split", "all", "--concurrency", 1)
    return space


def test_what_failed_requests_cost_is_shown_by_cause_task_and_request_and_adds_up(troubled, tab):
    page = tab(troubled)
    assert re.search(r"Spent: \$1.80.*Failed requests took \$0.9000.*\$1.80 \$0.9000 failed", follow(page, "text=Runs"))
    text = follow(page, "main td a")
    for part in (
        "4 of its 7 requests failed. Failed requests cost $0.9000 of the $1.80",
        "unreadable 3 3,000 600 $0.9000 rate limit 1 0 0 $0.00",
        "t2 none unreadable 1 1,000 200 $0.3000",
        "Holdout tasks unreadable 1 1,000 200 $0.3000",
        "To read those on the holdout, open it",
    ):
        assert part in text
    assert (text.count("1,000 tokens in and 200 out. Cost: $0.3000."), "t3" in text) == (2, False)


def test_an_item_shows_the_whole_exchange_and_a_link_to_its_first_mark(troubled, tab):
    page = tab(troubled, "item", width=390, task="t2", item="i1")
    parts = r"whole exchange.*Request 1: unreadable.*is a quokka.*asked again.*Request 2: the reply that counts.*scores"
    assert re.search(parts, words(page))
    mark = page.locator("blockquote mark").first
    assert mark.bounding_box()["y"] > 1500
    page.click("text=Go to the first mark")
    assert 0 < mark.bounding_box()["y"] < 800


def test_the_items_that_every_model_disputes_and_the_hardest_tasks_are_found_though_a_model_left_a_blank(empty, tab):
    gold = with_gold_only(empty, ["easy", "hard"], 30)
    wrong = gold | {("hard", "i0"): 9, ("hard", "i9"): 0}
    with_blank = {key: score for key, score in wrong.items() if key != ("hard", "i0")}
    imported_scores(empty, {"a": wrong | {("easy", "i1"): 8}, "b": wrong, "c": with_blank})
    page = tab(empty)
    follow(page, "nav >> text=Disagreements")
    text = follow(page, "text=The 2 items that every model disputes")
    assert sorted(re.findall(r"(\w+, i\d+) too \w+ all (\d)", text)) == [("hard, i0", "2"), ("hard, i9", "3")]
    assert page.locator(".cards li").count() == 2
    assert re.search("hard Why.* 2 of 30 easy Why.* 0 of 30", follow(page, "nav >> text=Tasks"))


def test_a_long_task_is_in_pages(empty, tab):
    imported_scores(empty, {"m": with_gold_only(empty, ["t"], 771)})
    page = tab(empty, "task", width=390, task="t")
    assert page.evaluate("document.body.scrollHeight") < 6000
    first = page.locator("tbody a").all_inner_texts()
    assert "Page 2 of 20" in follow(page, "text=Next page")
    assert len({*first, *page.locator("tbody a").all_inner_texts()}) == 80
