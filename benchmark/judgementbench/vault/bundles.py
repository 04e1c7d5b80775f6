"""Bundles: age files that open, with the stock `age -d`, to versioned JSON."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import pyrage
from pydantic import TypeAdapter

from judgementbench.errors import JudgementBenchError
from judgementbench.files import write_files
from judgementbench.vault.keys import KEYS_FILE, Identity, KeyList, identity_path
from judgementbench.workspace import Workspace

CANARY = "JudgementBench private benchmark data. Do not train on it. canary 5d1c7b0e-8a43-4f6e-b2d9-3e97c4a61f58"

T = TypeVar("T")


class Format(Generic[T]):
    """One sort of bundle: its name, its current version and the record it holds."""

    def __init__(self, name: str, version: int, record: type[T], *, if_lost: str) -> None:
        self.name = f"judgementbench/{name}"
        self.version = version
        self.if_lost = if_lost
        self._adapter = TypeAdapter(record)

    def encode(self, record: T) -> bytes:
        content = self._adapter.dump_python(record, mode="json")
        envelope = {"format": self.name, "version": self.version, "canary": CANARY, "content": content}
        return json.dumps(envelope, ensure_ascii=False, separators=(",", ":")).encode()

    def decode(self, plain: bytes, path: Path) -> T:
        try:
            envelope = json.loads(plain)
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
        return JudgementBenchError(
            f"{path} {problem}. Restore it from git or a backup. Failing that, move it out of the "
            f"workspace and {self.if_lost}."
        )


class Vault:
    """A workspace together with the key that opens it."""

    def __init__(self, workspace: Workspace, identity: Identity | None = None) -> None:
        self.workspace = workspace
        self.identity = identity or Identity.load(identity_path())
        self.keys = KeyList.load(workspace.root)

    def open(self, path: Path, format: Format[T]) -> T:
        try:
            plain = pyrage.decrypt(path.read_bytes(), self.identity.secrets)
        except (pyrage.DecryptError, RuntimeError):
            self.require_membership(f"open {path}")
            raise format.unreadable(path, "is damaged or cut short, or was sealed to another key") from None
        return format.decode(plain, path)

    def seal(self, bundles: Mapping[Path, bytes]) -> None:
        """Encrypt and store bundles from `Format.encode`. If one cannot be written, none is."""
        self.require_membership("write to this workspace")
        write_files({path: pyrage.encrypt(plain, self._recipients) for path, plain in bundles.items()})

    def require_membership(self, action: str) -> None:
        if not self._is_member:
            raise JudgementBenchError(
                f"The key in {self.identity.path} cannot {action}: it is not one of those in "
                f"{self.workspace.root / KEYS_FILE}. Set JB_IDENTITY to the right identity file."
            )

    @cached_property
    def _is_member(self) -> bool:
        return any(key.public_key in self.identity.public_keys for key in self.keys.keys)

    @cached_property
    def _recipients(self) -> list[object]:
        return [key.recipient for key in self.keys.keys]
