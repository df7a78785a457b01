"""What the missing calls will take: tokens, money and time. Unknown is None, never 0."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from evaluator.core.calls import BYTES_PER_TOKEN, Usage
from evaluator.core.errors import InputError
from evaluator.planning.models import ResolvedModel
from evaluator.planning.pending import Need, PendingWork
from evaluator.runs.open_run import OpenRun
from evaluator.store.index import Kind

_SHORTEST_REPLY = 1  # tokens


@dataclass(frozen=True)
class Forecast:
    """For one need. The low end has replies as long as measured, or else as short as can be."""

    need: Need
    input_tokens: int
    output_tokens: tuple[int, int | None]
    cost_usd: tuple[float | None, float | None]
    measured: bool
    latency: float | None  # seconds a call, if measured


def total(values: Iterable[float | None]) -> float | None:
    known = list(values)
    return None if None in known else sum(filter(None, known))


def forecast(
    run: OpenRun, pending: PendingWork, models: Mapping[str, ResolvedModel]
) -> list[Forecast]:
    index = run.logs.calls.index

    def mean(need: Need, column: str) -> float | None:
        line_ids = np.asarray(need.line_ids)
        values = index.column(column, line_ids)[index.column("kind", line_ids) == Kind.REPLY]
        return float(values[values >= 0].mean()) if (values >= 0).any() else None

    def tokens_per_byte(need: Need) -> float:
        counts = [index.column("input", line_ids) for line_ids, _ in need.stored_sizes]
        size = sum(size for _, size in need.stored_sizes)
        if size and all((each >= 0).all() for each in counts):
            return sum(int(each.sum()) for each in counts) / size
        return 1 / BYTES_PER_TOKEN

    outputs = {need: mean(need, "output") for need in pending.needs}
    forecasts = []
    for need in pending.needs:
        if not need.calls:
            continue
        model = models[need.config.model]
        cap, price = model.wire(need.config).max_output, model.price
        own = need.request_bytes * tokens_per_byte(need)
        low_input = own + sum(
            n * (outputs[each] or _SHORTEST_REPLY) for each, n in need.quotes.items()
        )
        caps = [
            (n, models[q.config.model].wire(q.config).max_output) for q, n in need.quotes.items()
        ]
        high_input = total([own, *(quoted and n * quoted for n, quoted in caps if n)])
        low_output = (outputs[need] or _SHORTEST_REPLY) * need.calls
        low = high = None
        if price is not None:
            typical = Usage(round(low_input / need.calls), round(low_output / need.calls))
            low = (price.cost(typical) or 0) * need.calls
            if not price.worst(1, 1):
                high = 0.0
            elif cap is not None and high_input is not None:
                high = max(
                    low, (price.cost(Usage(round(high_input / need.calls), cap)) or 0) * need.calls
                )
        forecasts.append(
            Forecast(
                need,
                round(low_input),
                (round(low_output), cap and cap * need.calls),
                (low, high),
                outputs[need] is not None,
                mean(need, "latency"),
            )
        )
    return forecasts


def least_seconds(
    forecasts: list[Forecast], models: Mapping[str, ResolvedModel]
) -> dict[str, float | None]:
    """For each model: the time that the limits in the sweep allow, or None if none is known."""
    seconds: dict[str, float | None] = {}
    for name in dict.fromkeys(each.need.config.model for each in forecasts):
        model = models[name]
        settings, bounds = model.endpoint.settings, []
        own = [each for each in forecasts if each.need.config.model == name]
        shared = [each for each in forecasts if each.need.config.provider == model.endpoint.name]
        for quota, covered in ((settings, shared), (settings.models.get(model.own_name), own)):
            if quota and quota.rpm:
                bounds.append(sum(each.need.calls for each in covered) / quota.rpm * 60)
            if quota and quota.tpm:
                counted = model.endpoint.preset.tokens_counted
                bounds.append(
                    sum(_quota_tokens(each, counted) for each in covered) / quota.tpm * 60
                )
        ceiling = 1 if name.startswith("local/") else model.limits.ceiling
        busy = total(each.latency and each.latency * each.need.calls for each in own)
        if busy and (bounds or settings.concurrency or ceiling == 1):
            bounds.append(busy / ceiling)
        # No rate limits a batch, and nothing tells when it will end.
        seconds[name] = None if model.batch else max(bounds, default=None)
    return seconds


def _quota_tokens(each: Forecast, counted: str) -> int:
    low, high = each.output_tokens
    return each.input_tokens + {"input": 0, "used": low, "reserved": high or low}[counted]


def max_total_cost(
    run: OpenRun, pending: PendingWork, models: Mapping[str, ResolvedModel]
) -> float:
    """A bound on what the missing calls can cost. Refuses a budget that cannot be enforced."""
    worst = 0.0
    for need in (need for need in pending.needs if need.calls):
        model = models[need.config.model]
        quoted = sum(
            count * (models[maker.config.model].wire(maker.config).max_output or 0)
            for maker, count in need.quotes.items()
        )
        size = need.request_bytes + quoted * BYTES_PER_TOKEN
        each = model.max_cost(need.config, size // need.calls)
        if each is not None:
            worst += each * need.calls
            continue
        if model.price is None:
            lack = (
                "price. Add `prices: {"
                + model.name
                + ": {input: X, output: Y}}`, in USD a million tokens"
            )
        else:
            where = "the judge's `params`" if need.config.judge else "`params`, or with --param"
            lack = f"token cap. Set max_tokens in {where}"
        raise InputError(
            f"{run.origin.at('budget_usd')}: the budget cannot be enforced, since {model.name} "
            f"has no {lack}."
        )
    return worst
