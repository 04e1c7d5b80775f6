"""One request, with its parameters read into what they name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from judgementbench import InputError
from judgementbench.api.records import Entry, Item, Task
from judgementbench.api.workbench.open_split import OpenSplit
from judgementbench.api.workbench.settling import Recorded
from judgementbench.api.workbench.workbench import Workbench
from judgementbench.web.addresses import Addresses, Handles, NotFoundError, decoded


@dataclass(frozen=True)
class SettleOutcome:
    form: Mapping[str, str] = field(repr=False)
    """As it was sent."""
    error: str | None = None
    needs_confirming: bool = False
    recorded: Recorded | None = None

    def is_in_force(self, revision: int) -> bool:
        """Whether it was recorded, and the item has not changed since."""
        return self.recorded is not None and self.recorded.revision == revision


@dataclass(frozen=True)
class Served:
    """What lasts from one request to the next."""

    workbench: Workbench
    token: str
    searches: Handles[str] = field(default_factory=Handles)
    outcomes: Handles[SettleOutcome] = field(default_factory=Handles)


@dataclass(frozen=True)
class Visit:
    served: Served
    parameters: Mapping[str, str] = field(repr=False)
    """Those of the address and of any form, without the blank ones."""

    @property
    def at(self) -> Addresses:
        return Addresses(self.served.token, "holdout" if self.parameters.get("split") == "holdout" else None)

    @cached_property
    def split(self) -> OpenSplit:
        workbench = self.served.workbench
        return workbench.holdout() if self.at.split else workbench.dev()

    @cached_property
    def task(self) -> Task:
        return self.split.tasks[decoded(self.parameters.get("task", ""), self.split.tasks)]

    @property
    def any_task(self) -> Task | None:
        return self.task if "task" in self.parameters else None

    @cached_property
    def item(self) -> Item:
        name = decoded(self.parameters.get("item", ""), self.task.texts)
        return next(item for item in self.task.items if item.id == name)

    def any_entry(self, parameter: str = "entry") -> Entry | None:
        return self.split.entry(self.parameters[parameter]) if parameter in self.parameters else None

    @property
    def entry(self) -> Entry:
        """The one named, or else the best model's."""
        if entry := self.any_entry() or next(iter(self.split.models or self.split.results.scored_entries), None):
            return entry
        raise InputError("No entry has scores yet. Start with `jb run`.")

    def number(self, parameter: str) -> int | None:
        if (text := self.parameters.get(parameter)) is None:
            return None
        if not (text.isdecimal() and len(text) < 10 and int(text)):
            raise NotFoundError
        return int(text)
