"""Options that mean the same in every command, and the context they share."""

from __future__ import annotations

import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, TypeVar, get_args

import click

from judgementbench import InputError
from judgementbench.cli.printing import show
from judgementbench.cli.terminal import TYPO_ADVICE, TerminalHooks, print_estimate
from judgementbench.core.records import GroupRuling, MetricName, SplitChoice

if TYPE_CHECKING:
    from judgementbench.core.hooks import Estimate
    from judgementbench.store.session import Session

T = TypeVar("T", covariant=True)

CELLS_MISSING = 3
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class TaskChoice(TypedDict):
    """--task and --split, as the API's keyword arguments."""

    tasks: tuple[str, ...] | None
    split: SplitChoice


@dataclass(frozen=True)
class Context:
    folder: Path | None

    def session(self, *, yes: bool = False, stale_advice: str = TYPO_ADVICE) -> Session:
        from judgementbench.store.session import Session

        return Session(self.folder, TerminalHooks(yes=yes, stale_advice=stale_advice))

    def suggest(self, words: str, selection: TaskChoice | None = None, release: str | None = None) -> None:
        """The natural next step, unbroken so that it can be copied."""
        options = ["--release", release] if release else []
        if selection:
            for task in selection["tasks"] or ():
                options += ["--task", task]
            if selection["split"] != "dev":
                options += ["--split", selection["split"]]
        click.echo(f"Next: {self.command(words)} {shlex.join(options)}".rstrip(), err=True)

    def command(self, words: str) -> str:
        """A command for the user to type next, aimed at this same workspace."""
        is_elsewhere = self.folder is not None and self.folder.resolve() != Path.cwd()
        start = [program(), "-C", str(self.folder)] if is_elsewhere else [program()]
        return f"{shlex.join(start)} {words}"


def program() -> str:
    """`jb`, or the path it was started by if it is not on PATH, as under `make demo`."""
    return sys.argv[0] if Path(sys.argv[0]).name == "jb" and not shutil.which("jb") else "jb"


def text_from(option: str, typed: str | None, file: Path | None) -> str | None:
    """The value of `option`, or the content of the file that `option`-file names."""
    from judgementbench.tables.delimited import read_text

    if typed is not None and file:
        raise InputError(f"Give {option} or {option}-file, not both.")
    return read_text(file) if file else typed


def examples(*commands: str) -> str:
    """The end of a command's help."""
    return "\n  ".join(["\b\nExamples:" if len(commands) > 1 else "\b\nExample:", *commands])


def _column_pairs(context: click.Context, option: click.Parameter, columns: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(ours, theirs) for ours, _, theirs in (column.partition("=") for column in columns)]


column_option = click.option(
    "--column",
    "columns",
    metavar="OURS=THEIRS",
    multiple=True,
    callback=_column_pairs,
    help="Read your column as one of ours, as in text=Answer.",
)

encoding_option = click.option("--encoding", metavar="NAME", help="Where the encoding of a file is guessed wrongly.")

allow_option = click.option(
    "--allow", metavar="NAME", multiple=True, help="A task id or rater name that is there by chance."
)

groups_option = click.option(
    "--groups", type=click.Choice(get_args(GroupRuling)), help="For groups of raters who share no item."
)

yes_option = click.option("--yes", is_flag=True, help="Go on without asking.")

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

metric_option = click.option(
    "--metric",
    type=click.Choice(get_args(MetricName)),
    default="compressed",
    show_default=True,
    help="How agreement with gold is measured.",
)

release_option = click.option("--release", metavar="NAME", help="Use this release's tasks, gold, scaffolds and metric.")

task_option = click.option("--task", "task_ids", metavar="ID", multiple=True, help="Only this task. Repeat for more.")

split_option = click.option(
    "--split",
    type=click.Choice(get_args(SplitChoice)),
    default="dev",
    show_default=True,
    help="Holdout tasks are left alone unless asked for.",
)

scaffold_option = click.option(
    "--scaffold", "scaffolds", metavar="NAME", multiple=True,
    help="A way of asking, from `jb scaffolds`. Repeat for more.  [default: the suite's, or plain]",
)  # fmt: skip

repeats_option = click.option(
    "--repeats", type=click.IntRange(1, 1000), metavar="N", help="Have N of each cell, with fresh orders."
)

with_grades_option = click.option(
    "--with-grades", is_flag=True, help="Agree that the file may reveal grades, as the calls of a lesson do."
)

retry_option = click.option("--retry-failed", is_flag=True, help="Ask again where replies stayed unusable.")


def selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --task and --split, and hand them to the command as `selection`."""

    @task_option
    @split_option
    @wraps(command)
    def with_selection(*args: Any, task_ids: tuple[str, ...], split: SplitChoice, **options: Any) -> None:
        command(*args, selection=TaskChoice(tasks=task_ids or None, split=split), **options)

    return with_selection


class _Prepared(Protocol[T]):
    """Both also take `retry_failed`, wherever the command offers it."""

    def estimate(self, *, max_cost: float | None) -> Estimate: ...

    def run(self, *, max_cost: float | None, concurrency: int | None) -> T: ...


@dataclass(frozen=True)
class Spending:
    max_cost: float | None = None
    concurrency: int | None = None
    retry_failed: bool = False
    dry_run: bool = False
    yes: bool = False

    def run(self, prepared: _Prepared[T], *, as_json: bool = False) -> T:
        """With --dry-run, this prints the estimate and ends the command."""
        retrying = {"retry_failed": True} if self.retry_failed else {}
        if self.dry_run:
            show(prepared.estimate(max_cost=self.max_cost, **retrying), print_estimate, as_json=as_json)
            sys.exit(0)
        return prepared.run(max_cost=self.max_cost, concurrency=self.concurrency, **retrying)


def spending_options(command: Callable[..., None], *, always_retries: bool = False) -> Callable[..., None]:
    """Add the options of every command that makes calls, and hand them to it as `spending`."""

    @click.option("--dry-run", is_flag=True, help="Only say what the missing calls would take.")
    @click.option("--max-cost", type=click.FloatRange(0), metavar="USD", help="Stop before spending more.")
    @click.option(
        "--concurrency",
        type=click.IntRange(1, 1000),
        metavar="N",
        help="Requests in flight for each model.  [default: 8]",
    )
    @yes_option
    @wraps(command)
    def with_spending(*args: Any, **options: Any) -> None:
        spending = Spending(**{field.name: options.pop(field.name, field.default) for field in fields(Spending)})
        command(*args, spending=spending, **options)

    return with_spending if always_retries else retry_option(with_spending)
