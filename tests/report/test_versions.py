"""What stays the same from one publication to the next, and what is said when it does not."""

import json

import pytest

from judgementbench import Benchmark, Hooks, InputError
from judgementbench.store.releases import load_numbers, save_numbers
from tests.support.space import MODEL, OTHER

pytestmark = pytest.mark.usefixtures("no_images")


def numbers_of(space, folder):
    """Told from the scores, which differ from task to task."""
    space.publish(folder)
    public = json.loads((folder / "leaderboard.json").read_text())["views"][0]["entries"][0]["by_task"]
    private = space.json("leaderboard")["entries"][0]["by_task"]
    assert len(set(private.values())) == len(private)
    return {task: next(name for name in public if public[name] == score) for task, score in private.items()}


def test_a_task_keeps_its_number_and_no_other_ever_takes_it(space, tmp_path):
    space.run(model="control/random")
    first = numbers_of(space, tmp_path / "site")
    space.jb("task", "retire", "t2")
    space.fill(tasks=6).jb("gold", "settle", "t1", "i1", "--gold", 5)
    space.run(model="control/random")
    second = numbers_of(space, tmp_path / "site")
    assert [second[task] for task in ("t1", "t3")] == [first[task] for task in ("t1", "t3")]
    assert {second[task] for task in ("t4", "t5", "t6")} == {"Task 4", "Task 5", "Task 6"}


def test_where_two_clones_gave_out_one_number_the_earlier_stands(space):
    save_numbers(space.vault, {"t1": 1, "t2": 2})
    save_numbers(space.vault, {"t2": 1, "t3": 2, "t4": 3})
    assert load_numbers(space.vault) == {"t1": 1, "t2": 2, "t4": 3}


def test_the_version_follows_a_scaffolds_prompt_and_replacing_another_is_told_first(space, server, tmp_path):
    site, path = tmp_path / "site", space.root / "scaffolds" / "plain.toml"
    space.run()
    first = json.loads(space.publish(site, "--json").out)["fingerprint"]
    space.run(model=OTHER)
    path.write_text("# A comment.\n" + path.read_text())
    assert "That folder holds" not in space.publish(site).err

    space.reword_scaffold()
    space.run(model=MODEL)

    class Refusing(Hooks):
        def confirm_replacing(self, earlier, version):
            return False

    with pytest.raises(InputError):
        Benchmark(space.root, hooks=Refusing()).publish(site, models=MODEL)
    assert first in (site / "method.md").read_text()
    assert f"That folder holds benchmark version {first}" in space.publish(site).err
    assert first not in (site / "method.md").read_text()


def test_the_files_that_a_publication_replaces_are_not_searched_but_any_other_is(space, tmp_path):
    site, text = tmp_path / "site", "How could t1 be made to go better?"
    space.run(model="control/random")
    space.publish(site)
    (site / "index.html").write_text(text)
    space.publish(site)
    assert text not in (site / "index.html").read_text(encoding="utf-8")
    (site / "notes.txt").write_text(text)
    assert "notes.txt" in space.publish(site, status=2).err


def test_tasks_that_were_never_published_are_counted_together(space, server, tmp_path):
    space.fill(tasks=5).run()
    space.jb("release", "create", "one")
    for task in ("t1", "t2"):
        space.jb("task", "retire", task)
    space.publish(tmp_path / "site")
    assert "Tasks retired or removed: 2 unpublished tasks." in (tmp_path / "site" / "index.html").read_text("utf-8")
