"""A file's bytes as text."""

import re
from pathlib import Path

import chardet

from judgementbench.core.errors import InputError, warn

MAX_BYTES = 200 * 2**20

# With more single-byte encodings to choose from, short Western files are misread.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949"),
)
_AROUND_A_GUESSED_LETTER = re.compile(r"(?:\w{1,12} )?\w{0,12}[^\x00-\x7f]{1,8}\w{0,12}(?: \w{1,12})?")


def guess_encoding(data: bytes) -> str:
    guess = chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    return guess["encoding"] or "utf-8"


def decode_file(path: Path, encoding: str | None) -> tuple[str, str]:
    """A text file's content, and the encoding that it was read in."""
    refuse_if_large(path, path.stat().st_size)
    data = path.read_bytes()
    used = encoding or guess_encoding(data)
    try:
        text = data.decode(used).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise InputError(f'{path} cannot be read as "{used}". Check --encoding, or save it as UTF-8.') from None
    # Only the user can tell whether a guess is right, so the warning quotes a few words.
    if not encoding and not used.startswith("utf") and (sample := _first_guessed_words(text)):
        warn(
            f'{path} is not valid UTF-8, and was read as {used}, which gives "{sample}". If that is garbled, '
            "save it as UTF-8 or name its encoding with --encoding, and read it in again."
        )
    return text, used


def _first_guessed_words(text: str) -> str | None:
    first = re.search(r"[^\x00-\x7f]", text)
    if first is None:
        return None
    words = _AROUND_A_GUESSED_LETTER.search(text, max(0, first.start() - 25))
    return words[0] if words else None


def refuse_if_large(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB. Split it into several files.")
