"""`jb scaffolds`."""

from __future__ import annotations

import click

from judgementbench.cli.options import Context, examples, json_option
from judgementbench.cli.printing import print_json, print_table, say


@click.command(epilog=examples("jb scaffolds"))
@json_option
@click.pass_obj
def scaffolds(context: Context, as_json: bool) -> None:
    """List the ways of asking, with the calls that each takes."""
    from judgementbench.api.scaffolds import scaffolds

    result = scaffolds(context.session())
    if as_json:
        print_json(result)
        return
    rows = ([row.name, row.kind, row.wording, row.calls] for row in result.scaffolds)
    print_table(["Scaffold", "Kind", "Wording", f">Calls for {result.items} items"], rows)
    say("\nNAME-x4 makes four passes in different orders, and NAME-x4-fixed four in one order.")
    context.suggest("run --model PROVIDER/NAME --scaffold NAME --dry-run")
