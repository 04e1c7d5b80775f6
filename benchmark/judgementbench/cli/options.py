"""Options that mean the same in every command, and the context they share."""

from __future__ import annotations

import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgementbench.errors import InputError

if TYPE_CHECKING:
    from judgementbench.vault import Vault

CELLS_MISSING = 3


@dataclass(frozen=True)
class Context:
    folder: Path | None

    def open(self) -> Vault:
        from judgementbench.authoring.sharing import is_unfinished
        from judgementbench.vault import Vault
        from judgementbench.workspace import Workspace

        vault = Vault(Workspace.at(self.folder) if self.folder else Workspace.around(Path.cwd()))
        if is_unfinished(vault):
            click.echo("Warning: a change of access was interrupted. `jb key reseal` finishes it.", err=True)
        return vault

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


yes_option = click.option("--yes", is_flag=True, help="Do not ask before spending, or making cells stale.")

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

metric_option = click.option(
    "--metric",
    type=click.Choice(["compressed", "pearson", "spearman", "kendall"]),
    default="compressed",
    show_default=True,
    help="How agreement with gold is measured.",
)

split_option = click.option(
    "--split",
    type=click.Choice(["dev", "holdout", "all"]),
    default="dev",
    show_default=True,
    help="Holdout tasks are left alone unless asked for.",
)


def selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --task and --split, and hand them to the command as `selection`."""

    @click.option("--task", "task_ids", metavar="ID", multiple=True, help="Only this task. Repeat for more.")
    @split_option
    @wraps(command)
    def with_selection(*args: Any, task_ids: tuple[str, ...], split: Any, **options: Any) -> None:
        from judgementbench.tasks import Selection

        command(*args, selection=Selection(task_ids, split), **options)

    return with_selection
