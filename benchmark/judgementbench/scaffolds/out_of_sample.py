"""What a lesson may tell the judge of one task: nothing that was learned from that task."""

from collections.abc import Container
from functools import cached_property

from judgementbench.core.kinds import is_ranking_id
from judgementbench.core.near_repeats import NearRepeats
from judgementbench.core.records import Task
from judgementbench.scaffolds.examples import choose_examples
from judgementbench.scaffolds.prompts import without_byline
from judgementbench.store.lessons import DraftedRubric, ExampleSet, Lesson


class OutOfSample:
    def __init__(self, lesson: Lesson, task: Task) -> None:
        self._lesson = lesson
        self._task = task

    @cached_property
    def examples(self) -> tuple[ExampleSet, ...]:
        others = (source for source in self._lesson.sets if source.task != self._task.id)
        return choose_examples(others, self._lesson.size, self._own_texts)

    @cached_property
    def draft(self) -> DraftedRubric | None:
        """Its fold's. A task that was in no fold gets the first that saw nothing like its items."""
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
