"""Exported calls: the record that leads results back to their journals, and the files that a lab gets and returns.

Neither of a lab's files holds any plain text. The calls are one age file, sealed to the lab. The answers are JSON
Lines, and each line holds one result, sealed to a key that came with its call. So the lab can add to that file and see
what is done, but cannot read it.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pyrage

from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.records import Model
from judgementbench.store.journal_records import now
from judgementbench.store.keys import Identity, recipient_of
from judgementbench.store.vault import Format, RecordFolder, Vault

AGE_HEADER = b"age-encryption.org/"
ANSWER_FORMAT, ANSWER_VERSION = "judgementbench/answer", 1

Line = dict[str, Any]
"""One line of OpenAI's batch format."""


@dataclass(frozen=True)
class Export:
    id: str
    model: Model
    tasks: tuple[str, ...]
    """A request's id holds its task's place in this list."""
    by: str
    lab: str | None = None
    """The public key that it was sealed to. None if it is plain text."""
    time: datetime = field(default_factory=now)


EXPORTS = RecordFolder("runs/exports", Format("export", 1, Export, if_lost="export the calls under another model name"))


def save_export(vault: Vault, export: Export) -> None:
    vault.seal(EXPORTS.pack(vault, export, export.id))


def find_export(vault: Vault, export_id: str) -> Export | None:
    path = EXPORTS.path(vault, export_id)
    return vault.open(path, EXPORTS.format) if path.exists() else None


def load_exports(vault: Vault) -> list[Export]:
    return EXPORTS.load(vault)


def own_offline_models(vault: Vault, before: datetime | None = None) -> frozenset[str] | JudgementBenchError:
    """Returns the ids of the models whose calls have been exported, and never to a lab, or why that is unknown.

    Listing the labs' models instead would have one published if the records of its exports were lost.
    """
    try:
        exports = [export for export in load_exports(vault) if before is None or export.time < before]
    except JudgementBenchError as error:
        return error
    return frozenset(export.model.id for export in exports) - {export.model.id for export in exports if export.lab}


@dataclass(frozen=True)
class LabCall:
    line: Line = field(repr=False)
    reply_to: str | None
    """The public key to seal its result to. None for a call of a plain export."""


_CALLS = Format("calls", 1, list[LabCall], if_lost="ask for the calls again")


class ReplyKey(NamedTuple):
    secret: str
    public: str

    @classmethod
    def of(cls, secret: str | None = None) -> "ReplyKey":
        """Returns the key with this secret, or a new key if none is given."""
        identity = pyrage.x25519.Identity.from_str(secret) if secret else pyrage.x25519.Identity.generate()
        return cls(str(identity), str(identity.to_public()))


def seal_calls(calls: Iterable[LabCall], public_keys: Sequence[str], file: BinaryIO) -> None:
    """Seals calls to a file. The JSON is put together call by call, so that a large export is in memory only once."""
    plain, (opening, _, closing) = BytesIO(), json.dumps(_CALLS.encode([])).encode().partition(b"[]")
    plain.write(opening + b"[")
    for number, call in enumerate(calls):
        plain.write((b"," if number else b"") + json.dumps(vars(call)).encode())
    plain.write(b"]" + closing)
    plain.seek(0)
    try:
        pyrage.encrypt_io(plain, file, list(map(recipient_of, public_keys)))
    except pyrage.EncryptError as error:
        raise OSError(None, str(error)) from None


def open_calls(path: Path, identity: Identity) -> list[LabCall]:
    try:
        envelope = json.loads(pyrage.decrypt(path.read_bytes(), identity.secrets))
    except (pyrage.DecryptError, RuntimeError, ValueError):
        raise InputError(
            f"{path} is damaged, or was not sealed to the key in {identity.path}. Set JB_IDENTITY to the file of the "
            "key that you gave its sender."
        ) from None
    if not isinstance(envelope, dict) or envelope.get("format") != _CALLS.name:
        raise InputError(f"{path} is sealed, but is not from `jb calls export`.")
    return _CALLS.decode(envelope, path)


def seal_answer(result: Line, reply_to: str) -> Line:
    """Seals a result, and returns the fields that take the place of its line's response."""
    sealed = pyrage.encrypt(json.dumps(result).encode(), [recipient_of(reply_to)])
    return {"format": ANSWER_FORMAT, "version": ANSWER_VERSION, "sealed": b64encode(sealed).decode()}


def open_answer(sealed: str, secret: str) -> Any:
    """Returns the result in a sealed answer. Raises ValueError if it is damaged, or is for another key."""
    try:
        return json.loads(pyrage.decrypt(b64decode(sealed), [pyrage.x25519.Identity.from_str(secret)]))
    except (pyrage.DecryptError, RuntimeError, ValueError, RecursionError):
        raise ValueError("it is damaged, and cannot be opened") from None
