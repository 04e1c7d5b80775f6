"""Recognises files of calls and of results, and reads their lines.

The format is OpenAI's for batches, which `vllm run-batch` reads and writes too. `call_bodies` says what the lines mean,
and imports inspect-ai, which is slow.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from judgementbench.store.exports import Line

_HEAD_BYTES = 2**16
_OUR_ID = re.compile(r'"custom_id"\s*:\s*"jb-')
_ANY_RESULT = re.compile(r'"custom_id"\s*:.*"status_code"\s*:')
_IN_A_CALL = re.compile(r'"method"\s*:\s*"POST"')
_ONLY_IN_A_RESULT = {"response", "error", "sealed"}


def content_of(path: Path) -> Literal["calls", "results"] | None:
    """Returns whether a file holds calls, results or neither. Texts' quotes are escaped, so none passes for a field."""
    with _open(path) as file:
        head = file.read(_HEAD_BYTES)
    if not (_OUR_ID.search(head) or _ANY_RESULT.search(head)):
        return None
    # A result may echo its call, and results may have been added to the end of the calls.
    has_result = any(line and line.keys() & _ONLY_IN_A_RESULT for _, line in read_lines(path))
    return "calls" if _IN_A_CALL.search(head) and not has_result else "results"


def read_lines(path: Path) -> Iterator[tuple[int, Line | None]]:
    """Yields each line that is not blank, with its number. None stands for one that is no object with a `custom_id`."""
    with _open(path) as file:
        for number, text in enumerate(file, 1):
            # Files that were joined end to end may each bring a byte-order mark.
            if text := text.strip().lstrip("\ufeff"):
                yield number, parse_line(text)


def parse_line(text: str) -> Line | None:
    try:
        line = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return line if isinstance(line, dict) and isinstance(line.get("custom_id"), str) else None


def encode_line(line: Line) -> bytes:
    """Returns a line as ASCII, so that no reader takes a character of some text for the end of the line."""
    return json.dumps(line).encode() + b"\n"


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    return path.open(encoding=encoding, errors="replace")
