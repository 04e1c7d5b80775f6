"""Taking a rater out of gold."""

from collections.abc import Sequence
from dataclasses import replace

from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.records import Task
from judgementbench.store import Vault
from judgementbench.store.gold import load_log, save_gold
from judgementbench.store.transaction import transaction


def withdraw(vault: Vault, tasks: Sequence[Task], raters: Sequence[str]) -> dict[str, int]:
    """Remove the raters' grades, flaw marks and comments, and count the grades. Each one stays in the history."""
    counts = dict.fromkeys(raters, 0)
    with transaction(vault) as change:
        logs = [load_log(vault, task.id) for task in tasks]
        known = {rater for log in logs for rater in (*log.as_given.grades, *log.as_given.remarks)}
        for rater in counts:
            if rater not in known:
                raise InputError(f'"{rater}" has graded none of these tasks.{suggestion(rater, known)}')
            counts[rater] = sum(len(log.as_given.grades.get(rater, {})) for log in logs)
        for log in logs:
            grades = {rater: given for rater, given in log.as_given.grades.items() if rater not in counts}
            remarks = {rater: made for rater, made in log.as_given.remarks.items() if rater not in counts}
            save_gold(change, log, replace(log.as_given, grades=grades, remarks=remarks))
    return counts
