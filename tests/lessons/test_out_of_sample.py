"""No task is judged with anything that was learned from itself, and the holdout never teaches."""

import random
from dataclasses import replace

import pytest

from judgementbench.core.hashing import digest
from judgementbench.core.names import ranking_id
from judgementbench.core.records import Item, Task
from judgementbench.core.text import NearRepeats
from judgementbench.lessons import lesson as learning
from judgementbench.lessons.examples import CommentFilter, example_set
from judgementbench.lessons.rubric_drafts import drafting_call
from judgementbench.scaffolds.guidance import Guidance, OutOfSample
from judgementbench.store.gold import Gold, Remark, Settlement
from tests.support.lessons import text_of
from tests.support.playing import built_in, first_calls

LONG_ITEM = "Build more protected cycle lanes in the town centre."


@pytest.fixture
def learn(empty, monkeypatch):
    """Makes a lesson from tasks and gold in memory. Each rubric is a digest of all that its drafter was shown."""
    vault = empty.vault

    def learned(tasks, gold, size=9):
        monkeypatch.setattr(learning, "load_tasks", lambda *_: tasks)
        monkeypatch.setattr(learning, "load_gold", lambda _, task: gold.get(task, Gold(task)))
        learner = learning.Learner(vault, size, comments=True)
        blank = learner.blank_drafts()
        drafts = tuple(replace(draft, text=digest(drafting_call("main", draft).prompt)) for draft in blank)
        return replace(learner.lesson("main"), drafter="drafter", drafts=drafts)

    return learned


def task_of(name, texts=None, **fields):
    texts = texts or [text_of(name, number) for number in range(6)]
    return Task(name, f"Why {name}?", items=tuple(Item(f"i{n}", text) for n, text in enumerate(texts)), **fields)


def in_order(task):
    return Gold(task.id, {"ann": {item.id: number for number, item in enumerate(task.items)}})


def random_gold(task, rng):
    """Whole, partial, flat, absent, settled or only ranks."""
    graded = rng.sample(list(task.texts), rng.choice([0, 2, len(task.items), len(task.items)]))
    top = rng.choice([0, 2, 10, 10])
    places = rng.sample(list(task.texts), len(task.items)) if rng.random() < 0.2 else []
    return Gold(
        task.id,
        {"ann": {item: rng.randint(0, top) for item in graded}},
        {item: Settlement(rank_low=place, rank_high=place) for place, item in enumerate(places, 1)}
        or {item: Settlement(rng.random(), severe=True) for item in graded[: rng.randint(0, 1)]},
        {"ann": {item: Remark(rng.random() < 0.3, f"Remark {rng.random()}") for item in graded}},
    )


def prompts(lesson, task):
    """All that each lesson scaffold sends, or why it sends nothing."""
    sent = []
    for scaffold in map(built_in, ("examples", "learned")):
        kind = scaffold.kind.with_guidance(Guidance(scaffold.kind.guidance_names, lesson=lesson))
        calls = first_calls(replace(scaffold, kind=kind), task)
        sent.append(kind.unmet_need(task) or [(call.system, call.prompt) for call in calls])
    return sent


@pytest.mark.parametrize("seed", range(25))
def test_changing_a_tasks_gold_changes_none_of_its_prompts_even_after_learning_again(learn, seed):
    rng = random.Random(seed)
    common = [text_of("common", number) for number in range(4)]
    tasks = [
        task_of(name, [*(text_of(name, number) for number in range(5)), *rng.sample(common, rng.randint(0, 2))])
        for name in (f"t{seed}-{number}" for number in range(rng.randint(3, 9)))
    ]
    held_out = task_of("held", [text_of("held", 0), text_of("held", 1), common[0]], split="holdout")
    gold = {task.id: random_gold(task, rng) for task in tasks[2:]} | {task.id: in_order(task) for task in tasks[:2]}
    tasks, gold["held"], size = [*tasks, held_out], in_order(held_out), rng.choice([3, 7, 30])
    lesson = learn(tasks, gold, size)

    for task in tasks:
        assert prompts(learn(tasks, gold | {task.id: random_gold(task, rng)}, size), task) == prompts(lesson, task)
    taught = {example.text for source in lesson.all_sets for example in source.examples}
    assert taught.isdisjoint(held_out.texts.values())
    assert "held" not in lesson.tasks
    # The check above can fail: other tasks' gold does show.
    reversed_gold = {task.id: in_order(replace(task, items=task.items[::-1])) for task in tasks}
    assert prompts(learn(tasks, reversed_gold, size), held_out) != prompts(lesson, held_out)


