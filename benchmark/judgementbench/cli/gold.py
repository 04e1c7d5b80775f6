"""`jb gold`."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgementbench.cli.options import (
    Context,
    checked,
    examples,
    json_option,
    selection_options,
    split_option,
    task_option,
)
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import counted, number

if TYPE_CHECKING:
    from judgementbench.core.records import Split, Task
    from judgementbench.store.gold import Gold
    from judgementbench.store.tasks import Selection


@click.group()
def gold() -> None:
    """Collect grades, and settle disagreements."""


def _graded(context: Context, selection: Selection) -> list[tuple[Task, Gold]]:
    from judgementbench.cli.tasks import selected_tasks
    from judgementbench.store.gold import load_gold

    vault = context.vault
    return [(task, load_gold(vault, task.id)) for task in selected_tasks(vault, selection)]


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "–" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


@gold.command(epilog=examples("jb gold packet --rater ada --rater ben --out ../packets"))
@click.option("--rater", "raters", metavar="NAME", multiple=True, required=True, help="Repeat for more.")
@click.option(
    "--out", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), help="[default: reports/packets]"
)
@click.option(
    "--scale", type=(int, int), default=(0, 10), metavar="LOW HIGH", help="The grades to offer.  [default: 0 10]"
)
@click.option("--spreadsheet", is_flag=True, help="Write xlsx files, in plain text, and not encrypted pages.")
@selection_options
@json_option
@click.pass_obj
def packet(
    context: Context,
    raters: tuple[str, ...],
    out: Path | None,
    scale: tuple[int, int],
    spreadsheet: bool,
    selection: Selection,
    as_json: bool,
) -> None:
    """Make a file for each rater to grade in, blind and offline.

    It holds the items that the rater has not graded yet. `jb import` takes what they send back.
    """
    from judgementbench.cli.printing import print_json, print_table, tell
    from judgementbench.cli.tasks import selected_tasks
    from judgementbench.grading.packets import issue_packets, seems_on_another_scale
    from judgementbench.store.gold import load_gold

    vault = context.vault
    folder = out or vault.workspace.root / "reports" / "packets"
    names = [checked("rater", rater) for rater in raters]
    tasks = selected_tasks(vault, selection)
    issued = issue_packets(vault, tasks, names, folder, scale, as_sheet=spreadsheet)
    if as_json:
        print_json({"packets": [asdict(each) | {"path": str(each.path)} for each in issued]})
    else:
        rows = ([each.rater, each.items, each.passphrase or "", each.path] for each in issued)
        print_table(["Rater", ">Items", "Passphrase", "File"], rows)
    tell(
        "These spreadsheets are plain text. Ask raters to keep them out of cloud drives and assistants."
        if spreadsheet
        else "Send each passphrase by another route than its file. It is shown only now."
    )
    if unlike := [task.id for task in tasks if seems_on_another_scale(load_gold(vault, task.id), scale)]:
        tell(
            f"Warning: these packets run from {scale[0]} to {scale[1]}, but earlier grades or packets seem to be on "
            f"another scale in: {', '.join(unlike)}. Gold is the plain mean of the grades, so check --scale."
        )
    context.suggest("import RETURNED-FILE")


@gold.command(epilog=examples("jb gold status"))
@selection_options
@json_option
@click.pass_obj
def status(context: Context, selection: Selection, as_json: bool) -> None:
    """Show who has graded what, and how well each agrees with the rest."""
    from judgementbench.cli.printing import print_json, print_table, say
    from judgementbench.grading.discussion import rater_statuses

    graded = _graded(context, selection)
    raters, sizes = rater_statuses(graded), {task.id: len(task.items) for task, _ in graded}
    if as_json:
        print_json({"raters": list(map(asdict, raters)), "items": sizes})
        return
    rows = (
        [
            each.rater,
            f"{sum(each.graded.values()):,} of {each.items:,}",
            number(each.agreement),
            each.looks or "",
            ", ".join(f"{task} ({count}/{sizes[task]})" for task, count in each.graded.items() if count < sizes[task]),
        ]
        for each in raters
    )
    print_table(["Rater", ">Graded", ">Agreement", "Looks", "Unfinished"], rows)
    say("\nAgreement is the correlation with the other raters' mean, averaged over tasks." if raters else "No grades.")
    if ungraded := [task.id for task, each in graded if not each.grades]:
        say(f"Nobody has graded: {', '.join(ungraded)}.")
    if any(len(each.grades) > 1 for _, each in graded):
        context.suggest("gold agenda", selection)
    elif any(sum(each.graded.values()) < each.items for each in raters):
        context.suggest("import RETURNED-FILE")
    else:
        context.suggest("gold packet --rater NAME", selection)


@gold.command(epilog=examples("jb gold agenda --top 5 --reveal"))
@click.option("--top", type=click.IntRange(1), default=10, metavar="N", show_default=True, help="How many items.")
@click.option("--reveal", is_flag=True, help="Also print each item's text and the raters' comments.")
@selection_options
@json_option
@click.pass_obj
def agenda(context: Context, top: int, reveal: bool, selection: Selection, as_json: bool) -> None:
    """List the items most worth discussing, with their grades.

    Wide disagreement comes first, and most of all where someone graded the item highly.
    """
    from judgementbench.cli.printing import print_json, say
    from judgementbench.grading.discussion import agenda
    from judgementbench.stats.metrics import Compressed

    graded = _graded(context, selection)
    by_id = {task.id: (task, each) for task, each in graded}
    every = agenda(graded, Compressed(**context.vault.workspace.config.compression.model_dump()))
    topics = [asdict(topic) for topic in every[:top]]
    for topic in topics if reveal else ():
        task, each = by_id[topic["task"]]
        comments = {rater: each.remark(rater, topic["item"]).comment for rater in each.remarks}
        topic |= {"text": task.texts[topic["item"]], "comments": {who: said for who, said in comments.items() if said}}
    if as_json:
        print_json({"agenda": topics})
        return
    for topic in topics:
        marks = f"; severe flaw marked by {', '.join(topic['flaw_marks'])}" if topic["flaw_marks"] else ""
        say(f"{topic['task']} {topic['item']}", style="bold")
        say(f"  {', '.join(f'{rater} {grade:g}' for rater, grade in topic['grades'].items())}{marks}")
        if reveal:
            say("\n".join([topic["text"], *(f"  {who}: {said}" for who, said in topic["comments"].items()), ""]))
    if every[top:]:
        say(f"And {len(every) - top:,} more, which --top shows.")
    if topics:
        context.suggest("gold settle TASK ITEM --gold GRADE", replace(selection, ids=()))
    elif any(len(each.grades) > 1 for _, each in graded):
        say("No unsettled item has grades that disagree.")
    else:
        say("There is nothing to discuss yet: no task has grades from two raters.")


@gold.command(epilog=examples("jb gold settle energy ITEM --gold 2 --severe"))
@click.argument("task_id", metavar="TASK")
@click.argument("item")
@click.option("--gold", "grade", metavar="GRADE", help='The agreed grade. "" goes back to the mean of the grades.')
@click.option("--severe/--not-severe", default=None, help="Whether a flaw sinks the idea.")
@split_option
@json_option
@click.pass_obj
def settle(
    context: Context, task_id: str, item: str, grade: str | None, severe: bool | None, split: Split, as_json: bool
) -> None:
    """Record what discussion agreed. First grades are kept.

    To settle many items at once, import a gold.csv.
    """
    from judgementbench.cli.changes import showing_moves
    from judgementbench.cli.printing import print_json, say
    from judgementbench.cli.tasks import one_task
    from judgementbench.grading.settling import settle
    from judgementbench.store.gold import load_gold

    agreed: dict[str, Any] = {} if grade is None else {"gold": checked("gold", grade) if grade else None}
    agreed |= {} if severe is None else {"severe": severe}
    if not agreed:
        raise InputError("There is nothing to record. Give --gold GRADE, --severe or --not-severe.")
    vault = context.vault
    task = one_task(vault, task_id, split)
    with showing_moves(vault, enabled=task.split == "dev") as moves:
        settle(vault, task, item, agreed)
    if as_json:
        print_json({"task": task.id, "item": item, "moved": moves})
    else:
        now = load_gold(vault, task.id)
        settled, value = now.settlement(item), now.by_item().get(item)
        basis = "settled" if settled.gold is not None else "no grades" if value is None else "the mean of its grades"
        say(f"{task.id} {item}: gold {_shown(value)} ({basis}); severe flaw: {_shown(settled.severe)}.")


@gold.command(epilog=examples("jb gold withdraw --rater participant_id"))
@click.option("--rater", "raters", metavar="NAME", multiple=True, required=True, help="Repeat for more.")
@task_option
@click.option(
    "--split",
    type=click.Choice(["dev", "holdout", "all"]),
    default="all",
    show_default=True,
    help="As in an import, holdout tasks are changed too.",
)
@json_option
@click.pass_obj
def withdraw(context: Context, raters: tuple[str, ...], task_ids: tuple[str, ...], split: Any, as_json: bool) -> None:
    """Take a rater's grades, flaw marks and comments out of gold.

    The grades stay in `jb gold history`, and what was settled stays as it is.
    """
    from judgementbench.cli.changes import showing_moves
    from judgementbench.cli.printing import print_json, say
    from judgementbench.cli.tasks import selected_tasks
    from judgementbench.grading.withdrawing import withdraw
    from judgementbench.store.tasks import Selection

    vault = context.vault
    tasks = selected_tasks(vault, Selection(task_ids, split))
    with showing_moves(vault) as moves:
        counts = withdraw(vault, tasks, [checked("rater", rater) for rater in raters])
    if as_json:
        print_json({"withdrawn": counts, "moved": moves})
    else:
        say("\n".join(f"Withdrew {counted(count, 'grade')} by {rater}." for rater, count in counts.items()))
    context.suggest("gold status")


@gold.command(epilog=examples("jb gold history --task energy"))
@selection_options
@json_option
@click.pass_obj
def history(context: Context, selection: Selection, as_json: bool) -> None:
    """List every change to a grade or to what was settled."""
    from judgementbench.cli.printing import print_json, print_table, say

    changes: list[dict[str, Any]] = [
        {"task": task.id} | asdict(change) for task, each in _graded(context, selection) for change in each.history
    ]
    changes = [
        change | {"time": change["time"].isoformat()} for change in sorted(changes, key=lambda each: each["time"])
    ]
    if as_json:
        print_json({"changes": changes})
    elif changes:
        rows = (
            [
                each["time"][:16].replace("T", " "),
                *(each[name] for name in ("by", "task", "item", "what", "old", "new")),
            ]
            for each in changes
        )
        print_table(
            ["Time (UTC)", "By", "Task", "Item", "What", ">From", ">To"],
            (list(map(_shown, row)) for row in rows),
        )
    else:
        say("No grade has been changed, and nothing has been settled.")
