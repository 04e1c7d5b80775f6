"""Taking a rater out of gold."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.records import Task
from judgementbench.store import Envelope, Vault
from judgementbench.store.gold import GOLD, GoldChange, grade_by, load_gold
from judgementbench.store.journal import now
from judgementbench.store.transaction import transaction


def withdraw(vault: Vault, tasks: Sequence[Task], raters: Sequence[str]) -> dict[str, int]:
    """Remove the raters' grades, flaw marks and comments, and count the grades. Each one stays in the history."""
    counts, user = dict.fromkeys(raters, 0), vault.user_name
    with transaction(vault) as change:
        golds = [load_gold(vault, task.id) for task in tasks]
        known = {rater for gold in golds for rater in (*gold.grades, *gold.remarks)}
        for rater in counts:
            if rater not in known:
                raise InputError(f'"{rater}" has graded none of these tasks.{suggestion(rater, known)}')
        bundles: dict[Path, Envelope] = {}
        for gold in golds:
            changes = []
            for rater in counts:
                given = gold.grades.get(rater, {})
                counts[rater] += len(given)
                changes += [
                    GoldChange(now(), user, item, grade_by(rater), grade, None) for item, grade in given.items()
                ]
            kept = replace(
                gold,
                grades={rater: given for rater, given in gold.grades.items() if rater not in counts},
                remarks={rater: made for rater, made in gold.remarks.items() if rater not in counts},
                history=(*gold.history, *changes),
            )
            if kept != gold:
                bundles |= GOLD.pack(vault, kept)
        change.seal(bundles)
    return counts
