"""A workspace, opened from Python."""

import os

import pandas as pd

from judgementbench.analysis.results import load_results
from judgementbench.api import (
    auditing,
    batches,
    calls,
    checking,
    editing,
    gold,
    items,
    keys,
    learning,
    planning,
    publishing,
    ranking,
    releases,
    reporting,
    running,
    studies,
    transfer,
)
from judgementbench.api import leaderboard as leaderboards
from judgementbench.api import scaffolds as scaffold_list
from judgementbench.api import status as statuses
from judgementbench.api import tasks as task_reading
from judgementbench.api.analysis import Analysis
from judgementbench.api.arguments import Names, check_choice, path_in, selection_of
from judgementbench.api.choices import SplitChoice
from judgementbench.api.hooks import Hooks, hooks_or_defaults
from judgementbench.api.session import Session, as_released, open_vault
from judgementbench.core.records import MetricName
from judgementbench.core.result import json_fields
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store.tasks import Selection, load_tasks


class Benchmark(Session):
    """The workspace in `folder`, which defaults as the command line's does. Each method reads it afresh.

    Each command is a method: `jb gold status` is `gold_status`. One that can make calls starts with `prepare_`, and
    gives a `PreparedRun`.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None, *, hooks: Hooks | None = None) -> None:
        super().__init__(None if folder is None else path_in("folder", folder), hooks_or_defaults(hooks))
        self.folder = self.folder.resolve()

    def __repr__(self) -> str:
        return f"Benchmark({str(self.folder)!r})"

    import_ = transfer.import_
    export = transfer.export

    task_list = task_reading.task_list
    task_check = task_reading.task_check
    task_show = task_reading.task_show
    prepare_task_new = editing.prepare_task_new
    prepare_task_add = editing.prepare_task_add
    task_add = editing.task_add
    task_edit = editing.task_edit
    task_drop = editing.task_drop
    task_retire = editing.task_retire

    gold_packet = gold.gold_packet
    gold_status = gold.gold_status
    gold_agenda = gold.gold_agenda
    gold_settle = gold.gold_settle
    gold_withdraw = gold.gold_withdraw
    gold_history = gold.gold_history

    key_list = keys.key_list
    key_add = keys.key_add
    key_remove = keys.key_remove
    key_reseal = keys.key_reseal

    scaffolds = scaffold_list.scaffolds
    scaffolds_restore = scaffold_list.scaffolds_restore
    prepare_learn = learning.prepare_learn
    learn_export = learning.learn_export
    reveal_lesson = learning.reveal_lesson
    prepare_run = running.prepare_run
    status = statuses.status
    batch_list = batches.batch_list
    batch_cancel = batches.batch_cancel
    calls_export = calls.calls_export
    prepare_rank = ranking.prepare_rank

    leaderboard = leaderboards.leaderboard
    compare = leaderboards.compare
    select = leaderboards.select
    findings = leaderboards.findings
    plan = planning.plan
    diagnose = auditing.diagnose
    prepare_audit = auditing.prepare_audit
    reveal_items = items.reveal_items

    study_register = studies.study_register
    study_evaluate = studies.study_evaluate
    study_list = studies.study_list
    study_publish = studies.study_publish

    release_create = releases.release_create
    release_list = releases.release_list
    release_diff = releases.release_diff

    report = reporting.report
    check = checking.check
    publish = publishing.publish

    def tasks(self) -> pd.DataFrame:
        """A row for each task that your key opens and that is not retired, with its split and its number of items."""
        rows = [(task.id, task.split, len(task.items)) for task in load_tasks(open_vault(self), Selection(split="all"))]
        return pd.DataFrame(rows, columns=["task", "split", "items"])

    def estimate(
        self,
        models: Names | None = None,
        scaffolds: Names | None = None,
        *,
        tasks: Names | None = None,
        split: SplitChoice = "dev",
        repeats: int | None = None,
        release: str | None = None,
        retry_failed: bool = False,
        batch: bool = False,
    ) -> pd.DataFrame:
        """A row for each entry, with the calls, tokens and dollars that `run` would take. Nothing is sent."""
        prepared = self.prepare_run(
            models, scaffolds, tasks=tasks, split=split, repeats=repeats, release=release, batch=batch
        )
        rows = prepared.estimate(retry_failed=retry_failed).as_json()["entries"]
        columns = ["model", "scaffold", "calls", "input_tokens", "output_tokens", "cost"]
        return pd.DataFrame(rows, columns=columns).astype({"cost": float})

    def run(
        self,
        models: Names | None = None,
        scaffolds: Names | None = None,
        *,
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
        """Make the missing calls, without asking first, and give a row for each cell with its state.

        It blocks, and may be called inside a running event loop. An interrupt waits for the replies in flight and
        seals them before it is raised. After a WriteError, free some space and call it again in this same process,
        which still holds the replies that could not be sealed.
        """
        prepared = self.prepare_run(
            models, scaffolds, tasks=tasks, split=split, repeats=repeats, release=release, batch=batch, wait=wait
        )
        result = prepared.run(max_cost=max_cost, concurrency=concurrency, retry_failed=retry_failed)
        for model in result.models:
            if model.stopped:
                self.hooks.notify(f"{model.model} was stopped: {model.stopped}")
        rows = [json_fields(cell) | {"state": cell.state} for cell in result.all_cells]
        return pd.DataFrame(rows).astype({"state": str})

    def analyse(
        self,
        *,
        tasks: Names | None = None,
        split: SplitChoice = "dev",
        metric: MetricName = "compressed",
        release: str | None = None,
    ) -> Analysis:
        """Score what has been run against gold, as data frames and figures. Taking in the holdout counts as a look."""
        check_choice("metric", metric, MetricName)
        vault = as_released(open_vault(self), release)
        results = load_results(vault, selection_of(tasks, split), metric, purpose="python")
        return Analysis(results, ScaffoldLibrary.of(vault))
