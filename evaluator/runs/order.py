"""The seeded order of a task's items. Stored runs depend on it.

Whole clusters are ordered by a hash of their own label, so inserting rows moves none of the others
past each other, and every prefix is a fair sample.
"""

import numpy as np
from numpy.typing import NDArray

from evaluator.store.items import hash_label


def seeded_order(
    clusters: NDArray[np.uint64], seed: int, limit: int | None
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The positions of the wanted items in order, and their clusters numbered from 0."""
    draws = _mixed(clusters ^ np.frombuffer(hash_label(f"seed {seed}"), "<u8"))
    order = np.argsort(draws, kind="stable").astype(np.int32)
    draws = draws[order]
    numbers = np.zeros(len(order), np.int32)
    np.cumsum(draws[1:] != draws[:-1], out=numbers[1:])
    if limit is None or limit >= len(order):
        return order, numbers
    wanted = np.searchsorted(numbers, numbers[limit - 1], side="right")
    return order[:wanted].copy(), numbers[:wanted].copy()


def _mixed(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Apply SplitMix64's finaliser in place: one-to-one, and each input bit moves all others."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return values
