"""`jb view`."""

from __future__ import annotations

from contextlib import suppress
from threading import Thread

import click

from judgementbench.cli.gc_settings import collecting_often
from judgementbench.cli.options import Context, examples
from judgementbench.cli.printing import tell


@click.command(epilog=examples("jb view", "jb view --no-open"))
@click.option("--no-open", is_flag=True, help="Only print the address.")
@click.pass_obj
def view(context: Context, no_open: bool) -> None:
    """Read in a browser where judges went wrong, and why.

    It serves the workspace on this machine alone, until Ctrl-C. Items, grades and replies are decrypted in memory, and
    never written. Keep the address that it prints to yourself.
    """
    import webbrowser

    from judgementbench.api.workbench.workbench import Workbench
    from judgementbench.web.server import WorkbenchServer

    server = WorkbenchServer(Workbench(context.session()))
    click.echo(server.address)
    tell("The address holds a secret token. Press Ctrl-C to stop.")
    if not no_open:
        # In a workspace that cannot be written, the printed address must do.
        with suppress(OSError):
            # Some browsers do not return until they are closed.
            Thread(target=webbrowser.open, args=[server.launch_address()], daemon=True).start()
    with collecting_often(), suppress(KeyboardInterrupt):
        server.serve_until_stopped()
