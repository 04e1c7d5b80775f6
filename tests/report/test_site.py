import json
import os
import re
import shutil
import struct
from itertools import product
from unittest.mock import patch

import pytest

from tests.support.server import fair
from tests.support.space import MODEL, OTHER, Space, read_csv
from tests.support.wire import Say

REASONING = "The second proposal quietly assumes that the ferry company will cooperate"


@pytest.fixture
def ready(empty, server, tmp_path):
    """Two models on tasks with telling ids, and no browser for images."""
    os.environ["BROWSER_PATH"] = str(tmp_path / "no-browser")
    rows = []
    for task, k in product(["harbour", "orchard", "viaduct"], range(1, 7)):
        item = f"What would make the old {task} worth keeping?", f"i{k}", f"Paint the {task} in {k} colours, worth {k}."
        rows += [(task, *item, "annika", k), (task, *item, "bashir", k + k % 2)]
    empty.load("all.csv", "task,prompt,item,text,rater,grade", rows)
    server.script = lambda seen: Say(f"{REASONING}\n{fair(seen).text}")
    empty.run("--model", OTHER, "--scaffold", "plain", "--scaffold", "engineered")
    return empty


def test_a_publication_has_the_leaderboards_numbers_and_no_private_name(ready, tmp_path):
    ready.load("new.csv", "task,prompt", [("unfinished", "Why?")])
    assert "Install Chrome or Chromium" in ready.publish("site").err
    files = {path.name: path.read_text(encoding="utf-8") for path in (tmp_path / "site").iterdir()}
    assert set(files) == {"index.html", "leaderboard.json", "leaderboard.csv", "scores_by_task.csv", "method.md"}
    for word in ("harbour", "orchard", "viaduct", "annika", "bashir", "ferry company", "Paint the", "unfinished"):
        assert not any(word in text for text in files.values()), word
    public, private = json.loads(files["leaderboard.json"]), ready.json("leaderboard")
    for ours, theirs in zip(public["views"][0]["entries"], private["entries"], strict=True):
        assert [ours[key] for key in ("score", "low")] == pytest.approx([theirs[key] for key in ("score", "low")])
        assert list(ours["by_task"]) == sorted(ours["by_task"])
    rows = [
        (float(row["ceiling"]), row["benchmark_version"]) for row in read_csv(tmp_path / "site" / "leaderboard.csv")
    ]
    assert rows == [(pytest.approx(private["ceiling"]["split_half"]), public["fingerprint"])] * (4 + 2 + 2)
    assert public["fingerprint"] in files["method.md"]


@pytest.mark.slow
def test_each_view_is_drawn_at_print_quality_and_the_page_works_offline(ready, visit, tmp_path, monkeypatch):
    del os.environ["BROWSER_PATH"]
    monkeypatch.setattr("judgementbench.report.site.PUBLIC_FINDINGS", ["ranks"])
    assert json.loads(ready.publish("site", "--json").out)["no_images"] is None
    for view in ("all", "scaffold-plain", "scaffold-engineered"):
        png = (tmp_path / "site" / "figures" / f"{view}.png").read_bytes()
        assert struct.unpack(">I", png[16:20]) == (3000,)
        assert "Split-half ceiling" in (tmp_path / "site" / "figures" / f"{view}.svg").read_text(encoding="utf-8")
    assert "Who is really ahead?" in (tmp_path / "site" / "figures" / "finding-ranks.svg").read_text(encoding="utf-8")
    page = visit(tmp_path / "site" / "index.html")
    assert "Task 1" in page.locator(".heat-map:visible").text_content()
    links = page.locator("a[download]").evaluate_all("links => links.map(link => link.getAttribute('href'))")
    assert set(links) == set(json.loads((tmp_path / "site" / "leaderboard.json").read_text())["files"]) - {"index.html"}
    assert page.locator("#ranks a").first.get_attribute("href") == "figures/finding-ranks.svg"

    svg = (tmp_path / "site" / "figures" / "all.svg").read_text(encoding="utf-8")
    assert "".join(page.inner_text(".headline").split()) in "".join(re.sub("<.*?>", "", svg).split())
    for path in (tmp_path / "site" / "figures").glob("*.svg"):
        assert re.search(rf"{re.escape(page.title())}”, as of 20\d\d-\d\d-\d\d", path.read_text(encoding="utf-8")), (
            path.name
        )
    with page.expect_download() as download:
        page.click("#ranks >> text=PNG")
    assert struct.unpack(">I", download.value.path().read_bytes()[16:20]) == (3000,)
    with page.context.expect_page():
        page.click("#ranks >> text=JSON")
    assert page.url.endswith("index.html")


