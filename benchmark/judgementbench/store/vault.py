"""The vault, which opens and seals bundles: age files that open, with the stock `age -d`, to versioned JSON."""

import json
import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyrage
from pydantic import JsonValue, TypeAdapter

from judgementbench.core.config import Config
from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.files import write_files
from judgementbench.core.hashing import digest
from judgementbench.core.records import Entry, Part, Split
from judgementbench.core.workspace import Workspace
from judgementbench.store.keys import KEYS_FILE, Identity, KeyList, Member, identity_path, needs

CANARY = "JudgementBench private benchmark data. Do not train on it. canary 5d1c7b0e-8a43-4f6e-b2d9-3e97c4a61f58"

ARMOR_BEGIN = b"-----BEGIN AGE ENCRYPTED FILE-----"
"""Starts an age file that is in its text form, as a migrated one may be."""

T = TypeVar("T")

Envelope = dict[str, Any]
"""A bundle's JSON: its format and version, the canary, its content, and once sealed its recipients."""


class Format(Generic[T]):
    """One sort of bundle: its name, its current version and the record it holds."""

    def __init__(self, name: str, version: int, record: type[T], *, if_lost: str) -> None:
        self.name = f"judgementbench/{name}"
        self.version = version
        self.if_lost = if_lost
        self._record = record

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        """The converter of its record, which is built on first use, as most commands open few formats."""
        return TypeAdapter(self._record)

    def encode(self, record: T) -> Envelope:
        content = self._adapter.dump_python(record, mode="json")
        return {"format": self.name, "version": self.version, "canary": CANARY, "content": content}

    def decode(self, envelope: Envelope, path: Path) -> T:
        try:
            if envelope["format"] != self.name or envelope["canary"] != CANARY:
                raise ValueError
            if envelope["version"] > self.version:
                raise JudgementBenchError(
                    f"{path} is in format version {envelope['version']}, and this JudgementBench reads "
                    f"up to version {self.version}. Upgrade JudgementBench."
                )
            return self._adapter.validate_python(envelope["content"])
        except (ValueError, LookupError, TypeError, RecursionError):
            raise self.unreadable(path, f"does not hold a {self.name} bundle") from None

    def unreadable(self, path: Path, problem: str) -> JudgementBenchError:
        return _unreadable(path, problem, self.if_lost)


@dataclass(frozen=True)
class Release:
    """A named, frozen state of the benchmark. `releases.py` stores it."""

    id: str
    name: str
    time: datetime
    by: str
    previous: str | None
    """The id of the latest release when it was made."""
    version: str
    """The benchmark version that a publication of its dev tasks has."""
    splits: dict[str, Split]
    """Each task's split."""
    entries: tuple[Entry, ...]
    """The entries that had scores."""
    settings: dict[str, JsonValue] = field(repr=False)
    """`judgementbench.toml`. Its `models` are those that had been run, whether or not the file named them."""
    scaffolds: dict[str, str] = field(repr=False)
    """The text of each file."""
    lessons: dict[str, str] = field(default_factory=dict)
    """By name, the id of each lesson. Version 1 has none."""


@dataclass(frozen=True)
class CacheMemory:
    """A stand-in for the cache on disk, in a process that stays open. It outlasts any one vault."""

    files: dict[Path, Any] = field(default_factory=dict)
    """What each file of the cache would hold."""
    parsed: dict[tuple[str, str, str], tuple[str, list[Any]]] = field(default_factory=dict)
    """By view, task and model, the key of that part and its records."""


