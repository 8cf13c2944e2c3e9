"""Keeps secrets out of results, questions and the log. A log line holds no content either.

A process remembers every secret that it has known, for all tenants: a Python tool can read any of them
from the environment, and a late result may hold one that the configuration has since dropped.

Only a whole secret is matched. Hiding a partial match would let an asker guess one a character at a
time, so code that shortens a text has to `scrub` it first.
"""

import base64
import logging
import os
import re
import sys
import threading
import traceback
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from urllib.parse import unquote

import structlog
from structlog.stdlib import ProcessorFormatter
from structlog.typing import EventDict, Processor

from sayso.config.model import Config
from sayso.config.values import SECRET_NAME, VARIABLE, expand
from sayso.errors import SetupError
from sayso.jsondata import Json, JsonObject
from sayso.settings import read_settings

MARK = "[redacted]"
SHORTEST = 6
"""A shorter value is left alone: hiding every `1`, `eu` or `true` would shred results."""
_SHORTEST_INSIDE_A_WORD = 8
_ISSUED_TOKENS_KEPT = 4

_SECRET_KEY = re.compile(r"(?i)(?:.*[_-])?(?:api[_-]?key|authorization|password|secret|token)")
_SECRET_VARIABLES_UNDER = ("env", "headers", "settings")
_URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^\s]+)@|[?&]password=([^&\s]+)")
_AFTER_SCHEME = re.compile(r"(?i)(?:basic|bearer|token) +(\S+)")
_WORD = re.compile(r"[A-Za-z0-9]+")
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4}))"
_ESCAPE_LETTERS = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}

log = structlog.get_logger()


def learn(config: Config) -> None:
    """From now on, hide this configuration's secrets. Repeating it costs nothing."""
    if _known.config is not config:
        learn_settings()
        sources = [source for tenant in config.tenants.values() for source in tenant.sources.values()]
        triggers = [trigger for tenant in config.tenants.values() for trigger in tenant.triggers.values()]
        webhooks = [webhook for tenant in config.tenants.values() for webhook in tenant.webhooks]
        sections = [config.slack, config.oidc, *config.models.values(), *sources, *triggers, *webhooks]
        _known.add(secret for section in sections if section for secret in _configured(section.model_dump()))
        _known.config = config


def learn_settings() -> None:
    """From now on, hide the secret key, the metrics token, and the database's and broker's passwords."""
    settings = read_settings()
    _known.add(_url_passwords(f"{settings.database_url} {settings.broker_url}"))
    _known.add([key.get_secret_value() for key in (settings.secret_key, settings.metrics_token) if key])
    with suppress(OSError, ValueError):
        _known.add([(settings.data_dir / "secret.key").read_text()])


def learn_issued(owner: Hashable, token: str) -> None:
    """Hide a token that was fetched. They keep coming, so only each owner's latest few are remembered."""
    _known.add_issued(owner, token)


def scrub(text: str) -> str:
    """Replace every secret that this process has learnt with a mark."""
    suspects = _suspects(text)
    return _without(suspects, text) if suspects else text


def scrub_json(value: Json) -> Json:
    """Scrub a value's texts, keys and numbers. With nothing to hide, return the same object."""
    suspects = _suspects(repr(value)) if _known.spellings else []
    return _json_without(suspects, value) if suspects else value


