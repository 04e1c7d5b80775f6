import random
from collections import defaultdict
from dataclasses import replace

import pytest

from judgementbench.core.records import Item, Task
from judgementbench.core.workspace import shipped
from judgementbench.tasks.listing import flag_items
from tests.support.space import read_csv
from tests.tables.test_real_shapes import SHEETS


def tasks_in(folder):
    by_task = defaultdict(list)
    for row in read_csv(folder / "items.csv"):
        by_task[row["task"]].append(Item(row["item"], row["text"], row["generator"]))
    return [Task(name, "?", items=tuple(items)) for name, items in by_task.items()]


def glue(rng, first, second):
    return first + rng.choice([" ", "", "\n", "\n\n"]) + second


def truncate(rng, first, second):
    return first[: rng.randint(len(first) // 3, len(first) - 3)].rstrip(". ")


def nearly_repeat(rng, first, second):
    words = second.split()
    words[rng.randrange(len(words))] = "indeed"
    return rng.choice([second, second.lower(), " ".join(words)])


def share_found(tasks, damage, trials=400):
    rng, found = random.Random(0), 0
    for _ in range(trials):
        task = rng.choice(tasks)
        first, second, *rest = rng.sample(task.items, len(task.items))
        planted = Item("planted", damage(rng, first.text, second.text))
        kept = (*rest, second) if damage is nearly_repeat else rest
        found += "planted" in {flag.item for flag in flag_items(replace(task, items=(*kept, planted)))}
    return found / trials


def share_flagged(tasks):
    return sum(len({flag.item for flag in flag_items(task)}) for task in tasks) / sum(len(task.items) for task in tasks)


@pytest.mark.slow
@pytest.mark.parametrize("damage", [glue, truncate, nearly_repeat])
def test_damage_planted_in_model_written_answers_is_found_nine_times_in_ten(damage):
    assert share_found(tasks_in(shipped("tasks/example")), damage) >= 0.9


def test_sound_model_written_answers_are_not_flagged():
    assert share_flagged(tasks_in(shipped("tasks/example"))) < 0.01


def test_flags_on_real_peoples_text_are_rare(shared):
    assert share_flagged(tasks_in(shared / "polis_ideas")) < 0.05


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("...", "blank"),
        ("As Claude, I would tax land.", "names its generator"),
        ("As an AI, I would tax land.", "names its generator"),
        ("Tax land. Answer 2: Build homes.", "glued"),
        ("Tax the land that lies under the", "cut off"),
        ("Tax land and then pl", "cut off"),
        ("Tax land.Build more homes.", "glued"),
    ],
)
def test_an_import_flags_a_damaged_item_without_showing_it(empty, text, problem):
    rows = [("t", "Why?", "bad", text, "anthropic/claude-x"), ("t", "Why?", "good", "Plant trees", "")]
    message = empty.load("all.csv", "task,prompt,item,text,generator", rows).err
    assert f"t, bad: {problem}" in message
    assert "land" not in message
    assert [(flag["item"], flag["problem"]) for flag in empty.json("task", "check")["flags"]] == [("bad", problem)]


def test_numbered_sections_are_not_taken_for_a_second_answer(empty):
    assert "glued" not in empty.jb("import", SHEETS / "numbered_sections.csv").err
