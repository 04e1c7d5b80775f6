"""`jb publish`."""

from __future__ import annotations

from pathlib import Path

import click

from judgementbench.api.choices import MetricName
from judgementbench.cli.options import (
    Context,
    TaskChoice,
    allow_option,
    examples,
    json_option,
    metric_option,
    release_option,
    selection_options,
    yes_option,
)
from judgementbench.cli.printing import print_json, say, tell


@click.command(epilog=examples("jb publish ../site", "jb publish ../site --model openai/NAME --scaffold plain"))
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--model", "models", metavar="NAME", multiple=True, help="In place of the suite's. Repeat for more.")
@click.option(
    "--scaffold", "scaffolds", metavar="NAME", multiple=True, help="In place of the suite's. Repeat for more."
)
@allow_option
@release_option
@metric_option
@selection_options
@yes_option
@json_option
@click.pass_obj
def publish(
    context: Context,
    folder: Path,
    models: tuple[str, ...],
    scaffolds: tuple[str, ...],
    allow: tuple[str, ...],
    release: str | None,
    metric: MetricName,
    selection: TaskChoice,
    yes: bool,
    as_json: bool,
) -> None:
    """Write the public site, figures and numbers.

    It holds no prompt, item, grade, reply, task id or rater name, and is scanned for them first. It names only the
    suite's entries, or the models that --model chooses.
    """
    from judgementbench.api.publishing import publish

    published = publish(
        context.session(yes=yes),
        folder,
        models=models,
        scaffolds=scaffolds,
        allow=allow,
        metric=metric,
        release=release,
        **selection,
    )
    if as_json:
        print_json(published)
    else:
        say("\n".join(str(folder / name) for name in published.files))
    if published.no_images:
        tell(published.no_images)
    tell(
        f"Published benchmark version {published.fingerprint}. Look at {folder / 'index.html'}, then share the folder."
    )
