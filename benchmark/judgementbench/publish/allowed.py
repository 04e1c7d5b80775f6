"""All that may be published. A field that is not named here does not leave the workspace."""

from collections.abc import Mapping
from typing import Any

from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.analysis.results import EntrySummary, Results
from judgementbench.cells.cell import ReplySummary
from judgementbench.core.config import Config
from judgementbench.core.hashing import shuffled

CONFIG_FIELDS = ("title", "note", "preferred", "compression", "ceiling", "blends")
VIEW_FIELDS = ("scaffold", "tasks", "ceiling")
ENTRY_FIELDS = (
    "model", "scaffold", "label", "family", "released", "simulated", "control", "score", "low", "high", "interval",
    "tasks", "complete", "bounds", "reasoning_effort", "reasoning_tokens", "blend", "tokens_per_task", "cost_per_task",
    "by_task", "rank_low", "rank_high", "may_be_best", "items_scored", "retired", "answered_elsewhere",
    "saw_grades", "leader",
)  # fmt: skip
# Not "generators": a generator may be a person, and tells of how the tasks were made.
PUBLIC_FINDINGS = (
    "ranks", "progress", "headroom", "top_five", "severe_errors", "gains", "gain_by_strength", "cost", "ensemble_size",
    "noise", "robustness",
)  # fmt: skip


def tasks_in_random_order(results: Results) -> list[str]:
    """The order in which to number those that are new. It comes from the fingerprint, which is never shown."""
    return shuffled([*results.tasks, *results.unscorable], results.fingerprint)


def public_results(results: Results, numbers: Mapping[str, int], version: str) -> Results:
    """The results with numbers for task ids, and `version` for the fingerprint."""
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
        cards={entry.model: results.cards[entry.model] for entry in scored},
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
    """Every string in the publication that a user chose, with where it comes from."""
    config = public.config
    settings: dict[str, str] = {
        name: getattr(config, name) for name in ("title", "note") if name in config.model_fields_set
    }
    settings["ceiling's source"] = config.ceiling.source if config.ceiling else ""
    strings = {text: f"the {name} in judgementbench.toml" for name, text in settings.items()}
    strings[public.release or ""] = "a release's name"
    for entry in public.entries:
        card = public.cards[entry.model]
        if not entry.is_control:
            strings |= dict.fromkeys((card.label, card.family, entry.model), "a model's name, label or family")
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
    )
