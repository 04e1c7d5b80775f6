import shutil
from unittest.mock import patch

import pytest

from judgementbench.store import journal
from tests.support.space import MODEL, OTHER


@pytest.fixture
def cached(space, server):
    space.run()
    space.json("leaderboard")
    return space


def pages_opened(space):
    with patch.object(journal, "open_file", wraps=journal.open_file) as opened:
        space.json("leaderboard")
    return opened.call_count


def test_after_a_new_model_runs_only_its_replies_are_read(cached):
    assert pages_opened(cached) == 0
    cached.configure(f'[models."{OTHER}"]\nlabel = "New"')
    cached.run(model=OTHER)
    assert [pages_opened(cached), pages_opened(cached)] == [3, 0]


def reword_scaffold(space):
    path = space.root / "scaffolds" / "plain.toml"
    path.write_text(path.read_text().replace("{{ prompt }}", "Mind! {{ prompt }}"))


@pytest.mark.parametrize(
    "change",
    [
        reword_scaffold,
        lambda space: space.configure(f'[models."{MODEL}"]\ntemperature = 0.5'),
        lambda space: space.configure(f'[models."{MODEL}"]\nprices = {{ input = 1, output = 2 }}'),
        lambda space: space.load("items.csv", "task,item,text", [("t1", "i1", "Changed, and worth 3.")]),
        lambda space: space.load("gold.csv", "task,item,gold", [("t1", "i1", 0)]),
        lambda space: space.run("--scaffold", "plain-x2"),
        lambda space: shutil.rmtree(space.root / "runs" / "journal" / "t2"),
    ],
    ids=["scaffold", "settings", "prices", "item", "gold", "run", "journal"],
)
def test_the_cache_hides_no_change(cached, change):
    before = cached.json("leaderboard")
    change(cached)
    after = cached.json("leaderboard")
    shutil.rmtree(cached.root / "runs" / "cache")
    assert before != after == cached.json("leaderboard")


def test_a_damaged_cache_is_made_again_and_a_renamed_page_is_not_passed_over(cached):
    before = cached.json("leaderboard")
    (cached.root / "runs" / "cache" / "t1.age").write_bytes(b"damaged")
    assert cached.json("leaderboard") == before
    (page,) = (cached.root / "runs" / "journal" / "t1").iterdir()
    page.rename(page.with_name("[x].age"))
    assert "renamed or moved" in cached.jb("leaderboard", status=1).err
