"""Somebody else, with a key of their own."""

import os
from contextlib import contextmanager, suppress
from unittest.mock import patch

import pyrage
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from judgementbench.store.keys import Identity
from judgementbench.store.task_names import task_stem


class Person:
    def __init__(self, path, ssh=False):
        self.path = path
        if ssh:
            secret = Ed25519PrivateKey.generate()
            path.write_bytes(secret.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
            self.public = path.with_suffix(".pub")
            self.public.write_bytes(
                secret.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH) + b" a@b\n"
            )
        else:
            secret = pyrage.x25519.Identity.generate()
            path.write_text(str(secret))
            self.public = str(secret.to_public())

    @contextmanager
    def at_the_keyboard(self):
        with patch.dict(os.environ, JB_IDENTITY=str(self.path)):
            yield

    def opens(self, space):
        """By the cipher alone, whatever the program would allow. Versions and name keys are about no task."""
        opened, tasks = set(), {task_stem(space.vault, f"t{number}"): f"t{number}" for number in range(1, 10)}
        for path in self._decrypted(space):
            parts = path.relative_to(space.root).with_suffix("").parts
            task = next((tasks[part] for part in parts if part in tasks), parts[-1])
            if not {"scaffolds", "names"} & {*parts}:
                opened.add(f"{parts[0]}/{task}")
        return opened

    def reads(self, space):
        """The text of each of those files."""
        return list(self._decrypted(space).values())

    def _decrypted(self, space):
        secrets, texts = Identity.load(self.path).secrets, {}
        for path in space.root.rglob("*.age"):
            with suppress(pyrage.DecryptError):
                texts[path] = pyrage.decrypt(path.read_bytes(), secrets).decode()
        return texts
