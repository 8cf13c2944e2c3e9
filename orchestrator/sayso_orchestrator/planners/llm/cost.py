"""Prices a request, in millionths of a USD. A price per million tokens is that many per token."""

import math
from dataclasses import dataclass
from decimal import Decimal

from sayso.config.planners import Model, known_price
from sayso.errors import SetupError

# With less room than this, a model can neither call a tool nor answer.
_LEAST_USEFUL_OUTPUT = 64
# What Anthropic charges for its five-minute cache, which is the one that is asked for.
_CACHE_WRITE_FACTOR = Decimal("1.25")


@dataclass(frozen=True)
class Rates:
    """A model's price, with its defaults filled in."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal


def rates_of(model: Model) -> Rates:
    if (price := model.price or known_price(model.name)) is None:
        raise SetupError(f"The price of the model {model.name} is not known. Give it a price.")
    usual_write = price.input * _CACHE_WRITE_FACTOR if model.asks_for_cache else price.input
    return Rates(
        price.input,
        price.output,
        cache_read=price.input if price.cache_read is None else price.cache_read,
        cache_write=usual_write if price.cache_write is None else price.cache_write,
    )


def cost(rates: Rates, input_tokens: int, output_tokens: int, *, cache_read: int, cache_write: int) -> int:
    """Price reported usage. Cached tokens are among `input_tokens`, so they count for no more than that."""
    written = min(max(cache_write, 0), input_tokens)
    read = min(max(cache_read, 0), input_tokens - written)
    cached = rates.cache_write * written + rates.cache_read * read
    return math.ceil(rates.input * (input_tokens - written - read) + cached + rates.output * output_tokens)


def worst_case(rates: Rates, input_tokens: int, output_tokens: int) -> int:
    """Price a request before it is sent, when the provider has yet to decide what it caches."""
    dearest = max(rates.input, rates.cache_read, rates.cache_write)
    return math.ceil(dearest * input_tokens + rates.output * output_tokens)


def output_cap(rates: Rates, input_tokens: int, wanted: int, left: int) -> int | None:
    """Return the most output tokens that the budget allows, or None if no useful request fits.

    Output takes at most half of what is left, so that a request lost in a crash can be made again.
    """
    room = left - worst_case(rates, input_tokens, 0)
    if room < 0:
        return None
    if not rates.output:
        return wanted
    cap = min(wanted, math.floor(min(room, left // 2) / rates.output))
    return cap if cap >= min(wanted, _LEAST_USEFUL_OUTPUT) else None
