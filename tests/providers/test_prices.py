from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data import providers
from hypothesis import given
from hypothesis import strategies as st

from evaluator.core.calls import Usage
from evaluator.providers.presets import PRESETS
from evaluator.providers.prices import Price, find_price, model_price, tier_factor
from evaluator.providers.settings import PriceSettings

USAGES = (Usage(1000, 200, 300, 100, 50), Usage(200_000, 5), Usage(600_000, 900, 1000, 20, 800))


def listed_cost(provider, model, usage, batch, hour):
    counts = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cached,
        cache_write_tokens=usage.cache_written,
        output_reasoning_tokens=usage.reasoning,
    )
    found = genai_prices.calc_price(
        counts,
        model,
        provider_id=provider,
        price_context={"processing": "batch"} if batch else None,
        genai_request_timestamp=datetime.now(UTC).replace(hour=hour),
    )
    return float(found.total_price)


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("provider", [n for n, preset in PRESETS.items() if not preset.self_hosted])
def test_costs_agree_with_the_price_list_at_its_costliest_hour(provider, batch):
    owner = {"bedrock": "aws", "vertex": "google"}.get(provider, provider)
    (listed,) = [entry for entry in providers if entry.id.replace("-", "") == owner]
    models = [model.id for model in listed.models[:: len(listed.models) // 40 + 1]]
    tier = "batch" if batch else None
    priced = {model: price for model in models if (price := find_price(provider, model, tier))}
    assert len(priced) > len(models) / 2
    variants = [(m.id, each.when) for m in listed.models for each in m.price_variants or ()]
    with_batch_rates = {model for model, when in variants if "processing" in when}
    hours = range(24) if provider == "deepseek" else [0]
    for model, price in priced.items():
        for usage in USAGES:
            expected = max(listed_cost(provider, model, usage, batch, hour) for hour in hours)
            if batch and PRESETS[provider].has_batches and model not in with_batch_rates:
                expected /= 2
            assert price.cost(usage) == pytest.approx(expected), model


@pytest.mark.parametrize(
    ("provider", "field"),
    [("openai", "service_tier"), ("google", "service_tier"), ("anthropic", "speed")],
)
def test_every_listed_tier_has_its_listed_price(provider, field):
    (listed,) = [entry for entry in providers if entry.id == provider]
    tiers = {(m.id, each.when.get(field)) for m in listed.models for each in m.price_variants or ()}
    tiers = sorted((model, tier) for model, tier in tiers if tier not in (None, "default"))
    assert len(tiers) > 3
    counts = genai_prices.Usage(input_tokens=1000, output_tokens=200)
    for model, tier in tiers:
        options = {"provider_id": provider, "price_context": {field: tier}}
        expected = float(genai_prices.calc_price(counts, model, **options).total_price)
        assert find_price(provider, model, tier).cost(Usage(1000, 200)) == pytest.approx(expected)


def test_a_tier_scales_the_sweeps_price_as_it_does_the_listed_one():
    own = PriceSettings(input=10, output=20)
    assert model_price("google/gemini-4-neon", own, "priority").output == pytest.approx(36)
    assert model_price("lab/m", own, "priority") == Price(20, 40)
    assert model_price("lab/m", own, "flex") == Price(5, 10)
    assert tier_factor("groq/llama-3.3-70b-versatile", "flex") == 1


def test_gemini_is_priced_under_its_resource_name_and_at_half_in_a_batch():
    live = find_price("google", "gemini-3.5-flash")
    assert find_price("google", "models/gemini-3.5-flash") == live
    assert find_price("google", "models/gemini-3.5-flash", "batch").output == live.output / 2


@pytest.mark.parametrize(
    ("provider", "model"),
    [("openai", "no-such"), ("openai", "whisper-1"), ("vllm", "gpt-4o"), ("lab", "gpt-4o")],
)
def test_a_price_that_is_not_listed_by_the_token_is_unknown(provider, model):
    assert find_price(provider, model) is None


def test_unknown_counts_have_an_unknown_cost_unless_the_model_is_free():
    assert Price(1, 2).cost(Usage(10, None)) is None
    assert find_price("local", "any").cost(Usage()) == 0


def test_a_sweep_states_live_prices():
    settings, usage = PriceSettings(input=2, output=10, cached=0), Usage(10**6, 10**6, 500_000)
    assert Price.from_settings(settings).cost(usage) == 11
    assert model_price("lab/m", settings, "batch").cost(usage) == 5.5


rates, tokens = st.floats(0, 100), st.integers(0, 2000)
maybe = st.none() | rates
flat = st.builds(Price, rates, rates, maybe, maybe, maybe, st.floats(0, 0.01))
prices = flat | st.builds(Price, rates, rates, maybe, maybe, long_above=tokens, long=flat)


@given(prices, st.builds(Usage, tokens, tokens, tokens, tokens, tokens), tokens, tokens)
def test_no_call_costs_more_than_the_worst_case(price, usage, spare_input, spare_output):
    worst = price.worst(usage.input + spare_input, usage.output + spare_output)
    assert -1e-12 <= price.cost(usage) <= worst + 1e-12
