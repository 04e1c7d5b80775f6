"""What a publication says of the release before it. Tasks go by their public numbers, and items by none."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from judgementbench.analysis.attribution import ScoreChange, score_changes
from judgementbench.analysis.changes import Changes, changes_between
from judgementbench.analysis.results import Results
from judgementbench.analysis.snapshot import Snapshot
from judgementbench.core.phrases import counted
from judgementbench.core.records import Entry
from judgementbench.core.result import Result
from judgementbench.report.changes import NO_CHANGES, describe_changes
from judgementbench.store import Vault
from judgementbench.store.release_vault import ReleaseVault
from judgementbench.store.releases import Release, load_additions, load_releases
from judgementbench.store.task_names import holdout_marker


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
    now = Snapshot.of(vault, None, public=published.__contains__)
    if isinstance(vault, ReleaseVault):
        this = vault.release
    else:
        this = list(releases.values())[-1]
        if difference := _since(vault, this, now, published, results.metric):
            return _in_public(difference, numbers)
    previous = releases.get(this.previous or "")
    return _in_public(_since(vault, previous, now, published, results.metric), numbers) if previous else None


@dataclass(frozen=True)
class _Difference:
    release: Release
    changes: Changes
    scores: Sequence[ScoreChange]
    held_out: Sequence[str]
    """The release's dev tasks that have been moved to the holdout since."""
    not_shown: int
    """How many of the release's entries, drafts aside, the publication lacks."""

    def __bool__(self) -> bool:
        return bool(self.changes or self.held_out or self.not_shown or any(score.change for score in self.scores))


def _since(vault: Vault, release: Release, now: Snapshot, published: set[Entry], metric: str) -> _Difference:
    gone = release.splits.keys() - now.tasks.keys()
    held_out = [task for task in gone if release.splits[task] == "dev" and holdout_marker(vault, task).exists()]
    splits = {task: split for task, split in release.splits.items() if task not in held_out}
    earlier = ReleaseVault.for_scoring(vault.live, replace(release, splits=splits))
    config = earlier.workspace.config
    entries = set(filter(config.includes, {*release.entries, *config.blend_entries, *_added_before(vault, release)}))
    # With no suite, nothing says which of a release's models were ever meant to be seen, so the rest are only counted.
    public = entries if config.suite else entries & published
    then = Snapshot.of(earlier, None, public=public.__contains__)
    scores = [] if held_out else score_changes(then, now, metric)
    changes = changes_between(then, now)
    return _Difference(release, changes, scores, held_out, len(changes.entries_removed) + len(entries - public))


def _added_before(vault: Vault, earlier: Release) -> list[Entry]:
    """What is added to one release must not change the site of a release that already follows it."""
    additions = load_additions(vault, earlier)
    if isinstance(vault, ReleaseVault):
        additions = [addition for addition in additions if addition.time < vault.release.time]
    return [entry for addition in additions for entry in addition.entries]


def _in_public(difference: _Difference, numbers: Mapping[str, int]) -> PublicChanges:
    def by_alias(tasks: Collection[str]) -> dict[str, list[str]]:
        """Those without a number are counted together. The order of the ids would betray how they sort."""
        unnumbered = [task for task in tasks if task not in numbers]
        together = {counted(len(unnumbered), "unpublished task"): unnumbered} if unnumbered else {}
        in_order = sorted((task for task in tasks if task in numbers), key=numbers.__getitem__)
        return together | {f"Task {numbers[task]}": [task] for task in in_order}

    changes = difference.changes
    edits, gold = {edit.task: edit for edit in changes.cosmetic_edits}, changes.gold_changed
    numbered = Changes(
        tasks_added=list(by_alias(changes.tasks_added)),
        tasks_removed=list(by_alias([*changes.tasks_removed, *difference.held_out])),
        tasks_edited=list(by_alias(changes.tasks_edited)),
        tasks_moved={},
        cosmetic_edits=[
            replace(edits[tasks[0]], task=alias, place="the wording") for alias, tasks in by_alias(edits).items()
        ],
        gold_changed={alias: sum(gold[task] for task in tasks) for alias, tasks in by_alias(gold).items()},
        scaffolds_edited=changes.scaffolds_edited,
        models_changed=changes.models_changed,
        entries_added=changes.entries_added,
        entries_removed=(),
        metric_changed=changes.metric_changed,
    )
    sentences = describe_changes(numbered)
    if difference.not_shown:
        sentences.append(f"Entries no longer shown: {difference.not_shown}.")
    if difference.held_out:
        sentences.append("The scores are not compared, as a task of that release is now held out.")
    scores = [replace(score, draft=False) for score in difference.scores]
    return PublicChanges(difference.release.name, difference.release.time.date(), sentences or [NO_CHANGES], scores)
