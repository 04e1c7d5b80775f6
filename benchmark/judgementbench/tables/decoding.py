"""A file's bytes as text."""

from pathlib import Path

import chardet

from judgementbench.core.errors import InputError

MAX_BYTES = 200 * 2**20

# With more single-byte encodings to choose from, short Western files are misread.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949"),
)


def guess_encoding(data: bytes) -> str:
    guess = chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    return guess["encoding"] or "utf-8"


def decode_file(path: Path, encoding: str | None) -> tuple[str, str]:
    """A text file's content, and the encoding that it was read in."""
    refuse_if_large(path, path.stat().st_size)
    data = path.read_bytes()
    used = encoding or guess_encoding(data)
    try:
        return data.decode(used).removeprefix("\ufeff"), used
    except (UnicodeError, LookupError):
        raise InputError(f'{path} cannot be read as "{used}". Check --encoding, or save it as UTF-8.') from None


def refuse_if_large(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB. Split it into several files.")
