"""What a model request costs at list prices, from the offline tables of genai-prices and the user's own."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, NamedTuple

from agentbar.daemon.config import Price
from agentbar.daemon.model import stable_id

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

METHOD_VERSION = 1  # Raise it when the same tables would give other costs.
_HALF_HOUR_MS = 1_800_000  # No price changes at a finer boundary.


class Rates(NamedTuple):
    """US dollars per million tokens, for requests with more than `above` input tokens."""

    above: int
    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float


class Prices:
    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = own
        self._fixed: dict[str, list[Rates]] = {}
        self._dated: dict[tuple[str, int], list[Rates]] = {}
        self._tables: dict[int, list[Rates]] = {}

    def version(self) -> str:
        """Stored costs hold as long as this is the same."""
        return stable_id(METHOD_VERSION, version("genai-prices"), sorted(self._own.items()))

    def cost(
        self, model: str, at: int, uncached: int, cache_read: int, cache_write: int, cache_write_1h: int, output: int
    ) -> float | None:
        """One request's cost in US dollars, or None if its model has no price."""
        tiers = self._fixed.get(model)
        if tiers is None:
            tiers = self._dated.get((model, at // _HALF_HOUR_MS)) or self._look_up(model, at)
        for rates in tiers:
            if uncached + cache_read + cache_write > rates.above:
                long_writes = min(cache_write_1h, cache_write)
                return (
                    uncached * rates.input
                    + cache_read * rates.cache_read
                    + (cache_write - long_writes) * rates.cache_write
                    + long_writes * rates.cache_write_1h
                    + output * rates.output
                ) / 1e6
        return None

    def _look_up(self, model: str, at: int) -> list[Rates]:
        if own := self._own.get(model.lower()):
            tiers = self._fixed[model] = [
                _rates(-1, own.input, own.cache_read, own.cache_write, own.cache_write_1h, own.output)
            ]
            return tiers
        listed = _listed(model.lower()) if model else None
        if listed is None:
            return self._fixed.setdefault(model, [])
        table = listed.get_prices(datetime.fromtimestamp(at / 1000, UTC))
        if id(table) not in self._tables:
            self._tables[id(table)] = _tiers(table)
        tiers = self._tables[id(table)]
        if isinstance(listed.prices, list):
            self._dated[model, at // _HALF_HOUR_MS] = tiers
        else:
            self._fixed[model] = tiers
        return tiers


def _rates(
    above: int, uncached: float, read: float | None, write: float | None, write_1h: float | None, output: float
) -> Rates:
    write = uncached if write is None else write
    return Rates(
        above, uncached, uncached if read is None else read, write, write if write_1h is None else write_1h, output
    )


def _tiers(table: "ModelPrice") -> list[Rates]:
    """Highest threshold first. Empty for a model that is listed with no token prices."""
    from genai_prices.types import TieredPrices

    prices = [getattr(table, f"{name}_mtok") for name in Rates._fields[1:]]
    thresholds = {tier.start for price in prices if isinstance(price, TieredPrices) for tier in price.tiers}
    tiers = []
    for above in sorted({-1, *thresholds}, reverse=True):
        uncached, read, write, write_1h, output = (
            float([price.base, *(tier.price for tier in price.tiers if tier.start <= above)][-1])
            if isinstance(price, TieredPrices)
            else price and float(price)
            for price in prices
        )
        if uncached is not None and output is not None:
            tiers.append(_rates(above, uncached, read, write, write_1h, output))
    return tiers


@cache
def _listed(model: str) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot  # A third of a second, so only once a price is needed.

    name = model.removeprefix("models/").removesuffix("[1m]")
    places: list[tuple[str | None, str]] = [(None, name)]
    if re.match(r"(\w+\.)?anthropic\.", name):
        places = [("aws", name)]
    elif name.startswith("codex"):
        places = [("openai", name)]
    elif "/" in name:
        places = [("openrouter", name)]
    elif name.startswith("qwen"):
        places.append(("openrouter", f"qwen/{name}"))  # The tables have no Alibaba.
    for provider, reference in places:
        try:
            return get_snapshot().find_provider_model(reference, None, provider, None)[1]
        except LookupError:
            continue
    return None
