import os
import re
import shutil
from itertools import product

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe

from judgementbench.report.figures import HeatMap
from judgementbench.report.style import typeset
from tests.support.figures import LABEL_FAULTS
from tests.support.server import fair
from tests.support.space import OTHER
from tests.support.wire import Say

DOTS = "[...document.querySelector('.view:not([hidden]) .dots .js-plotly-plot').data]"


def drawn(page):
    """Each mark's score and half-width, from the top."""
    return page.evaluate(f"{DOTS}.sort((a, b) => a.y[0] - b.y[0]).map(dot => [dot.x[0], dot.error_x.array[0]])")


@pytest.mark.slow
def test_each_view_has_an_address_and_its_own_numbers_with_the_preferred_entry_unchanged_and_last(demo, visit):
    page = visit(demo.root / "reports" / "index.html")
    preferred = max(drawn(page))
    assert page.locator(".dots:visible .point").count() == len(drawn(page)) == 8 * 3 + 2
    page.get_by_role("button", name="plain", exact=True).first.click()
    entries = demo.json("leaderboard", "--scaffold", "plain")["entries"]
    expected = [[row["score"], row["high"] - row["score"]] for row in entries]
    assert drawn(page) == [*expected, preferred]
    assert f"{entries[0]['model']} (simulated) leads, with" in page.locator(".headline:visible").inner_text()
    assert page.locator(".scores:visible tbody tr").count() == 11
    assert f"${entries[0]['cost_per_task']:.4f}" in page.locator(".scores:visible tbody tr").first.inner_text()
    assert page.locator(".heat-map:visible td").count() == 11 * 8
    assert "Split-half ceiling" in page.locator(".dots:visible").text_content()
    assert "not to be read against the ceiling" in page.locator("figcaption:visible").inner_text()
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


@pytest.mark.slow
def test_the_first_screen_explains_the_figure_and_no_label_is_hard_to_read(demo, visit):
    page = visit(demo.root / "reports" / "index.html")
    assert_readable(page, 1280)
    for words in ("how closely it agrees", "Show all scaffolds", "Model family:", "Scaffold:", "leads, with"):
        assert page.get_by_text(words).first.bounding_box()["y"] < 600
    assert_readable(page, 390)


@pytest.mark.slow
def test_nor_on_real_data(empty, shared, visit):
    empty.jb("import", shared / "aut_ocsai", "--scale", 0, 40)
    empty.jb("report")
    page = visit(empty.root / "reports" / "index.html")
    for width in (1280, 390):
        assert_readable(page, width)


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_users_text_stays_text_and_missing_scores_are_shown(space, visit):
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


@pytest.mark.slow
def test_a_report_with_no_model_still_draws_the_ceiling(space, visit):
    space.jb("report")
    assert "Split-half ceiling" in visit(space.root / "reports" / "index.html").locator(".dots").text_content()


@pytest.fixture
def twenty_tasks(empty):
    """Two models under two scaffolds, whose scores were imported."""
    empty.fill(tasks=20)
    rows = [
        (f"t{t}", f"i{k}", f"a-model-with-a-long-name-{model}", scaffold, 1, (k * 7 + t - 1) % 11 + (k * t * model) % 7)
        for t, k, model, scaffold in product(range(1, 21), range(1, 7), (1, 2), ("plain", "other"))
    ]
    empty.load("judges.csv", "task,item,model,scaffold,repeat,score", rows)
    return empty


@pytest.mark.slow
def test_on_a_phone_each_table_keeps_the_whole_entry_in_view_and_every_number_can_be_read(twenty_tasks, visit):
    twenty_tasks.jb("report")
    page = visit(twenty_tasks.root / "reports" / "index.html", width=390)
    best = twenty_tasks.json("leaderboard")["entries"][0]
    for table in page.locator(".scroll:visible").all():
        assert table.evaluate("table => (table.scrollLeft = table.scrollWidth, table.scrollLeft)") > 100
        name = table.locator("th[scope=row]").first
        assert name.inner_text().split() == [best["model"], best["scaffold"]]
        assert 0 < name.bounding_box()["x"] < name.bounding_box()["x"] + name.bounding_box()["width"] < 195
    cells = page.locator(".heat-map:visible tr").nth(1).locator("td").all_inner_texts()
    assert sorted(cells) == sorted(map(typeset, best["by_task"].values()))
    assert Axe().run(page, context="#tasks", options={"runOnly": ["color-contrast"]}).generate_snapshot() == ""


def test_scores_a_fifth_apart_differ_plainly_in_colour_and_each_number_has_contrast():
    def luminance(colour):
        channels = [int(colour[start : start + 2], 16) / 255 for start in (1, 3, 5)]
        return np.dot([((value + 0.055) / 1.055) ** 2.4 for value in channels], [0.2126, 0.7152, 0.0722]) + 0.05

    for score in np.linspace(0.3, 0.8, 11):
        assert luminance(HeatMap.colour(score)) / luminance(HeatMap.colour(score + 0.2)) > 1.3
    assert luminance(HeatMap.colour(0.5)) / luminance(HeatMap.colour(0.7)) > 1.8
    for score in np.linspace(-1, 1, 2001):
        cell = luminance(HeatMap.colour(score))
        assert (1.05 / cell if HeatMap.ink(score) == "#ffffff" else cell / 0.05) >= 4.5, score


@pytest.mark.slow
def test_the_view_is_switched_from_beside_each_table_which_stays_where_it_is(demo, visit):
    page = visit(demo.root / "reports" / "index.html", width=390)
    for section, view, rows in (("#scores", "plain", 11), ("#tasks", "All entries", 26)):
        button = page.locator(section).get_by_role("button", name=view, exact=True)
        button.scroll_into_view_if_needed()
        before = button.bounding_box()["y"]
        button.click()
        assert button.bounding_box()["y"] == pytest.approx(before, abs=1)
        assert 0 < page.locator(f"{section} table:visible").bounding_box()["y"] - before < 300
        assert page.locator(f"{section} th[scope=row]:visible").count() == rows


@pytest.mark.slow
def test_the_page_says_how_each_scaffold_asks_and_a_gap_is_only_a_difference(space, server, visit):
    space.run("--scaffold", "plain", "--scaffold", "engineered-x4")
    space.reword_scaffold()
    space.run("--scaffold", "plain")
    rows = [("t1", f"i{k}", "m", scaffold, 1, k) for k in range(1, 7) for scaffold in ("pointwise", "plain")]
    space.load("judges.csv", "task,item,model,scaffold,repeat,score", rows)
    space.jb("report")
    page = visit(space.root / "reports" / "index.html")
    said = dict(zip(*(page.locator(f"#scaffolds {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))
    assert re.search("0 to 10, in lists.*general advice.*4 passes, in different orders", said["engineered-x4"])
    assert "The prompt is this benchmark's own. Some entries under this name were imported" in said["plain"]
    assert "imported" in said["pointwise"]
    assert not re.search(r"(?i)\bgaps?\b", page.inner_text("#tasks") + page.inner_text("#scores"))