def test_an_example_that_nearly_repeats_an_item_is_left_out_and_another_takes_its_place(learn):
    original = "Build more protected cycle lanes in the town centre."
    first = task_of("first", [*task_of("first").texts.values(), original])
    second = task_of("second", ["13. build more protected cycle-lanes in the town center", "Other."])
    lesson = learn([first, second, third := task_of("third")], {"first": in_order(first)}, size=3)

    def shown(sets):
        return [example.text for source in sets for example in source.examples]

    assert original in shown(OutOfSample(lesson, third).examples)
    assert original not in shown(OutOfSample(lesson, second).examples) + shown(
        OutOfSample(lesson, second).draft.sources
    )
    assert len(shown(OutOfSample(lesson, second).examples)) == 3
    assert original in shown(OutOfSample(lesson, replace(second, id=ranking_id("Why?"))).examples)


def test_a_task_that_has_since_gained_an_example_gets_no_rubric_drafted_from_it(learn):
    tasks = [task_of(name) for name in "abc"]
    lesson = learn(tasks, {task.id: in_order(task) for task in tasks})
    grown = replace(tasks[0], items=(*tasks[0].items, Item("new", tasks[1].items[-1].text)))
    assert "drafted without these items" in prompts(lesson, grown)[1]
    assert OutOfSample(lesson, task_of("new", [tasks[1].items[-1].text])).draft.fold == ("b",)


def test_the_holdout_and_new_tasks_are_taught_by_every_dev_task(learn):
    tasks = [task_of(name) for name in "abcdef"]
    lesson = learn(tasks, {task.id: in_order(task) for task in tasks}, size=30)
    allowed = OutOfSample(lesson, task_of("new"))
    assert (
        {source.task for source in allowed.examples} == {source.task for source in allowed.draft.sources} == {*"abcdef"}
    )
    assert sorted(task for draft in lesson.drafts for task in draft.fold) == list("abcdef")


def test_the_first_few_examples_span_the_range():
    task = task_of("t", [text_of("t", number) for number in range(8)])
    gold = Gold("t", {"ann": dict(zip(task.texts, [0, 9, 9, 9, 10, 5, 8, 2.5], strict=True))})
    examples = example_set(task, gold, 4, (), None).examples
    assert [(each.grade, each.ranks) for each in examples] == [(10, (1, 1)), (0, (8, 8)), (5, (6, 6)), (2.5, (7, 7))]


@pytest.mark.parametrize(
    ("first", "second", "is_repeat"),
    [
        ("Doorstop", "doorstop!", True),
        ("use it as a paperweight", "Use it as paperweights", True),
        ("多建一些有保护的自行车道。让大家安全出行", "多建一些有保护的自行车道让大家安全出行吧", True),
        ("🙂", "🙂", True),
        (LONG_ITEM, f"Of all the things that could be done for the town in the next few years: {LONG_ITEM}", True),
        ("use it as a paperweight", "use it as a hammer", False),
        ("🙂", "🚲", False),
    ],
)
def test_near_repeats(first, second, is_repeat):
    assert (first in NearRepeats([second])) == is_repeat


@pytest.mark.parametrize(
    ("comment", "sent"),
    [
        ("I agree with annika, and BERG's point.", "I agree with [a rater], and [a rater]'s point."),
        ("Jose\u0301, Jose and jd, in a café", "[a rater], [a rater] and [a rater], in a café"),
        ("An iceberg in Bergen. -AnnikaB", "An iceberg in Bergen. -[a rater]B"),
        ("It will do, says Will", "It will do, says [a rater]"),
        ("我同意李明的看法", "我同意[a rater]的看法"),
        ("As @annikaberg and O\u2019Brien say", "As @[a rater] and [a rater] say"),
        ("A 7 at best", "A 7 at best"),
    ],
)
def test_a_raters_name_is_taken_out_of_comments(comment, sent):
    comments = CommentFilter(
        ["annika.berg", "José", "JD", "Sean O'Brien", "Will", "李明", "A", "7"], [task_of("t", ["We will see."])]
    )
    assert comments.fit_to_show([comment]) == (sent,)


@pytest.mark.parametrize("split", ["dev", "holdout"])
def test_a_comment_that_quotes_an_item_is_in_no_lesson(learn, split):
    quoted = task_of("b", ["Measures to bring down the cost of building materials are long overdue."], split=split)
    remarks = ['Like "to bring down the cost of building materials", which I gave 9.', "Too vague."]
    gold = replace(
        in_order(first := task_of("a")), remarks={"ann": {f"i{n}": Remark(comment=remarks[n]) for n in (0, 1)}}
    )
    lesson = learn([first, quoted], {"a": gold})
    assert {comment for source in lesson.all_sets for each in source.examples for comment in each.comments} == {
        "Too vague."
    }
