import os
import shutil

from tests.support.server import fair
from tests.support.space import OTHER
from tests.support.wire import Say

DOTS = "[...document.querySelector('.view:not([hidden]) .dots').data]"
TEXT_BOXES = """() => [...document.querySelectorAll('.view:not([hidden]) .chart:not(.heat-map)')].map(chart =>
    [chart, ...chart.querySelectorAll('svg text')].filter(each => each.textContent).map(each => {
        const box = each.getBoundingClientRect();
        return [box.left, box.top + 1, box.right, box.bottom - 1, each.textContent.slice(0, 60)];
    }))"""


def drawn(page):
    """Each dot's score and half-width, from the top."""
    return page.evaluate(f"{DOTS}.map(dot => [dot.x[0], dot.error_x.array[0]])")


def test_the_switch_shows_each_views_own_numbers_with_the_preferred_entry_unchanged(demo, visit):
    page = visit(demo.root / "reports" / "index.html")
    preferred = drawn(page)[0]
    assert page.locator(".view:visible .dots .point").count() == len(drawn(page)) > 12
    page.get_by_role("button", name="plain", exact=True).click()
    expected = [
        [row["score"], row["high"] - row["score"]] for row in demo.json("leaderboard", "--scaffold", "plain")["entries"]
    ]
    assert drawn(page) == [preferred, *expected]
    view = page.locator(".view:visible")
    assert view.locator(".dots .point").count() == view.locator("tbody tr").count() == 7
    assert view.locator(".heat-map .heatmap-label").count() == 7 * 8
    assert "Split-half ceiling" in view.locator(".dots").text_content()
    assert "do not read it against the ceiling" in view.locator("figcaption").inner_text()
    assert "model-labelled" in page.locator("header").inner_text()


def assert_readable(page, width):
    charts = page.evaluate(TEXT_BOXES)
    assert len(charts) > 5
    for frame, *boxes in charts:
        assert len(boxes) > 5
        for index, a in enumerate(boxes):
            assert frame[0] - 1 <= a[0] < a[2] <= frame[2] + 1, a
            assert frame[1] - 2 <= a[1] < a[3] <= frame[3] + 2, a
            assert [b for b in boxes[:index] if a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]] == [], a
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".headline:visible").bounding_box()["y"] < 300


def assert_readable_at_both_widths(page):
    assert_readable(page, 1200)
    page.set_viewport_size({"width": 390, "height": 900})
    page.wait_for_function("[...document.querySelectorAll('.finding .main-svg')].every(svg => svg.clientWidth < 390)")
    assert_readable(page, 390)


def test_no_label_overlaps_another_or_leaves_its_figure(demo, visit):
    assert_readable_at_both_widths(visit(demo.root / "reports" / "index.html"))


def test_nor_on_real_data(empty, shared, visit):
    empty.jb("import", shared / "aut_ocsai")
    empty.jb("report")
    assert_readable_at_both_widths(visit(empty.root / "reports" / "index.html"))


def test_the_private_view_shows_text_as_text_and_is_never_published(space, server, visit, tmp_path):
    os.environ["BROWSER_PATH"] = str(tmp_path / "no-browser")
    text = "<img src=x>A quokka that is worth 10"
    space.load("items.csv", "task,item,text", [("t1", "i2", text)])
    server.script = lambda seen: Say(f"<b>Wombat</b> reasoning. {fair(seen).text}")
    space.run("--model", OTHER)
    assert "plain text" in space.jb("report", "--reveal").err
    report = space.root / "reports" / "index.html"
    space.jb("check", status=1)
    space.jb("publish", "site")
    assert not any(
        word in path.read_bytes() for path in (tmp_path / "site").iterdir() for word in (b"quokka", b"Wombat")
    )
    revealed = shutil.copy(report, tmp_path / "revealed.html")
    space.jb("report")
    space.jb("check")

    page = visit(revealed)
    assert "private" in page.locator(".badge").inner_text()
    assert text in page.locator(".item").first.inner_text()
    assert "<b>Wombat</b> reasoning" in page.locator("main").text_content()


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
    assert "imported as blank (1 task)" in page.locator("tr", has_text=name).inner_text()


def test_a_report_with_no_model_still_draws_the_ceiling(space, visit):
    space.jb("report")
    assert "Split-half ceiling" in visit(space.root / "reports" / "index.html").locator(".dots").text_content()
