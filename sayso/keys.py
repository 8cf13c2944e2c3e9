"""Ids, and keyed hashes that identify content without revealing it."""

import hmac
import os
import secrets
import time

from sayso.jsondata import Json, canonical

# Each request to the system hands the interpreter to another thread, so randomness is drawn in bulk.
_spare_tokens: list[str] = []
os.register_at_fork(after_in_child=_spare_tokens.clear)


def new_token() -> str:
    """Return 128 secure random bits, in hexadecimal."""
    try:
        return _spare_tokens.pop()
    except IndexError:
        _spare_tokens.extend(secrets.token_bytes(4096).hex(" ", 16).split())
        return new_token()


def new_id(prefix: str) -> str:
    """Make a random id. Ids are roughly in time order, only to keep indexes compact."""
    return f"{prefix}_{time.time_ns() // 1_000_000:011x}{new_token()[:12]}"


class Keyring:
    def __init__(self, secret: bytes) -> None:
        self._keyed = hmac.new(secret, digestmod="sha256")

    def digest(self, purpose: str, *parts: Json) -> str:
        keyed = self._keyed.copy()
        keyed.update(canonical([purpose, *parts]).encode())
        return keyed.hexdigest()

    def request_key(self, person: str | None, given: str) -> str:
        """Return what is stored for the key that makes a repeat of this person's question start no run."""
        return self.digest("request key", person, given)
