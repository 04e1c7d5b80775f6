"""Keeping each version of a scaffold that is run, and putting an earlier one back."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from judgementbench.core.files import write_files
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.journal import now
from judgementbench.store.lessons import Lesson
from judgementbench.store.scaffold_versions import ScaffoldVersion, add_tasks, save_version


def keep_version(vault: Vault, library: ScaffoldLibrary, name: str, tasks: Collection[str]) -> None:
    """Record that a scaffold is being run on `tasks`."""
    if library.is_earlier(name):
        add_tasks(vault, library.version(name), tasks)
    else:
        save_version(vault, replace(_as_it_is(vault, library, library.base_of(name)), tasks=tuple(sorted(tasks))))


def restore_version(vault: Vault, name: str) -> ScaffoldVersion:
    """Write the text of `NAME~N` into its file. What was there is kept as a version, even if it was never run."""
    library = ScaffoldLibrary.of(vault)
    version, base = library.version(name), library.base_of(name)
    library.pin([base])
    save_version(vault, _as_it_is(vault, library, base))
    write_files({library.path(base): version.text.encode()})
    save_version(vault, _as_it_is(vault, ScaffoldLibrary.of(vault), base))
    return version


def earlier_version_fault(library: ScaffoldLibrary, scaffolds: Iterable[str], place: str) -> str | None:
    """Why these cannot be written down in `place`, such as "the suite", if they cannot."""
    if name := next((name for name in scaffolds if library.is_earlier(name) and not library.fault(name)), None):
        return f"{name} cannot be in {place}, as that name shifts with each edit. Restore it first."
    return None


def versions_tried(library: ScaffoldLibrary, scaffolds: Iterable[str], tasks: Collection[str]) -> dict[str, int]:
    """By file, how many versions have been run on any of `tasks`, where that is more than one."""
    bases = sorted({library.base_of(name) for name in scaffolds})
    counts = {base: sum(not set(each.tasks).isdisjoint(tasks) for each in library.versions(base)) for base in bases}
    return {base: count for base, count in counts.items() if count > 1}


def _as_it_is(vault: Vault, library: ScaffoldLibrary, base: str) -> ScaffoldVersion:
    text, guidance = library.text(base), library.guidance(base)
    lesson = guidance.lesson.id if isinstance(guidance.lesson, Lesson) else None
    fingerprint = library.version_fingerprint(base)
    return ScaffoldVersion(base, fingerprint, text, guidance.rubric, lesson, (), now(), vault.user_name)
