"""What a rater sends back, as rows of grades."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag

from judgementbench import tables
from judgementbench.core.errors import InputError
from judgementbench.core.hashing import digest
from judgementbench.core.records import Task
from judgementbench.core.text import encodable
from judgementbench.grading.cipher import decrypt
from judgementbench.grading.packets import RETURN_FORMAT, RETURN_SUFFIX, RETURN_VERSION
from judgementbench.store import Vault
from judgementbench.store.gold import Packet, load_gold
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.tables import ReadOptions, Row, Sheet
from judgementbench.tables.decoding import decode_file
from judgementbench.tables.grid import SUFFIXES

Sent = Sequence[tuple[Task, Packet]]


def read_with_returns(vault: Vault, paths: Iterable[Path], options: ReadOptions) -> list[Sheet]:
    """As `tables.read_paths`, but with raters' files and spreadsheets turned into grades."""
    returns, others = [], []
    for path in paths:
        if path.suffix.lower() in (".html", ".htm"):
            raise InputError(
                f'{path} is a page, and a packet\'s page holds no grades. Ask the rater to press "Save grades to send" '
                f"in it, and to send the {RETURN_SUFFIX} file."
            )
        inside = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
        # A mail program or a phone may add an ending of its own.
        found = [file for file in inside if RETURN_SUFFIX in file.suffixes]
        returns += found
        others += [path] if not found or any(file.suffix.lower() in SUFFIXES for file in {*inside} - {*found}) else []
    tasks = load_tasks(vault, EVERY_TASK)
    sheets = tables.read_paths(others, options, [task.id for task in tasks])
    if not returns and not any(tables.RETURNED in sheet.tables for sheet in sheets):
        return sheets
    sent = [(task, packet) for task in tasks for packet in load_gold(vault, task.id).packets]
    sheets += [_opened(path, sent) for path in returns]
    return [_as_grades(sheet, sent) if tables.RETURNED in sheet.tables else sheet for sheet in sheets]


def _opened(path: Path, sent: Sent) -> Sheet:
    try:
        file = json.loads(decode_file(path, None)[0])
        if file["format"] != RETURN_FORMAT or file["version"] > RETURN_VERSION:
            raise ValueError
        packet = next((packet for _, packet in sent if packet.id == file["packet"]), None)
        if packet is None:
            raise InputError(f"{path} answers a packet that was not made in this workspace, or not for your tasks.")
        marks = decrypt(file["data"], packet.passphrase, packet.id)
        rows = [Row(str(path), 0, {"code": code, **_cells(mark)}) for code, mark in marks.items()]
    except (ValueError, LookupError, TypeError, AttributeError, InvalidTag):
        raise InputError(f"{path} is damaged. Ask the rater to save their grades again from the packet.") from None
    return Sheet(str(path), (tables.RETURNED,), rows)


def _cells(mark: dict[str, Any]) -> dict[str, Any]:
    grade, comment = mark.get("grade"), mark.get("comment", "").strip()
    return {
        "grade": None if grade is None else float(grade),
        "flaw": mark.get("flaw"),
        "comment": encodable(comment) or None,
    }


def _as_grades(sheet: Sheet, sent: Sent) -> Sheet:
    by_code = {code: (task, packet, slip) for task, packet in sent for code, slip in packet.slips.items()}
    rows, outdated = [], 0
    for row in sheet.rows:
        if row["code"] not in by_code:
            raise row.error("its code is from no packet of this workspace. The code column must be left as it was.")
        task, packet, slip = by_code[row["code"]]
        low, high = packet.scale
        if all(digest(wording.texts.get(slip.item)) != slip.text_digest for wording in task.wordings):
            outdated += 1
        elif row["grade"] is not None and not low <= row["grade"] <= high:
            raise row.error(f"grade {row['grade']:g} is outside the packet's scale, {low} to {high}.")
        else:
            # What a rater left blank withdraws nothing.
            given = {
                name: value for name, value in row.pick(["grade", *tables.GRADES.optional]).items() if value is not None
            }
            if given:
                rows.append(
                    Row(row.source, row.number, {"task": task.id, "item": slip.item, "rater": packet.rater} | given)
                )
    notes = [f"from {rater}" for rater in sorted({row["rater"] for row in rows})]
    notes += [f"left out {outdated} whose item has since been reworded or dropped"] if outdated else []
    return Sheet(sheet.source, (tables.GRADES,), rows, tuple(notes))
