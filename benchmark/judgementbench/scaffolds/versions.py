"""Lists a workspace's scaffolds, keeps each version that is run, and restores earlier ones."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from judgementbench.core.arguments import checked
from judgementbench.core.config import STAGES, Config
from judgementbench.core.errors import InputError
from judgementbench.core.files import write_files
from judgementbench.core.results import Result
from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.scaffolds.kind import SimpleScaffold
from judgementbench.scaffolds.library import ScaffoldLibrary, sample_task
from judgementbench.scaffolds.rounds import ANY_MODEL, foreseen
from judgementbench.store.journal_records import now
from judgementbench.store.lessons import Lesson
from judgementbench.store.scaffold_versions import ScaffoldVersion, add_tasks, save_version
from judgementbench.store.session import Session, open_vault
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.store.vault import Vault

_USUAL_ITEMS = 20


def keep_version(vault: Vault, library: ScaffoldLibrary, name: str, tasks: Collection[str]) -> None:
    """Records that a scaffold, and any that its stages run, is being run on `tasks`."""
    if library.is_earlier(name):
        for version in library.versions_in(name).values():
            add_tasks(vault, version, tasks)
    else:
        _save_as_it_is(vault, library, name, tasks)


def earlier_version_fault(library: ScaffoldLibrary, scaffolds: Iterable[str], place: str) -> str | None:
    """Returns why the scaffolds cannot be named in `place`, such as "the suite", if one is an earlier version."""
    if name := next((name for name in scaffolds if library.is_earlier(name) and not library.fault(name)), None):
        return f"{name} cannot be in {place}, as that name shifts with each edit. Restore it first."
    return None


def settings_fault(library: ScaffoldLibrary, config: Config) -> str | None:
    """Returns why the preferred entry or a blend will not do, if either names an earlier version."""
    members = (member for blend in config.blend_entries.values() for member in blend.entries)
    scaffolds = (entry.scaffold for entry in (config.preferred_entry, *members) if entry)
    return earlier_version_fault(library, scaffolds, CONFIG_FILE)


def warn_of_broken_scaffolds(session: Session, library: ScaffoldLibrary, names: Iterable[str]) -> None:
    faults = {library.fault(name) for name in set(names) if library.is_pinned(name)}
    for fault in sorted(filter(None, faults)):
        session.hooks.notify(f"Warning: {fault} Until that is mended, this scaffold is left out.")


def versions_tried(library: ScaffoldLibrary, scaffolds: Iterable[str], tasks: Collection[str]) -> dict[str, int]:
    """Returns, by file, how many versions have been run on any of `tasks`, where that is more than one."""
    bases = sorted({library.base_of(name) for name in scaffolds})
    counts = {base: sum(not set(each.tasks).isdisjoint(tasks) for each in library.versions(base)) for base in bases}
    return {base: count for base, count in counts.items() if count > 1}


@dataclass(frozen=True)
class ListedScaffold:
    name: str
    kind: str
    wording: str
    calls: int
    """The most calls for one task."""


@dataclass(frozen=True)
class EarlierVersion:
    name: str
    time: datetime
    """When it was last restored, or last run on a task that was new to it."""
    by: str
    tasks: int
    differs_in: Sequence[str]
    """What differs from the scaffold as it is now: its "file", "rubric" or "lesson", or the files of its "stages"."""


@dataclass(frozen=True)
class RestoredScaffold(Result):
    scaffold: str
    file: Path
    changed: bool
    """Whether the file's text was another."""
    rubric: str | None
    lesson: str | None
    """The lesson, like `rubric`, that the version ran with, if the workspace's has changed. Neither is restored."""
    stages: Sequence[str] = ()
    """The earlier versions that its stages ran. They are not restored either, as other entries may use their files."""


@dataclass(frozen=True)
class Scaffolds(Result):
    items: int
    """The size of task that the calls are for: that of the largest dev task, if there is one."""
    scaffolds: Sequence[ListedScaffold]
    versions: Sequence[EarlierVersion]


