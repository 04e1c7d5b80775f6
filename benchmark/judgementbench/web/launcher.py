"""Handing a browser the workbench's address, which must not be in its command line: every user can read that."""

import secrets
from contextlib import suppress
from pathlib import Path


class Launcher:
    """A page that only its owner can read, and that leads on with a ticket which works once."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"view-{secrets.token_hex(4)}.html"
        self._ticket: str | None = None

    def write(self, origin: str) -> str:
        """Returns the address to open."""
        self._ticket = secrets.token_urlsafe(24)
        page = f'<!doctype html><meta http-equiv="refresh" content="0; url={origin}/?ticket={self._ticket}">'
        self._path.parent.mkdir(exist_ok=True)
        self._path.touch(mode=0o600, exist_ok=False)
        self._path.write_text(page, encoding="utf-8")
        return self._path.resolve().as_uri()

    def redeem(self, ticket: str) -> bool:
        if is_valid := self._ticket is not None and secrets.compare_digest(ticket.encode(), self._ticket.encode()):
            self.close()
        return is_valid

    def close(self) -> None:
        self._ticket = None
        with suppress(OSError):
            self._path.unlink()
