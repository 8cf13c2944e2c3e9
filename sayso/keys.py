"""Ids, and keyed hashes that identify content without revealing it."""

import hmac
import secrets
import time

from sayso.jsondata import Json, canonical


def new_id(prefix: str) -> str:
    """Make a random id. Ids are roughly in time order, only to keep indexes compact."""
    return f"{prefix}_{time.time_ns() // 1_000_000:011x}{secrets.token_hex(6)}"


class Keyring:
    def __init__(self, secret: bytes) -> None:
        self._keyed = hmac.new(secret, digestmod="sha256")

    def digest(self, purpose: str, *parts: Json) -> str:
        keyed = self._keyed.copy()
        keyed.update(canonical([purpose, *parts]).encode())
        return keyed.hexdigest()