class Vault:
    """A workspace together with the key that opens it."""

    def __init__(
        self, workspace: Workspace, identity: Identity | None = None, memory: CacheMemory | None = None
    ) -> None:
        self.workspace = workspace
        self.memory = memory
        self.release: Release | None = None
        """If it is set, tasks, gold, scaffolds, lessons and cells are read as they stood at this release."""
        self.live = self
        """The workspace as it is now, even if this vault shows a release."""
        self.identity = identity or Identity.load(identity_path())
        self._listed = _version_of(workspace.root / KEYS_FILE), KeyList.load(workspace.root)

    def at_release(self, release: Release, config: Config) -> "Vault":
        """Returns a vault that shows the workspace as it stood at a release, under these settings."""
        vault = Vault(Workspace(self.workspace.root, config), self.identity)
        vault.release, vault.live = release, self.live
        return vault

    @property
    def keys(self) -> KeyList:
        """The members as they are now, so that a long run stops sealing to someone who is removed meanwhile."""
        if (version := _version_of(self.workspace.root / KEYS_FILE)) != self._listed[0]:
            self._listed = version, KeyList.load(self.workspace.root)
        return self._listed[1]

    @property
    def user(self) -> Member | None:
        own = (key for key in self.keys.keys if key.public_key in self.identity.public_keys)
        return max(own, key=lambda key: len(key.access), default=None)

    @property
    def user_name(self) -> str:
        """The user's name as a log records it: empty if the workspace does not list their key."""
        return user.name if (user := self.user) else ""

    def has(self, part: Part) -> bool:
        return (user := self.user) is not None and part in user.access

    def may_open(self, path: Path) -> bool:
        """Returns whether the user has the access that a file needs. A stranger gets True, so opening says why not."""
        return (user := self.user) is None or needs(self.workspace.root, path) <= set(user.access)

    def open(self, path: Path, format: Format[T]) -> T:
        return format.decode(self.decrypt(path, format.if_lost), path)

    def decrypt(self, path: Path, if_lost: str = "run this again", *, sealed: bytes | None = None) -> Envelope:
        """Returns a bundle's JSON. `sealed` is the file's content, if it is not to be read from the disk."""
        try:
            plain = pyrage.decrypt(path.read_bytes() if sealed is None else sealed, self.identity.secrets)
        except (pyrage.DecryptError, RuntimeError):
            self.require(needs(self.workspace.root, path), f"open {path}")
            problem = "is damaged or cut short, or predates your key (which `jb key reseal` by another member fixes)"
            raise _unreadable(path, problem, if_lost) from None
        with suppress(ValueError, RecursionError):
            if isinstance(envelope := json.loads(plain), dict):
                return envelope
        raise _unreadable(path, "does not hold a bundle", if_lost)

    @staticmethod
    def encrypt(envelope: Envelope, members: Sequence[Member]) -> bytes:
        addressed = envelope | {"recipients": recipient_ids(members)}
        plain = json.dumps(addressed, ensure_ascii=False, separators=(",", ":")).encode()
        return bytes(pyrage.encrypt(plain, [member.recipient for member in members]))

    def seal(self, bundles: Mapping[Path, Envelope]) -> None:
        """Stores bundles that each stand alone. Those that belong together need a `Transaction`."""
        sealed = {}
        for path, envelope in bundles.items():
            parts = needs(self.workspace.root, path)
            self.require(parts, f"write {path}")
            sealed[path] = self.encrypt(envelope, self.keys.with_access(parts))
        write_files(sealed)

    def require(self, parts: Iterable[Part], action: str) -> None:
        user, refusal = self.user, f"The key in {self.identity.path} cannot {action}"
        if user is None:
            raise JudgementBenchError(
                f"{refusal}: it is not in {self.workspace.root / KEYS_FILE}. Set JB_IDENTITY to the right identity "
                f"file, or ask a member to run: jb key add NAME '{self.identity.public_keys[0]}'"
            )
        if lacking := sorted(set(parts) - set(user.access)):
            raise JudgementBenchError(
                f'{refusal}: "{user.name}" has no {" or ".join(lacking)} access. A member with full access can give '
                "it with `jb key add`."
            )


@dataclass(frozen=True)
class RecordFolder(Generic[T]):
    """A folder of bundles of one format. Each record has a file of its own, so that two clones' work merges in git."""

    folder: str
    format: Format[T]
    pattern: str = "[!.]*"
    """Matches its files, less their suffix. Hidden ones are left by interrupted writes, or by other programs."""

    def path(self, vault: Vault, name: str) -> Path:
        return vault.workspace.root / self.folder / f"{name}.age"

    def paths(self, vault: Vault, pattern: str | None = None) -> list[Path]:
        return sorted((vault.workspace.root / self.folder).glob(f"{pattern or self.pattern}.age"))

    def load(self, vault: Vault, pattern: str | None = None) -> list[T]:
        return [vault.open(path, self.format) for path in self.paths(vault, pattern)]

    def pack(self, vault: Vault, record: T, name: str | None = None) -> dict[Path, Envelope]:
        """Returns what to seal to store a record. Its file's name is random unless one is given."""
        return {self.path(vault, name or secrets.token_hex(8)): self.format.encode(record)}


def recipient_ids(members: Sequence[Member]) -> list[str]:
    return sorted(digest(member.public_key)[:12] for member in members)


def _version_of(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        return (status := path.stat()).st_mtime_ns, status.st_ino
    return None


def _unreadable(path: Path, problem: str, if_lost: str) -> JudgementBenchError:
    return JudgementBenchError(
        f"{path} {problem}. Restore it from git or a backup. Failing that, move it out of the workspace and {if_lost}."
    )
