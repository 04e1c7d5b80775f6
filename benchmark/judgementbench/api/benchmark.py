"""A workspace, opened from Python."""

import math
import os
import sys
import threading
from pathlib import Path

import pandas as pd

from judgementbench.analysis.results import load_results
from judgementbench.api.analysis import Analysis
from judgementbench.api.arguments import (
    Names,
    SplitChoice,
    check_choice,
    check_count,
    check_range,
    expecting,
    listed,
    selection_of,
)
from judgementbench.api.status import cell_json
from judgementbench.core.errors import InputError, WriteError
from judgementbench.core.records import MetricName
from judgementbench.core.workspace import Workspace
from judgementbench.runner import Job, Run, RunListener, estimate
from judgementbench.store import Vault
from judgementbench.store.sharing import warnings_about
from judgementbench.store.tasks import EVERY_TASK, load_tasks


class _Warnings(RunListener):
    def warn(self, message: str) -> None:
        print(message, file=sys.stderr)


_WARNINGS = _Warnings()
_ONE_RUN = threading.Lock()
"""Providers read their keys from the environment, which every thread shares."""


class Benchmark:
    """The workspace in `folder`, which defaults as the command line's does. Each method reads it afresh."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        with expecting("folder", "a path"):
            path = None if folder is None else Path(folder)
        self.folder = Workspace.find(path).root.resolve()
        self._last_run: Run | None = None

    def __repr__(self) -> str:
        return f"Benchmark({str(self.folder)!r})"

    def tasks(self) -> pd.DataFrame:
        """A row for each task that your key opens, with its split and its number of items. It holds no text."""
        rows = [(task.id, task.split, len(task.items)) for task in load_tasks(self._open(), EVERY_TASK)]
        return pd.DataFrame(rows, columns=["task", "split", "items"])

    def estimate(
        self,
        models: Names,
        scaffolds: Names = "plain",
        *,
        tasks: Names | None = None,
        split: SplitChoice = "dev",
        repeats: int = 1,
        retry_failed: bool = False,
    ) -> pd.DataFrame:
        """A row for each entry, with the calls, tokens and dollars that `run` would take. Nothing is sent."""
        vault = self._open()
        job = _job(vault, models, scaffolds, tasks, split, repeats)
        rows = [
            (each.entry.model, each.entry.scaffold, each.calls, each.usage.input, each.usage.output, each.cost)
            for each in estimate(vault, job.limited(max_cost=None, concurrency=None, retry_failed=retry_failed))
        ]
        columns = ["model", "scaffold", "calls", "input_tokens", "output_tokens", "cost"]
        return pd.DataFrame(rows, columns=columns).astype({"cost": float})

    def run(
        self,
        models: Names,
        scaffolds: Names = "plain",
        *,
        tasks: Names | None = None,
        split: SplitChoice = "dev",
        repeats: int = 1,
        retry_failed: bool = False,
        max_cost: float | None = None,
        concurrency: int | None = None,
    ) -> pd.DataFrame:
        """Make the missing calls, without asking first, and give a row for each cell with its state.

        It blocks, and may be called inside a running event loop. An interrupt waits for the replies in flight and
        seals them before it is raised. After a WriteError, free some space and call it again on this same object,
        which still holds the replies that could not be sealed.
        """
        check_range("max_cost", max_cost, 0, math.inf)
        check_range("concurrency", concurrency, 1, 1000)
        with _ONE_RUN:
            self._seal_remains()
            vault = self._open()
            job = _job(vault, models, scaffolds, tasks, split, repeats)
            job = job.limited(max_cost=max_cost, concurrency=concurrency, retry_failed=retry_failed)
            self._last_run = run = Run(vault, job, estimate(vault, job), _WARNINGS)
            try:
                run.finish()
            finally:
                self._seal_remains()
        if run.error:
            raise run.error
        if run.is_interrupted:
            raise KeyboardInterrupt
        for tally in run.tallies:
            if tally.stopped:
                _WARNINGS.warn(f"{tally.model} was stopped: {tally.stopped}")
        return pd.DataFrame(map(cell_json, run.cells)).astype({"state": str})

    def analyse(
        self, *, tasks: Names | None = None, split: SplitChoice = "dev", metric: MetricName = "compressed"
    ) -> Analysis:
        """Score what has been run against gold. Taking in the holdout counts as a look at it."""
        check_choice("metric", metric, MetricName)
        return Analysis(load_results(self._open(), selection_of(tasks, split), metric, purpose="python"))

    def _open(self) -> Vault:
        vault = Vault(Workspace.at(self.folder))
        for warning in warnings_about(vault):
            _WARNINGS.warn(warning)
        return vault

    def _seal_remains(self) -> None:
        if run := self._last_run:
            try:
                run.seal_remains()
            except WriteError as error:
                held = f"This object holds {run.unsealed} unsealed replies, and seals them when `run` is called again."
                raise WriteError(f"{error} {held}") from None
        self._last_run = None


def _job(vault: Vault, models: Names, scaffolds: Names, tasks: Names | None, split: SplitChoice, repeats: int) -> Job:
    check_count("repeats", repeats, 1000)
    models, scaffolds = listed("models", models), listed("scaffolds", scaffolds)
    if not models or not scaffolds:
        raise InputError("Name at least one model and one scaffold.")
    return Job.prepare(vault, models, scaffolds, selection_of(tasks, split), repeats)
