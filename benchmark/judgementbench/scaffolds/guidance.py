"""Gives a scaffold's prompts their guidance: a rubric, graded examples, a drafted rubric or an earlier stage's words.

A lesson tells the judge of a task nothing that was learned from that task.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import islice, zip_longest
from operator import or_
from typing import Annotated, Any

from pydantic import Field

from judgementbench.core.names import is_ranking_id
from judgementbench.core.records import Call, Draw, ShownGrades, Task
from judgementbench.core.text import NearRepeats
from judgementbench.scaffolds.prompts import check_template, escape, render, render_earlier, without_byline
from judgementbench.scaffolds.rounds import Outcome
from judgementbench.store.lessons import (
    DEFAULT_NAME,
    NAME_PATTERN,
    DraftedRubric,
    Example,
    ExampleSet,
    Lesson,
    find_lesson,
    held_out_tasks,
)
from judgementbench.store.vault import Vault

MIN_PER_TASK = 3
"""The fewest examples from a task: a best, a worst and a middling one. Fewer would not show a task's range."""

RUBRIC = "rubric"
EXAMPLES = "examples"
LEARNED_RUBRIC = "learned_rubric"
NAMES = (RUBRIC, EXAMPLES, LEARNED_RUBRIC)
EARLIER = "earlier"
LessonName = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]


@dataclass(frozen=True)
class NoLesson:
    reason: str = "it needs a lesson"


LOCKED = NoLesson("it shows grades, and your key has no gold access")


def usable_lesson(vault: Vault | None, name_or_id: str) -> Lesson | NoLesson:
    if vault is None:
        return NoLesson()
    if not vault.has("gold"):
        return LOCKED
    if (lesson := find_lesson(vault, name_or_id)) is None:
        return NoLesson(f"it needs a lesson: make one with `{_command(name_or_id)}`")
    if held_out_tasks(vault, lesson):
        return NoLesson(f"its lesson holds a task that is now in the holdout: run `{_command(lesson.name)}` again")
    return lesson


def _command(name: str) -> str:
    return "jb learn" if name == DEFAULT_NAME else f"jb learn {name}"


def most_tasks(size: int) -> int:
    """Returns how many tasks `size` examples are drawn from."""
    return size // MIN_PER_TASK


def choose_examples(sets: Iterable[ExampleSet], size: int, left_out: Container[str]) -> tuple[ExampleSet, ...]:
    """Returns up to `size` examples from the first few sets, taken in turn. None has a text that is in `left_out`."""
    sources = list(islice(sets, most_tasks(size)))
    usable = [(example for example in source.examples if example.text not in left_out) for source in sources]
    in_turn = ((place, example) for row in zip_longest(*usable) for place, example in enumerate(row) if example)
    chosen: list[list[Example]] = [[] for _ in sources]
    for place, example in islice(in_turn, size):
        chosen[place].append(example)
    return tuple(replace(source, examples=tuple(its)) for source, its in zip(sources, chosen, strict=True) if its)


def items_in(sets: Sequence[ExampleSet]) -> dict[str, tuple[str, ...]]:
    """Returns the ids of the examples' items, by task."""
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


class OutOfSample:
    """The part of a lesson that the judge of one task may see."""

    def __init__(self, lesson: Lesson, task: Task) -> None:
        self._lesson = lesson
        self._task = task

    @cached_property
    def examples(self) -> tuple[ExampleSet, ...]:
        others = (source for source in self._lesson.sets if source.task != self._task.id)
        return choose_examples(others, self._lesson.size, self._own_texts)

    @cached_property
    def draft(self) -> DraftedRubric | None:
        """The rubric drafted for the task's fold. A task in no fold gets the first that saw nothing like its items."""
        drafts = self._lesson.drafts
        # Which of the others would do depends on what they were shown, and so on this task's grades.
        candidates = [draft for draft in drafts if self._task.id in draft.fold] or drafts
        return next(filter(self._is_independent, candidates), None)

    def _is_independent(self, draft: DraftedRubric) -> bool:
        return not any(
            source.task == self._task.id or example.text in self._own_texts
            for source in draft.sources
            for example in source.examples
        )

    @cached_property
    def _own_texts(self) -> Container[str]:
        # A ranking is compared with no gold, so it may use all that is known.
        if is_ranking_id(self._task.id):
            return ()
        return NearRepeats(without_byline(item.text) for item in self._task.items)


