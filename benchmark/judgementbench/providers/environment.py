"""Providers' keys, which are never stored or printed."""

from pathlib import Path

from dotenv import load_dotenv

from judgementbench.errors import InputError


def load_provider_keys(root: Path) -> None:
    """Add what `.env` holds, in the workspace and then the current folder, to what the environment lacks."""
    for path in (root / ".env", Path.cwd() / ".env"):
        try:
            load_dotenv(path, encoding="utf-8-sig")
        except ValueError:
            raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
