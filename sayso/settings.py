"""The `SAYSO_*` environment variables: where things are, as opposed to what is allowed."""

import os
import secrets
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qs

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from sayso.config.values import Duration
from sayso.errors import SetupError

_PREFIX = "SAYSO_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
    )

    config: Path = Path("sayso.yaml")
    """The path of the configuration file. See docs/reference/configuration.md."""
    data_dir: Path = Path(".sayso")
    """The folder for the embedded database, its key and the workers' lock."""
    archive_dir: Path | None = None
    """The folder for archives.

    By default, `archives` in the data folder. With a database URL there is no default.
    See docs/how-to/archives.md.
    """
    database_url: str | None = Field(default=None, repr=False)
    """A `postgresql://` URL. By default, Sayso uses SQLite in the data folder."""
    broker_url: str | None = Field(default=None, repr=False)
    """The `redis://` or `rediss://` URL of one Redis server, not of a cluster.

    By default, the workers run in the same process. See docs/reference/configuration.md#redis-over-tls.
    """
    secret_key: SecretStr | None = None
    """The key for audit seals, and for digests of calls and requests.

    With a database URL it is required, and must be the same for every process. Otherwise Sayso generates one
    in the data folder.
    """
    metrics_token: SecretStr | None = None
    """The bearer token for `/metrics`.

    Without one, that route is open only on loopback. See docs/reference/metrics.md.
    """
    lease: Duration = timedelta(seconds=15)
    """How long the task of a dead worker waits before another worker takes it. At least `500ms`."""
    public_url: str | None = None
    """The address that `sayso serve` announces, and that sign-in links begin with.

    By default, the address that is served.
    """
    log_level: Literal["debug", "info", "warning", "error"] | None = None
    """The least serious level to log.

    By default, `info` for `serve` and `worker`, and otherwise `warning`. Logs are JSON, except on a terminal.
    """

    @field_validator("broker_url")
    @classmethod
    def _redis_only(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("redis://", "rediss://", "redis+socket://")):
            raise ValueError("it must start with redis:// or rediss://")
        # Kombu takes a value that it does not know, such as REQUIRED, to mean no check.
        for check in parse_qs((url or "").partition("?")[2]).get("ssl_cert_reqs", ()):
            if check not in ("required", "optional", "none", "CERT_REQUIRED", "CERT_OPTIONAL", "CERT_NONE"):
                raise ValueError("ssl_cert_reqs must be required, optional or none")
        return url

    @field_validator("lease")
    @classmethod
    def _long_enough_to_renew(cls, lease: timedelta) -> timedelta:
        if lease < timedelta(milliseconds=500):
            raise ValueError("it must be at least 500ms")
        return lease

    @property
    def address(self) -> str:
        """Where browsers reach Sayso, with no last slash."""
        return (self.public_url or "http://127.0.0.1:8000").rstrip("/")

    @property
    def archives(self) -> Path | None:
        """The folder of archives. With a database URL it has no default, as the data folder may not last."""
        return self.archive_dir or (None if self.database_url else self.data_dir / "archives")

    def data_file(self, name: str) -> Path:
        try:
            self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"Cannot use the data folder {self.data_dir}: {error.strerror}.") from None
        return self.data_dir.resolve() / name

    def secret(self) -> bytes:
        if self.secret_key is not None:
            return os.fsencode(self.secret_key.get_secret_value())
        if self.database_url is not None:
            raise SetupError(
                "SAYSO_SECRET_KEY is required with SAYSO_DATABASE_URL. "
                "Give every process the same long random value, such as the output of `openssl rand -hex 32`."
            )
        return _generated_secret(self.data_file("secret.key"))


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (
            f"{_PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        raise SetupError("\n".join(faults)) from None


def _generated_secret(path: Path) -> bytes:
    try:
        if not path.exists():
            with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
                draft.write(secrets.token_hex(32).encode())
                draft.flush()
                os.fsync(draft.fileno())
                # A link appears whole or not at all, and the first of two starting processes wins.
                os.link(draft.name, path)
    except FileExistsError:
        pass
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from None
    return path.read_bytes().strip()
