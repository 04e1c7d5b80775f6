"""`jb doctor`."""

from __future__ import annotations

import sys

import click

from judgementbench.cli.options import Context, examples, json_option
from judgementbench.cli.printing import print_json, print_table


@click.command(epilog=examples("jb doctor"))
@json_option
@click.pass_obj
def doctor(context: Context, as_json: bool) -> None:
    """Check the key, the workspace, providers' keys and the browser.

    It changes nothing, sends nothing and shows no key. It exits with 1 for a fault, but not for a warning.
    """
    from judgementbench.api.doctor import doctor

    health = doctor(context.folder)
    if as_json:
        print_json(health)
    else:
        print_table(["Check", "Status", "Finding"], ([row.check, row.status, row.message] for row in health.checks))
    if not health.ok:
        sys.exit(1)
