"""`jb init`."""

from __future__ import annotations

from pathlib import Path

import click

from judgementbench.cli.options import Context, examples
from judgementbench.cli.printing import say
from judgementbench.cli.terminal import TerminalHooks


@click.command(epilog=examples("jb init my-benchmark"))
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.pass_obj
def init(context: Context, folder: Path | None) -> None:
    """Make a workspace, and a key if you have none.

    The key is kept outside the workspace, in $JB_IDENTITY or your configuration folder. Nothing that
    exists is overwritten.
    """
    from judgementbench.api.workspaces import init

    root = folder or context.folder or Path()
    result = init(root, hooks=TerminalHooks())
    say(f"Made a workspace in {result.folder}." if result.is_new else f"{result.folder} is already a workspace.")
    if result.has_access:
        Context(root).suggest("import FOLDER")
    else:
        say(f"Your key does not open it yet. Ask a member to run: jb key add NAME '{result.public_key}'")
