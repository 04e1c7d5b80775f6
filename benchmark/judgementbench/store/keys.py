"""Keys and access: the user's identity, the workspace's members, and the access that each file needs.

The access that a file needs is told from its path, so it is known without opening the file.
"""

from __future__ import annotations

import codecs
import os
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

import platformdirs
import pyrage
import tomli_w
from filelock import FileLock
from pydantic import Field, field_validator

from judgementbench.core.config import Section, read_toml, validate
from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.files import write_files
from judgementbench.core.records import Part, Split

KEYS_FILE = "keys.toml"
PARTS: tuple[Part, ...] = ("tasks", "gold", "holdout")
BUNDLE_FOLDERS = ("tasks", "gold", "runs")
CACHE = "runs/cache"
STUDY_FOLDER = "runs/studies"
RELEASE_FOLDER = "runs/releases"
LESSON_FOLDER = "runs/lessons"
TASKS_ONLY_CACHE = f"{CACHE}/tasks-only"
"""The cache for keys without gold access. The rest of the cache is worked out from replies to lessons too."""
GOLD_SUFFIX = "-gold.age"
"""Ends the name of a journal file about calls that show grades."""
UNFINISHED_FLAG = "keys.unfinished"
"""A release that had no transactions left this file if it was interrupted while it changed access."""
_APPEND_ONLY = (
    "journal",
    "batches",
    "exports",
    "looks",
    "numbers",
    "releases",
    "lessons",
    "scaffolds",
    "names",
    "caps",
    "races",
)


def marker_path(root: Path, stem: str) -> Path:
    """Returns the path of the empty file that says a task is held out, to those who cannot open the task."""
    return root / "tasks" / f"{stem}.holdout"


def has_holdout(root: Path) -> bool:
    return any((root / "tasks").glob("*.holdout"))


def needs(root: Path, bundle: Path, split: Split | None = None) -> set[Part]:
    """Returns the parts of access that a bundle needs. `split` is that of its task, if that is about to change."""
    parts: set[Part] = {"tasks"}
    if _needs_gold(root, bundle):
        parts.add("gold")
    if split == "holdout" or (split is None and marker_path(root, stem_of(root, bundle)).exists()):
        parts.add("holdout")
    return parts


def _needs_gold(root: Path, bundle: Path) -> bool:
    match _place(root, bundle):
        case ("gold", *_) | ("runs", "studies" | "lessons", _):
            return True
        case ("runs", "journal", _, name):
            return name.endswith(GOLD_SUFFIX)
        case ("runs", "cache", *_):
            return not bundle.is_relative_to(root / TASKS_ONLY_CACHE)
    return False


def stem_of(root: Path, bundle: Path) -> str:
    """Returns the file stem of the task that a bundle is about, if it is about one."""
    match _place(root, bundle):
        case ("gold", stem, _) | ("runs", "journal", stem, _) | ("runs", "releases", _, "cells", stem, _):
            return stem
        case ("tasks" | "gold", _) | ("runs", "recorded" | "cache", *_) | ("runs", "releases", _, "tasks", _):
            return bundle.stem
    return ""


def is_append_only(root: Path, bundle: Path) -> bool:
    """Returns whether a bundle is of a kind whose content never changes, so that any two copies hold the same."""
    match _place(root, bundle):
        case ("gold", _, _):
            return True
        case ("runs", folder, *_):
            return folder in _APPEND_ONLY
    return False


def bundle_paths(root: Path) -> list[Path]:
    """Returns every bundle but those of the cache, which is deleted and not sealed again when access changes."""
    paths = (path for folder in BUNDLE_FOLDERS for path in (root / folder).rglob("[!.]*.age"))
    return sorted(path for path in paths if not path.is_relative_to(root / CACHE))


def cache_paths(root: Path) -> list[Path]:
    return list((root / CACHE).rglob("*.age"))


def _place(root: Path, bundle: Path) -> tuple[str, ...]:
    return bundle.parts[len(root.parts) :]


def identity_path() -> Path:
    named = os.environ.get("JB_IDENTITY")
    return Path(named).expanduser() if named else platformdirs.user_config_path("judgementbench") / "identity.txt"


