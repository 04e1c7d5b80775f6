"""Finding one text inside another, however it has been quoted, wrapped or capitalised."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from judgementbench.core.records import Task
from judgementbench.core.text import folded
from judgementbench.store.lessons import Lesson

RUN_OF_WORDS = 8
MIN_LETTERS = 16
"""A whole text shorter than this, such as "a doorstop", could turn up anywhere by chance."""

# Chinese and Japanese have no spaces, so there each character counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+")
_JSON_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")


class TextIndex:
    """Labelled texts. A match is eight words in a row, or all of a shorter text."""

    def __init__(self) -> None:
        self._labels: dict[tuple[str, ...], str] = {}
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)

    def add(self, text: str, label: str, *, public: str = "") -> None:
        """What it shares with the `public` text is left out."""
        words = _words(text)
        length = min(len(words), RUN_OF_WORDS)
        if length == RUN_OF_WORDS or sum(map(len, words)) >= MIN_LETTERS:
            for run in _runs(words, length) - _runs(_words(public), length):
                self._labels.setdefault(run, label)
                self._lengths[run[0]].add(length)

    def find_in(self, text: str) -> list[str]:
        """The labels of the indexed texts that show in `text`."""
        words = _words(text)
        runs = (words[at : at + length] for at, word in enumerate(words) for length in self._lengths.get(word, ()))
        return list(dict.fromkeys(self._labels[run] for run in runs if run in self._labels))


def task_index(tasks: list[Task], usual_rubric: str = "", lessons: Iterable[Lesson] = ()) -> TextIndex:
    """A task's rubric, or a rater's comment, may repeat parts of the workspace's, which is in plain text."""
    index = TextIndex()
    for text, label in dict.fromkeys(
        text for task in tasks for wording in task.wordings for text in _texts_of(wording)
    ):
        index.add(text, label)
    for task in tasks:
        if task.rubric:
            index.add(task.rubric, f'the rubric of task "{task.id}"', public=usual_rubric)
    for text, label in dict.fromkeys(text for lesson in lessons for text in _lesson_texts(lesson)):
        index.add(text, label, public=usual_rubric)
    return index


def _texts_of(task: Task) -> Iterator[tuple[str, str]]:
    for prompt in filter(None, (task.prompt, task.corrected_prompt)):
        yield prompt, f'the prompt of task "{task.id}"'
    for item in task.items:
        yield item.text, f'item "{item.id}" of task "{task.id}"'


def _lesson_texts(lesson: Lesson) -> Iterator[tuple[str, str]]:
    """A lesson keeps an item as it was, even if the task has since dropped it."""
    for source in lesson.all_sets:
        yield source.prompt, f'the prompt of task "{source.task}"'
        for example in source.examples:
            item = f'item "{example.item}" of task "{source.task}"'
            yield example.text, item
            yield from ((comment, f"a comment on {item}") for comment in example.comments)


def _runs(words: tuple[str, ...], length: int) -> set[tuple[str, ...]]:
    return {words[start : start + length] for start in range(len(words) - length + 1)}


def _words(text: str) -> tuple[str, ...]:
    unescaped = _JSON_ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    return tuple(_WORD.findall(folded(html.unescape(unescaped))))
