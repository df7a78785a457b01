"""Other ways than the mean to turn an item's repeats into one result."""

import numpy as np
from numpy.typing import ArrayLike

from evaluator.core.errors import InputError
from evaluator.stats._inputs import Floats, Integers, check_count, numbers, same_length


def pass_at_k(right: ArrayLike, tries: ArrayLike, k: int) -> Floats:
    """For each item, the chance that `k` of its tries include a right one (Chen et al., 2021).

    `right` counts each item's right tries, and `tries` is one count or one an item.
    """
    check_count("k", k, 1)
    hits, total = numbers("right", right, (0, 1)), numbers("tries", tries, (0, 1))
    if hits.ndim and total.ndim:
        same_length(right=len(hits), tries=len(total))
    if ((hits < 0) | (hits > total) | (hits % 1 != 0) | (total % 1 != 0)).any():
        raise InputError("right and tries must be whole numbers, with right from 0 to tries.")
    if total.min() < k:
        raise InputError(
            f"pass@{k} needs {k} tries of every item, but one has {total.min():g}. "
            "Raise the repeats or lower k."
        )
    all_wrong = np.ones(np.broadcast(hits, total).shape)
    for drawn in range(k):
        all_wrong *= np.maximum(total - hits - drawn, 0) / (total - drawn)
    return 1 - all_wrong


def majority(answers: ArrayLike) -> Integers:
    """Each item's commonest answer, from an items-by-repeats array of integer codes.

    A negative code is no answer and has no vote; an item with no vote gets -1. A tie goes to the
    answer given first, which favours neither right nor wrong ones.
    """
    values = numbers("answers", answers, (2,))
    if (values % 1 != 0).any():
        raise InputError("answers must be whole numbers: one code for each distinct answer.")
    codes = np.asarray(answers).astype(np.intp, copy=False)
    winners = np.full(len(codes), -1, dtype=np.intp)
    most = np.zeros(len(codes), dtype=np.intp)
    for answer in codes.T:
        votes = np.count_nonzero(codes == answer[:, None], axis=1)
        leads = (votes > most) & (answer >= 0)
        winners[leads], most[leads] = answer[leads], votes[leads]
    return winners
