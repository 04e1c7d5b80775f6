"""Reads the saves and spreadsheets that raters send back, as rows of grades.

A save is the `.jbgrades` file that a packet's page writes. Version 2 gives each grade, flaw mark and comment with the
time of its last edit, and null for one that was removed. Version 1 has no times, so nothing in it says whether a blank
was ever filled. Packets and saves are encrypted with AES-256-GCM under PBKDF2, as WebCrypto does it in the page.
"""

import base64
import json
import re
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.pbkdf2 import PBKDF2HMAC

from judgementbench.core.arguments import DataFrame
from judgementbench.core.errors import InputError
from judgementbench.core.hashing import digest
from judgementbench.core.phrases import counted
from judgementbench.core.records import Task
from judgementbench.core.text import encodable
from judgementbench.store.gold import Packet
from judgementbench.store.gold_log import GoldLog, load_log
from judgementbench.store.gold_records import Key, Kind, Value, values_of
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.store.vault import Vault
from judgementbench.tables.columns import GRADES, RETURNED, Known, ReadOptions
from judgementbench.tables.delimited import decode_file
from judgementbench.tables.file_formats import SUFFIXES
from judgementbench.tables.sheets import Row, Sheet, read_paths

ITERATIONS = 200_000

_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"
_NONCE_BYTES = 12

SAVE_FORMAT, SAVE_VERSION, SAVE_SUFFIX = "judgementbench/grades", 2, ".jbgrades"
COLUMNS: tuple[Kind, ...] = ("grade", "flaw", "comment")
TIMES = "times"
"""The cell of a save's row that holds the time of each of its values, by column."""

Sent = Sequence[tuple[Task, Packet]]
Values = Mapping[str, Mapping[Key, Value]]
GivenAt = dict[str, dict[Key, int]]
"""By task, when raters gave the values that come from their saves."""


def new_passphrase() -> str:
    """Returns a passphrase of 99 bits, in characters that are not mistaken for one another."""
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(5))


def encrypt(value: object, passphrase: str, salt: str) -> str:
    nonce = secrets.token_bytes(_NONCE_BYTES)
    ciphertext = _key(passphrase, salt).encrypt(nonce, json.dumps(value).encode(), None)
    return base64.b64encode(nonce + ciphertext).decode()


def decrypt(encrypted: str, passphrase: str, salt: str) -> Any:
    data = base64.b64decode(encrypted)
    return json.loads(_key(passphrase, salt).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None))


def _key(passphrase: str, salt: str) -> AESGCM:
    letters = re.sub(r"[^a-z0-9]", "", passphrase.lower())
    return AESGCM(PBKDF2HMAC(SHA256(), 32, salt.encode(), ITERATIONS).derive(letters.encode()))


def read_save(path: Path, passphrases: Mapping[str, str]) -> Sheet:
    """Returns a save with a row for each code, as in a rater's spreadsheet. `passphrases` are by the packet's id."""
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
    return Sheet(str(path), (RETURNED,), [Row(str(path), 0, {"code": code} | cells[code]) for code in cells])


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


def read_with_returns(
    vault: Vault,
    paths: Sequence[Path | DataFrame],
    options: ReadOptions,
    confirm_raters: Callable[[Sequence[str]], object],
) -> tuple[list[Sheet], GivenAt]:
    """Reads paths as `read_paths` does, but with raters' saves and spreadsheets turned into grades."""
    saves, others = _split_off_saves(path for path in paths if isinstance(path, Path))
    frames = [frame for frame in paths if not isinstance(frame, Path)]
    tasks = load_tasks(vault, EVERY_TASK)
    log_of = cache(partial(load_log, vault))

    def raters() -> set[str]:
        golds = (log_of(task.id).as_given for task in tasks)
        return {rater for gold in golds for rater in gold.raters} if vault.has("gold") else set()

    sheets = read_paths([*others, *frames], options, Known(tasks, cache(raters), confirm_raters))
    if not saves and not any(RETURNED in sheet.tables for sheet in sheets):
        return sheets, {}
    logs = {task.id: log_of(task.id) for task in tasks}
    sent = [(task, packet) for task in tasks for packet in logs[task.id].gold.packets]
    passphrases = {packet.id: packet.passphrase for _, packet in sent}
    sheets += [read_save(path, passphrases) for path in saves]
    return _current_edits([_as_grades(sheet, sent) if RETURNED in sheet.tables else sheet for sheet in sheets], logs)


def _split_off_saves(paths: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    saves, others = [], []
    for path in paths:
        if path.suffix.lower() in (".html", ".htm"):
            raise InputError(
                f"{path} is a page, and a packet's page holds no grades. Ask the rater to press Save in it, and to "
                f"send the {SAVE_SUFFIX} file."
            )
        inside = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
        # A mail program or a phone may add an ending of its own.
        found = [file for file in inside if SAVE_SUFFIX in file.suffixes]
        saves += found
        others += [path] if not found or any(file.suffix.lower() in SUFFIXES for file in {*inside} - {*found}) else []
    return saves, others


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
            # A blank withdraws a value only if a save says when the rater removed it.
            times = row.cells.get(TIMES, {})
            if given := {
                name: value for name, value in row.pick(COLUMNS).items() if value is not None or name in times
            }:
                about = {"task": task.id, "item": slip.item, "rater": packet.rater}
                rows.append(Row(row.source, row.number, about | given | {TIMES: times}))
    notes = [f"from {rater}" for rater in sorted({row["rater"] for row in rows})]
    notes += [f"left out {outdated} whose item has since been reworded or dropped"] if outdated else []
    return Sheet(sheet.source, (GRADES,), rows, tuple(notes))


def _current_edits(sheets: Sequence[Sheet], logs: Mapping[str, GoldLog]) -> tuple[list[Sheet], GivenAt]:
    """Returns the sheets without the edits that were replaced since, as each save holds all of a rater's work."""
    edits = [(row, key, time) for sheet in sheets for row in sheet.rows for key, time in _times(row).items()]
    stored = {task: values_of(logs[task].as_given) for task in {row["task"] for row, _, _ in edits}}
    current = {task: dict(values) for task, values in stored.items()}
    given_at: GivenAt = {task: {} for task in stored}
    for row, key, time in sorted(edits, key=lambda edit: edit[2]):
        task = row["task"]
        imported_at = logs[task].given_at.get(key, 0)
        # An edit that was imported before leaves the owner's correction alone, but offers again what was withdrawn.
        if time > imported_at or (time == imported_at and key not in stored[task]):
            current[task][key], given_at[task][key] = row[key.kind], time
    return [_with_only(current, sheet, stored) if any(map(_times, sheet.rows)) else sheet for sheet in sheets], given_at


def _with_only(current: Values, sheet: Sheet, stored: Values) -> Sheet:
    rows, notes = [], Counter[str]()
    for row in sheet.rows:
        task, cells = row["task"], dict(row.cells)
        for key in _times(row):
            value, is_stored = row[key.kind], key in stored[task]
            if value != current[task].get(key):
                del cells[key.kind]
                notes["left out {} that a newer save or a correction replaced"] += 1
            elif value is None and is_stored:
                notes["withdraws {} that the rater removed"] += 1
        rows.append(replace(row, cells=cells))
    told = (note.format(counted(count, "value")) for note, count in notes.items())
    return replace(sheet, rows=rows, notes=(*sheet.notes, *told))


def _times(row: Row) -> dict[Key, int]:
    times = row.cells.get(TIMES, {})
    return {Key(column, row["rater"], row["item"]): times[column] for column in COLUMNS if column in times}
