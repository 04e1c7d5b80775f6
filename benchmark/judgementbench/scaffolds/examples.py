"""Choosing the graded examples that a model is shown, and writing them into a prompt."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from itertools import islice, zip_longest

from judgementbench.scaffolds.prompts import escape
from judgementbench.store.lessons import Example, ExampleSet

MIN_PER_TASK = 3
"""A best, a worst and a middling one. Fewer would not show a task's range."""


def most_tasks(size: int) -> int:
    """How many tasks that many examples are drawn from."""
    return size // MIN_PER_TASK


def choose_examples(sets: Iterable[ExampleSet], size: int, left_out: Container[str]) -> tuple[ExampleSet, ...]:
    """Up to `size` examples from the first few sets, taken in turn. None has a text that is in `left_out`."""
    sources = list(islice(sets, most_tasks(size)))
    usable = [(example for example in source.examples if example.text not in left_out) for source in sources]
    in_turn = ((place, example) for row in zip_longest(*usable) for place, example in enumerate(row) if example)
    chosen: list[list[Example]] = [[] for _ in sources]
    for place, example in islice(in_turn, size):
        chosen[place].append(example)
    return tuple(replace(source, examples=tuple(its)) for source, its in zip(sources, chosen, strict=True) if its)


def items_in(sets: Sequence[ExampleSet]) -> dict[str, tuple[str, ...]]:
    """By task."""
    return {source.task: tuple(example.item for example in source.examples) for source in sets}


def render_examples(sets: Sequence[ExampleSet]) -> str:
    return "\n\n".join(map(_render_set, sets))


def _render_set(source: ExampleSet) -> str:
    best_first = sorted(source.examples, key=lambda example: example.ranks)
    lines = [f"<prompt_example>{escape(source.prompt)}</prompt_example>"]
    for example in best_first:
        lines.append(f"<answer_example {_attributes(example, source.graded)}>{escape(example.text)}</answer_example>")
        lines += (f"<critique>{escape(comment)}</critique>" for comment in example.comments)
    return "\n".join(lines)


def _attributes(example: Example, graded: int) -> str:
    best, worst = example.ranks
    attributes = [] if example.grade is None else [f'grade="{round(example.grade, 2) + 0:g}"']
    rank = str(best) if best == worst else f"{best} to {worst}"
    attributes.append(f'rank="{rank} of {graded}"')
    if example.flawed:
        attributes.append('flawed="yes"')
    return " ".join(attributes)
