"""Works out where a model's requests go, and with which key and headers."""

import os
import re
from dataclasses import dataclass, field

from sayso.config.planners import Model
from sayso.config.providers import PROVIDERS, Provider
from sayso.config.values import expand, is_http_url
from sayso.errors import SetupError

CONNECT_SECONDS = 10

_LOCAL_OLLAMA = "http://127.0.0.1:11434/v1"
# The SDKs insist on a key, and would take one from the environment if given none.
_NO_KEY = "no-key"
_HEADER_VALUE = re.compile(r"[ -~]+")
# Both become part of an address.
_CLOUD_NAME = re.compile(r"[a-z0-9][a-z0-9-]*")


@dataclass(frozen=True)
class Connection:
    """All that a client is built from, with its variables filled in."""

    provider: str
    name: str
    """The provider's own name for the model."""
    base_url: str | None = field(repr=False)
    api_key: str | None = field(repr=False)
    """None means that the cloud's own credentials are used."""
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    region: str | None
    project: str | None
    timeout: float


def connection_for(model: Model) -> Connection:
    """Raises `SetupError` if the model's name, address, key or headers are unusable, or its SDK is absent."""
    prefix, _, name = model.name.partition(":")
    if prefix not in PROVIDERS or not name:
        raise SetupError(
            f"The model {model.name} must begin with one of {', '.join(f'{known}:' for known in PROVIDERS)}. "
            "For an OpenAI-compatible server, use openai-chat: with a base_url."
        )
    provider = PROVIDERS[prefix]
    if command := provider.install_command:
        raise SetupError(
            f"The model {model.name} needs its provider's SDK. In Sayso's folder, run: {command}"
        )
    base_url = _base_url(model, provider) or (_LOCAL_OLLAMA if prefix == "ollama" else None)
    if prefix == "azure" and not base_url:
        raise SetupError(f"The model {model.name} needs a base_url, such as https://NAME.openai.azure.com.")
    # Azure's address is always given, so it is no sign of a server that needs no key.
    api_key = _api_key(model, provider, is_key_optional=bool(base_url) and prefix != "azure")
    headers = tuple(
        (header, _header_value(expand(value), f"header {header}", model))
        for header, value in model.headers.items()
    )
    region, project = _cloud_name(model.region, "region", model), _cloud_name(model.project, "project", model)
    return Connection(
        prefix, name, base_url, api_key, headers, region, project, model.timeout.total_seconds()
    )


def _base_url(model: Model, provider: Provider) -> str | None:
    url = expand(model.base_url) if model.base_url else os.environ.get(provider.url_variable)
    if not url and not model.base_url:
        return None
    url = (url or "").strip()
    if not is_http_url(url):
        raise SetupError(f"The base_url of the model {model.name} is not an http:// or https:// address.")
    return url


def _api_key(model: Model, provider: Provider, *, is_key_optional: bool) -> str | None:
    if model.api_key:
        key = expand(model.api_key)
    elif model.base_url:
        # The environment's credentials were issued for the vendor, not for this address.
        return _NO_KEY
    elif not (key := os.environ.get(provider.key_variable, "").strip()):
        if provider.cloud_keys:
            return None
        key = _NO_KEY if is_key_optional else expand(f"${{{provider.key_variable}}}")
    return _header_value(key, "API key", model)


def _header_value(value: str, what: str, model: Model) -> str:
    if not _HEADER_VALUE.fullmatch(value := value.strip()):
        raise SetupError(f"The {what} of the model {model.name} is blank, or is not plain ASCII on one line.")
    return value


def _cloud_name(value: str | None, key: str, model: Model) -> str | None:
    if value is None:
        return None
    if not _CLOUD_NAME.fullmatch(name := expand(value).strip()):
        raise SetupError(f"The {key} of the model {model.name} may hold only a-z, digits and -.")
    return name