@dataclass(frozen=True)
class Identity:
    """The secret keys in an age identity file, or an SSH private key."""

    path: Path
    secrets: list[Any] = field(repr=False)
    public_keys: list[str]

    @classmethod
    def load(cls, path: Path) -> Identity:
        if not path.is_file():
            raise JudgementBenchError(
                f"There is no key at {path}, so nothing sealed can be opened. Restore that file from "
                "your backup, or set JB_IDENTITY to where it is."
            )
        if "OPENSSH PRIVATE KEY" in (text := _key_text(path)):
            return cls._from_ssh(path, text.encode())
        lines = [line.strip() for line in text.splitlines()]
        try:
            secrets = [pyrage.x25519.Identity.from_str(line) for line in lines if line and line[0] != "#"]
        except pyrage.IdentityError:
            secrets = []
        if not secrets:
            raise JudgementBenchError(
                f"{path} is not an age identity file, which holds a line starting AGE-SECRET-KEY-1. "
                "Restore it from your backup, or set JB_IDENTITY to the right file."
            )
        return cls(path, secrets, [str(secret.to_public()) for secret in secrets])

    @classmethod
    def _from_ssh(cls, path: Path, content: bytes) -> Identity:
        from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_ssh_private_key

        try:
            secret = pyrage.ssh.Identity.from_buffer(content)
            public = load_ssh_private_key(content, None).public_key()
        except (pyrage.IdentityError, ValueError, TypeError):
            raise JudgementBenchError(
                f"{path} cannot be used: an SSH key must be ed25519 or RSA, with no passphrase. Set JB_IDENTITY to "
                "another file; `jb init` makes an age key there if it does not exist."
            ) from None
        return cls(path, [secret], [public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()])


def create_identity(path: Path) -> bool:
    """Makes a key that only its owner can read, unless the file exists. Returns whether one was made."""
    if path.exists():
        return False
    with FileLock(path.with_name(f".{path.name}.lock")):
        if path.exists():
            return False
        secret = pyrage.x25519.Identity.generate()
        write_files({path: f"# public key: {secret.to_public()}\n{secret}\n".encode()}, mode=0o600)
        return True


def read_public_key(given: str) -> str:
    """Returns an age or SSH public key without its comment, given as itself or as a file that holds it."""
    is_key = given.startswith(("age1", "ssh-", "AGE-SECRET")) or not Path(given).is_file()
    words = (given if is_key else _key_text(Path(given))).split()
    key = " ".join(words[: 2 if words and words[0].startswith("ssh-") else 1])
    try:
        recipient_of(key)
    except ValueError as error:
        raise InputError(f"That is {error}, nor a file that holds one. Never share a secret key.") from None
    return key


def _key_text(path: Path) -> str:
    """Returns a key file's text. It may be UTF-16, which Windows PowerShell writes for `age-keygen > key.txt`."""
    is_wide = path.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return path.read_text(encoding="utf-16" if is_wide else "utf-8-sig", errors="replace")


@cache
def recipient_of(public_key: str) -> Any:
    try:
        return (pyrage.ssh if public_key.startswith("ssh-") else pyrage.x25519).Recipient.from_str(public_key)
    except pyrage.RecipientError:
        raise ValueError("not a public key, which starts with age1, ssh-ed25519 or ssh-rsa") from None


class Member(Section):
    name: str
    public_key: str
    access: tuple[Part, ...] = PARTS

    @field_validator("public_key")
    @classmethod
    def _is_a_public_key(cls, public_key: str) -> str:
        recipient_of(public_key)
        return public_key

    @property
    def recipient(self) -> Any:
        return recipient_of(self.public_key)


class KeyList(Section):
    """The public keys that bundles are sealed to."""

    version: Literal[1] = 1
    keys: tuple[Member, ...] = Field(min_length=1)

    @classmethod
    def load(cls, root: Path) -> KeyList:
        path = root / KEYS_FILE
        if not path.is_file():
            raise InputError(f"{path} is missing. Restore it from git, or run `jb init` to list your own key.")
        return validate(cls, read_toml(path), path)

    def with_access(self, parts: Set[Part]) -> list[Member]:
        return [key for key in self.keys if parts <= set(key.access)]

    def encode(self) -> bytes:
        heading = "# The public keys that this workspace is sealed to. Nothing here is secret.\n"
        return (heading + tomli_w.dumps(self.model_dump())).encode()
