"""Builds what may be published: the allowed fields of the results, and the changes since the release before.

A field that is not named here does not leave the workspace. Tasks go by their public numbers, and items by none.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from judgementbench.core.config import Config
from judgementbench.core.hashing import shuffled
from judgementbench.core.names import CONTROLS
from judgementbench.core.phrases import counted
from judgementbench.core.records import Entry
from judgementbench.core.results import Result
from judgementbench.releases.changes import (
    NO_CHANGES,
    Changes,
    ScoreChange,
    Snapshot,
    changes_between,
    describe_changes,
    score_changes,
)
from judgementbench.running.cells import ReplySummary
from judgementbench.scoring.results import EntrySummary, Results
from judgementbench.scoring.view import Leaderboard
from judgementbench.store.releases import load_additions, load_releases, open_for_scoring
from judgementbench.store.task_names import holdout_marker
from judgementbench.store.vault import Release, Vault

CONFIG_FIELDS = ("title", "note", "preferred", "compression", "ceiling", "blends")
VIEW_FIELDS = ("scaffold", "tasks", "ceiling")
ENTRY_FIELDS = (
    "model", "scaffold", "label", "family", "released", "simulated", "control", "score", "low", "high", "interval",
    "tasks", "complete", "bounds", "reasoning_effort", "reasoning_tokens", "blend", "tokens_per_task", "cost_per_task",
    "by_task", "rank_low", "rank_high", "may_be_best", "items_scored", "retired", "answered_elsewhere",
    "saw_grades", "leader", "other_models",
)  # fmt: skip
# Not "generators": a generator may be a person, and tells of how the tasks were made.
PUBLIC_FINDINGS = (
    "ranks", "progress", "headroom", "top_five", "severe_errors", "gains", "gain_by_strength", "cost", "ensemble_size",
    "noise", "robustness",
)  # fmt: skip


def tasks_in_random_order(results: Results) -> list[str]:
    """Returns the order in which to number new tasks. It comes from the fingerprint, which is never shown."""
    return shuffled([*results.tasks, *results.unscorable], results.fingerprint)


def public_results(results: Results, numbers: Mapping[str, int], version: str) -> Results:
    """Returns the results with numbers for task ids, and `version` for the fingerprint."""
    numbered = sorted([*results.tasks, *results.unscorable], key=numbers.__getitem__)
    alias = {task: f"Task {numbers[task]}" for task in numbered}
    scored = results.scored_entries
    config = results.config.with_only(scored.__contains__)
    # Every list is put in the new order, as the old one would betray how the ids sort.
    scores = results.scores.loc[list(map(str, scored)), [task for task in numbered if task in results.scores]]
    return Results(
        config=Config(**config.model_dump(include=set(CONFIG_FIELDS), exclude_unset=True)),
        metric=results.metric,
        scores=scores.rename(columns=alias),
        notes={entry: _public_notes(results.notes[entry], alias) for entry in scored},
        cards={model: results.cards[model] for entry in scored for model in (entry.model, *results.models_of(entry))},
        ceilings={alias[task]: results.ceilings[task] for task in numbered if task in results.ceilings},
        unscorable={alias[task]: results.unscorable[task] for task in numbered if task in results.unscorable},
        fingerprint=version,
        is_public=True,
        ranked_tasks=[alias[task] for task in numbered if task in results.ranked_tasks],
        looks=results.looks,
        release=results.release,
        item_counts={alias[task]: results.item_counts[task] for task in numbered if task in results.item_counts},
    )


def view_json(board: Leaderboard) -> dict[str, Any]:
    whole = board.as_json()
    return {name: whole[name] for name in VIEW_FIELDS} | {
        "entries": [{name: entry[name] for name in ENTRY_FIELDS} for entry in whole["entries"]]
    }


def user_chosen_strings(public: Results) -> dict[str, str]:
    """Returns every string in the publication that a user chose, with where it comes from."""
    config = public.config
    settings: dict[str, str] = {
        name: getattr(config, name) for name in ("title", "note") if name in config.model_fields_set
    }
    settings["ceiling's source"] = config.ceiling.source if config.ceiling else ""
    strings = {text: f"the {name} in judgementbench.toml" for name, text in settings.items()}
    strings[public.release or ""] = "a release's name"
    for entry in public.entries:
        for model in (entry.model, *public.notes[entry].other_models):
            if model not in CONTROLS:
                card = public.cards[model]
                strings |= dict.fromkeys(
                    (card.label, card.model_label, card.family, card.line, model), "a model's name, label or family"
                )
        strings[entry.scaffold] = "a scaffold's name"
    return strings


def _public_notes(notes: EntrySummary, alias: dict[str, str]) -> EntrySummary:
    replies = notes.replies
    return EntrySummary(
        gaps={name: notes.gaps[task] for task, name in alias.items() if task in notes.gaps},
        flat=[name for task, name in alias.items() if task in notes.flat],
        replies=ReplySummary(replies.count, replies.usage, replies.reasoned, replies.incomplete),
        spent=notes.spent,
        items_scored={name: notes.items_scored[task] for task, name in alias.items() if task in notes.items_scored},
        censored={name: notes.censored[task] for task, name in alias.items() if task in notes.censored},
        saw_grades=notes.saw_grades,
        is_fitted=notes.is_fitted,
        other_models=notes.other_models,
    )


@dataclass(frozen=True)
class PublicChanges(Result):
    since: str
    """The earlier release's name."""
    released: date
    changes: Sequence[str]
    scores: Sequence[ScoreChange]


def public_changes(vault: Vault, results: Results, numbers: Mapping[str, int]) -> PublicChanges | None:
    """Returns what has changed since the release before, or None if there is no earlier release.

    A workspace that is the same as its latest release stands for that release.
    """
    releases = {release.id: release for release in load_releases(vault).values()}
    if not releases:
        return None
    published = set(results.scored_entries)
    now = Snapshot.of(vault, None, public=published.__contains__)
    if vault.release:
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
    earlier = open_for_scoring(vault.live, replace(release, splits=splits))
    config = earlier.workspace.config
    entries = set(filter(config.includes, {*release.entries, *config.blend_entries, *_added_before(vault, release)}))
    # With no suite, nothing says which of a release's models were ever meant to be seen, so the rest are only counted.
    public = entries if config.suite else entries & published
    then = Snapshot.of(earlier, None, public=public.__contains__)
    scores = [] if held_out else score_changes(then, now, metric)
    changes = changes_between(then, now)
    return _Difference(release, changes, scores, held_out, len(changes.entries_removed) + len(entries - public))


def _added_before(vault: Vault, earlier: Release) -> list[Entry]:
    """Returns the entries added to `earlier` before this release was made. Later ones must not change its site."""
    additions = load_additions(vault, earlier)
    if vault.release:
        additions = [addition for addition in additions if addition.time < vault.release.time]
    return [entry for addition in additions for entry in addition.entries]


def _in_public(difference: _Difference, numbers: Mapping[str, int]) -> PublicChanges:
    def by_alias(tasks: Collection[str]) -> dict[str, list[str]]:
        """Groups tasks by public name, in the order of their numbers, as that of the ids would betray how they sort.

        Tasks without a number are counted together.
        """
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