def scaffolds(session: Session, /) -> Scaffolds:
    """Returns each scaffold, with the calls that it takes, and its earlier versions."""
    vault = open_vault(session)
    library = ScaffoldLibrary.of(vault)
    size = max((len(task.items) for task in load_tasks(vault, Selection())), default=0) or _USUAL_ITEMS
    warn_of_broken_scaffolds(session, library, library.names)
    sample, listed = sample_task(size), []
    for scaffold in (library.get(name) for name in library.names if not library.fault(name)):
        kind = scaffold.kind.kind if isinstance(scaffold, SimpleScaffold) else STAGES
        wording = ", ".join(dict.fromkeys(leaf.kind.wording for leaf in scaffold.leaves))
        listed.append(
            ListedScaffold(scaffold.name, kind, wording, len(foreseen(scaffold.rounds(sample, 1, ANY_MODEL))))
        )
    versions = [
        EarlierVersion(
            f"{name}~{back}", version.time, version.by, len(version.tasks), _differences(library, name, back)
        )
        for name in library.names
        if not library.is_locked(name)
        for back, version in enumerate(library.earlier_versions(name), 1)
    ]
    return Scaffolds(size, listed, versions)


@checked
def scaffolds_restore(session: Session, /, version: str) -> RestoredScaffold:
    """Puts the text of `NAME~N` back in its file. What was there becomes `NAME~1`."""
    vault = open_vault(session)
    library = ScaffoldLibrary.of(vault)
    if not library.is_earlier(version):
        raise InputError(f'"{version}" is not an earlier version, such as engineered~1. `jb scaffolds` lists them.')
    base = library.base_of(version)
    if library.is_locked(base) or library.is_locked(version):
        vault.require(["gold"], "restore a scaffold that uses a lesson")
    then, text = library.guidance(version), library.text(base)
    restored = library.version(version)
    library.pin([base])
    # What was there is kept as a version, even if it was never run.
    _save_as_it_is(vault, library, base)
    write_files({library.path(base): restored.text.encode()})
    library = ScaffoldLibrary.of(vault)
    _save_as_it_is(vault, library, base)
    differences = then.differences(library.guidance(base))
    return RestoredScaffold(
        base,
        library.path(base),
        changed=restored.text != text,
        rubric=restored.rubric if "rubric" in differences else None,
        lesson=restored.lesson if "lesson" in differences else None,
        stages=_edited_stages(library, restored),
    )


def _save_as_it_is(vault: Vault, library: ScaffoldLibrary, name: str, tasks: Collection[str] = ()) -> None:
    # The stages first, so that no kill leaves a compound's version without theirs.
    for base in reversed([base for base in library.files_of(name) if base in library]):
        guidance = library.guidance(base)
        version = ScaffoldVersion(
            base,
            library.version_fingerprint(base),
            library.text(base),
            guidance.rubric,
            guidance.lesson.id if isinstance(guidance.lesson, Lesson) else None,
            tuple(sorted(tasks)),
            now(),
            vault.user_name,
            {part: library.version_fingerprint(part) for part in library.files_of(base)[1:] if part in library},
        )
        save_version(vault, version)


def _edited_stages(library: ScaffoldLibrary, version: ScaffoldVersion) -> list[str]:
    """Returns, as `NAME~N`, the scaffolds that a compound's version ran and that have changed since."""
    return [
        f"{base}~{back}"
        for base, fingerprint in version.stages.items()
        if base in library
        for back, earlier in enumerate(library.earlier_versions(base), 1)
        if earlier.fingerprint == fingerprint
    ]


def _differences(library: ScaffoldLibrary, name: str, back: int) -> list[str]:
    earlier = f"{name}~{back}"
    if library.fault(name) or library.fault(earlier):
        return ["file"]
    then, present = library.get(earlier), library.get(name)
    if isinstance(then, SimpleScaffold) and isinstance(present, SimpleScaffold):
        is_edited = then.kind.model_dump() != present.kind.model_dump()
        return ["file"] * is_edited + library.guidance(earlier).differences(library.guidance(name))
    version = library.version(earlier)
    return ["file"] * (version.text != library.text(name)) + ["stages"] * bool(_edited_stages(library, version))
