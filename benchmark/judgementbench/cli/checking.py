"""`jb check`."""

from __future__ import annotations

import sys

import click

from judgementbench.cli.options import Context, examples, json_option
from judgementbench.cli.printing import print_json, say


@click.command(epilog=examples("jb check"))
@json_option
@click.pass_obj
def check(context: Context, as_json: bool) -> None:
    """Verify every bundle, and look for tasks in plain text.

    It searches the workspace and git's index. It also finds an unfinished merge, a sync tool's conflicted copies,
    and bundles sealed to other keys than those listed. It exits with 1 if it finds a problem.
    """
    from judgementbench.api.checking import check

    checked = check(context.session())
    if as_json:
        print_json(checked)
    else:
        for line in (*checked.problems, *(f"{name} is too large or locked to search." for name in checked.not_scanned)):
            say(line)
        say(
            f"Sound bundles: {checked.bundles:,}. Other files searched: {checked.files:,}. "
            f"Problems: {len(checked.problems):,}."
        )
    if checked.problems:
        sys.exit(1)
    context.suggest("publish DIR")
