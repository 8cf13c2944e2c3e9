"""Everything that Sayso itself says to askers and approvers, from the files in `locales/`."""

import tomllib
from collections.abc import Callable
from decimal import Decimal
from functools import cache, partial
from importlib import resources

from sayso.config.model import Config

Translator = Callable[..., str]
"""Takes a message's key, then the values that fill it in."""


@cache
def catalogue() -> dict[str, dict[str, str]]:
    """Load all the messages. The files are read as one document, so a key defined twice is an error."""
    topics = resources.files("sayso").joinpath("locales").iterdir()
    return tomllib.loads(
        "\n".join(topic.read_text(encoding="utf-8") for topic in topics if topic.name.endswith(".toml"))
    )


def translator_for(config: Config, tenant_id: str) -> Translator:
    tenant = config.tenants.get(tenant_id)
    return translator_in(tenant.language if tenant else "en")


def translator_in(language: str) -> Translator:
    return partial(_say, language)


def grouped(say: Translator, number: Decimal, places: int | None = None) -> str:
    """Write a number as the language does, such as 1,178.00. No digit is dropped to fit `places`."""
    whole, _, fraction = f"{number:,f}".partition(".")
    fraction = fraction.rstrip("0").ljust(places or 0, "0")
    return whole.replace(",", say("group_mark")) + (say("decimal_mark") + fraction if fraction else "")


def money(say: Translator, amount: Decimal, currency: str | None) -> str:
    """Write an amount in whole units, such as EUR 1,178.00. Without a currency, it is a plain number."""
    return f"{currency} {grouped(say, amount, 2)}" if currency else grouped(say, amount)


def _say(language: str, key: str, /, **values: object) -> str:
    return catalogue()[key][language].format(**values)
