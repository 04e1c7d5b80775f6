"""`Benchmark`, which opens a workspace from Python and has a method for each command."""

import os
from pathlib import Path

import pandas as pd

from judgementbench.core.arguments import Efforts, Names, checked
from judgementbench.core.hooks import Hooks, hooks_or_defaults
from judgementbench.core.records import SplitChoice
from judgementbench.core.results import json_fields
from judgementbench.grading.discussion import gold_agenda, gold_status
from judgementbench.grading.packets import gold_packet
from judgementbench.grading.settlement import gold_history, gold_settle, gold_withdraw
from judgementbench.lessons.lesson import learn_export, prepare_learn, reveal_lesson
from judgementbench.ranking import prepare_rank
from judgementbench.releases.changes import release_diff
from judgementbench.releases.release import release_create, release_list
from judgementbench.report.analysis import analyse
from judgementbench.report.private_report import report
from judgementbench.report.publication import publish
from judgementbench.research.audit import prepare_audit
from judgementbench.research.diagnostics import diagnose
from judgementbench.research.plan import plan
from judgementbench.research.race import prepare_race
from judgementbench.research.study_records import study_evaluate, study_list, study_publish, study_register
from judgementbench.running.batches import batch_cancel, batch_list
from judgementbench.running.call_export import calls_export
from judgementbench.running.prepared_run import prepare_run
from judgementbench.running.status import status
from judgementbench.scaffolds.versions import scaffolds, scaffolds_restore
from judgementbench.scoring.disagreements import reveal_items
from judgementbench.scoring.findings import findings
from judgementbench.scoring.leaderboard import leaderboard
from judgementbench.scoring.selection import select
from judgementbench.scoring.verdicts import compare
from judgementbench.store.session import Session, open_vault
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.tasks.edits import task_add, task_drop, task_edit, task_retire
from judgementbench.tasks.exports import export
from judgementbench.tasks.generation import prepare_task_add, prepare_task_new
from judgementbench.tasks.imports import import_
from judgementbench.tasks.listing import task_check, task_list, task_show
from judgementbench.workspace.check import check
from judgementbench.workspace.keys import key_add, key_list, key_remove, key_reseal


class Benchmark(Session):
    """The workspace in `folder`, which defaults as the command line's does. Each method reads it afresh.

    Each command is a method: `jb gold status` is `gold_status`. One that can make calls starts with `prepare_`, and
    gives a `PreparedRun`.
    """

    @checked
    def __init__(self, folder: str | os.PathLike[str] | None = None, *, hooks: Hooks | None = None) -> None:
        super().__init__(None if folder is None else Path(folder), hooks_or_defaults(hooks))
        self.folder = self.folder.resolve()

    def __repr__(self) -> str:
        return f"Benchmark({str(self.folder)!r})"

    import_ = import_
    export = export

    task_list = task_list
    task_check = task_check
    task_show = task_show
    prepare_task_new = prepare_task_new
    prepare_task_add = prepare_task_add
    task_add = task_add
    task_edit = task_edit
    task_drop = task_drop
    task_retire = task_retire

    gold_packet = gold_packet
    gold_status = gold_status
    gold_agenda = gold_agenda
    gold_settle = gold_settle
    gold_withdraw = gold_withdraw
    gold_history = gold_history

    key_list = key_list
    key_add = key_add
    key_remove = key_remove
    key_reseal = key_reseal

    scaffolds = scaffolds
    scaffolds_restore = scaffolds_restore
    prepare_learn = prepare_learn
    learn_export = learn_export
    reveal_lesson = reveal_lesson
    prepare_run = prepare_run
    prepare_race = prepare_race
    status = status
    batch_list = batch_list
    batch_cancel = batch_cancel
    calls_export = calls_export
    prepare_rank = prepare_rank

    leaderboard = leaderboard
    compare = compare
    select = select
    findings = findings
    plan = plan
    diagnose = diagnose
    prepare_audit = prepare_audit
    reveal_items = reveal_items
    analyse = analyse

    study_register = study_register
    study_evaluate = study_evaluate
    study_list = study_list
    study_publish = study_publish

    release_create = release_create
    release_list = release_list
    release_diff = release_diff

    report = report
    check = check
    publish = publish

    def tasks(self) -> pd.DataFrame:
        """Returns a row for each task that your key opens and that is not retired, with its split and item count."""
        rows = [(task.id, task.split, len(task.items)) for task in load_tasks(open_vault(self), Selection(split="all"))]
        return pd.DataFrame(rows, columns=["task", "split", "items"])

    def estimate(
        self,
        models: Names | None = None,
        scaffolds: Names | None = None,
        *,
        efforts: Efforts = (),
        tasks: Names | None = None,
        split: SplitChoice = "dev",
        repeats: int | None = None,
        release: str | None = None,
        retry_failed: bool = False,
        batch: bool = False,
    ) -> pd.DataFrame:
        """Returns a row for each entry, with the calls, tokens and dollars that `run` would take. Nothing is sent."""
        prepared = self.prepare_run(
            models, scaffolds, efforts=efforts, tasks=tasks, split=split, repeats=repeats, release=release, batch=batch
        )
        rows = prepared.estimate(retry_failed=retry_failed).as_json()["entries"]
        columns = ["model", "scaffold", "calls", "input_tokens", "output_tokens", "cost"]
        return pd.DataFrame(rows, columns=columns).astype({"cost": float})

    def run(
        self,
        models: Names | None = None,
        scaffolds: Names | None = None,
        *,
        efforts: Efforts = (),
        tasks: Names | None = None,
        split: SplitChoice = "dev",
        repeats: int | None = None,
        release: str | None = None,
        retry_failed: bool = False,
        max_cost: float | None = None,
        concurrency: int | None = None,
        batch: bool = False,
        wait: bool = False,
    ) -> pd.DataFrame:
        """Makes the missing calls, without asking first, and returns a row for each cell with its state.

        It blocks, and may be called inside a running event loop. An interrupt waits for the replies in flight and
        seals them before it is raised. After a WriteError, free some space and call it again in this same process,
        which still holds the replies that could not be sealed.
        """
        prepared = self.prepare_run(
            models,
            scaffolds,
            efforts=efforts,
            tasks=tasks,
            split=split,
            repeats=repeats,
            release=release,
            batch=batch,
            wait=wait,
        )
        result = prepared.run(max_cost=max_cost, concurrency=concurrency, retry_failed=retry_failed)
        for model in result.models:
            if model.stopped:
                self.hooks.notify(f"{model.model} was stopped: {model.stopped}")
        rows = [json_fields(cell) | {"state": cell.state} for cell in result.all_cells]
        return pd.DataFrame(rows).astype({"state": str})
