import pytest

from tests.support.space import Space, jb

DOTS = "[...document.querySelector('.view:not([hidden]) .dots').data]"


@pytest.fixture
def demo(tmp_path):
    jb("demo")
    return Space(tmp_path / "demo")


def drawn(page):
    """Each dot's score and half-width, from the top."""
    return page.evaluate(f"{DOTS}.map(dot => [dot.x[0], dot.error_x.array[0]])")


def test_the_switch_shows_each_views_own_numbers_with_the_preferred_entry_unchanged(demo, visit):
    page = visit(demo.root / "reports" / "index.html")
    preferred = drawn(page)[0]
    assert page.locator(".view:visible .dots .point").count() == 12 + 2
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


@pytest.mark.parametrize("width", [390, 1200])
def test_no_label_overlaps_another_or_leaves_the_page(demo, visit, width):
    page = visit(demo.root / "reports" / "index.html", width)
    boxes = [each.bounding_box() for each in page.locator(".view:visible .dots .annotation-text").all()]
    boxes = [(b["x"], b["y"], b["x"] + b["width"], b["y"] + b["height"]) for b in boxes if b and b["width"]]
    assert len(boxes) >= 2 * 14
    assert all(box[0] >= 0 and box[2] <= width for box in boxes)
    for index, a in enumerate(boxes):
        assert not any(a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for b in boxes[:index])
    assert page.evaluate("document.documentElement.scrollWidth") <= width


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
