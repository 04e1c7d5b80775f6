import os
import shutil

import pytest

from tests.support.figures import LABEL_FAULTS
from tests.support.server import fair
from tests.support.space import OTHER
from tests.support.wire import Say

DOTS = "[...document.querySelector('.view:not([hidden]) .dots .js-plotly-plot').data]"


def drawn(page):
    """Each mark's score and half-width, from the top."""
    return page.evaluate(f"{DOTS}.sort((a, b) => a.y[0] - b.y[0]).map(dot => [dot.x[0], dot.error_x.array[0]])")


def test_each_view_has_an_address_and_its_own_numbers_with_the_preferred_entry_unchanged_and_last(demo, visit):
    page = visit(demo.root / "reports" / "index.html")
    preferred = max(drawn(page))
    assert page.locator(".dots:visible .point").count() == len(drawn(page)) == 8 * 3 + 2
    page.get_by_role("button", name="plain", exact=True).click()
    entries = demo.json("leaderboard", "--scaffold", "plain")["entries"]
    expected = [[row["score"], row["high"] - row["score"]] for row in entries]
    assert drawn(page) == [*expected, preferred]
    assert f"{entries[0]['model']} (simulated) leads, with" in page.locator(".headline:visible").inner_text()
    assert page.locator(".scores:visible tbody tr").count() == 11
    assert f"${entries[0]['cost_per_task']:.4f}" in page.locator(".scores:visible tbody tr").first.inner_text()
    assert page.locator(".heat-map:visible td").count() == 11 * 8
    assert "Split-half ceiling" in page.locator(".dots:visible").text_content()
    assert "do not read it against the ceiling" in page.locator("figcaption:visible").inner_text()
    assert "model-labelled" in page.locator("header").inner_text()

    assert page.url.endswith("?view=plain")
    page.reload()
    assert drawn(page) == [*expected, preferred]
    page.go_back()
    page.wait_for_function(f"{DOTS}.length === 26")
    for link in page.locator(".contents a, #findings li a").all():
        assert page.locator(link.get_attribute("href")).is_visible()
    with page.expect_download() as download:
        page.locator("#cost").get_by_role("button", name="SVG").click()
    assert "What does a better score cost?" in download.value.path().read_text(encoding="utf-8")


def assert_readable(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_function(
        "[...document.querySelectorAll('.main-svg')].every(svg => svg.getBoundingClientRect().right <= innerWidth)"
    )
    charts = page.locator(".chart:visible").all()
    assert len(charts) > 5
    assert [fault for chart in charts for fault in chart.evaluate(LABEL_FAULTS)] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_first_screen_explains_the_figure_and_no_label_is_hard_to_read(demo, visit):
    page = visit(demo.root / "reports" / "index.html")
    assert_readable(page, 1280)
    for words in ("how closely it agrees", "Show all scaffolds", "Model family:", "Scaffold:", "leads, with"):
        assert page.get_by_text(words).first.bounding_box()["y"] < 600
    assert_readable(page, 390)


def test_nor_on_real_data(empty, shared, visit):
    empty.jb("import", shared / "aut_ocsai", "--scale", 0, 40)
    empty.jb("report")
    page = visit(empty.root / "reports" / "index.html")
    for width in (1280, 390):
        assert_readable(page, width)


def test_the_heat_map_starts_with_the_hardest_task_and_keeps_its_names_in_view(empty, visit):
    empty.fill(tasks=20)
    rows = [
        (f"t{t}", f"i{k}", "m", "s", 1, (k * 7 + t - 1) % 11 * (-1 if t == 9 else 1))
        for t in range(1, 21)
        for k in range(1, 7)
    ]
    empty.load("judges.csv", "task,item,model,scaffold,repeat,score", rows)
    empty.jb("report")
    page = visit(empty.root / "reports" / "index.html", width=390)
    assert page.locator(".heat-map .tasks th").nth(1).inner_text() == "t9"
    assert page.get_by_text("Scroll sideways for the easier of the 20 tasks").is_visible()
    name, last = page.locator(".heat-map th[scope=row]"), page.locator(".heat-map td").last
    before = name.bounding_box()["x"]
    assert last.bounding_box()["x"] > 390
    last.scroll_into_view_if_needed()
    assert last.bounding_box()["x"] < 390
    assert name.bounding_box()["x"] == pytest.approx(before)


def test_the_private_view_shows_text_as_text_and_is_never_published(space, server, visit, tmp_path):
    os.environ["BROWSER_PATH"] = str(tmp_path / "no-browser")
    text = "<img src=x>A quokka that is worth 10"
    space.load_items("items.csv", [("t1", "i2", text)])
    server.script = lambda seen: Say(f"<b>Wombat</b> reasoning. {fair(seen).text}")
    space.run("--model", OTHER)
    assert "plain text" in space.jb("report", "--reveal").err
    report = space.root / "reports" / "index.html"
    space.jb("check", status=1)
    space.publish("site")
    assert not any(
        word in path.read_bytes() for path in (tmp_path / "site").iterdir() for word in (b"quokka", b"Wombat")
    )
    revealed = shutil.copy(report, tmp_path / "revealed.html")
    space.jb("report")
    space.jb("check")

    page = visit(revealed)
    assert "private" in page.locator(".badge").inner_text()
    assert text in page.locator(".item").first.inner_text()
    worst = page.locator(".item").first
    assert worst.locator("blockquote").inner_text().startswith("<b>Wombat</b> reasoning")
    assert "Of 6 items, gold puts it 5th, and the judge tied 1st–2nd." in worst.inner_text()
    assert "Call 1 of 1 that showed this item" in worst.inner_text()
    assert worst.locator("mark.key").inner_text() == f"answer {worst.locator('blockquote mark').inner_text()}"
    assert worst.bounding_box()["y"] < 1000
    assert page.locator(".item-plot svg").first.evaluate(LABEL_FAULTS) == []


def test_users_text_stays_text_and_gaps_are_shown(space, visit):
    name = "</script><img src=x><b>m</b>"
    space.configure('title = "<i>Ours</i> & co"')
    rows = [
        (task, f"i{k}", model, "<u>s</u>", 1, "" if (model, task) == (name, "t3") else k * len(model) % 5)
        for model in (name, "b", "cc")
        for task in ("t1", "t2", "t3")
        for k in range(1, 7)
    ]
    space.load("judges.csv", "task,item,model,scaffold,repeat,score", rows)
    space.jb("report")
    page = visit(space.root / "reports" / "index.html")
    assert page.locator("h1").inner_text() == "<i>Ours</i> & co"
    assert name in page.locator(".dots").text_content()
    assert "imported as blank (1 task)" in page.locator(".scores tr", has_text=name).inner_text()


def test_a_report_with_no_model_still_draws_the_ceiling(space, visit):
    space.jb("report")
    assert "Split-half ceiling" in visit(space.root / "reports" / "index.html").locator(".dots").text_content()