class Guidance:
    """The rubric and the lesson of one scaffold. It holds only what that scaffold's templates use."""

    def __init__(self, names: Collection[str] = (), rubric: str = "", lesson: Lesson | NoLesson | None = None) -> None:
        self.names = names
        self.rubric = rubric if RUBRIC in names else ""
        """The workspace's rubric."""
        self.lesson = (lesson or NoLesson()) if uses_lesson(names) else None
        self._by_task: dict[tuple[str, str], OutOfSample] = {}
        self._earlier: Sequence[Outcome] = ()

    def after(self, earlier: Sequence[Outcome]) -> "Guidance":
        """Returns this guidance with what the stage before said."""
        guidance = copy(self)
        guidance._earlier = earlier
        return guidance

    @property
    def sources(self) -> dict[str, str]:
        """What decides each name's text, apart from the task. A lesson that is made again as it was gives the same."""
        sources = {RUBRIC: self.rubric} if self.rubric else {}
        if isinstance(self.lesson, Lesson):
            parts = {EXAMPLES: self.lesson.examples_fingerprint, LEARNED_RUBRIC: self.lesson.drafts_fingerprint}
            sources |= {name: fingerprint for name, fingerprint in parts.items() if name in self.names}
        return sources

    def differences(self, other: "Guidance") -> list[str]:
        """Returns which of "rubric" and "lesson" both guidances use, but have different ones of."""
        names = [
            name for name in self.names if name in other.names and self.sources.get(name) != other.sources.get(name)
        ]
        return list(dict.fromkeys("rubric" if name == RUBRIC else "lesson" for name in names))

    def unmet_need(self, task: Task) -> str | None:
        if RUBRIC in self.names and not (task.rubric or self.rubric):
            return "it needs a rubric: set `rubric` in judgementbench.toml"
        if not isinstance(self.lesson, Lesson):
            return self.lesson.reason if self.lesson else None
        if EXAMPLES in self.names and not self._for(self.lesson, task).examples:
            return "its lesson has no example from another task that is unlike this one's items"
        if LEARNED_RUBRIC in self.names and not self.lesson.drafts:
            return "its lesson has no drafted rubric: make it with `jb learn --model MODEL`"
        if LEARNED_RUBRIC in self.names and not self._for(self.lesson, task).draft:
            return "its lesson has no rubric that was drafted without these items: run `jb learn --model MODEL` again"
        return None

    def values(self, task: Task) -> dict[str, str]:
        values = dict.fromkeys(self.names, "")
        if RUBRIC in self.names:
            values[RUBRIC] = escape(task.rubric or self.rubric)
        if isinstance(self.lesson, Lesson):
            allowed = self._for(self.lesson, task)
            if EXAMPLES in self.names:
                values[EXAMPLES] = render_examples(allowed.examples)
            if LEARNED_RUBRIC in self.names and allowed.draft:
                values[LEARNED_RUBRIC] = escape(allowed.draft.text)
        return values

    def call(
        self,
        template: str,
        system: str | None,
        task: Task,
        draw: Draw,
        shown: tuple[str, ...],
        values: Mapping[str, Any],
        **details: Any,
    ) -> Call:
        """Fills in a prompt and a system prompt with `values` and this guidance. `details` are fields of the call."""
        heard = _said_of(self._earlier, shown, draw.pass_)
        said = "\n\n".join(filter(None, (render_earlier(outcome, shown) for outcome in heard)))
        values = {**values, **self.values(task), EARLIER: said}
        system = render(system, task, shown, **values).strip() if system else ""
        prompt = render(template, task, shown, **values)
        # A reply may repeat the grades that its own call showed.
        grades = list(filter(None, [self.shown_grades(task), *(outcome.call.shown_grades for outcome in heard)]))
        return Call(draw, prompt, shown, system=system, shown_grades=reduce(or_, grades) if grades else None, **details)

    def shown_grades(self, task: Task) -> ShownGrades | None:
        if not isinstance(self.lesson, Lesson):
            return None
        examples = self._for(self.lesson, task).examples if EXAMPLES in self.names else ()
        return ShownGrades(self.lesson.name, items_in(examples), drafted_rubric=LEARNED_RUBRIC in self.names)

    def _for(self, lesson: Lesson, task: Task) -> OutOfSample:
        return self._by_task.setdefault((task.id, task.fingerprint), OutOfSample(lesson, task))


def _said_of(earlier: Sequence[Outcome], items: Sequence[str], pass_: int) -> list[Outcome]:
    """Returns the calls about any of these items, from one pass of each part.

    That is the pass of the same number, if it has one, which showed the same items in the same order.
    """
    passes = defaultdict[object, int](int)
    for outcome in earlier:
        passes[outcome.call.part] = max(passes[outcome.call.part], outcome.call.draw.pass_)
    return [
        outcome
        for outcome in earlier
        if outcome.call.draw.pass_ == 1 + (pass_ - 1) % passes[outcome.call.part]
        and not set(items).isdisjoint(outcome.call.shown)
    ]


def uses_lesson(names: Collection[str]) -> bool:
    return EXAMPLES in names or LEARNED_RUBRIC in names


def check_prompts(prompt: str, system: str | None, required: Sequence[str], optional: Sequence[str] = ()) -> None:
    """Raises ValueError unless the prompt has the `required` names, and neither template has an unknown one."""
    check_template(prompt, required=required, optional=(*optional, *NAMES, EARLIER))
    try:
        check_template(system or "", required=(), optional=("prompt", *optional, *NAMES))
    except ValueError as error:
        raise ValueError(f"in system, {error}") from None
