"""Prices a request, in millionths of a USD. A price per million tokens is that many per token."""

import math

from sayso.config.planners import Model, Price, known_price
from sayso.errors import SetupError

# With less room than this, a model can neither call a tool nor answer.
_LEAST_USEFUL_OUTPUT = 64


def price_of(model: Model) -> Price:
    if (price := model.price or known_price(model.name)) is None:
        raise SetupError(f"The price of the model {model.name} is not known. Give it a price.")
    return price


def cost(price: Price, input_tokens: int, output_tokens: int) -> int:
    return math.ceil(price.input * input_tokens + price.output * output_tokens)


def output_cap(price: Price, input_tokens: int, wanted: int, left: int) -> int | None:
    """Return the most output tokens that the budget allows, or None if no useful request fits.

    Output takes at most half of what is left, so that a request lost in a crash can be made again.
    """
    room = left - cost(price, input_tokens, 0)
    if room < 0:
        return None
    if not price.output:
        return wanted
    cap = min(wanted, math.floor(min(room, left // 2) / price.output))
    return cap if cap >= min(wanted, _LEAST_USEFUL_OUTPUT) else None