def test_a_public_page_gives_no_advice_about_commands(demo, tmp_path, no_images):
    Space(shutil.copytree(demo.root, tmp_path / "demo")).jb("publish", "site")
    for path in (tmp_path / "site").iterdir():
        text = re.sub("<style>.*?</style>", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
        assert re.findall(r"\bjb \w+| --[a-z]+", text) == [], path.name


def test_with_no_browser_earlier_figures_are_kept_while_they_hold_and_never_removed_in_silence(ready, tmp_path):
    with patch("judgementbench.report.site.draw_images", lambda figures: {"figures/all.svg": b"<svg/>"}):
        ready.publish("site")
    figure = tmp_path / "site" / "figures" / "all.svg"
    assert "were kept, as no number has changed" in ready.publish("site").err
    assert figure.read_bytes() == b"<svg/>"
    ready.run(model="control/length")
    assert "were removed, as they no longer match the page" in ready.publish("site").err
    assert not figure.exists()


def test_the_fingerprint_follows_tasks_and_gold_and_not_runs(ready):
    first = json.loads(ready.publish("first", "--json").out)["fingerprint"]
    ready.run(model="control/length")
    assert json.loads(ready.publish("second", "--json").out)["fingerprint"] == first
    ready.load("gold.csv", "task,item,gold", [("harbour", "i1", 9)])
    assert json.loads(ready.publish("third", "--json").out)["fingerprint"] != first


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('title = "WHAT would make the old harbour worth keeping"', 'the prompt of task "harbour"'),
        ('note = "Such as: paint the orchard in 2 colours, worth 2."', 'of task "orchard"'),
        (f'note = "{REASONING}"', "text of a reply"),
        ('note = "Thanks to Annika."', "a rater's name"),
        (f'[models."{MODEL}"]\nlabel = "viaduct-tuned"', "a task's id"),
    ],
)
def test_private_text_typed_into_a_setting_stops_the_publication(ready, tmp_path, setting, message):
    ready.configure(setting)
    assert message in ready.publish("site", status=2).err
    assert not (tmp_path / "site").exists()


def test_a_name_that_matches_by_chance_can_be_allowed(ready, tmp_path):
    ready.configure('title = "The Orchard Institute benchmark"')
    ready.publish("site", "--allow", "orchard")
    assert "Orchard Institute" in (tmp_path / "site" / "index.html").read_text(encoding="utf-8")


def test_a_folder_that_holds_tasks_or_anothers_page_is_refused(ready, tmp_path):
    ready.jb("export", "dump")
    assert "in plain form" in ready.publish("dump", status=2).err
    assert "the workspace itself" in ready.publish(ready.root, status=2).err
    (tmp_path / "blog").mkdir()
    (tmp_path / "blog" / "index.html").write_text("Mine")
    assert "did not write" in ready.publish("blog", status=2).err
    assert (tmp_path / "blog" / "index.html").read_text() == "Mine"


def test_publishing_again_removes_outdated_figures_and_nothing_else(ready, tmp_path, no_images):
    site = tmp_path / "site"
    ready.publish(site)
    summary = json.loads((site / "leaderboard.json").read_text())
    (site / "leaderboard.json").write_text(
        json.dumps(summary | {"files": [*summary["files"], "figures/all.svg", "../keep"]})
    )
    (site / "figures").mkdir()
    paths = [site / "figures" / "all.svg", site / "CNAME", tmp_path / "keep"]
    for path in paths:
        path.touch()
    ready.publish(site)
    assert [path.exists() for path in paths] == [False, True, True]
