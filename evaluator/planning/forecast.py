"""What the missing calls will take: tokens, money and time. Unknown is None, never 0."""

import logging
from collections.abc import Iterable, Mapping

from evaluator.core.calls import Usage
from evaluator.core.messages import BYTES_PER_TOKEN
from evaluator.core.request import LOCAL, ApplicationConfig
from evaluator.planning.caching import cached_tokens
from evaluator.planning.pending import Need
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.sweep.origin import SourceLocation

_log = logging.getLogger("evaluator")
_SHORTEST_REPLY = 1  # tokens


def total(values: Iterable[float | None]) -> float | None:
    known = list(values)
    return None if None in known else sum(filter(None, known))


class Forecast:
    """What the calls of one need will take.

    At the low end, replies are as long as the stored ones, or else as short as can be, and shared
    prefixes are cached. At the high end, replies reach their cap, the cache is never hit, and
    agents take all their turns.
    """

    def __init__(self, need: Need, models: Mapping[str, ResolvedModel]) -> None:
        self.need, self.model = need, models[need.config.model]
        wire = self.model.wire(need.config)
        calls, cap = need.calls, wire.max_output
        shortest = sum(n * (each.output or _SHORTEST_REPLY) for each, n in need.quotes.items())
        caps = {each: _reply_cap(each, models) for each in +need.quotes}
        longest = sum(need.quotes[each] * (quoted or 0) for each, quoted in caps.items())
        own, output = need.request_bytes * need.tokens_per_byte, need.output or _SHORTEST_REPLY
        self.input_tokens = round(own + shortest)
        self.output_tokens = (round(output * calls), cap and cap * calls)
        self.cache_read, self.cache_written = cached_tokens(need, self.model)
        self.saved_usd = None if self.cache_read else 0.0  # by the cache, at the low end
        low = high = None
        if price := self.model.price_at(wire.tier):
            plain = Usage(round((own + shortest) / calls), round(output))
            read, written = self.cache_read // calls, self.cache_written // calls
            low = (price.cost(plain._replace(cached=read, cache_written=written)) or 0) * calls
            if price.cached is not None or not price.input:
                self.saved_usd = (price.cost(plain) or 0) * calls - low
            if not price.worst(1, 1):
                high = 0.0
            elif None not in (cap, *caps.values()):
                marked = sum(each.calls * each.tokens for each in need.prefixes if each.mark)
                prompt = round((own + longest) / calls)
                written = prompt if wire.marks_history else marked // calls
                capped = Usage(prompt, cap, cache_written=written)
                high = max(low, (price.cost(capped) or 0) * calls)
        self.least_calls = calls
        if need.is_spare:
            self.least_calls, self.input_tokens, low = 0, 0, low and 0.0
            self.output_tokens = (0, self.output_tokens[1])
        self.cost_usd = (low, high)
        size = need.request_bytes + longest * BYTES_PER_TOKEN
        self.reserved_usd = self.model.max_cost(need.config, size // calls)  # by a budget, a call


def _reply_cap(need: Need, models: Mapping[str, ResolvedModel]) -> int | None:
    """Return the token cap of a need's replies. An application has none."""
    if isinstance(need.config, ApplicationConfig):
        return None
    return models[need.config.model].wire(need.config).max_output


def least_seconds(model: ResolvedModel, forecasts: list[Forecast]) -> float | None:
    """Return the time that the sweep's limits allow for a model, or None if none is known."""
    forecasts = [each for each in forecasts if each.least_calls]
    own = [each for each in forecasts if each.model is model]
    shared = [each for each in forecasts if each.need.config.provider == model.endpoint.name]
    settings, bounds = model.endpoint.settings, []
    for quota, covered in ((settings, shared), (settings.models.get(model.own_name), own)):
        if quota and quota.rpm:
            bounds.append(sum(each.need.calls for each in covered) / quota.rpm * 60)
        if quota and quota.tpm:
            counted = model.endpoint.preset.tokens_counted
            bounds.append(sum(_quota_tokens(each, counted) for each in covered) / quota.tpm * 60)
    ceiling = 1 if model.endpoint.name == LOCAL else model.limits.ceiling
    busy = total(each.need.latency and each.need.latency * each.need.calls for each in own)
    if busy and (bounds or settings.concurrency or ceiling == 1):
        bounds.append(busy / ceiling)
    # No rate limits a batch, and nothing tells when it will end.
    return None if model.batch else max(bounds, default=None)


def _quota_tokens(each: Forecast, counted: str) -> int:
    low, high = each.output_tokens
    return each.input_tokens + {"input": 0, "used": low, "reserved": high or low}[counted]


def max_total_cost(forecasts: list[Forecast], budget_at: SourceLocation) -> float:
    """Bound the cost of the missing calls, and refuse a budget that cannot be enforced."""
    for each in (each for each in forecasts if each.reserved_usd is None):
        name = each.model.name
        where = "the judge's `params`" if each.need.config.judge else "`params`, or with --param"
        lack = f"token cap. Set max_tokens in {where}"
        if each.model.price is None:
            entry = f"{{{name}: {{input: X, output: Y}}}}"
            lack = f"price. Add `prices: {entry}`, in USD per million tokens"
        raise budget_at.error(f"the budget cannot be enforced, since {name} has no {lack}.")
    for model in dict.fromkeys(each.model for each in forecasts if each.reserved_usd):
        if not model.cap_is_known_to_hold:
            _log.warning(_unbounded_notice(model))
    return sum((each.reserved_usd or 0) * each.need.calls for each in forecasts)


def _unbounded_notice(model: ResolvedModel) -> str:
    risk = "a whole batch" if model.batch else "a few calls"
    return (
        f"{model.name} may bill reasoning beyond max_tokens, so {risk} could take the bill past "
        "the budget. If it does not, set "
        f"providers.{model.endpoint.name}.cap_includes_reasoning to true."
    )
