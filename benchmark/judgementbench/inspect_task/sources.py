"""Where the task's samples come from: the public example, or a workspace."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from judgementbench.analysis.graded_task import GoldVector, GradedTask
from judgementbench.api.hooks import Hooks
from judgementbench.api.session import Session, open_vault
from judgementbench.core.config import Config
from judgementbench.core.errors import InputError
from judgementbench.core.records import Model, Task
from judgementbench.core.workspace import Workspace, shipped
from judgementbench.dataset.importing import graded_tasks_in
from judgementbench.runner.connecting import refuse_free_tier
from judgementbench.runner.job import judges_named
from judgementbench.store import Vault
from judgementbench.store.gold import Gold, load_gold
from judgementbench.store.journal import Disclosure, Journal
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.tables import read_paths


@dataclass(frozen=True)
class Source:
    name: str
    workspace: Workspace
    tasks: Sequence[GradedTask]
    vault: Vault | None = None

    def before_sending(self, task: Task, model: Model, host: str | None) -> None:
        """As before a run: refuse a provider that is not allowed, and record who is about to see the task."""
        if self.vault:
            judges_named(self.workspace.config, [model.id])
            refuse_free_tier(self.workspace.config, model, host)
            journal = Journal.open(self.vault, task.id, model)
            journal.add(Disclosure((), sends=True, facts=replace(journal.details, host=host)))
            journal.seal()


def example() -> Source:
    graded = graded_tasks_in(read_paths([shipped("tasks/example"), shipped("gold/example")]))
    # This folder has no scaffolds of its own, which leaves the built-in ones.
    workspace = Workspace(shipped("tasks/example"), Config())
    return Source("the public example, with model-labelled grades", workspace, _scorable(graded))


def private(folder: str, *, plain_text_logs: bool) -> Source:
    if plain_text_logs is not True:
        raise InputError(
            "Inspect writes every prompt and reply to the disk in plain text: in its log, and in its own cache and "
            "trace folders. To accept that for this workspace's tasks, add -T plain_text_logs=true."
        )
    vault = open_vault(Session(Path(folder), Hooks()))
    vault.require(["gold"], "score a model")
    graded = [(task, load_gold(vault, task.id)) for task in load_tasks(vault, Selection())]
    return Source("a private workspace", vault.workspace, _scorable(graded), vault)


def _scorable(graded: Sequence[tuple[Task, Gold]]) -> list[GradedTask]:
    tasks = (GradedTask(task, gold, GoldVector.of(task, gold), ()) for task, gold in graded if task.split == "dev")
    if not (scorable := [task for task in tasks if not task.gold.problem]):
        raise InputError("There is no dev task with gold to score against. See `jb gold status`.")
    return scorable
