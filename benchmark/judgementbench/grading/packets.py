"""What a rater is sent: items in an order of their own, each known only by a random code."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from judgementbench.core.errors import InputError
from judgementbench.core.files import write_files
from judgementbench.core.hashing import digest, shuffled
from judgementbench.core.records import Task
from judgementbench.grading.cipher import ITERATIONS, encrypt, new_passphrase
from judgementbench.store import Vault
from judgementbench.store.gold import Gold, ItemCode, Packet, load_log, save_gold
from judgementbench.store.transaction import transaction
from judgementbench.tables import to_xlsx

RETURN_FORMAT, RETURN_VERSION, RETURN_SUFFIX = "judgementbench/grades", 1, ".jbgrades"
MAX_STEPS = 20

_MIN_GRADES_FOR_A_SCALE = 10

_TEMPLATES = Environment(loader=PackageLoader("judgementbench.grading"), autoescape=True, undefined=StrictUndefined)


@dataclass(frozen=True)
class PacketFile:
    rater: str
    path: Path
    items: int
    passphrase: str | None = field(repr=False)
    """None for a spreadsheet, which is plain text."""


def issue_packets(
    vault: Vault, tasks: Sequence[Task], raters: Sequence[str], folder: Path, scale: tuple[int, int], *, as_sheet: bool
) -> list[PacketFile]:
    """One file for each rater, with the items that they have not graded yet."""
    if not 0 <= scale[0] < scale[1] <= scale[0] + MAX_STEPS:
        raise InputError(f"--scale takes the lowest grade, from 0, and then the highest, at most {MAX_STEPS} above it.")
    if not any(task.items for task in tasks):
        raise InputError("There are no items to grade. Add some with `jb task new`, `jb task add` or `jb import`.")
    with transaction(vault) as change:
        logs = {task.id: load_log(vault, task.id) for task in tasks}
        golds = {task: log.gold for task, log in logs.items()}
        _refuse_case_variants(raters, {rater for gold in golds.values() for rater in _raters_of(gold)})
        issued, contents = [], {}
        for rater in dict.fromkeys(raters):
            blank = Packet(secrets.token_hex(8), rater, new_passphrase(), scale, {})
            parts = [(task, codes) for task in tasks if (codes := _item_codes(task, golds[task.id], rater))]
            if not parts:
                raise InputError(f"There is no item that {rater} has not graded. See `jb gold status`.")
            for task, codes in parts:
                gold = golds[task.id]
                golds[task.id] = replace(gold, packets=(*gold.packets, replace(blank, slips=codes)))
            # The id keeps a second packet from overwriting one that a rater is part-way through.
            stem = "-".join([*re.findall(r"\w+", rater.lower()[:40]), blank.id[:6]])
            path = folder / f"{stem}.{'xlsx' if as_sheet else 'html'}"
            contents[path] = (_spreadsheet if as_sheet else _page)(blank, parts, vault.workspace.config.rubric)
            count = sum(len(codes) for _, codes in parts)
            issued.append(PacketFile(rater, path, count, None if as_sheet else blank.passphrase))
        for log in logs.values():
            save_gold(change, log, golds[log.task])
    write_files(contents, mode=0o600 if as_sheet else 0o666)
    return issued


def seems_on_another_scale(gold: Gold, scale: tuple[int, int]) -> bool:
    """Whether grades on `scale` would be averaged with unlike ones. Imported grades do not state their scale."""
    low, high = scale
    grades = [grade for by_item in gold.grades.values() for grade in by_item.values()]
    if any(packet.scale != scale for packet in gold.packets) or any(not low <= grade <= high for grade in grades):
        return True
    sent = {packet.rater for packet in gold.packets}
    imported = [grade for rater, by_item in gold.grades.items() if rater not in sent for grade in by_item.values()]
    return len(imported) >= _MIN_GRADES_FOR_A_SCALE and max(imported) <= (low + high) / 2


def _raters_of(gold: Gold) -> set[str]:
    return {*gold.grades, *(packet.rater for packet in gold.packets)}


def _refuse_case_variants(raters: Sequence[str], existing: set[str]) -> None:
    """One person under two names would count twice in gold, and agree with themselves in the ceiling."""
    spellings = {name.casefold(): name for name in sorted(existing)}
    for rater in raters:
        if rater not in existing and (first := spellings.setdefault(rater.casefold(), rater)) != rater:
            raise InputError(f'There is already a rater "{first}". Write that, or give "{rater}" a distinct name.')


def _item_codes(task: Task, gold: Gold, rater: str) -> dict[str, ItemCode]:
    ungraded = shuffled(task.texts.keys() - gold.grades.get(rater, {}).keys(), "packet", task.id, rater)
    return {f"c{secrets.token_hex(6)}": ItemCode(item, digest(task.texts[item])) for item in ungraded}


def _page(packet: Packet, parts: Sequence[tuple[Task, dict[str, ItemCode]]], rubric: str) -> bytes:
    content = {
        "rater": packet.rater,
        "scale": packet.scale,
        "tasks": [
            {
                "prompt": _prompt(task),
                "rubric": task.rubric or rubric,
                "items": [{"code": code, "text": task.texts[item_code.item]} for code, item_code in codes.items()],
            }
            for task, codes in parts
        ],
    }
    envelope = {
        "id": packet.id,
        "iterations": ITERATIONS,
        "data": encrypt(content, packet.passphrase, packet.id),
        "returnAs": {"format": RETURN_FORMAT, "version": RETURN_VERSION, "packet": packet.id},
        "suffix": RETURN_SUFFIX,
    }
    return _TEMPLATES.get_template("packet.html").render(envelope=envelope).encode()


def _spreadsheet(packet: Packet, parts: Sequence[tuple[Task, dict[str, ItemCode]]], rubric: str) -> bytes:
    widths = {"code": 16, "question": 40, "answer": 80, "grade": 8, "flaw": 8, "comment": 40}
    has_rubrics = any(task.rubric or rubric for task, _ in parts)
    rows = []
    for task, codes in parts:
        for number, (code, item_code) in enumerate(codes.items()):
            row = [code, _prompt(task), task.texts[item_code.item]]
            # Only beside a task's first answer, as it would make every row tall.
            rows.append([*row, "", "", "", task.rubric or rubric] if has_rubrics and number == 0 else row)
    low, high = packet.scale
    title = f"For {packet.rater}. Grade from {low} (worst) to {high} (best). Put yes under flaw if one sinks the idea."
    if has_rubrics:
        return to_xlsx(widths | {"rubric": 80}, rows, title=f"{title} The last column says how to grade each question.")
    return to_xlsx(widths, rows, title=title)


def _prompt(task: Task) -> str:
    """Raters get the wording that says best what was meant."""
    return task.corrected_prompt or task.prompt
