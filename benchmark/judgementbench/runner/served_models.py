"""Keeping an entry to one model, by the name that its provider's replies carry."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from judgementbench.cells.reader import CellReader
from judgementbench.core.errors import InputError
from judgementbench.core.kinds import ModelKind
from judgementbench.core.phrases import listed
from judgementbench.core.records import Entry, Model, Reply, Task
from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.store import Vault
from judgementbench.store.journal import Attempt, attempts_by


@dataclass
class ServedModels:
    """The names that one model has replied under. The first stands, and any other must be accepted by the user."""

    model: Model
    accepted: frozenset[str]
    counted: set[str] = field(default_factory=set)
    newcomer: str | None = None
    """The name in its latest reply, if that was set aside."""
    _latest: datetime | None = None

    @classmethod
    def none_yet(cls, vault: Vault, model: Model) -> "ServedModels":
        return cls(model, vault.live.workspace.config.served_as(model.id))

    @classmethod
    def so_far(cls, vault: Vault, model: Model) -> "ServedModels":
        served = cls.none_yet(vault, model)
        for attempt in attempts_by(vault, model):
            served.learn(attempt)
        return served

    def learn(self, attempt: Attempt) -> None:
        """From a stored attempt, in any order."""
        if name := attempt.reply and attempt.reply.served_model:
            is_set_aside = attempt.is_set_aside(self.accepted)
            if not is_set_aside:
                self.counted.add(name)
            if self._latest is None or attempt.time > self._latest:
                self._latest, self.newcomer = attempt.time, name if is_set_aside else None

    def admits(self, reply: Reply) -> bool:
        """Whether a new reply counts as this model's. One that names no model does."""
        if (name := reply.served_model) is None:
            return True
        if self.counted and name not in self.counted | self.accepted:
            self.newcomer = name
            return False
        self.counted.add(name)
        return True

    def how_to_go_on(self, name: str) -> str:
        """For the model that the user calls `name`, once there is a `newcomer`."""
        apart = f"{self.model.provider}/{self.newcomer}"
        command = "jb calls export FILE" if self.model.kind is ModelKind.OFFLINE else "jb run"
        # A model's own id would lead to the same replies.
        new_name = f"To score that model under a name of its own: {command} --model {apart}\n"
        return (new_name if apart != self.model.id else "") + _how_to_accept(
            name, [*sorted(self.accepted), str(self.newcomer)]
        )

    def describe_change(self, name: str) -> str:
        return (
            f"it is now answered by {self.newcomer}, and was by {listed(sorted(self.counted))}. The new replies are "
            f"kept, and count in no score. If the earlier model is back, add --retry-failed.\n{self.how_to_go_on(name)}"
        )


def refuse_mixed_entries(vault: Vault, tasks: Sequence[Task], entries: Collection[Entry]) -> None:
    """Raises InputError if an entry's scores are from several models, as after a merge of two clones' runs."""
    served: defaultdict[Entry, set[str]] = defaultdict(set)
    for cell in (cell for cells in CellReader(vault).cells(tasks).values() for cell in cells):
        if cell.entry in entries and cell.scores:
            served[cell.entry] |= cell.replies.served_models
    for entry, names in sorted(served.items()):
        accepted = vault.live.workspace.config.served_as(vault.workspace.config.model(entry.model).id)
        if len(names - accepted) > 1:
            raise InputError(
                f"Nothing was published, as {entry} was answered by several models: {listed(sorted(names))}. "
                "Leave it out, and run each of them under its own name.\n"
                + _how_to_accept(entry.model, sorted(names | accepted))
            )


def _how_to_accept(name: str, served: Iterable[str]) -> str:
    return (
        f"To count them as one model, put this in {CONFIG_FILE}:\n\n[models.{json.dumps(name, ensure_ascii=False)}]\n"
        f"served_as = {json.dumps(list(served), ensure_ascii=False)}"
    )
