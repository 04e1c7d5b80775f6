"""`jb check`: verifies every bundle, and looks for what a merge left and for private things in plain text."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Task
from judgementbench.lessons.examples import lesson_problems
from judgementbench.providers.simulated import SIMULATION, simulation_path
from judgementbench.releases.release import unmerged_work
from judgementbench.research.studies import STUDIES
from judgementbench.running.cell_reader import RELEASED_CELLS
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.versions import warn_of_broken_scaffolds
from judgementbench.store import journal
from judgementbench.store.batches import BATCHES, CAPPED_JOBS
from judgementbench.store.exports import EXPORTS
from judgementbench.store.git import MERGE_UNCOMMITTED, is_merge_uncommitted, stray_bundles
from judgementbench.store.gold_log import load_log, open_record, record_paths
from judgementbench.store.holdout_looks import LOOKS
from judgementbench.store.keys import KEYS_FILE, bundle_paths, needs
from judgementbench.store.leaks import CheckResult, scan_folder, scan_git_index, task_index
from judgementbench.store.lessons import LESSON, Lesson, lesson_paths
from judgementbench.store.races import RACES
from judgementbench.store.releases import (
    ADDITION,
    NUMBERINGS,
    RELEASE,
    RELEASED_TASK,
    ReleasedTask,
    lacking_files,
    load_releases,
    release_files,
    task_path,
)
from judgementbench.store.scaffold_versions import VERSIONS
from judgementbench.store.session import Session, open_vault
from judgementbench.store.task_names import NAME_KEYS
from judgementbench.store.tasks import IMPORTED_SCORES, TASKS
from judgementbench.store.vault import ARMOR_BEGIN, Format, Release, Vault, recipient_ids

_RECIPIENT_LINE = re.compile(rb"^-> (?:X25519|ssh-ed25519|ssh-rsa) ", re.MULTILINE)


def check(session: Session, /) -> CheckResult:
    """Verifies every bundle, and looks for what a merge left, and for tasks in plain text here and in git's index.

    Holdout tasks are included: nothing of them is shown, and a leak of one matters most.
    """
    vault = open_vault(session)
    if vault.user and not vault.has("holdout"):
        session.hooks.notify("Warning: your key has no holdout access, so a leak of a holdout task would not be found.")
    vault.require(["tasks"], "check this workspace")
    if is_merge_uncommitted(vault.workspace.root):
        session.hooks.notify(MERGE_UNCOMMITTED)
    checked = CheckResult(problems=[*unmerged_work(vault), *incomplete_releases(vault), *wrongly_sealed(vault)])
    library = ScaffoldLibrary.of(vault)
    warn_of_broken_scaffolds(session, library, library.names)
    tasks, lessons = _verify_bundles(vault, checked)
    checked.problems += lesson_problems(vault, lessons, tasks)
    index = task_index(tasks, vault.workspace.config.rubric, lessons)
    scan_folder(vault.workspace.root, index, checked)
    scan_git_index(vault.workspace.root, index, checked)
    return checked


def _verify_bundles(vault: Vault, checked: CheckResult) -> tuple[list[Task], list[Lesson]]:
    """Opens every bundle, noting problems. Returns every task, as it is and as released, and every lesson."""
    formats: list[tuple[Iterable[Path], Format[Any]]] = [
        *((folder.paths(vault), folder.format) for folder in (NAME_KEYS, LOOKS)),
        (filter(vault.may_open, lesson_paths(vault)), LESSON),
        *(
            (folder.paths(vault), folder.format)
            for folder in (VERSIONS, BATCHES, CAPPED_JOBS, EXPORTS, NUMBERINGS, RACES)
        ),
        (filter(Path.exists, [simulation_path(vault)]), SIMULATION),
        (release_files(vault, "release"), RELEASE),
        (release_files(vault, "tasks/*"), RELEASED_TASK),
        (release_files(vault, "cells/*/*"), RELEASED_CELLS),
        (release_files(vault, "added/*"), ADDITION),
    ]
    openers: dict[Path, Callable[[Vault, Path], object]] = {
        **dict.fromkeys(TASKS.paths(vault), TASKS.open),
        **dict.fromkeys(record_paths(vault), open_record),
        **dict.fromkeys(IMPORTED_SCORES.paths(vault), IMPORTED_SCORES.open),
        **dict.fromkeys(journal.file_paths(vault), journal.open_file),
        **dict.fromkeys(STUDIES.paths(vault), STUDIES.open),
        **{path: partial(Vault.open, format=format) for paths, format in formats for path in paths},
    }
    for stray in stray_bundles(vault.workspace.root):
        openers.pop(stray, None)
    tasks, lessons = [], []
    for path, open_ in openers.items():
        try:
            record = open_(vault, path)
        except JudgementBenchError as error:
            checked.problems.append(str(error))
        else:
            checked.bundles += 1
            if isinstance(record, Task):
                tasks.append(record)
            elif isinstance(record, ReleasedTask):
                tasks.append(record.task)
            elif isinstance(record, Lesson):
                lessons.append(record)
    return tasks, lessons


def incomplete_releases(vault: Vault) -> Iterator[str]:
    """Yields a sentence for each release that lacks a file, as when one was left out of a commit."""
    # Damage is reported by whatever opens the file.
    with suppress(JudgementBenchError):
        for name, release in load_releases(vault).items():
            if lacking := lacking_files(vault, release) or list(_without_their_gold(vault, release)):
                yield f'Release "{name}" lacks {listed(lacking, 2)}. Restore it from git, or have it committed.'


def _without_their_gold(vault: Vault, release: Release) -> Iterator[str]:
    for task in release.splits:
        if vault.has("gold") and vault.may_open(path := task_path(vault, release, task)):
            present = {record.id for record in load_log(vault, task).records}
            if not present.issuperset(vault.open(path, RELEASED_TASK).gold_records):
                yield f'a gold record of task "{task}"'


def wrongly_sealed(vault: Vault) -> list[str]:
    """Returns a sentence, if any bundle is sealed to other keys than those that may now open it."""
    paths = [path for path in bundle_paths(vault.workspace.root) if not _has_the_listed_keys(vault, path)]
    if not paths:
        return []
    return [
        f"Sealed to other keys than {KEYS_FILE} lists: {counted(len(paths), 'bundle')}, namely {listed(paths, 3)}. A "
        "removed key may still open them, or a new one may not. Have someone with full access run `jb key reseal`."
    ]


def _has_the_listed_keys(vault: Vault, path: Path) -> bool:
    """Returns whether a bundle is sealed to the members who may now open it.

    age does not say whom a file is for. So a bundle says that inside, and its header gives at least their number.
    """
    members = vault.keys.with_access(needs(vault.workspace.root, path))
    # A run may have compacted it away. Damage is reported by whatever opens it.
    with suppress(FileNotFoundError, JudgementBenchError, ValueError):
        sealed = path.read_bytes()
        header, end_of_header, _ = _unarmored(sealed).partition(b"\n--- ")
        if end_of_header and len(_RECIPIENT_LINE.findall(header)) != len(members):
            return False
        return vault.decrypt(path, sealed=sealed).get("recipients") in (None, recipient_ids(members))
    return True


def _unarmored(sealed: bytes) -> bytes:
    return b64decode(sealed.split(b"-----")[2]) if sealed.startswith(ARMOR_BEGIN) else sealed
