"""The session that every workflow starts from, and the opening of its vault and its tasks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from judgementbench.core.arguments import Names
from judgementbench.core.errors import InputError, WriteError
from judgementbench.core.hooks import Hooks, require_consent
from judgementbench.core.records import CellStatus, SplitChoice, Task
from judgementbench.core.workspace import Workspace
from judgementbench.store.exports import own_offline_models
from judgementbench.store.git import protect_workspace
from judgementbench.store.keys import UNFINISHED_FLAG
from judgementbench.store.migration import has_new_names, has_old_names, hide_task_ids
from judgementbench.store.releases import find_release, open_for_scoring
from judgementbench.store.scaffold_files import ScaffoldFiles
from judgementbench.store.tasks import EVERY_TASK, Selection, load_tasks
from judgementbench.store.transaction import recover
from judgementbench.store.vault import CacheMemory, Release, Vault


class Session:
    """A workspace and a way to reach the user. A workflow takes one first, so that it can be a `Benchmark` method."""

    def __init__(self, folder: Path | None, hooks: Hooks, memory: CacheMemory | None = None) -> None:
        """Finds the workspace. With `memory`, workflows write no cache to the disk."""
        self.memory = memory
        self.folder = Workspace.find(folder).root
        self.hooks = hooks


def open_vault(session: Session) -> Vault:
    """Returns the session's vault, with the configuration and the keys as they are now."""
    workspace = Workspace.at(session.folder)
    recover(workspace)
    vault = Vault(workspace, memory=session.memory)
    config = workspace.config.with_own_offline_models(own_offline_models(vault))
    config = config.with_stage_models(ScaffoldFiles(workspace.root).stage_models)
    vault.workspace = replace(workspace, config=config)
    _bring_up_to_date(vault, session.hooks)
    if (workspace.root / UNFINISHED_FLAG).exists():
        session.hooks.notify("Warning: a change of access was interrupted. `jb key reseal` finishes it.")
    return vault


def as_released(vault: Vault, release: str | None) -> Vault:
    """Returns a vault for scoring the named release, or the same vault if none is named."""
    return vault if release is None else open_for_scoring(vault, named_release(vault, release))


def named_release(vault: Vault, name: str) -> Release:
    # Opening today's tasks restores any lost holdout marker, on which access to the release's files depends too.
    load_tasks(vault, EVERY_TASK)
    return find_release(vault, name)


def selected_tasks(
    session: Session, vault: Vault, tasks: Names | None, split: SplitChoice, *, with_retired: bool = False
) -> list[Task]:
    """Returns the chosen tasks, and tells the user of holdout or retired ones left out, lest these pass for all."""
    selection = selection_of(tasks, split)
    every_task = load_tasks(vault, EVERY_TASK)
    whole_split = replace(selection, with_retired=True).apply(every_task)
    selected = whole_split if with_retired else selection.apply(every_task)
    if selection.is_default and (left_out := len(every_task) - len(whole_split)):
        session.hooks.notify(f"Holdout tasks left alone: {left_out}. Add --split holdout or --split all for them.")
    if retired := len(whole_split) - len(selected):
        session.hooks.notify(f"Retired tasks left alone: {retired}. Name them with --task.")
    return selected


def stale_confirmer(session: Session) -> Callable[[Sequence[CellStatus]], None]:
    """Returns the function that a change to tasks calls before it writes, and that raises if the user refuses."""
    return lambda cells: require_consent(session.hooks.confirm_stale(cells))


def one_task(vault: Vault, task: str, split: SplitChoice) -> Task:
    return load_tasks(vault, selection_of([task], split))[0]


def _bring_up_to_date(vault: Vault, hooks: Hooks) -> None:
    """Renames any files that show tasks' ids, and adds the lines that keep plain text out of git."""
    root = vault.workspace.root
    if not vault.user:
        return
    try:
        if has_old_names(root):
            hide_task_ids(vault)
            hooks.notify("Renamed the files that showed tasks' ids. Commit the workspace, and have colleagues upgrade.")
        protect_workspace(root)
    except (WriteError, OSError):
        # One that cannot be written can still be read, unless some of its files would be overlooked.
        if has_old_names(root) and has_new_names(root):
            raise


def selection_of(tasks: Names | None, split: SplitChoice) -> Selection:
    # A filter that happened to match nothing must not spend on every task.
    if tasks is not None and not tasks:
        raise InputError("tasks is empty. Name some, or leave it out to take them all.")
    return Selection(tuple(tasks or ()), split)
