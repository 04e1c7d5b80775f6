"""Options that mean the same in every command, and the context they share."""

from __future__ import annotations

import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from judgementbench.core.errors import InputError
from judgementbench.core.records import MetricName

if TYPE_CHECKING:
    from judgementbench.analysis.results import Results
    from judgementbench.store import Vault
    from judgementbench.store.tasks import Selection

CELLS_MISSING = 3
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@dataclass(frozen=True)
class Context:
    folder: Path | None

    @cached_property
    def vault(self) -> Vault:
        from judgementbench.core.workspace import Workspace
        from judgementbench.store import Vault
        from judgementbench.store.sharing import warnings_about

        vault = Vault(Workspace.find(self.folder))
        for warning in warnings_about(vault):
            click.echo(warning, err=True)
        return vault

    def results(self, selection: Selection, metric: str = "compressed") -> Results:
        from judgementbench.analysis.results import load_results

        results = load_results(self.vault, selection, metric, purpose=click.get_current_context().info_name or "")
        if results.looks:
            click.echo(f"Looks at the holdout so far: {results.looks}. `jb status` lists them.", err=True)
        return results

    def suggest(self, words: str, selection: Selection | None = None) -> None:
        """The natural next step, unbroken so that it can be copied."""
        if selection:
            tasks = [word for task in selection.ids for word in ("--task", task)]
            words += f" {shlex.join([*tasks, *['--split', selection.split] * (selection.split != 'dev')])}".rstrip()
        click.echo(f"Next: {self.command(words)}", err=True)

    def command(self, words: str) -> str:
        """A command for the user to type next, aimed at this same workspace."""
        is_elsewhere = self.folder is not None and self.folder.resolve() != Path.cwd()
        return f"{shlex.join([_program(), *(['-C', str(self.folder)] if is_elsewhere else [])])} {words}"


def _program() -> str:
    """`jb`, or the path it was started by if it is not on PATH, as under `make demo`."""
    return sys.argv[0] if Path(sys.argv[0]).name == "jb" and not shutil.which("jb") else "jb"


def checked(column: str, typed: str) -> Any:
    """An argument, held to the same rules as a cell of that column in a table."""
    from judgementbench.tables.layout import READERS

    try:
        if not typed.strip():
            raise ValueError("is blank")
        return READERS[column](typed.strip())
    except ValueError as error:
        raise InputError(f"The {column} {str(error).partition('. Correct')[0]}.") from None


def text_from(option: str, typed: str | None, file: Path | None) -> str | None:
    """The value of `option`, or the content of the file named by its twin."""
    from judgementbench.tables.decoding import decoded

    if typed is not None and file:
        raise InputError(f"Give {option} or {option}-file, not both.")
    text = decoded(file, None)[0] if file else typed
    return text and checked("prompt", text)


def examples(*commands: str) -> str:
    """The end of a command's help."""
    return "\n  ".join(["\b\nExamples:" if commands[1:] else "\b\nExample:", *commands])


def _renamed(context: click.Context, option: click.Parameter, columns: tuple[str, ...]) -> dict[str, str]:
    from judgementbench.tables.layout import READERS
    from judgementbench.tables.options import plain

    pairs = [column.partition("=") for column in columns]
    for ours, _, theirs in pairs:
        if ours not in (*READERS, "author") or not theirs:
            raise InputError(f"--column takes OURS=THEIRS, where OURS is one of: {', '.join(sorted(READERS))}.")
    names: dict[str, list[str]] = {}
    for ours, _, theirs in dict.fromkeys(pairs):
        names.setdefault(plain(theirs), []).append("generator" if ours == "author" else ours)
    return {theirs: " ".join(ours) for theirs, ours in names.items()}


column_option = click.option(
    "--column",
    "renamed",
    metavar="OURS=THEIRS",
    multiple=True,
    callback=_renamed,
    help="Read your column as one of ours, as in text=Answer.",
)

encoding_option = click.option("--encoding", metavar="NAME", help="Where the encoding of a file is guessed wrongly.")

allow_option = click.option(
    "--allow", metavar="NAME", multiple=True, help="A task id or rater name that is there by chance."
)

yes_option = click.option("--yes", is_flag=True, help="Do not ask before spending, or making cells stale.")

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

metric_option = click.option(
    "--metric",
    type=click.Choice(get_args(MetricName)),
    default="compressed",
    show_default=True,
    help="How agreement with gold is measured.",
)

task_option = click.option("--task", "task_ids", metavar="ID", multiple=True, help="Only this task. Repeat for more.")

split_option = click.option(
    "--split",
    type=click.Choice(["dev", "holdout", "all"]),
    default="dev",
    show_default=True,
    help="Holdout tasks are left alone unless asked for.",
)


def selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --task and --split, and hand them to the command as `selection`."""

    @task_option
    @split_option
    @wraps(command)
    def with_selection(*args: Any, task_ids: tuple[str, ...], split: Any, **options: Any) -> None:
        from judgementbench.store.tasks import Selection

        command(*args, selection=Selection(task_ids, split), **options)

    return with_selection


@dataclass(frozen=True)
class Spending:
    max_cost: float | None = None
    concurrency: int | None = None
    retry_failed: bool = False
    dry_run: bool = False
    yes: bool = False


def spending_options(command: Callable[..., None], *, always_retries: bool = False) -> Callable[..., None]:
    """Add the options of every command that makes calls, and hand them to it as `spending`."""
    retry = click.option("--retry-failed", is_flag=True, help="Ask again where replies stayed unusable.")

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
        spending = Spending(**{each.name: options.pop(each.name, each.default) for each in fields(Spending)})
        command(*args, spending=spending, **options)

    return with_spending if always_retries else retry(with_spending)
