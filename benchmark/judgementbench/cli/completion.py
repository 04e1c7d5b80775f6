"""`jb completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

_SHELLS: dict[str, type[ShellComplete]] = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
_PROGRAMS = ("jb", "judgementbench")


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete commands and options.

    Add the line for your shell to its start-up file:

    \b
      eval "$(jb completion bash)"   # ~/.bashrc
      eval "$(jb completion zsh)"    # ~/.zshrc, after compinit
      jb completion fish | source    # ~/.config/fish/config.fish
    """
    for program in _PROGRAMS:
        script = _SHELLS[shell](context.find_root().command, {}, program, f"_{program.upper()}_COMPLETE").source()
        # As bytes, or Windows would add carriage returns that no shell accepts.
        click.echo(script.encode())
