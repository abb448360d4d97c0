"""Token prices: what a request is billed, and what a task costs when candidates are compared."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache

from optimizer.config import Config, ModelConfig, PriceConfig
from optimizer.config.registry import PROVIDERS
from optimizer.trace import Trace, Usage

ADD_A_PRICE = "Add price = { input = …, output = … }, in USD per million tokens."
_MILLION = 1_000_000


@dataclass(frozen=True)
class Price:
    """A model's price from the config or the price table. With neither, a token costs 1."""

    rates: PriceConfig | None = None
    listed: tuple[str, str] | None = None
    """The provider and the model, as the price table knows them."""
    by_agent: Mapping[str, "Price"] = field(default_factory=dict)
    """Replaces the two above when there are several agents. Either all have a price, or none."""

    @property
    def known(self) -> bool:
        return bool(self.rates or self.listed) or any(p.known for p in self.by_agent.values())

    def for_trace(self, trace: Trace) -> "Price":
        return self.by_agent.get(trace.agent, self)

    def of(self, usage: Usage) -> float:
        if self.listed:
            return _listed_price(usage, *self.listed)
        if not (rates := self.rates):
            return usage.input + usage.output
        read = rates.input if rates.cache_read is None else rates.cache_read
        write = rates.input if rates.cache_write is None else rates.cache_write
        return (
            (usage.input - usage.cache_read - usage.cache_write) * rates.input
            + usage.cache_read * read
            + usage.cache_write * write
            + usage.output * rates.output
        ) / _MILLION

    def usd(self, usage: Usage) -> float:
        return self.of(usage) if self.known else 0.0

    def cost(self, trace: Trace, extra_prompt_tokens: int = 0) -> float:
        """Returns a task's cost if it starts cold and each turn finds the last one in the cache.

        Real cache hits depend on which rollout ran first, which must not sway a decision.
        """
        total, seen, price = 0.0, 0, self.for_trace(trace)
        for turn in trace.turns:
            size = turn.usage.input + extra_prompt_tokens
            total += price.of(Usage(size, turn.usage.output, cache_read=min(seen, size)))
            seen = size
        return total


def price_of_agents(config: Config) -> Price:
    prices = {name: price_of(agent) for name, agent in config.need_agents().items()}
    unknown = [name for name, price in prices.items() if not price.known]
    if 0 < len(unknown) < len(prices):
        problem = "no price is known, so its cost cannot be added to the other agents'"
        raise config.error(f"agents.{unknown[0]}.model", f"{problem}. {ADD_A_PRICE}")
    return Price(by_agent=prices) if len(prices) > 1 else prices.popitem()[1]


def price_of(settings: ModelConfig) -> Price:
    provider = PROVIDERS.get(settings.provider)
    if settings.price or not (provider and provider.price_id):
        return Price(settings.price)
    listed = (provider.price_id, settings.name)
    try:
        _listed_price(Usage(1, 1), *listed)
    except LookupError:
        return Price()
    return Price(listed=listed)


@lru_cache(maxsize=4096)
def _listed_price(usage: Usage, provider: str, model: str) -> float:
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    # Some prices vary by the hour. Always pricing at noon keeps a run's costs comparable.
    noon = datetime.now(UTC).replace(hour=12, minute=0)
    price = genai_prices.calc_price(
        tokens, model, provider_id=provider, genai_request_timestamp=noon
    )
    return float(price.total_price)
