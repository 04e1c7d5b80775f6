"""`jb completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

from judgementbench.cli.options import examples

_SHELLS: dict[str, type[ShellComplete]] = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
_PROGRAMS = ("jb", "judgementbench")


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
