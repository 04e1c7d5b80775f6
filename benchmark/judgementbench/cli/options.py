"""The options that mean the same in every command, and the `Context` that every command is given."""

from __future__ import annotations

import json
import shlex
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, get_args

import click

from judgementbench import InputError
from judgementbench.cli.terminal import TYPO_ADVICE, TerminalHooks, print_estimate
from judgementbench.core.records import GroupRuling, MetricName, SplitChoice

if TYPE_CHECKING:
    from judgementbench.core.hooks import Estimate
    from judgementbench.core.results import Result
    from judgementbench.store.session import Session

R = TypeVar("R", bound="Result")
T = TypeVar("T", covariant=True)

CELLS_MISSING = 3

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class _Prepared(Protocol[T]):
    """Calls that are ready to be made. Both methods also take `retry_failed`, wherever the command offers it."""

    def estimate(self, *, max_cost: float | None) -> Estimate: ...

    def run(self, *, max_cost: float | None, concurrency: int | None) -> T: ...


@dataclass
class Context:
    """The workspace, and the options that say how a command prints, asks and spends. They record themselves here."""

    folder: Path | None = None
    as_json: bool = False
    yes: bool = False
    dry_run: bool = False
    max_cost: float | None = None
    concurrency: int | None = None
    retry_failed: bool = False

    def session(self, *, stale_advice: str = TYPO_ADVICE) -> Session:
        from judgementbench.store.session import Session

        return Session(self.folder, TerminalHooks(yes=self.yes, stale_advice=stale_advice))

    def run(self, prepared: _Prepared[T]) -> T:
        """Makes the prepared calls. With --dry-run, it prints the estimate and ends the command."""
        retrying = {"retry_failed": True} if self.retry_failed else {}
        if self.dry_run:
            self.show(prepared.estimate(max_cost=self.max_cost, **retrying), print_estimate)
            sys.exit(0)
        return prepared.run(max_cost=self.max_cost, concurrency=self.concurrency, **retrying)

    def show(self, result: R, print_text: Callable[[R], None]) -> None:
        """Prints a result with `print_text`, or under --json as JSON."""
        if self.as_json:
            click.echo(json.dumps(result.as_json(), indent=2, allow_nan=False))
        else:
            print_text(result)

    def suggest(self, words: str, options: Mapping[str, Any] | None = None) -> None:
        """Prints the natural next step, unbroken so that it can be copied. Under --json it prints nothing.

        The step repeats the `release`, `tasks` and `split` that are among `options`.
        """
        if self.as_json:
            return
        options = options or {}
        repeated = ["--release", options["release"]] if options.get("release") else []
        for task in options.get("tasks") or ():
            repeated += ["--task", task]
        if options.get("split", "dev") != "dev":
            repeated += ["--split", options["split"]]
        click.echo(f"Next: {self.command(words)} {shlex.join(repeated)}".rstrip(), err=True)

    def command(self, words: str) -> str:
        """Returns a command for the user to type next, aimed at this same workspace."""
        is_elsewhere = self.folder is not None and self.folder.resolve() != Path.cwd()
        start = [program(), "-C", str(self.folder)] if is_elsewhere else [program()]
        return f"{shlex.join(start)} {words}"


def program() -> str:
    """Returns `jb`, or the path that it was started by if it is not on PATH, as under `make demo`."""
    return sys.argv[0] if Path(sys.argv[0]).name == "jb" and not shutil.which("jb") else "jb"


def text_from(option: str, typed: str | None, file: Path | None) -> str | None:
    """Returns the value of `option`, or the content of the file that `option`-file names."""
    from judgementbench.tables.delimited import read_text

    if typed is not None and file:
        raise InputError(f"Give {option} or {option}-file, not both.")
    return read_text(file) if file else typed


def examples(*commands: str) -> str:
    """Returns the list of examples that ends a command's help."""
    return "\n  ".join(["\b\nExamples:" if len(commands) > 1 else "\b\nExample:", *commands])


def one_of(literal: object) -> click.Choice[str]:
    """Returns the type of an option that takes one of the values of a `Literal`."""
    return click.Choice(get_args(literal))


def none_if_empty(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...] | None:
    """Returns None for a repeatable option that was not given, since a workflow refuses an empty list of names."""
    return names or None


def _column_pairs(context: click.Context, option: click.Parameter, columns: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(ours, theirs) for ours, _, theirs in (column.partition("=") for column in columns)]


def _record(context: click.Context, option: click.Parameter, value: object) -> None:
    # Shell completion parses options without running `jb`, which makes the Context.
    setattr(context.ensure_object(Context), str(option.name), value)


_recorded_option = partial(click.option, expose_value=False, callback=_record)
json_option = _recorded_option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
yes_option = _recorded_option("--yes", is_flag=True, help="Go on without asking.")
retry_option = _recorded_option("--retry-failed", is_flag=True, help="Ask again where replies stayed unusable.")

names_option = partial(click.option, metavar="NAME", multiple=True)
allow_option = names_option("--allow", help="A task id or rater name that is there by chance.")
column_option = click.option(
    "--column",
    "columns",
    metavar="OURS=THEIRS",
    multiple=True,
    callback=_column_pairs,
    help="Read your column as one of ours, as in text=Answer.",
)
encoding_option = click.option("--encoding", metavar="NAME", help="Where the encoding of a file is guessed wrongly.")
groups_option = click.option("--groups", type=one_of(GroupRuling), help="For groups of raters who share no item.")
metric_option = click.option(
    "--metric",
    type=one_of(MetricName),
    default="compressed",
    show_default=True,
    help="How agreement with gold is measured.",
)
release_option = click.option("--release", metavar="NAME", help="Use this release's tasks, gold, scaffolds and metric.")
task_option = click.option(
    "--task", "tasks", metavar="ID", multiple=True, callback=none_if_empty, help="Only this task. Repeat for more."
)
split_option = click.option(
    "--split",
    type=one_of(SplitChoice),
    default="dev",
    show_default=True,
    help="Holdout tasks are left alone unless asked for.",
)
with_grades_option = click.option(
    "--with-grades", is_flag=True, help="Agree that the file may reveal grades, as the calls of a lesson do."
)


def selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --task and --split."""
    return task_option(split_option(command))


def spending_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of every command that makes calls, which `Context.run` obeys."""
    dry_run = _recorded_option("--dry-run", is_flag=True, help="Only say what the missing calls would take.")
    max_cost = _recorded_option(
        "--max-cost", type=click.FloatRange(0), metavar="USD", help="Stop before spending more."
    )
    concurrency = _recorded_option(
        "--concurrency",
        type=click.IntRange(1, 1000),
        metavar="N",
        help="Requests in flight for each model.  [default: 8]",
    )
    return dry_run(max_cost(concurrency(yes_option(command))))
