"""Tokens and links are random, so a plain digest is enough to keep them by."""

import hashlib
import secrets


def new_secret(prefix: str = "") -> tuple[str, str]:
    """A secret and its digest."""
    secret = prefix + secrets.token_urlsafe(32)
    return secret, digest_of(secret)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
