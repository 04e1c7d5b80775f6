"""`jb calls`."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgementbench.api.wording import counted, listed
from judgementbench.cli.ledger import print_totals
from judgementbench.cli.options import (
    CELLS_MISSING,
    EXISTING_FILE,
    Context,
    Spending,
    TaskChoice,
    examples,
    json_option,
    repeats_option,
    retry_option,
    scaffold_option,
    selection_options,
    spending_options,
    with_grades_option,
)
from judgementbench.cli.printing import say, show
from judgementbench.cli.terminal import TerminalHooks

if TYPE_CHECKING:
    from judgementbench.api.answering import AnsweredCalls
    from judgementbench.api.calls import ExportedCalls

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group()
def calls() -> None:
    """Have calls answered on a cluster, or by an outside lab."""


@calls.command(
    epilog=examples(
        "jb calls export ../calls.jsonl --model offline/Qwen/Qwen3-32B --scaffold plain-x4",
        "jb calls export ../calls.age --model offline/acme-preview --to age1...",
    )
)
@click.argument("file", type=_FILE)
@click.option("--model", metavar="offline/NAME", required=True, help="NAME is what its server knows it by.")
@scaffold_option
@click.option("--to", metavar="KEY", help="Seal the file to this lab's public key, or to the one in this file.")
@selection_options
@repeats_option
@retry_option
@with_grades_option
@json_option
@click.pass_obj
def export(
    context: Context,
    file: Path,
    model: str,
    scaffolds: tuple[str, ...],
    to: str | None,
    selection: TaskChoice,
    repeats: int | None,
    retry_failed: bool,
    with_grades: bool,
    as_json: bool,
) -> None:
    """Write the missing calls in OpenAI's batch format.

    Without --to, the file is plain text. `jb import` takes the results. Then export again, for the re-asks and the
    next round, until no call is left. With a [suite], --scaffold and --repeats default to what it says.
    """
    from judgementbench.api.calls import calls_export

    exported = calls_export(
        context.session(),
        file,
        model,
        scaffolds or None,
        to=to,
        repeats=repeats,
        retry_failed=retry_failed,
        with_grades=with_grades,
        **selection,
    )
    show(exported, _print_exported, as_json=as_json)
    if exported.calls:
        context.suggest("import RESULTS")
    else:
        context.suggest("status" if exported.failed_cells or exported.rejected else "leaderboard", selection)


def _print_exported(exported: ExportedCalls) -> None:
    scaffolds = listed(exported.scaffolds)
    if not exported.calls:
        say(f"No call of {scaffolds} is left to ask, so {exported.file} holds none.")
        return
    re_asks = f", {counted(exported.re_asks, 're-ask')} among them" if exported.re_asks else ""
    form = "sealed to the lab's key and to yours" if exported.sealed else "in plain text"
    held = f"{counted(exported.calls, 'call')} of {scaffolds} on {counted(exported.tasks, 'task')}{re_asks}"
    say(f"{exported.file} holds {held}, {form}.")


@calls.command(
    epilog=examples(
        "jb calls answer calls.age --model openai-api/ours/NAME --out answers.jsonl",
        "jb calls answer calls.jsonl --model ollama/NAME --concurrency 1 --out results.jsonl",
    )
)
@click.argument("file", type=EXISTING_FILE)
@click.option("--model", metavar="NAME", required=True, help="The model that answers, named as for `jb run`.")
@click.option("--out", metavar="FILE", type=_FILE, required=True, help="The file to send back. It is added to.")
@partial(spending_options, always_retries=True)
@json_option
def answer(file: Path, model: str, out: Path, spending: Spending, as_json: bool) -> None:
    """Put an export's calls to a model. It needs no workspace.

    A sealed export opens with the key in JB_IDENTITY, and its replies are sealed to its sender. Each reply is written
    as it arrives, so this can be stopped and repeated at any time.
    """
    from judgementbench.api.calls import prepare_calls_answer

    prepared = prepare_calls_answer(file, model, out, hooks=TerminalHooks(yes=spending.yes))
    answered = spending.run(prepared, as_json=as_json)
    show(answered, _print_answered, as_json=as_json)
    if answered.missing:
        sys.exit(CELLS_MISSING)


def _print_answered(answered: AnsweredCalls) -> None:
    print_totals(answered)
    if not answered.calls:
        say("The file holds no call, so there is nothing to send back.")
        return
    form = "sealed so that only the sender of the calls can read them" if answered.sealed else "in plain text"
    done = answered.calls - answered.missing
    say(f"{answered.out} holds replies to {done:,} of {counted(answered.calls, 'call')}, {form}.")
    say("Repeat the command to ask the rest." if answered.missing else "It is ready for `jb import`.")
