"""The `jb` command, whose subcommands parse their options, call a workflow and print its result.

Commands import their workflow when they run, so that `jb --help` starts at once. An option is named as the workflow's
keyword, so a command forwards `**options` and names only those that it reads itself.
"""

import io
import logging
import os
import sys
import warnings
from pathlib import Path

import click

from judgementbench import InputError, InputWarning, __version__
from judgementbench.cli import (
    grading,
    import_export,
    publishing,
    ranking,
    research,
    running,
    scaffolds,
    scoring,
    tasks,
    workspace,
)
from judgementbench.cli.options import Context, program
from judgementbench.cli.printing import tell
from judgementbench.cli.terminal import collect_rarely
from judgementbench.core.errors import describe_error

_SECTIONS = {
    "Start": (workspace.demo, workspace.init, workspace.doctor, workspace.completion),
    "Build the benchmark": (import_export.import_, tasks.task, grading.gold, workspace.key, import_export.export),
    "Evaluate a model": (running.run, running.status, scoring.leaderboard, scoring.compare, publishing.report),
    "Get replies later": (running.batch, running.calls),
    "Compare scaffolds": (
        scoring.view,
        scaffolds.scaffolds,
        scaffolds.learn,
        research.diagnose,
        scoring.select,
        research.simulate,
        ranking.rank,
    ),
    "Test claims": (scoring.findings, research.plan, research.audit, research.study),
    "Publish": (workspace.check, publishing.release, publishing.publish),
}


class _InSections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for heading, commands in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{command.name:{width}}", command.get_short_help_str(80)) for command in commands]
                )


@click.group(
    cls=_InSections,
    commands=[command for section in _SECTIONS.values() for command in section],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "-C",
    "folder",
    envvar="JB_WORKSPACE",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The workspace. Default: $JB_WORKSPACE, or the nearest at or above this folder.",
)
@click.version_option(__version__, prog_name="JudgementBench")
@click.pass_context
def jb(context: click.Context, folder: Path | None) -> None:
    """Measure how well language models judge ideas that have no answer key.

    Start with `jb demo`. For your own tasks: init, import, run, leaderboard.
    """
    context.obj = Context(folder)


def main() -> None:
    """Runs `jb`, and exits with 0 if done, 1 on failure, 2 on bad input, and 3 if a run leaves cells missing."""
    collect_rarely()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    if os.environ.get("JB_DEBUG"):
        jb()
    # A library's warning or log line may quote the value that caused it.
    logging.disable()
    warnings.simplefilter("ignore")
    warnings.simplefilter("always", InputWarning)
    warnings.showwarning = _show_warning
    try:
        jb()
    except Exception as error:
        click.echo(f"Error: {describe_error(error, [program(), *sys.argv[1:]])}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _show_warning(message: Warning | str, category: type[Warning], *where: object, **more: object) -> None:
    if category is InputWarning:
        tell(f"Warning: {message}")
