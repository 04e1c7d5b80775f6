"""The ledger of what was really used, the cells that are not done, and who has seen which task."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from judgementbench.cells.cell import Cell, State, not_run
from judgementbench.cells.replaying import cells_of, prices_for
from judgementbench.core.kinds import ModelKind
from judgementbench.core.records import Entry, Task, Usage
from judgementbench.providers.charges import Charge, charge_for
from judgementbench.providers.prices import Prices
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.holdout_looks import HoldoutLook, load_looks
from judgementbench.store.journal import Attempt, Journal, open_journals, ranking_ids


@dataclass
class Account:
    """What one entry paid for, stale replies included. A shared call is charged to the entry that made it."""

    cells: Counter[State] = field(default_factory=Counter)
    requests: int = 0
    re_asks: int = 0
    retries: int = 0
    charge: Charge = field(default_factory=Charge)
    seconds: float = 0.0
    faults: Counter[str] = field(default_factory=Counter)
    unusable: Counter[str] = field(default_factory=Counter)
    """Replies that did not settle their call, by cause."""
    served_models: set[str] = field(default_factory=set)
    sent: dict[str, Any] = field(default_factory=dict)

    def add(self, attempt: Attempt, prices: Prices) -> None:
        self.requests += 1
        self.re_asks += attempt.ask > 1 and attempt.retry == 0
        self.retries += attempt.retry > 0
        self.seconds += attempt.seconds
        self.charge += charge_for(attempt, prices)
        if attempt.fault:
            self.faults[str(attempt.fault.cause)] += 1
        if reply := attempt.reply:
            self.served_models.update(filter(None, [reply.served_model]))
            self.sent = reply.sent or self.sent
            if not attempt.complete:
                self.unusable[reply.shortfall] += 1


@dataclass(frozen=True)
class Exposure:
    provider: str
    host: str | None
    task: str
    first: datetime
    last: datetime


@dataclass(frozen=True)
class Status:
    accounts: dict[Entry, Account]
    unfinished: Sequence[Cell]
    exposures: Sequence[Exposure]
    looks: Sequence[HoldoutLook]

    def as_json(self) -> dict[str, Any]:
        return {
            "entries": [_account_json(entry, account) for entry, account in self.accounts.items()],
            "unfinished": list(map(cell_json, self.unfinished)),
            "seen": [
                {**asdict(each), "first": each.first.isoformat(), "last": each.last.isoformat()}
                for each in self.exposures
            ],
            "holdout_looks": [{**asdict(each), "time": each.time.isoformat()} for each in self.looks],
        }


def load_status(vault: Vault, tasks: Sequence[Task], unlisted: Sequence[Task] = ()) -> Status:
    """Needs no gold. An entry that has run some of `tasks` counts as missing on the rest.

    What was spent on the tasks in `unlisted`, and who has seen them, counts too. Their cells do not.
    """
    library = ScaffoldLibrary(vault.workspace)
    accounts: defaultdict[Entry, Account] = defaultdict(Account)
    cells, exposures = [], []
    by_id = {task.id: task for task in tasks}
    sent = {task.id: task for task in (*tasks, *unlisted)}
    for name in dict.fromkeys([*sent, *ranking_ids(vault)]):
        journals = list(open_journals(vault, name))
        if task := by_id.get(name):
            cells += [cell.without_scores(task) for cell in cells_of(vault, library, task, journals)]
        if task := sent.get(name):
            exposures += _exposures(task, journals)
        for journal in journals:
            for attempt in journal.attempts:
                accounts[attempt.entry].add(attempt, prices_for(vault.workspace.config, journal, attempt.entry.model))
    cells += not_run(
        cells, {cell.entry for cell in cells if not cell.is_imported}, [task for task in tasks if task.items], 1
    )
    for cell in cells:
        accounts[cell.entry].cells[cell.state] += 1
    unfinished = sorted((cell for cell in cells if cell.state != State.DONE), key=lambda cell: (cell.entry, cell.task))
    return Status(
        dict(sorted(accounts.items())), unfinished, sorted(exposures, key=lambda each: each.provider), load_looks(vault)
    )


def _exposures(task: Task, journals: Iterable[Journal]) -> list[Exposure]:
    times: defaultdict[tuple[str, str | None], list[datetime]] = defaultdict(list)
    for journal in journals:
        for visit in journal.visits:
            if visit.sends and journal.model.kind is not ModelKind.SIMULATED:
                times[journal.model.provider, visit.facts.host].append(visit.time)
    return [Exposure(*where, task.id, min(each), max(each)) for where, each in times.items()]


def cell_json(cell: Cell) -> dict[str, Any]:
    return {
        **asdict(cell.entry),
        "task": cell.task,
        "repeat": cell.repeat,
        "state": cell.state,
        "cause": cell.cause,
    }


def usage_json(usage: Usage) -> dict[str, int]:
    return {f"{kind}_tokens": count for kind, count in asdict(usage).items()}


def charge_json(charge: Charge) -> dict[str, Any]:
    return usage_json(charge.usage) | {
        "cost": charge.cost,
        "estimated_cost": charge.estimated_cost,
        "estimated_requests": charge.estimated_requests,
    }


def _account_json(entry: Entry, account: Account) -> dict[str, Any]:
    return {
        **asdict(entry),
        "cells": {state: account.cells[state] for state in State},
        "requests": account.requests,
        "re_asks": account.re_asks,
        "retries": account.retries,
        **charge_json(account.charge),
        "seconds": account.seconds,
        "faults": dict(account.faults),
        "unusable_replies": dict(account.unusable),
        "served_models": sorted(account.served_models),
        "settings_sent": account.sent,
    }
