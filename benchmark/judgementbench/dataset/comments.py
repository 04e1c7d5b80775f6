"""Making raters' comments fit to show to a model."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from judgementbench.core.records import Task
from judgementbench.store.text_index import task_index

_MIN_NAME_PART = 3
_WORD = re.compile(r"[^\W\d_]+")
_ACCENT = "[\u0300-\u036f]"
_IN_WORD = rf"(?:[^\W\d_]|{_ACCENT})"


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
        """Such as "will", which need not mean a rater called Will."""

    def fit_to_show(self, comments: Iterable[str]) -> tuple[str, ...]:
        """Without raters' names, and in an order that says nothing of who wrote which.

        One that quotes any task is dropped, since it may give that item's grade too.
        """
        kept = (comment for comment in comments if not self._private.find_in(comment))
        return tuple(sorted(map(self._without_names, kept)))

    def _without_names(self, comment: str) -> str:
        return unicodedata.normalize("NFC", self._names.sub(self._replacement, unicodedata.normalize("NFD", comment)))

    def _replacement(self, match: re.Match[str]) -> str:
        starts_a_word = _has_capitals(match[0]) and match.string[match.end() : match.end() + 1].islower()
        return match[0] if starts_a_word or match[0] in self._ordinary_words else "[a rater]"


def _pattern_for(name: str) -> str:
    """It matches the name with any accents or none, and with its parts run together or joined in any way."""
    parts = re.findall(r"[^\W_]+", name) or [name]
    letters = r"[\W_]{0,2}".join("".join(f"{re.escape(letter)}{_ACCENT}*" for letter in part) for part in parts)
    # A script with no capitals may have no spaces either.
    return f"(?<!{_IN_WORD}){letters}" if _has_capitals(name) else letters


def _has_capitals(text: str) -> bool:
    return text.lower() != text.upper()


def _unaccented(text: str) -> str:
    return re.sub(_ACCENT, "", unicodedata.normalize("NFD", text))
