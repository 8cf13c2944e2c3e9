"""The SDK's `OAuthStore`, in the ledger and encrypted.

The SDK keeps its lock inside each value, so an atomic `compare_and_set` is all that two workers need to
spend a refresh token only once.
"""

import asyncio
import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from mcp.client.oauth import StoredTokens, StoreKey
from pydantic import BaseModel

from sayso import redaction
from sayso.config.tools import McpServer
from sayso.db import Ledger, Transaction, sign_ins
from sayso.keys import Keyring

_NONCE_BYTES = 12


class Grant(BaseModel):
    """Where an account signed in. Its tokens can be revoked from this, once the source has gone."""

    source: str
    account: str
    url: str
    """With its variables expanded."""
    server: McpServer

    @property
    def key(self) -> str:
        name = self.model_dump_json(exclude={"server"})
        return sign_ins.GRANTS + hashlib.sha256(name.encode()).hexdigest()


class TokenStore:
    """One tenant's values. Each decrypts only in its own row, so a copied row gives nobody a token."""

    def __init__(self, ledger: Ledger, keys: Keyring, tenant_id: str) -> None:
        self._ledger = ledger
        self._tenant_id = tenant_id
        self._cipher = AESGCM(bytes.fromhex(keys.digest("oauth encryption key", tenant_id)))

    async def get(self, key: StoreKey, /) -> str | None:
        def read() -> str | None:
            with self._ledger.read(self._tenant_id) as tx:
                return self._read(tx, key)

        return await asyncio.to_thread(read)

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        def swap() -> bool:
            with self._ledger.write(self._tenant_id) as tx:
                if self._read(tx, key, locking=True) != expected:
                    return False
                sign_ins.replace_value(tx, str(key), None if value is None else self._seal(key, value), ttl)
                return True

        return await asyncio.to_thread(swap)

    def grants(self, tx: Transaction) -> list[Grant]:
        values = (self._read(tx, key) for key in sign_ins.grant_keys(tx))
        return [Grant.model_validate_json(value) for value in values if value]

    def keep_grant(self, tx: Transaction, grant: Grant) -> None:
        self._read(tx, grant.key, locking=True)
        value = grant.model_dump_json(exclude_defaults=True)
        sign_ins.replace_value(tx, grant.key, self._seal(grant.key, value), None)

    def drop_grant(self, tx: Transaction, grant: Grant) -> bool:
        """Return whether it was stored."""
        was_stored = self._read(tx, grant.key, locking=True) is not None
        sign_ins.replace_value(tx, grant.key, None, None)
        return was_stored

    def _seal(self, key: StoreKey | str, value: str) -> bytes:
        _hide_tokens(key, value)
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, value.encode(), str(key).encode())

    def _read(self, tx: Transaction, key: StoreKey | str, *, locking: bool = False) -> str | None:
        if (sealed := sign_ins.read_value(tx, str(key), locking=locking)) is None:
            return None
        try:
            value = self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], str(key).encode())
        except InvalidTag:
            return None  # the secret key has changed, so its owner signs in again
        _hide_tokens(key, value.decode())
        return value.decode()


def _hide_tokens(key: StoreKey | str, value: str) -> None:
    if isinstance(key, str) or key.kind != "tokens":
        return
    if tokens := StoredTokens.model_validate_json(value).tokens:
        for token in filter(None, (tokens.access_token, tokens.refresh_token)):
            redaction.learn_issued(str(key), token)
