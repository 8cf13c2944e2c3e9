"""Everything that Sayso itself says to askers and approvers, from the files in `locales/`."""

import tomllib
from collections.abc import Callable
from functools import cache, partial
from importlib import resources

from sayso.config.model import Config

Voice = Callable[..., str]
"""Takes a message's key, then the values that fill it in."""


@cache
def catalogue() -> dict[str, dict[str, str]]:
    """The topics are read as one document, so a key that two of them define is an error."""
    topics = resources.files("sayso").joinpath("locales").iterdir()
    return tomllib.loads(
        "\n".join(topic.read_text(encoding="utf-8") for topic in topics if topic.name.endswith(".toml"))
    )


def voice_of(config: Config, tenant: str) -> Voice:
    site = config.tenants.get(tenant)
    return voice_in(site.language if site else "en")


def voice_in(language: str) -> Voice:
    return partial(_say, language)


def _say(language: str, key: str, /, **values: object) -> str:
    return catalogue()[key][language].format(**values)
