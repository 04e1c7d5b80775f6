"""`jb key`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from judgementbench.cli.options import Context, examples, json_option
from judgementbench.core.errors import InputError

if TYPE_CHECKING:
    from judgementbench.store.access import Part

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
    from judgementbench.cli.printing import print_json, print_table

    vault = context.vault
    keys: list[dict[str, Any]] = [
        each.model_dump() | {"you": each.public_key in vault.identity.public_keys} for each in vault.keys.keys
    ]
    if as_json:
        print_json({"keys": keys})
    else:
        rows = ([each["name"], "you" * each["you"], ", ".join(each["access"]), each["public_key"]] for each in keys)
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
def add(context: Context, name: str, public_key: str, access: tuple[Part, ...]) -> None:
    """Give a person access, or change what they have.

    KEY is an age or SSH public key, or a file that holds one. --access replaces what they had.

    \b
      jb key add ada age1... --access gold --access holdout
      jb key add runner ~/.ssh/id_ed25519.pub
    """
    from judgementbench.cli.printing import say
    from judgementbench.store.sharing import add_key

    if not name or name != name.strip() or not name.isprintable():
        raise InputError("A key's name must be one line of text, with no space around it.")
    vault = context.vault
    before = next((each.access for each in vault.keys.keys if each.name == name), ())
    count = add_key(vault, name, public_key, access)
    after = vault.keys.keys[-1].access
    say(f"{name} can open: {', '.join(after)}. Bundles sealed again: {count:,}.")
    if lost := [part for part in before if part not in after]:
        say(f"They no longer have: {', '.join(lost)}. {_OLD_COPIES}")
    else:
        say("Commit the workspace so that they get it.")


@key.command(epilog=examples("jb key remove ada"))
@click.argument("name")
@click.pass_obj
def remove(context: Context, name: str) -> None:
    """Remove a person, and seal everything again."""
    from judgementbench.cli.printing import say
    from judgementbench.store.sharing import remove_key

    say(f"Removed {name}. Bundles sealed again: {remove_key(context.vault, name):,}.\n{_OLD_COPIES}")


@key.command(epilog=examples("jb key reseal"))
@click.pass_obj
def reseal(context: Context) -> None:
    """Seal everything again to the listed keys.

    Use it after an interruption, or after merging runs that were made before the keys changed.
    """
    from judgementbench.cli.printing import say
    from judgementbench.store.sharing import reseal

    say(f"Bundles sealed again: {reseal(context.vault):,}.")
