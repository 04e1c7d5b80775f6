"""Verifying every bundle, and searching the workspace for private things in plain text."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from judgementbench.api.scaffolds import warn_of_broken_scaffolds
from judgementbench.api.session import Session, open_vault
from judgementbench.cells.released import RELEASED_CELLS
from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.records import Task
from judgementbench.dataset.holdout_guard import lesson_problems
from judgementbench.providers.simulated import SIMULATION, simulation_path
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Format, Vault, journal
from judgementbench.store.batches import BATCH, batch_paths
from judgementbench.store.capped_jobs import CAPPED_JOB, capped_job_paths
from judgementbench.store.conflicts import MERGE_UNCOMMITTED, is_merge_uncommitted, stray_bundles
from judgementbench.store.exports import EXPORT, export_paths
from judgementbench.store.gold.files import open_record, record_paths
from judgementbench.store.holdout_looks import LOOK, look_paths
from judgementbench.store.imported_scores import IMPORTED_SCORES
from judgementbench.store.integrity import incomplete_releases, unmerged_work, wrongly_sealed
from judgementbench.store.leak_scan import CheckResult, scan_folder, scan_git_index
from judgementbench.store.lessons import LESSON, Lesson, lesson_paths
from judgementbench.store.releases import ADDITION, RELEASE, RELEASED_TASK, ReleasedTask, release_files
from judgementbench.store.scaffold_versions import SCAFFOLD_VERSION, version_paths
from judgementbench.store.task_names import NAME_KEY, name_key_paths
from judgementbench.store.task_numbers import NUMBERING, numbering_paths
from judgementbench.store.tasks import TASKS
from judgementbench.store.text_index import task_index
from judgementbench.studies.registry import STUDIES


def check(session: Session, /) -> CheckResult:
    """Verify every bundle, and look for what a merge left, and for tasks in plain text here and in git's index.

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
    """Gives every task, as it is and as each release holds it, and every lesson."""
    formats: list[tuple[Iterable[Path], Format[Any]]] = [
        (name_key_paths(vault), NAME_KEY),
        (look_paths(vault), LOOK),
        (filter(vault.may_open, lesson_paths(vault)), LESSON),
        (version_paths(vault), SCAFFOLD_VERSION),
        (batch_paths(vault), BATCH),
        (capped_job_paths(vault), CAPPED_JOB),
        (export_paths(vault), EXPORT),
        (numbering_paths(vault), NUMBERING),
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
