"""What stored calls cost. NaN is unknown, never 0."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluator.providers.prices import TIERS, tier_factor
from evaluator.providers.settings import PriceSettings
from evaluator.runs.open_run import OpenRun
from evaluator.store.index import REUSED, UNKNOWN_TOKENS, Basis, Entries, Kind
from evaluator.store.log import Log

Prices = Mapping[int, tuple[str, PriceSettings]]  # by model code: its name, and the sweep's price


class Spend(NamedTuple):
    usd: float  # of the replies whose cost is known, or bounded
    unpriced: int  # replies whose cost is not
    replies: int


def own_prices(run: OpenRun) -> Prices:
    own = run.sweep.prices
    priced = (each for each in run.configs() if each.model in own)
    return {each.code: (each.model, own[each.model]) for each in priced}


def costs(entries: Entries, prices: Prices) -> NDArray[np.float64]:
    """Price each line: as its provider stated, or by the sweep's prices, or else as logged."""
    usd: NDArray[np.float64] = entries["cost"].copy()
    counted = (entries["input"] != UNKNOWN_TOKENS) & (entries["output"] != UNKNOWN_TOKENS)
    basis = _basis(entries)
    counted &= basis != Basis.STATED
    for code, (model, price) in prices.items():
        own = counted & (entries["model"] == code)
        per_million = entries["input"][own] * price.input + entries["output"][own] * price.output
        for kind, rate in (("cached", price.cached), ("cache_written", price.cache_written)):
            per_million += 0 if rate is None else entries[kind][own] * (rate - price.input)
        usd[own] = per_million / 1e6
        for tier in TIERS:
            if (served := own & (basis == Basis[tier.upper()])).any():
                usd[served] *= tier_factor(model, tier)
    return usd


def paid(run: OpenRun) -> NDArray[np.float64]:
    """Return what this folder paid for each line of its log. A reused reply is free."""
    entries = run.logs.calls.index.entries
    return np.where(entries["basis"] >= REUSED, 0, costs(entries, own_prices(run)))


def spend(run: OpenRun) -> Spend:
    """Total the whole folder, replies that the sweep no longer needs included."""
    usd, replies = paid(run), run.logs.calls.index.entries["kind"] == Kind.REPLY
    return Spend(float(np.nansum(usd)), int(np.isnan(usd).sum()), int(replies.sum()))


def reuse_totals(run: OpenRun) -> dict[str, Any]:
    """Count the folder's replies that came from other runs, and total what they cost to make."""
    entries = run.logs.calls.index.entries
    reused = entries[entries["basis"] >= REUSED]
    usd = np.where(_basis(reused) == Basis.BOUND, np.nan, costs(reused, own_prices(run))).sum()
    return {"replies": len(reused), "cost_usd": None if np.isnan(usd) else round(float(usd), 12)}


def _basis(entries: Entries) -> NDArray[np.uint8]:
    return np.asarray(entries["basis"] % REUSED)


def usage_totals(
    log: Log, groups: Sequence[Sequence[int]], prices: Prices
) -> dict[str, NDArray[Any]]:
    """Sum the tokens, cost and latency of each group of lines, from the index alone."""
    entries = log.index.entries[np.fromiter(chain.from_iterable(groups), np.int32)]
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])

    def total(values: NDArray[Any], unknown: Any = False) -> NDArray[Any]:
        return np.bincount(owners, np.where(unknown, np.nan, values), len(groups)).astype(float)

    return {
        "input": total(entries["input"], entries["input"] == UNKNOWN_TOKENS),
        "output": total(entries["output"], entries["output"] == UNKNOWN_TOKENS),
        "cost": total(costs(entries, prices), _basis(entries) == Basis.BOUND),
        "latency": total(entries["latency"]),
        "retriable": total(entries["kind"] == Kind.TRANSIENT_FAILURE) > 0,
    }
