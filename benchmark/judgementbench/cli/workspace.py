"""The commands that set up and check a workspace: `jb init`, `demo`, `doctor`, `check`, `key` and `completion`."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

from judgementbench.cli.options import FOLDER, Context, examples, json_option, one_of
from judgementbench.cli.printing import print_table, say
from judgementbench.cli.scoring import print_leaderboard
from judgementbench.cli.terminal import TerminalHooks
from judgementbench.core.records import Part

if TYPE_CHECKING:
    from judgementbench.store.leaks import CheckResult
    from judgementbench.workspace.demo import Demo
    from judgementbench.workspace.doctor import Health
    from judgementbench.workspace.keys import Keys

_NEXT_STEPS = {
    "To explore the results in a browser": "view",
    "To try other scaffolds on a simulated judge, for free": (
        "run --model sim/cedar-1 --scaffold pointwise --scaffold tournament"
    ),
    "To add a real model, set ANTHROPIC_API_KEY and run": (
        "run --model anthropic/claude-sonnet-4-5 --scaffold engineered"
    ),
}

_OLD_COPIES = (
    "Copies that they already have, and older ones in git's history, stay readable to them. "
    "Commit the workspace, and have everyone pull before running again."
)

_SHELLS: dict[str, type[ShellComplete]] = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
_PROGRAMS = ("jb", "judgementbench")


@click.command(epilog=examples("jb init my-benchmark"))
@click.argument("folder", metavar="[DIR]", required=False, type=FOLDER)
@click.pass_obj
def init(context: Context, folder: Path | None) -> None:
    """Make a workspace, and a key if you have none.

    The key is kept outside the workspace, in $JB_IDENTITY or your configuration folder. Nothing that
    exists is overwritten.
    """
    from judgementbench.workspace.creation import init

    root = folder or context.folder or Path()
    result = init(root, hooks=TerminalHooks())
    say(f"Made a workspace in {result.folder}." if result.is_new else f"{result.folder} is already a workspace.")
    if result.has_access:
        Context(root).suggest("import FOLDER")
    else:
        say(f"Your key does not open it yet. Ask a member to run: jb key add NAME '{result.public_key}'")


@click.command(epilog=examples("jb demo"))
@click.argument("folder", metavar="[DIR]", default="demo", type=FOLDER)
@json_option
@click.pass_obj
def demo(context: Context, folder: Path) -> None:
    """Do the whole job on the public example, offline.

    Three lines of simulated judges, with invented release dates and prices, run beside the controls under plain,
    engineered and engineered-x4, in DIR (default: demo).
    """
    from judgementbench.workspace.demo import demo

    context.show(demo(folder, hooks=TerminalHooks(yes=True)), partial(_print_demo, folder))


def _print_demo(folder: Path, result: Demo) -> None:
    print_leaderboard(result.leaderboard)
    click.echo(f"\nReport: {result.report}")
    for purpose, words in _NEXT_STEPS.items():
        click.echo(f"\n{purpose}:\n  {Context(folder).command(words)}")


@click.command(epilog=examples("jb doctor"))
@json_option
@click.pass_obj
def doctor(context: Context) -> None:
    """Check the key, the workspace, providers' keys and the browser.

    It changes nothing, sends nothing and shows no key. It exits with 1 for a fault, but not for a warning.
    """
    from judgementbench.workspace.doctor import doctor

    health = doctor(context.folder)
    context.show(health, _print_health)
    if not health.ok:
        sys.exit(1)


def _print_health(health: Health) -> None:
    print_table(["Check", "Status", "Finding"], ([row.check, row.status, row.message] for row in health.checks))


@click.command(epilog=examples("jb check"))
@json_option
@click.pass_obj
def check(context: Context) -> None:
    """Verify every bundle, and look for tasks in plain text.

    It searches the workspace and git's index. It also finds an unfinished merge, a sync tool's conflicted copies,
    and bundles sealed to other keys than those listed. It exits with 1 if it finds a problem.
    """
    from judgementbench.workspace.check import check

    checked = check(context.session())
    context.show(checked, _print_checked)
    if checked.problems:
        sys.exit(1)
    context.suggest("publish DIR")


def _print_checked(checked: CheckResult) -> None:
    for line in (*checked.problems, *(f"{name} is too large or locked to search." for name in checked.not_scanned)):
        say(line)
    say(
        f"Sound bundles: {checked.bundles:,}. Other files searched: {checked.files:,}. "
        f"Problems: {len(checked.problems):,}."
    )


@click.group()
def key() -> None:
    """Manage who can open what."""


@key.command("list", epilog=examples("jb key list"))
@json_option
@click.pass_obj
def list_(context: Context) -> None:
    """List each person's key and access."""
    from judgementbench.workspace.keys import key_list

    context.show(key_list(context.session()), _print_keys)


def _print_keys(result: Keys) -> None:
    rows = ([row.name, "you" if row.you else "", ", ".join(row.access), row.public_key] for row in result.keys)
    print_table(["Name", "", "Access", "Public key"], rows)


@key.command(
    epilog=examples("jb key add ada PUBLIC-KEY --access gold --access holdout", "jb key add runner PUBLIC-KEY")
)
@click.argument("name")
@click.argument("public_key", metavar="KEY")
@click.option(
    "--access",
    type=one_of(Part),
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
    from judgementbench.workspace.keys import key_add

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
    from judgementbench.workspace.keys import key_remove

    say(f"Removed {name}. Bundles sealed again: {key_remove(context.session(), name).bundles:,}.\n{_OLD_COPIES}")


@key.command(epilog=examples("jb key reseal"))
@click.pass_obj
def reseal(context: Context) -> None:
    """Seal everything again to the listed keys.

    Use it after an interruption, or after merging runs that were made before the keys changed.
    """
    from judgementbench.workspace.keys import key_reseal

    say(f"Bundles sealed again: {key_reseal(context.session()).bundles:,}.")


@click.command(
    epilog=examples(
        'eval "$(jb completion bash)"   # in ~/.bashrc',
        'eval "$(jb completion zsh)"    # in ~/.zshrc, after compinit',
        "jb completion fish | source    # in ~/.config/fish/config.fish",
    )
)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete commands and options."""
    for program in _PROGRAMS:
        script = _SHELLS[shell](context.find_root().command, {}, program, f"_{program.upper()}_COMPLETE").source()
        # As bytes, or Windows would add carriage returns that no shell accepts.
        click.echo(script.encode())
