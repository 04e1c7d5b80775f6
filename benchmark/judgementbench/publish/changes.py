"""What a publication says of the release before it. Tasks go by their public numbers, and items by none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from judgementbench.analysis.attribution import ScoreChange, score_changes
from judgementbench.analysis.changes import Changes, changes_between
from judgementbench.analysis.results import Results
from judgementbench.analysis.snapshot import Snapshot
from judgementbench.core.records import Entry
from judgementbench.core.result import Result
from judgementbench.report.changes import describe_changes
from judgementbench.store import Vault
from judgementbench.store.release_vault import ReleaseVault
from judgementbench.store.releases import Release, load_releases

_UNNUMBERED = "an unpublished task"


@dataclass(frozen=True)
class PublicChanges(Result):
    since: str
    """The earlier release's name."""
    released: date
    changes: Sequence[str]
    scores: Sequence[ScoreChange]


def public_changes(vault: Vault, results: Results, numbers: Mapping[str, int]) -> PublicChanges | None:
    """None if there is no earlier release. The workspace as it is now, if the same as the latest, stands for that."""
    releases = {release.id: release for release in load_releases(vault).values()}
    if not releases:
        return None
    published = set(results.scored_entries)
    now = Snapshot.of(vault, "publish", public=published.__contains__)
    if isinstance(vault, ReleaseVault):
        this = vault.release
    else:
        this = list(releases.values())[-1]
        changes, scores = _since(vault, this, now, published, results.metric)
        if changes or any(score.change for score in scores):
            return _in_public(this, changes, scores, numbers)
    previous = releases.get(this.previous or "")
    if previous is None:
        return None
    return _in_public(previous, *_since(vault, previous, now, published, results.metric), numbers)


def _since(
    vault: Vault, release: Release, now: Snapshot, published: set[Entry], metric: str
) -> tuple[Changes, list[ScoreChange]]:
    """Of the release it takes only the entries that were no drafts then, and are published now."""
    earlier = ReleaseVault.for_scoring(vault.live, release)
    public = set(filter(earlier.workspace.config.includes, published))
    then = Snapshot.of(earlier, "publish", public=public.__contains__)
    return changes_between(then, now), score_changes(then, now, metric)


def _in_public(
    release: Release, changes: Changes, scores: Sequence[ScoreChange], numbers: Mapping[str, int]
) -> PublicChanges:
    def alias(task: str) -> str:
        return f"Task {numbers[task]}" if task in numbers else _UNNUMBERED

    def in_order(tasks: Sequence[str]) -> list[str]:
        """The order of the ids would betray how they sort."""
        return sorted(tasks, key=lambda task: (task not in numbers, numbers.get(task, 0)))

    edits = {edit.task: edit for edit in changes.cosmetic_edits}
    numbered = Changes(
        tasks_added=list(map(alias, in_order(changes.tasks_added))),
        tasks_removed=list(map(alias, in_order(changes.tasks_removed))),
        tasks_edited=list(map(alias, in_order(changes.tasks_edited))),
        tasks_moved={},
        cosmetic_edits=[replace(edits[task], task=alias(task), place="the wording") for task in in_order(list(edits))],
        gold_changed={alias(task): changes.gold_changed[task] for task in in_order(list(changes.gold_changed))},
        scaffolds_edited=changes.scaffolds_edited,
        models_changed=changes.models_changed,
        entries_added=changes.entries_added,
        entries_removed=(),
        metric_changed=changes.metric_changed,
    )
    scores = [replace(score, draft=False) for score in scores]
    return PublicChanges(release.name, release.time.date(), describe_changes(numbered), scores)
