"""The encryption of a packet and of what comes back: AES-256-GCM under PBKDF2, as WebCrypto does it in the page."""

import base64
import json
import re
import secrets
from typing import Any

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.pbkdf2 import PBKDF2HMAC

ITERATIONS = 200_000

_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"
_NONCE_BYTES = 12


def new_passphrase() -> str:
    """99 bits, in characters that are not mistaken for one another."""
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(5))


def encrypt(value: object, passphrase: str, salt: str) -> str:
    nonce = secrets.token_bytes(_NONCE_BYTES)
    ciphertext = _key(passphrase, salt).encrypt(nonce, json.dumps(value).encode(), None)
    return base64.b64encode(nonce + ciphertext).decode()


def decrypt(encrypted: str, passphrase: str, salt: str) -> Any:
    data = base64.b64decode(encrypted)
    return json.loads(_key(passphrase, salt).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None))


def _key(passphrase: str, salt: str) -> AESGCM:
    letters = re.sub(r"[^a-z0-9]", "", passphrase.lower())
    return AESGCM(PBKDF2HMAC(SHA256(), 32, salt.encode(), ITERATIONS).derive(letters.encode()))
