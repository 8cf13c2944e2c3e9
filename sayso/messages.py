"""Everything that Sayso itself says to askers and approvers, from the files in `locales/`."""

import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from functools import cache
from importlib import resources

from sayso.config.model import Config
from sayso.models import UNLISTED_TOOL
from sayso.times import local_time


@dataclass(frozen=True)
class Translator:
    """Words messages in one language, and times in one time zone."""

    language: str
    zone: tzinfo = UTC

    def __call__(self, key: str, /, **values: object) -> str:
        """Return the message that has this key, filled in with the values."""
        return catalogue()[key][self.language].format(**values)

    def tool(self, name: str) -> str:
        """Return a call's tool as it is named, or a phrase for one that the tenant does not list."""
        return self("unlisted_tool") if name == UNLISTED_TOOL else name

    def time(self, when: datetime) -> str:
        return local_time(when, self.zone)


@cache
def catalogue() -> dict[str, dict[str, str]]:
    """Load all the messages. The files are read as one document, so a key defined twice is an error."""
    topics = resources.files("sayso").joinpath("locales").iterdir()
    return tomllib.loads(
        "\n".join(topic.read_text(encoding="utf-8") for topic in topics if topic.name.endswith(".toml"))
    )


def translator_for(config: Config, tenant_id: str) -> Translator:
    tenant = config.tenants.get(tenant_id)
    return Translator(tenant.language, tenant.timezone) if tenant else translator_in("en")


def translator_in(language: str) -> Translator:
    """For messages that hold no time."""
    return Translator(language)


def grouped(say: Translator, number: Decimal, places: int | None = None) -> str:
    """Write a number as the language does, such as 1,178.00. No digit is dropped to fit `places`."""
    whole, _, fraction = f"{number:,f}".partition(".")
    fraction = fraction.rstrip("0").ljust(places or 0, "0")
    return whole.replace(",", say("group_mark")) + (say("decimal_mark") + fraction if fraction else "")


def money(say: Translator, amount: Decimal, currency: str | None) -> str:
    """Write an amount in whole units, such as EUR 1,178.00. Without a currency, it is a plain number."""
    return f"{currency} {grouped(say, amount, 2)}" if currency else grouped(say, amount)
