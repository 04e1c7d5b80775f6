"""The `.jbgrades` file that a packet's page saves.

Version 2 gives each grade, flaw mark and comment with the time of its last edit, and null for one that was removed.
Version 1 has no times, so nothing in it says whether a blank was ever filled.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag

from judgementbench import tables
from judgementbench.core.errors import InputError
from judgementbench.core.text import encodable
from judgementbench.grading.cipher import decrypt
from judgementbench.store.gold.records import Kind, Value
from judgementbench.tables import Row, Sheet
from judgementbench.tables.decoding import decode_file

SAVE_FORMAT, SAVE_VERSION, SAVE_SUFFIX = "judgementbench/grades", 2, ".jbgrades"
COLUMNS: tuple[Kind, ...] = ("grade", "flaw", "comment")
TIMES = "times"
"""The cell of a save's row that holds the time of each of its values, by column."""


def read_save(path: Path, passphrases: Mapping[str, str]) -> Sheet:
    """A row for each code, as in a rater's spreadsheet. `passphrases` are by the packet's id."""
    try:
        file = json.loads(decode_file(path, None)[0])
        if file["format"] != SAVE_FORMAT:
            raise ValueError
        if file["version"] > SAVE_VERSION:
            raise InputError(f"{path} answers a packet that a later JudgementBench made. Upgrade JudgementBench.")
        if file["packet"] not in passphrases:
            raise InputError(f"{path} answers a packet that was not made in this workspace, or not for your tasks.")
        content = decrypt(file["data"], passphrases[file["packet"]], file["packet"])
        cells = _untimed_cells(content) if file["version"] == 1 else _timed_cells(content["edits"])
    except (ValueError, LookupError, TypeError, AttributeError, InvalidTag):
        raise InputError(f"{path} is damaged. Ask the rater to save their grades again from the packet.") from None
    return Sheet(str(path), (tables.RETURNED,), [Row(str(path), 0, {"code": code} | cells[code]) for code in cells])


def _untimed_cells(by_code: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {code: {column: _value(column, given.get(column)) for column in COLUMNS} for code, given in by_code.items()}


def _timed_cells(edits: Iterable[Any]) -> dict[str, dict[str, Any]]:
    by_code: dict[str, dict[str, Any]] = {}
    for edit in edits:
        cells = by_code.setdefault(edit["code"], dict.fromkeys(COLUMNS) | {TIMES: {}})
        cells[edit["column"]] = _value(edit["column"], edit["value"])
        cells[TIMES][edit["column"]] = int(edit["time"])
    return by_code


def _value(column: Kind, given: Any) -> Value:
    if given is None:
        return None
    if column == "comment":
        return encodable(given.strip()) or None
    return float(given) if column == "grade" else bool(given)
