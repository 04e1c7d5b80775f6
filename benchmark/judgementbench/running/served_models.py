"""Keeps an entry to one model, by the name that its provider's replies carry.

It also finds the entries whose scores are from several models all the same, as after a merge of two clones' runs.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from judgementbench.core.config import Config
from judgementbench.core.errors import InputError
from judgementbench.core.names import ModelKind
from judgementbench.core.phrases import listed
from judgementbench.core.records import Entry, Model, Reply, Task
from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.running.cell_reader import CellReader
from judgementbench.running.cells import Cell
from judgementbench.store.journal import attempts_by
from judgementbench.store.journal_records import Attempt
from judgementbench.store.vault import Vault


@dataclass
class ServedModels:
    """The names that one model has replied under. The first stands, and any other must be accepted by the user."""

    model: Model
    config: Config
    counted: set[str] = field(default_factory=set)
    newcomer: str | None = None
    """The name in a reply that was set aside, if that is its latest, or is to a call that is due."""
    _latest: datetime | None = None

    @cached_property
    def accepted(self) -> frozenset[str]:
        return self.config.served_as(self.model.id)

    @classmethod
    def none_yet(cls, vault: Vault, model: Model) -> "ServedModels":
        return cls(model, vault.live.workspace.config)

    @classmethod
    def so_far(cls, vault: Vault, model: Model) -> "ServedModels":
        served = cls.none_yet(vault, model)
        for attempt in attempts_by(vault, model):
            served.learn(attempt)
        return served

    def learn(self, attempt: Attempt) -> None:
        """Notes the name in a stored attempt's reply. Attempts may come in any order."""
        if name := attempt.reply and attempt.reply.served_model:
            is_set_aside = attempt.is_set_aside(self.accepted)
            if not is_set_aside:
                self.counted.add(name)
            if self._latest is None or attempt.time > self._latest:
                self._latest, self.newcomer = attempt.time, name if is_set_aside else None

    def admits(self, reply: Reply) -> bool:
        """Returns whether a new reply counts as this model's, and notes its name. One that names no model counts."""
        if (name := reply.served_model) is None:
            return True
        if self.counted and name not in self.counted | self.accepted:
            self.newcomer = name
            return False
        self.counted.add(name)
        return True

    def how_to_go_on(self, name: str) -> str:
        """Returns what the user can do about the `newcomer`, for the model that they call `name`."""
        apart = f"{self.model.provider}/{self.newcomer}"
        is_offline = self.model.kind is ModelKind.OFFLINE
        step = "export its calls, and have them answered again," if is_offline else "repeat the command"
        # A model's own id would lead to the same replies.
        new_name = f"To score that model apart, {step} with --model {apart}\n" if apart != self.model.id else ""
        return new_name + _how_to_accept(self.config, name, [*sorted(self.accepted), str(self.newcomer)])

    def describe_change(self, name: str) -> str:
        return (
            f"it is now answered by {self.newcomer}, and was by {listed(sorted(self.counted))}. The new replies are "
            f"kept, and count in no score. If the earlier model is back, add --retry-failed.\n{self.how_to_go_on(name)}"
        )


def mixed_entries(vault: Vault, cells: Iterable[Cell]) -> dict[Entry, tuple[str, list[str]]]:
    """Returns each entry with a model that several answered for: its name, and theirs.

    Today's `served_as` holds for a release.
    """
    served: defaultdict[tuple[Entry, str], set[str]] = defaultdict(set)
    for cell in cells:
        if cell.scores and cell.replies.served_models:
            served[cell.entry, cell.entry.model] |= cell.replies.served_models
        for each in cell.parts if cell.scores else ():
            served[cell.entry, each.part.model] |= each.served_models
    today, config = vault.live.workspace.config, vault.workspace.config
    return {
        entry: (model, sorted(names))
        for (entry, model), names in sorted(served.items())
        if today.are_several_models(config.model_id(model), names)
    }


def refuse_mixed_entries(vault: Vault, tasks: Sequence[Task], include: Callable[[Entry], bool]) -> None:
    cells = (cell for cells in CellReader(vault).cells(tasks).values() for cell in cells if include(cell.entry))
    today = vault.live.workspace.config
    for entry, (model, names) in mixed_entries(vault, cells).items():
        accepted = today.served_as(vault.workspace.config.model_id(model))
        raise InputError(
            f"Nothing was written, as {entry} was answered by several models: {listed(names)}. "
            "Leave it out of the suite, and run each of them under its own name.\n"
            + _how_to_accept(today, model, sorted(accepted.union(names)))
        )


def _how_to_accept(config: Config, name: str, served: Sequence[str]) -> str:
    table = f"[models.{json.dumps(name, ensure_ascii=False)}]"
    where = (
        f"under {table} in {CONFIG_FILE}:\n\n"
        if name in config.models
        else f"at the end of {CONFIG_FILE}:\n\n{table}\n"
    )
    return f"To count them as one model, put this {where}served_as = {json.dumps(served, ensure_ascii=False)}"
