"""What providers' prompt caches saved on the stored calls, by the counts in their replies."""

from typing import Any

import numpy as np

from evaluator.providers.prices import TIERS, Price, model_price
from evaluator.runs.open_run import OpenRun
from evaluator.store.index import REUSED, Basis, Entries


def cache_savings(run: OpenRun) -> dict[str, Any]:
    """Total the whole folder. The saving is net of what writes cost, and None if it is unknown."""
    entries = run.logs.calls.index.entries
    is_cached = (entries["cached"] > 0) | (entries["cache_written"] > 0)
    used = np.flatnonzero(is_cached & (entries["basis"] < REUSED))
    codes, bases = entries["model"][used], entries["basis"][used]
    names, saved = {config.code: config.model for config in run.configs()}, 0.0
    for code in np.unique(codes).tolist():
        for basis in np.unique(bases[codes == code]).tolist():
            name, tier = names.get(code), Basis(basis).name.lower()
            own = run.sweep.prices.get(name or "")
            price = model_price(name, own, tier if tier in TIERS else None) if name else None
            saved += _saved(entries[used[(codes == code) & (bases == basis)]], price)
    return {
        "read_tokens": int(entries["cached"][used].sum(dtype=np.int64)),
        "written_tokens": int(entries["cache_written"][used].sum(dtype=np.int64)),
        "saved_usd": None if np.isnan(saved) else round(saved, 12),
    }


def _saved(entries: Entries, price: Price | None) -> float:
    if price is None or (price.cached is None and price.input):
        return np.nan
    saved = 0.0
    if price.long is not None and (is_long := entries["input"] > price.long_above).any():
        saved, entries = _saved(entries[is_long], price.long), entries[~is_long]
    for kind, rate in (("cached", price.cached), ("cache_written", price.cache_written)):
        if rate is not None:
            saved += int(entries[kind].sum(dtype=np.int64)) * (price.input - rate) / 1e6
    return saved
