"""Normalising text from outside, and telling whether one text nearly repeats another."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from collections.abc import Set as AbstractSet
from itertools import chain
from unicodedata import normalize

MIN_SIMILARITY = 0.7
MIN_CONTAINED_SHARE = 0.95
MIN_CONTAINED_SIZE = 40
"""The smallest set that counts as lying within another. A smaller one could do so by chance."""
NGRAM_LENGTH = 4


def encodable(text: str) -> str:
    """Replaces any half of a surrogate pair, which is legal in JSON but could not be sealed."""
    return text.encode(errors="replace").decode()


def folded(text: str) -> str:
    """Returns the text without differences of case or of Unicode form."""
    return normalize("NFKC", text).casefold()


class SimilarityIndex:
    """Sets of features, such as n-grams, compared by Dice's coefficient."""

    def __init__(self) -> None:
        self._sizes: list[int] = []
        self._holders: defaultdict[Hashable, list[int]] = defaultdict(list)

    def add(self, features: AbstractSet[Hashable]) -> None:
        for feature in features:
            self._holders[feature].append(len(self._sizes))
        self._sizes.append(len(features))

    def similar_to(self, features: AbstractSet[Hashable]) -> dict[int, float]:
        """Returns the similarity of each set that reaches `MIN_SIMILARITY`, by its place in the order of adding."""
        shared = self._shared_with(features)
        similarities = ((index, _dice(count, len(features), self._sizes[index])) for index, count in shared.items())
        return {index: similarity for index, similarity in similarities if similarity >= MIN_SIMILARITY}

    def overlaps(self, features: AbstractSet[Hashable]) -> bool:
        """Returns whether any set is similar to these features, lies within them, or holds them."""
        for index, count in self._shared_with(features).items():
            smaller, larger = sorted((len(features), self._sizes[index]))
            is_within = smaller >= MIN_CONTAINED_SIZE and count >= MIN_CONTAINED_SHARE * smaller
            if is_within or _dice(count, smaller, larger) >= MIN_SIMILARITY:
                return True
        return False

    def _shared_with(self, features: AbstractSet[Hashable]) -> Counter[int]:
        return Counter(chain.from_iterable(self._holders.get(feature, ()) for feature in features))


class NearRepeats:
    """A set of texts, for which `in` says whether a text nearly repeats one. Case and punctuation do not count.

    It goes by characters, so it sees through a changed ending, and serves for scripts with no spaces.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._index = SimilarityIndex()
        for text in texts:
            self._index.add(_ngrams(text))

    def __contains__(self, text: object) -> bool:
        return isinstance(text, str) and self._index.overlaps(_ngrams(text))


def _dice(shared: int, size: int, other_size: int) -> float:
    return 2 * shared / (size + other_size)


def _ngrams(text: str) -> set[str]:
    words = re.findall(r"\w+", folded(text)) or text.split()
    padded = f" {' '.join(words)} ".ljust(NGRAM_LENGTH)
    return {padded[start : start + NGRAM_LENGTH] for start in range(len(padded) - NGRAM_LENGTH + 1)}
