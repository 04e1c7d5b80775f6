"""The ways of asking that a workspace has."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgementbench.api.session import Session, open_vault
from judgementbench.core.records import Item, Task
from judgementbench.core.result import Result
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store.tasks import Selection, load_tasks

_USUAL_ITEMS = 20


@dataclass(frozen=True)
class ListedScaffold:
    name: str
    kind: str
    wording: str
    calls: int
    """At most, for one task."""


@dataclass(frozen=True)
class Scaffolds(Result):
    items: int
    """The size of task that the calls are for: that of the largest dev task, if there is one."""
    scaffolds: Sequence[ListedScaffold]


def scaffolds(session: Session, /) -> Scaffolds:
    """Each scaffold, with the calls that it takes."""
    vault = open_vault(session)
    library = ScaffoldLibrary(vault.workspace)
    size = max((len(task.items) for task in load_tasks(vault, Selection())), default=0) or _USUAL_ITEMS
    sample = Task("sample", "", items=tuple(Item(str(number), str(number)) for number in range(size)))
    listed = []
    for scaffold in map(library.get, library.names):
        calls = max(len(scaffold.plan(sample, 1, [])), scaffold.most_calls(sample))
        listed.append(ListedScaffold(scaffold.name, scaffold.kind.kind, scaffold.kind.wording, calls))
    return Scaffolds(size, listed)
