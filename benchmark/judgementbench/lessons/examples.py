"""Turns a task's gold into examples that are fit to show to a model, and keeps lessons and the holdout apart."""

import re
import unicodedata
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from judgementbench.core.errors import InputError
from judgementbench.core.hashing import shuffled
from judgementbench.core.phrases import listed
from judgementbench.core.records import Task
from judgementbench.core.text import NearRepeats
from judgementbench.running.cell_reader import CellReader, side_jobs
from judgementbench.store.gold import Gold
from judgementbench.store.leaks import task_index
from judgementbench.store.lessons import (
    Example,
    ExampleSet,
    Lesson,
    current_lesson_ids,
    held_out_tasks,
    lesson_path,
    load_lessons,
)
from judgementbench.store.releases import load_releases
from judgementbench.store.task_names import holdout_marker
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.store.vault import Vault

_MIN_NAME_PART = 3
_WORD = re.compile(r"[^\W\d_]+")
_ACCENT = "[\u0300-\u036f]"
_IN_WORD = rf"(?:[^\W\d_]|{_ACCENT})"

Ranks = tuple[int, int]


class CommentFilter:
    def __init__(self, raters: Iterable[str], tasks: Sequence[Task]) -> None:
        self._private = task_index(list(tasks))
        whole = {_unaccented(name) for name in raters if len(name) > 1 and not name.isdecimal()}
        words = (word for name in whole for word in (*name.split(), *_WORD.findall(name)))
        parts = {word for word in words if len(word) >= _MIN_NAME_PART and not word.isdecimal()}
        longest_first = sorted(whole | parts, key=lambda name: (-len(name), name))
        self._names = re.compile("|".join(map(_pattern_for, longest_first)) or "(?!)", re.IGNORECASE)
        dev_texts = (text for task in tasks if task.split == "dev" for text in task.texts.values())
        self._ordinary_words = {word for text in dev_texts for word in _WORD.findall(text) if word.islower()}
        """Words such as "will", which need not mean a rater called Will."""

    def fit_to_show(self, comments: Iterable[str]) -> tuple[str, ...]:
        """Returns comments without raters' names, and in an order that says nothing of who wrote which.

        A comment that quotes any task is dropped, since it may give that item's grade too.
        """
        kept = (comment for comment in comments if not self._private.find_in(comment))
        return tuple(sorted(map(self._without_names, kept)))

    def _without_names(self, comment: str) -> str:
        return unicodedata.normalize("NFC", self._names.sub(self._replacement, unicodedata.normalize("NFD", comment)))

    def _replacement(self, match: re.Match[str]) -> str:
        starts_a_word = _has_capitals(match[0]) and match.string[match.end() : match.end() + 1].islower()
        return match[0] if starts_a_word or match[0] in self._ordinary_words else "[a rater]"


def _pattern_for(name: str) -> str:
    """Returns a pattern for the name with any accents or none, and its parts run together or joined in any way."""
    parts = re.findall(r"[^\W_]+", name) or [name]
    letters = r"[\W_]{0,2}".join("".join(f"{re.escape(letter)}{_ACCENT}*" for letter in part) for part in parts)
    # A script with no capitals may have no spaces either.
    return f"(?<!{_IN_WORD}){letters}" if _has_capitals(name) else letters


def _has_capitals(text: str) -> bool:
    return text.lower() != text.upper()


def _unaccented(text: str) -> str:
    return re.sub(_ACCENT, "", unicodedata.normalize("NFD", text))


def example_set(
    task: Task, gold: Gold, most: int, left_out: Container[str], comments: CommentFilter | None
) -> ExampleSet | None:
    """Returns one task's examples, or None if its gold tells no two items apart.

    They depend on no other task's grades. With `comments`, they have comments and flaw marks.
    """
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
    """Yields the best item, and then always the one whose value is furthest from all those before it."""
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
    """Returns whether the group settled that the item is flawed or, with no ruling, whether any rater said so."""
    if (settled := gold.settlement(item).severe) is not None:
        return settled
    return any(gold.remark(rater, item).flaw for rater in gold.remarks)


def refuse_to_hold_out_taught(vault: Vault, tasks: Collection[str]) -> None:
    if not tasks:
        return
    sent, lessons = _whose_grades_were_sent(vault), load_lessons(vault)
    for task in tasks:
        ids = [lesson.id for lesson in lessons if task in lesson.tasks]
        refusal = f'Task "{task}" cannot be held out'
        if task in sent:
            raise InputError(f"{refusal}: a model has been shown its grades. Choose another task, or add a new one.")
        if ids and any(not set(ids).isdisjoint(each.lessons.values()) for each in load_releases(vault).values()):
            raise InputError(f"{refusal}: its grades are in a lesson that a release keeps.")
        if ids:
            files = listed([lesson_path(vault, lesson_id) for lesson_id in ids], len(ids))
            raise InputError(
                f"{refusal} while its grades are in a lesson. No model has been shown them here, so you can delete "
                f"{files}, move the task, and then run `jb learn` again."
            )


def lesson_problems(vault: Vault, lessons: Iterable[Lesson], tasks: Iterable[Task]) -> Iterator[str]:
    """Yields a sentence for each lesson in use that the holdout has since come to overlap."""
    current = current_lesson_ids(vault).values()
    if not (in_use := [lesson for lesson in lessons if lesson.id in current]):
        return
    held_out = (task for task in tasks if holdout_marker(vault, task.id).exists())
    holdout_texts = NearRepeats(item.text for task in held_out for item in task.items)
    for lesson in in_use:
        command = f"`jb learn {lesson.name}{' --model MODEL' if lesson.drafts else ''}`"
        if moved := held_out_tasks(vault, lesson):
            yield (
                f'The lesson "{lesson.name}" holds grades of {listed(moved)}, now in the holdout, so no judge is shown '
                f"it. Move that back to dev, as it may have been seen, or run {command} again."
            )
        elif any(example.text in holdout_texts for source in lesson.all_sets for example in source.examples):
            yield (
                f'An example in the lesson "{lesson.name}" nearly repeats a holdout item. That task\'s judge is not '
                f"shown it, but other calls show it with its grade. Run {command} again."
            )


def _whose_grades_were_sent(vault: Vault) -> set[str]:
    """Returns the tasks whose grades went to any provider, as examples for a judge or for a drafter."""
    tasks = load_tasks(vault, EVERY_TASK)
    subjects = [*tasks, *side_jobs(vault, tasks)]
    summaries = (summary for _, by_model in CellReader(vault).summaries(subjects) for summary in by_model)
    return {task for summary in summaries for sent in summary.grades_sent for task in sent.grades.items}
