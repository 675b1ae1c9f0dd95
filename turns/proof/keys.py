"""Ed25519 keys. Public keys and signatures are written in hexadecimal."""

import hashlib
import re
from functools import lru_cache

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

# Its first item says what kind of thing is signed, so that no signature passes for another kind's.
Statement = list[str | int]


class SigningKey:
    def __init__(self, secret: str) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(secret.encode()).digest())
        self.public = self._key.public_key().public_bytes_raw().hex()

    def sign(self, statement: Statement) -> str:
        return self._key.sign(msgspec.json.encode(statement)).hex()


@lru_cache(maxsize=1)
def signing_key(secret: str) -> SigningKey:
    return SigningKey(secret)


def public_key(text: str) -> str:
    """A public key from outside. Raises ValueError if it cannot be one."""
    if not re.fullmatch(r"[0-9a-f]{64}", key := text.strip().lower()):
        raise ValueError("a public key is 64 hexadecimal digits, as `turn-studio key` prints them")
    return key


def has_signed(public: str, statement: Statement, signature: str) -> bool:
    try:
        key, signed = bytes.fromhex(public), bytes.fromhex(signature)
        Ed25519PublicKey.from_public_bytes(key).verify(signed, msgspec.json.encode(statement))
    except InvalidSignature, TypeError, ValueError:
        return False
    return signed.hex() == signature
