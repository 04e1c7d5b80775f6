"""What changed between two snapshots, in words shared by the terminal and the site."""

from collections.abc import Sequence

from judgementbench.analysis.attribution import ScoreChange
from judgementbench.analysis.changes import Changes
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Entry

_PARTS = (
    "Each change is split by making one kind of change at a time. Tasks: tasks added, removed or edited, scores gained "
    "or lost, further repeats, and the other models that an incomplete entry is adjusted against. Gold: changed "
    "grades. Prompts: other replies on the same tasks, after an edit to a scaffold or to a model's settings, or on "
    "asking again. Metric: the compression. The parts add up to the change. They are not tests, and new replies differ "
    "by chance too."
)
_INSEPARABLE = (
    "A task was both edited and regraded, so the parts of tasks and gold cannot be separated. Their sum is under Tasks."
)
NO_CHANGES = "No task, gold, scaffold, metric or entry has changed."
_MOST_NAMED = 12


def parts_caption(scores: Sequence[ScoreChange]) -> str:
    return f"{_INSEPARABLE} {_PARTS}" if any(score.gold is None for score in scores) else _PARTS


def describe_changes(changes: Changes) -> list[str]:
    lists = {
        "Tasks added": changes.tasks_added,
        "Tasks retired or removed": changes.tasks_removed,
        "Tasks edited": changes.tasks_edited,
        "Tasks moved": [f"{task} to {split}" for task, split in changes.tasks_moved.items()],
        "Cosmetic edits, which old replies still count for": [
            f"{edit.place} of {edit.task}" for edit in changes.cosmetic_edits
        ],
        "Gold changed": [f"{counted(count, 'item')} of {task}" for task, count in changes.gold_changed.items()],
        "Scaffolds edited, or given another rubric or lesson": changes.scaffolds_edited,
        "Models with other settings": changes.models_changed,
        "Entries added": _names(changes.entries_added),
        "Entries that no longer have scores": _names(changes.entries_removed),
        "Entries that are now drafts, outside the suite": _names(changes.entries_left_suite),
        "Drafts that have joined the suite": _names(changes.entries_joined_suite),
    }
    sentences = [f"{heading}: {listed(names, _MOST_NAMED)}." for heading, names in lists.items() if names]
    if changes.metric_changed:
        sentences.append("The metric's compression has changed.")
    return sentences


def _names(entries: Sequence[Entry]) -> list[str]:
    return [f"{entry} (simulated)" if entry.is_simulated else str(entry) for entry in entries]