class _Spelling:
    """One text to hide, however its punctuation is escaped."""

    def __init__(self, text: str, *, is_base64: bool = False) -> None:
        self._text = text
        self._is_base64 = is_base64
        self.anchor = max(_WORD.findall(text), key=len, default="")
        """No escaping changes this part, so a plain search for it rules out nearly every text."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        body = "".join(map(self._character, self._text))
        if self._is_base64 or len(self._text) >= _SHORTEST_INSIDE_A_WORD:
            return re.compile(body)
        return re.compile(rf"{_WORD_START}{body}(?![A-Za-z0-9])")

    def _character(self, character: str) -> str:
        if _WORD.fullmatch(character):
            return character
        # Each level of JSON inside JSON doubles the backslashes.
        ways = [r"\\{1,4}" if character == "\\" else rf"\\{{0,7}}{re.escape(character)}"]
        units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
        ways.append("".join(rf"\\{{1,4}}u(?i:{unit})" for unit in units))
        ways.append("".join(rf"(?:%(?:25)?|\\{{1,4}}x)(?i:{byte:02x})" for byte in _as_bytes(character)))
        if character in _ESCAPE_LETTERS:
            ways.append(rf"\\{{1,4}}{_ESCAPE_LETTERS[character]}")
        if character == " ":
            ways.append(r"\+")
        if self._is_base64:
            ways.append("-" if character == "+" else "_")
        return f"(?:{'|'.join(ways)})"


class _Known:
    def __init__(self) -> None:
        self.config: Config | None = None
        self.spellings: tuple[_Spelling, ...] = ()
        """Replaced whole, so that readers take no lock."""
        self._lock = threading.Lock()
        self._lasting: set[str] = set()
        self._issued: dict[Hashable, deque[str]] = {}
        self._by_secret: dict[str, list[_Spelling]] = {}

    def add(self, secrets: Iterable[str]) -> None:
        with self._lock:
            new = set(secrets) - self._lasting
            self._lasting |= new
            self._rebuild()
        if short := sum(0 < len(secret.strip()) < SHORTEST for secret in new):
            log.info("secrets_too_short_to_hide", count=short, shortest_hidden=SHORTEST)

    def add_issued(self, owner: Hashable, token: str) -> None:
        with self._lock:
            tokens = self._issued.setdefault(owner, deque(maxlen=_ISSUED_TOKENS_KEPT))
            if token not in tokens:
                tokens.append(token)
                self._rebuild()

    def _rebuild(self) -> None:
        secrets = self._lasting.union(*self._issued.values())
        self._by_secret = {
            secret: self._by_secret.get(secret) or list(_spellings(secret)) for secret in secrets
        }
        self.spellings = tuple(spelling for spellings in self._by_secret.values() for spelling in spellings)


def _configured(value: Json, key: str = "", variables_are_secret: bool = False) -> Iterator[str]:
    """Find the secrets in a section of the configuration, skipping variables that this process lacks."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _configured(inner, str(name), variables_are_secret or key in _SECRET_VARIABLES_UNDER)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _configured(inner, key, variables_are_secret)
    elif type(value) in (str, int):
        is_secret = _SECRET_KEY.fullmatch(key)
        for name in VARIABLE.findall(str(value)):
            # Elsewhere, as in a command or a URL, only its name can say that a variable is no mere path.
            if (is_secret or variables_are_secret or SECRET_NAME.fullmatch(name)) and os.environ.get(name):
                yield os.environ[name]
        with suppress(SetupError):
            text = expand(str(value))
            yield from _url_passwords(text)
            if is_secret and not VARIABLE.search(str(value)):
                yield text


def _url_passwords(text: str) -> Iterator[str]:
    for match in _URL_PASSWORD.finditer(text):
        yield from {match[1] or match[2], unquote(match[1] or match[2])}


def _spellings(secret: str) -> Iterator[_Spelling]:
    secret = secret.strip()
    parts = {secret}
    if credentials := _AFTER_SCHEME.fullmatch(secret):
        parts.add(credentials[1])
    if secret.isdigit():
        parts.add(secret.lstrip("0"))  # as a number
    for part in parts:
        if len(part) >= SHORTEST:
            yield _Spelling(part)
            yield from (_Spelling(_base64_core(part, shift), is_base64=True) for shift in range(3))


def _base64_core(secret: str, shift: int) -> str:
    """Return the base64 characters that depend only on the secret, `shift` bytes into a group of three."""
    data = bytes(shift) + _as_bytes(secret)
    return base64.b64encode(data).decode()[(0, 2, 3)[shift] : len(data) * 8 // 6]


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _suspects(text: str) -> list[_Spelling]:
    return [spelling for spelling in _known.spellings if spelling.anchor in text]


def _without(suspects: list[_Spelling], text: str) -> str:
    # All are found before any is replaced, since one secret may overlap another.
    spans = [
        found.span()
        for suspect in suspects
        if suspect.anchor in text
        for found in suspect.pattern.finditer(text)
    ]
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MARK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _json_without(suspects: list[_Spelling], value: Json) -> Json:
    if isinstance(value, str):
        return _without(suspects, value)
    if isinstance(value, list | tuple):
        return [_json_without(suspects, item) for item in value]
    if isinstance(value, dict):
        kept: JsonObject = {}
        for key, item in value.items():
            name = _json_without(suspects, key)
            kept[f"{name} {len(kept)}" if name in kept else name] = _json_without(suspects, item)
        return kept
    written = repr(value)
    return value if (hidden := _without(suspects, written)) == written else hidden


_known = _Known()


def configure_logging(level: str) -> None:
    """Log to standard error: readable lines on a terminal, and JSON elsewhere."""
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    stamps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    structlog.configure(
        processors=[*stamps, _without_secrets, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        # One write for each line, or two processes that share a file could join theirs.
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        ProcessorFormatter(
            foreign_pre_chain=[*stamps, structlog.stdlib.add_logger_name, _without_exception_text],
            processors=[ProcessorFormatter.remove_processors_meta, _without_secrets, renderer],
        )
    )
    # Below warnings, libraries log requests and their bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[libraries], force=True)
    learn_settings()


def fault(error: BaseException) -> str:
    """Describe an exception by its type and place. Its text is left out, as it may quote content."""
    frames = traceback.extract_tb(error.__traceback__)
    places = " < ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames[-12:]))
    return f"{type(error).__name__} at {places}"


def _without_secrets(_logger: object, _method: str, line: EventDict) -> EventDict:
    scrubbed: EventDict = scrub_json(line)
    return scrubbed


def _without_exception_text(_logger: object, _method: str, line: EventDict) -> EventDict:
    if (info := line.pop("exc_info", None)) and isinstance(info, tuple) and info[1] is not None:
        line["fault"] = fault(info[1])
    return line
