"""The paired verdict between two entries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from judgementbench.analysis.leaderboard import Row
from judgementbench.analysis.results import Results
from judgementbench.errors import InputError, suggestion
from judgementbench.records import Entry
from judgementbench.stats.intervals import LEVEL, Estimate, Verdict, mean_interval, tasks_needed, verdict


@dataclass(frozen=True)
class Comparison:
    a: Entry
    b: Entry
    metric: str
    means: tuple[float, float]
    """Of a and of b, on the tasks that both have."""
    difference: Estimate
    tasks: int
    tasks_needed: int | None
    warnings: Sequence[str]

    @property
    def verdict(self) -> Verdict:
        return verdict(self.difference)

    def as_json(self) -> dict[str, Any]:
        return {
            "a": str(self.a),
            "b": str(self.b),
            "metric": self.metric,
            "score_a": self.means[0],
            "score_b": self.means[1],
            "difference": self.difference.value,
            "low": self.difference.low,
            "high": self.difference.high,
            "tasks": self.tasks,
            "verdict": self.verdict,
            "tasks_needed": self.tasks_needed,
            "warnings": self.warnings,
        }


def find_entry(results: Results, name: str) -> Entry:
    """The entry written `MODEL@SCAFFOLD`. A model's name will do if it has only one."""
    matches = [entry for entry in results.entries if name in (str(entry), entry.model)]
    if len(matches) > 1:
        raise InputError(f'"{name}" could be {" or ".join(map(str, matches))}. Say which.')
    if not matches:
        known = map(str, results.entries)
        raise InputError(f'There is no entry "{name}".{suggestion(name, known)} See `jb leaderboard`.')
    return matches[0]


def compare(results: Results, a: Entry, b: Entry) -> Comparison:
    """A t interval on the differences, over the tasks that both entries have."""
    if a == b:
        raise InputError(f"Both sides are {a}. Name two different entries.")
    first, second = results.scores.loc[[str(a), str(b)]].dropna(axis="columns").to_numpy()
    if not len(first):
        raise InputError(f"{a} and {b} have no scored task in common. See `jb status`.")
    return Comparison(
        a,
        b,
        results.metric,
        (float(first.mean()), float(second.mean())),
        mean_interval(first - second),
        len(first),
        tasks_needed(first - second),
        list(_warnings(results, a, b, len(first))),
    )


def _warnings(results: Results, a: Entry, b: Entry, shared: int) -> Iterator[str]:
    for this, other in ((a, b), (b, a)):
        replies, theirs = results.notes[this].replies, results.notes[other].replies
        if unshared := int(results.scores.count(axis="columns")[str(other)]) - shared:
            yield f"{this} lacks {unshared} of the tasks that {other} has. If it failed on hard ones, that flatters it."
        if 2 * replies.reasoned > replies.count and 2 * theirs.reasoned < theirs.count:
            yield (
                f"{this} reasoned before most of its replies and {other} did not. The gap may come from that "
                "setting, and not from judgement."
            )
        if len(replies.served_models) > 1:
            yield f"{this} was answered by more than one model: {', '.join(sorted(replies.served_models))}."


def within_reach(leader: Row, rows: Sequence[Row]) -> list[Row]:
    """The other models' entries among `rows` that the leader is not clearly ahead of.

    The leader was picked as the best of its model's entries, so the level is corrected for their number.
    """
    level = 1 - (1 - LEVEL) / sum(row.entry.model == leader.entry.model for row in rows)

    def is_beaten(rival: Row) -> bool:
        gaps = [score - rival.by_task[task] for task, score in leader.by_task.items() if task in rival.by_task]
        return bool(gaps) and verdict(mean_interval(np.array(gaps), level)) == "a ahead"

    return [row for row in rows if row.entry.model != leader.entry.model and not is_beaten(row)]
