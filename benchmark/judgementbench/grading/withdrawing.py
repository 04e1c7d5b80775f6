"""Taking a rater out of gold."""

from collections.abc import Sequence
from dataclasses import replace

from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.records import Task
from judgementbench.dataset.intent import GroupRuling
from judgementbench.store import Vault
from judgementbench.store.gold import load_log, save_gold
from judgementbench.store.transaction import transaction


def withdraw(vault: Vault, tasks: Sequence[Task], raters: Sequence[str], groups: GroupRuling | None) -> dict[str, int]:
    """Remove the raters' grades, flaw marks and comments, and count the grades. Each one stays in the history."""
    # numpy is slow to load, and most gold commands need none.
    from judgementbench.dataset.unlinked_groups import with_group_rulings

    counts = dict.fromkeys(raters, 0)
    with transaction(vault) as change:
        logs = [load_log(vault, task.id) for task in tasks]
        known = {rater for log in logs for rater in (*log.as_given.grades, *log.as_given.remarks)}
        for rater in counts:
            if rater not in known:
                raise InputError(f'"{rater}" has graded none of these tasks.{suggestion(rater, known)}')
            counts[rater] = sum(len(log.as_given.grades.get(rater, {})) for log in logs)
        changed = []
        for task, log in zip(tasks, logs, strict=True):
            grades = {rater: given for rater, given in log.as_given.grades.items() if rater not in counts}
            remarks = {rater: made for rater, made in log.as_given.remarks.items() if rater not in counts}
            if (gold := replace(log.as_given, grades=grades, remarks=remarks)) != log.as_given:
                changed.append((task, gold))
        # A rater may have been the only link between two groups.
        golds = with_group_rulings(changed, groups)
        for log in logs:
            save_gold(change, log, golds.get(log.task, log.as_given))
    return counts
