"""Items from best to worst, with the ranks that their intervals allow, and each author's mean."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from judgementbench.core.records import Item
from judgementbench.core.result import JSON_IF_PRESENT
from judgementbench.core.text import folded
from judgementbench.ranking.ranker import ItemScores
from judgementbench.stats.intervals import mean_interval


@dataclass(frozen=True)
class RankedItem:
    rank: int
    item: str
    author: str | None
    score: float
    low: float | None
    high: float | None
    rank_low: int | None
    rank_high: int | None
    """With `rank_low`, the worst and the best rank that the intervals allow."""
    text: str | None = field(default=None, repr=False, metadata=JSON_IF_PRESENT)


@dataclass(frozen=True)
class AuthorScore:
    author: str
    items: int
    score: float
    low: float | None
    high: float | None


def ranked_items(items: Sequence[Item], scored: ItemScores, *, reveal: bool) -> list[RankedItem]:
    """Those that have a score, best first. Ties share a rank."""
    ordered = sorted((item for item in items if item.id in scored.scores), key=lambda item: -scored.scores[item.id])
    scores = np.array([scored.scores[item.id] for item in ordered], float)
    margins = np.array([scored.margins.get(item.id) or np.nan for item in ordered], float)
    lows, highs = scores - margins, scores + margins
    ranked = []
    for item, score, low, high in zip(ordered, scores, lows.tolist(), highs.tolist(), strict=True):
        has_interval = not np.isnan(low)
        ranked.append(
            RankedItem(
                rank=1 + int((scores > score).sum()),
                item=item.id,
                author=item.generator,
                score=scored.scores[item.id],
                low=low if has_interval else None,
                high=high if has_interval else None,
                rank_low=1 + int((lows > high).sum()) if has_interval else None,
                rank_high=len(ordered) - int((highs < low).sum()) if has_interval else None,
                text=item.text if reveal else None,
            )
        )
    return ranked


def author_scores(ranked: Sequence[RankedItem]) -> list[AuthorScore]:
    """Best first."""
    by_author = defaultdict(list)
    for row in ranked:
        if row.author:
            by_author[row.author].append(row.score)
    authors = []
    for author, scores in by_author.items():
        mean = mean_interval(np.array(scores))
        authors.append(AuthorScore(author, len(scores), mean.value, mean.low, mean.high))
    return sorted(authors, key=lambda author: -author.score)


def authors_spelt_alike(items: Sequence[Item]) -> list[list[str]]:
    """Each set of authors whose names differ only in case, spacing or punctuation."""
    spellings = defaultdict(set)
    for name in filter(None, (item.generator for item in items)):
        spellings["".join(filter(str.isalnum, folded(name)))].add(name)
    return [sorted(names) for names in spellings.values() if len(names) > 1]
