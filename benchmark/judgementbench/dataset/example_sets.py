"""Turning one task's gold into examples. They depend on no other task's grades."""

from collections.abc import Container, Iterator, Mapping
from itertools import islice

from judgementbench.core.hashing import shuffled
from judgementbench.core.records import Task
from judgementbench.dataset.comments import CommentFilter
from judgementbench.store.gold import Gold
from judgementbench.store.lessons import Example, ExampleSet

Ranks = tuple[int, int]


def example_set(
    task: Task, gold: Gold, most: int, left_out: Container[str], comments: CommentFilter | None
) -> ExampleSet | None:
    """None if the gold tells no two items apart. With `comments`, it has comments and flaw marks."""
    grades = gold.by_item(task)
    ranks = _settled_ranks(task, gold)
    # As in scoring, whichever covers more items is the gold.
    if len(ranks) > len(grades):
        grades, values = {}, {item: -sum(its) / 2 for item, its in ranks.items()}
    else:
        ranks, values = _ranks_of(grades), grades
    if len(set(values.values())) < 2:
        return None
    usable = {item: values[item] for item in shuffled(values, "examples", task.id) if task.texts[item] not in left_out}
    examples = tuple(
        Example(
            item,
            task.texts[item],
            grades.get(item),
            ranks[item],
            flawed=comments is not None and _is_flawed(gold, item),
            comments=comments.fit_to_show(gold.comments_on(item).values()) if comments else (),
        )
        for item in islice(_spread(usable), most)
    )
    return ExampleSet(task.id, task.corrected_prompt or task.prompt, len(values), examples) if examples else None


def _spread(values: Mapping[str, float]) -> Iterator[str]:
    """The best item, and then always the one whose value is furthest from all those before it."""
    best = max(values.values(), default=0.0)
    distances = {item: float("inf") if value == best else best - value for item, value in values.items()}
    while distances:
        yield (chosen := max(distances, key=distances.__getitem__))
        del distances[chosen]
        distances = {item: min(gap, abs(values[item] - values[chosen])) for item, gap in distances.items()}


def _ranks_of(grades: Mapping[str, float]) -> dict[str, Ranks]:
    first: dict[float, int] = {}
    last: dict[float, int] = {}
    for place, grade in enumerate(sorted(grades.values(), reverse=True), 1):
        first.setdefault(grade, place)
        last[grade] = place
    return {item: (first[grade], last[grade]) for item, grade in grades.items()}


def _settled_ranks(task: Task, gold: Gold) -> dict[str, Ranks]:
    return {
        item: (settled.rank_low, settled.rank_high or settled.rank_low)
        for item, settled in gold.settled.items()
        if settled.rank_low and item in task.texts
    }


def _is_flawed(gold: Gold, item: str) -> bool:
    """As the group settled it, or else if any rater said so."""
    if (settled := gold.settlement(item).severe) is not None:
        return settled
    return any(gold.remark(rater, item).flaw for rater in gold.remarks)
