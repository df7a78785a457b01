"""The items whose score differs between two versions, runs or cells. It reads no text."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evaluator.core.errors import InputError
from evaluator.report.compare.compare import NO_ITEM_IN_COMMON, Pairing
from evaluator.report.compare.sides import MeasuredArm, Side
from evaluator.results.measure import Floats


@dataclass(frozen=True)
class Flips:
    """The items on which two matched cells score differently, in the order of A's data."""

    a: MeasuredArm
    b: MeasuredArm
    pairs: int  # items that have a score on both sides
    a_ranks: NDArray[np.intp]
    b_ranks: NDArray[np.intp]
    a_scores: Floats
    b_scores: Floats

    def among(self, kept: NDArray[np.bool_]) -> "Flips":
        ranks = self.a_ranks[kept], self.b_ranks[kept]
        return Flips(self.a, self.b, self.pairs, *ranks, self.a_scores[kept], self.b_scores[kept])


def find_flips(a: Side, b: Side) -> list[Flips]:
    """Pair the sides as `compare` does, under their headlines unless either names a scorer."""
    if not (a.names_results or b.names_results):
        a, b = a.with_headlines(), b.with_headlines()
    found, common = [], 0
    for first, second in Pairing(a, b).matches:
        tasks = first.measure.task, second.measure.task
        ids = [task.items.ids[task.positions] for task in tasks]
        _, in_a, in_b = np.intersect1d(ids[0], ids[1], assume_unique=True, return_indices=True)
        ours = first.measure.item_values(first.arm.cells)[in_a]
        theirs = second.measure.item_values(second.arm.cells)[in_b]
        is_paired = ~np.isnan(ours + theirs)
        at = np.flatnonzero(is_paired & (ours != theirs))
        at = at[np.argsort(tasks[0].positions[in_a[at]])]
        pairs, common = int(is_paired.sum()), common + len(in_a)
        found.append(Flips(first, second, pairs, in_a[at], in_b[at], ours[at], theirs[at]))
    if not common:
        raise InputError(f"{a.name} and {b.name} {NO_ITEM_IN_COMMON}")
    return found
