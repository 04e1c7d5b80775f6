"""The ways of asking that a workspace has."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from judgementbench.api.session import Session, open_vault
from judgementbench.core.result import Result
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.scaffolds.loading import sample_task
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
    library = ScaffoldLibrary.of(vault)
    size = max((len(task.items) for task in load_tasks(vault, Selection())), default=0) or _USUAL_ITEMS
    warn_of_broken_scaffolds(session, library, library.names)
    sample, listed = sample_task(size), []
    for scaffold in (library.get(name) for name in library.names if not library.fault(name)):
        calls = max(len(scaffold.plan(sample, 1, [])), scaffold.most_calls(sample))
        listed.append(ListedScaffold(scaffold.name, scaffold.kind.kind, scaffold.kind.wording, calls))
    return Scaffolds(size, listed)


def warn_of_broken_scaffolds(session: Session, library: ScaffoldLibrary, names: Iterable[str]) -> None:
    faults = {library.fault(name) for name in set(names) if library.is_pinned(name)}
    for fault in sorted(filter(None, faults)):
        session.hooks.notify(f"Warning: {fault} Until that is mended, this scaffold is left out.")
