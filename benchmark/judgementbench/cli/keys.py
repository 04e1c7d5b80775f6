"""`jb key`."""

from __future__ import annotations

import click

from judgementbench.cli.options import Context, examples, json_option
from judgementbench.cli.printing import print_json, print_table, say

_OLD_COPIES = (
    "Copies that they already have, and older ones in git's history, stay readable to them. "
    "Commit the workspace, and have everyone pull before running again."
)


@click.group()
def key() -> None:
    """Manage who can open what."""


@key.command("list", epilog=examples("jb key list"))
@json_option
@click.pass_obj
def list_(context: Context, as_json: bool) -> None:
    """List each person's key and access."""
    from judgementbench.api.keys import key_list

    result = key_list(context.session())
    if as_json:
        print_json(result)
    else:
        rows = ([row.name, "you" if row.you else "", ", ".join(row.access), row.public_key] for row in result.keys)
        print_table(["Name", "", "Access", "Public key"], rows)


@key.command(
    epilog=examples("jb key add ada PUBLIC-KEY --access gold --access holdout", "jb key add runner PUBLIC-KEY")
)
@click.argument("name")
@click.argument("public_key", metavar="KEY")
@click.option(
    "--access",
    type=click.Choice(["tasks", "gold", "holdout"]),
    multiple=True,
    help="A part that they may open. Repeat for more. Everyone has tasks, with their runs.  [default: tasks]",
)
@click.pass_obj
def add(context: Context, name: str, public_key: str, access: tuple[str, ...]) -> None:
    """Give a person access, or change what they have.

    KEY is an age or SSH public key, or a file that holds one. --access replaces what they had.

    \b
      jb key add ada age1... --access gold --access holdout
      jb key add runner ~/.ssh/id_ed25519.pub
    """
    from judgementbench.api.keys import key_add

    added = key_add(context.session(), name, public_key, access=access)
    say(f"{name} can open: {', '.join(added.access)}. Bundles sealed again: {added.bundles:,}.")
    if added.lost:
        say(f"They no longer have: {', '.join(added.lost)}. {_OLD_COPIES}")
    else:
        say("Commit the workspace so that they get it.")


@key.command(epilog=examples("jb key remove ada"))
@click.argument("name")
@click.pass_obj
def remove(context: Context, name: str) -> None:
    """Remove a person, and seal everything again."""
    from judgementbench.api.keys import key_remove

    say(f"Removed {name}. Bundles sealed again: {key_remove(context.session(), name).bundles:,}.\n{_OLD_COPIES}")


@key.command(epilog=examples("jb key reseal"))
@click.pass_obj
def reseal(context: Context) -> None:
    """Seal everything again to the listed keys.

    Use it after an interruption, or after merging runs that were made before the keys changed.
    """
    from judgementbench.api.keys import key_reseal

    say(f"Bundles sealed again: {key_reseal(context.session()).bundles:,}.")
