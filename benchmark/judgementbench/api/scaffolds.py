"""The ways of asking that a workspace has."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from judgementbench.api.arguments import check_name
from judgementbench.api.session import Session, open_vault
from judgementbench.core.config import Config
from judgementbench.core.errors import InputError
from judgementbench.core.result import Result
from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.scaffolds.loading import sample_task
from judgementbench.scaffolds.versions import earlier_version_fault, restore_version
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
class EarlierVersion:
    name: str
    time: datetime
    """When it was last restored, or last run on a task that was new to it."""
    by: str
    tasks: int
    differs_in: Sequence[str]
    """From the scaffold as it is now: its "file", its "rubric" or its "lesson"."""


@dataclass(frozen=True)
class RestoredScaffold(Result):
    scaffold: str
    file: Path
    changed: bool
    """Whether the file's text was another."""
    rubric: str | None
    lesson: str | None
    """With `rubric`, what that version was run with, where the workspace's has changed since. Neither is restored."""


@dataclass(frozen=True)
class Scaffolds(Result):
    items: int
    """The size of task that the calls are for: that of the largest dev task, if there is one."""
    scaffolds: Sequence[ListedScaffold]
    versions: Sequence[EarlierVersion] = ()


def scaffolds(session: Session, /) -> Scaffolds:
    """Each scaffold, with the calls that it takes, and its earlier versions."""
    vault = open_vault(session)
    library = ScaffoldLibrary.of(vault)
    size = max((len(task.items) for task in load_tasks(vault, Selection())), default=0) or _USUAL_ITEMS
    warn_of_broken_scaffolds(session, library, library.names)
    sample, listed = sample_task(size), []
    for scaffold in (library.get(name) for name in library.names if not library.fault(name)):
        calls = max(len(scaffold.plan(sample, 1, [])), scaffold.most_calls(sample))
        listed.append(ListedScaffold(scaffold.name, scaffold.kind.kind, scaffold.kind.wording, calls))
    versions = [
        EarlierVersion(
            f"{name}~{back}", version.time, version.by, len(version.tasks), _differences(library, name, back)
        )
        for name in library.names
        if not library.is_locked(name)
        for back, version in enumerate(library.earlier_versions(name), 1)
    ]
    return Scaffolds(size, listed, versions)


def scaffolds_restore(session: Session, /, version: str) -> RestoredScaffold:
    """Put the text of `NAME~N` back in its file. What was there becomes `NAME~1`."""
    check_name("version", version)
    vault = open_vault(session)
    library = ScaffoldLibrary.of(vault)
    if not library.is_earlier(version):
        raise InputError(f'"{version}" is not an earlier version, such as engineered~1. `jb scaffolds` lists them.')
    base = library.base_of(version)
    if library.is_locked(base) or library.is_locked(version):
        vault.require(["gold"], "restore a scaffold that uses a lesson")
    then, text = library.guidance(version), library.text(base)
    restored = restore_version(vault, version)
    library = ScaffoldLibrary.of(vault)
    differences = then.differences(library.guidance(base))
    return RestoredScaffold(
        base,
        library.path(base),
        changed=restored.text != text,
        rubric=restored.rubric if "rubric" in differences else None,
        lesson=restored.lesson if "lesson" in differences else None,
    )


def _differences(library: ScaffoldLibrary, name: str, back: int) -> list[str]:
    earlier = f"{name}~{back}"
    if library.fault(name) or library.fault(earlier):
        return ["file"]
    is_edited = library.get(earlier).kind.model_dump() != library.get(name).kind.model_dump()
    return ["file"] * is_edited + library.guidance(earlier).differences(library.guidance(name))


def settings_fault(library: ScaffoldLibrary, config: Config) -> str | None:
    """Why the preferred entry or a blend will not do, if either names an earlier version."""
    members = (member for blend in config.blend_entries.values() for member in blend.entries)
    scaffolds = (entry.scaffold for entry in (config.preferred_entry, *members) if entry)
    return earlier_version_fault(library, scaffolds, CONFIG_FILE)


def warn_of_broken_scaffolds(session: Session, library: ScaffoldLibrary, names: Iterable[str]) -> None:
    faults = {library.fault(name) for name in set(names) if library.is_pinned(name)}
    for fault in sorted(filter(None, faults)):
        session.hooks.notify(f"Warning: {fault} Until that is mended, this scaffold is left out.")
