"""What well-known models cost, from the data bundled with genai-prices. Nothing is fetched."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import cache

from sayso.config.planners import Price

_SELLERS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "openai-chat": "openai",
    "openai-responses": "openai",
}


@cache
def known_price(name: str) -> Price | None:
    """The price of `provider:model` at its dearest tier, so that a budget errs on the safe side."""
    prefix, _, model_name = name.partition(":")
    if prefix not in _SELLERS:
        return None

    # The data is slow to load, and a configuration that states its prices never needs it.
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import TieredPrices

    def dearest(rate: Decimal | TieredPrices) -> Decimal:
        if isinstance(rate, TieredPrices):
            return max([rate.base, *(tier.price for tier in rate.tiers)])
        return rate

    try:
        _, model = get_snapshot().find_provider_model(model_name, None, _SELLERS[prefix], None)
    except LookupError:
        return None
    rates = vars(model.get_prices(datetime.now(UTC)))
    if rates.get("input_mtok") is None or rates.get("output_mtok") is None:
        return None
    reading = dearest(rates["input_mtok"])
    if _SELLERS[prefix] == "openai":  # it writes prompts to its cache unasked, and may charge for that
        reading = max(reading, dearest(rates.get("cache_write_mtok") or reading))
    return Price(input=reading, output=dearest(rates["output_mtok"]))
