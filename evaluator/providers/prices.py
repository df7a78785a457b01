"""What calls cost. A price is looked up once, offline, and is then plain arithmetic."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Self

from evaluator.core.calls import Usage
from evaluator.providers.presets import PRESETS
from evaluator.providers.settings import PriceSettings

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

_MILLION = 1_000_000
# What a tier usually costs beside the standard one, for models whose own rates are not listed.
TIERS = {"batch": 0.5, "flex": 0.5, "priority": 2.0, "fast": 2.0, "ultrafast": 3.0}
COSTLIER_TIERS = frozenset(tier for tier, factor in TIERS.items() if factor > 1)
_RATES = ("input", "output", "cached", "cache_written", "reasoning")


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars per million tokens. A rate that is None is that of input, or of output."""

    input: float
    output: float
    cached: float | None = None
    cache_written: float | None = None
    reasoning: float | None = None
    per_call: float = 0.0
    long_above: int = 0
    long: "Price | None" = None
    """The price of every token of a call whose input exceeds `long_above` tokens."""

    @classmethod
    def from_settings(cls, settings: PriceSettings) -> Self:
        return cls(**settings.model_dump(exclude_none=True))

    def times(self, factor: float) -> "Price":
        """Multiply the price of every token."""
        rates = {name: rate * factor for name in _RATES if (rate := getattr(self, name))}
        return replace(self, **rates, long=self.long and self.long.times(factor))

    def cost(self, usage: Usage) -> float | None:
        """By the token counts alone: a cost or tier that the reply states is the caller's."""
        prompt, output, cached, written, reasoning, _, _ = usage
        if prompt is None or output is None:
            # What is free is free whatever was used.
            return None if self.worst(1, 1) else 0.0
        if self.long is not None and prompt > self.long_above:
            return self.long.cost(usage)
        total = prompt * self.input + output * self.output
        if cached and self.cached is not None:
            total += min(cached, prompt) * (self.cached - self.input)
        if written and self.cache_written is not None:
            total += max(0, min(written, prompt - cached)) * (self.cache_written - self.input)
        if reasoning and self.reasoning is not None:
            total += min(reasoning, output) * (self.reasoning - self.output)
        return total / _MILLION + self.per_call

    def worst(self, input_tokens: int, output_tokens: int) -> float:
        """The most that a call can cost if it uses no more than these tokens."""
        input_rate = max(self.input, self.cached or 0, self.cache_written or 0)
        output_rate = max(self.output, self.reasoning or 0)
        total = input_tokens * input_rate + output_tokens * output_rate
        worst = total / _MILLION + self.per_call
        if self.long is not None and input_tokens > self.long_above:
            return max(worst, self.long.worst(input_tokens, output_tokens))
        return worst


def model_price(name: str, own: PriceSettings | None, tier: str | None = None) -> Price | None:
    """Return a provider/model's price at a tier. The sweep's `own` is that of the standard one."""
    provider, _, model = name.partition("/")
    if own is None:
        return find_price(provider, model, tier)
    return Price.from_settings(own).times(tier_factor(name, tier))


def tier_factor(name: str, tier: str | None) -> float:
    """Return how many times its standard price a provider/model costs at a tier."""
    if tier is None:
        return 1.0
    provider, _, model = name.partition("/")
    standard = None if tier == "batch" else find_price(provider, model)
    if standard and standard.output and (price := find_price(provider, model, tier)):
        return price.output / standard.output
    return TIERS[tier]


def find_price(provider: str, model: str, tier: str | None = None) -> Price | None:
    """Today's list price, or None. Where it varies by the hour, that of the costliest hour."""
    if provider == "local":
        return Price(0.0, 0.0)
    if provider not in PRESETS or PRESETS[provider].self_hosted:
        return None

    import genai_prices

    model = model.removeprefix("models/")  # as Gemini's own list of models names them
    try:
        found = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=provider)
    except LookupError:
        return None
    now, context, factor = datetime.now(UTC), None, 1.0
    if tier is not None:
        # The list files a tier under the name of the provider's own field for it.
        asked = dict.fromkeys(("processing", "service_tier", "speed"), tier)
        # A host that borrows another's price list does not borrow its discounts.
        is_own = any(found.model is own for own in found.provider.models)
        if is_own and any(
            each.when.items() <= asked.items()
            and (each.constraint is None or each.constraint.active(now))
            for each in found.model.price_variants or ()
        ):
            context = asked
        elif tier in COSTLIER_TIERS or PRESETS[provider].has_batches:
            factor = TIERS[tier]  # only OpenAI, Anthropic and Google are known to halve any price
    by_hour = [found.model.get_prices(now.replace(hour=hour), context) for hour in range(24)]
    prices = [_converted(rates).times(factor) for rates in by_hour if _is_by_token(rates)]
    return max(prices, key=lambda price: price.worst(1, 1), default=None)


def _is_by_token(rates: "ModelPrice") -> bool:
    is_free = all(rate is None for rate in vars(rates).values())
    return is_free or (rates.input_mtok is not None and rates.output_mtok is not None)


def _converted(rates: "ModelPrice", input_tokens: int = 0) -> Price:
    """The price for a call with so much input, followed by the tiers above it."""
    next_tiers = []

    def rate(name: str) -> float | None:
        listed = getattr(rates, name)
        value = getattr(listed, "base", listed)
        for tier in getattr(listed, "tiers", ()):
            if input_tokens > tier.start:
                value = tier.price
            else:
                next_tiers.append(tier.start)
        return None if value is None else float(value)

    return Price(
        input=rate("input_mtok") or 0.0,
        output=rate("output_mtok") or 0.0,
        cached=rate("cache_read_mtok"),
        cache_written=rate("cache_write_mtok"),
        reasoning=rate("output_reasoning_mtok"),
        per_call=(rate("requests_kcount") or 0.0) / 1000,
        long_above=min(next_tiers, default=0),
        long=_converted(rates, min(next_tiers) + 1) if next_tiers else None,
    )
