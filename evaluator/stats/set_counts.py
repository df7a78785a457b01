"""Figures of a whole set, which are functions of its items' counts: BLEU, chrF and macro-F1.

An item's repeats and wordings are averaged into its counts, so every item weighs the same.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evaluator.stats._inputs import Floats, Integers

Formula: TypeAlias = Callable[[Floats], Floats]  # from lines of totals to a figure for each

NO_CLASS = 0
_CHRF_BETA = 2
_UNUSED = 1e-9  # a count below this is what rounding left of a subtraction


@dataclass(frozen=True)
class SetCounts(ABC):
    """The counts of a set's items, of which the figure is a function."""

    scores: Floats
    """Each item's own score. An item with NaN has no counts, and is not in the figure."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, items: slice | NDArray[Any]) -> Self:
        """The counts of some of the items."""
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        arrays: dict[str, Any] = {n: v[items] for n, v in fields.items() if type(v) is np.ndarray}
        return replace(self, **arrays)

    @abstractmethod
    def figure(self) -> float:
        """The figure of all the items, from 0 to 1."""

    @abstractmethod
    def without_each(self, clusters: Integers) -> Floats:
        """The figure with each cluster left out in turn. They are numbered from 0 without gaps."""

    @abstractmethod
    def unseen_variance(self, clusters: float) -> float:
        """The variance to add for outcomes that so many clusters may have missed by luck."""

    def bias(self, jackknife_bias: float) -> float:
        """How far the figure of a set of this size is taken to lie from that of a large one."""
        return 0.0


@dataclass(frozen=True)
class SummedCounts(SetCounts):
    """A few counts per item, whose totals a formula turns into the figure."""

    counts: Floats  # by item and kind
    formula: Formula

    def figure(self) -> float:
        return float(self.formula(self.counts.sum(axis=0, keepdims=True))[0])

    def without_each(self, clusters: Integers) -> Floats:
        own = np.column_stack([np.bincount(clusters, column) for column in self.counts.T])
        return self.formula(own.sum(axis=0) - own)

    def unseen_variance(self, clusters: float) -> float:
        """Add the variance of one cluster half the range above the figure, and one below."""
        return 2 * (0.5 / (clusters + 2)) ** 2


@dataclass(frozen=True)
class ClassCounts(SetCounts):
    """Macro-F1: the mean F1 of the classes that occur as a target or as an answer.

    Only the classes that an item names are counted for it, so their number costs nothing.
    """

    # All by item and try. A row without an answer has NO_CLASS, and so lowers only the recall.
    targets: NDArray[np.uint32]
    answers: NDArray[np.uint32]
    weights: Floats  # an item's add up to 1

    @cached_property
    def _entries(self) -> tuple[Integers, Integers, Floats, Floats]:
        """The item, class, hits and uses of each target and each answer."""
        items = np.broadcast_to(np.arange(len(self))[:, None], self.weights.shape)
        hits = self.weights * (self.targets == self.answers)
        counted = self.weights > 0
        answered = counted & (self.answers != NO_CLASS)

        def both(of_targets: NDArray[Any], of_answers: NDArray[Any]) -> NDArray[Any]:
            return np.concatenate([of_targets[counted], of_answers[answered]])

        classes = np.unique(both(self.targets, self.answers), return_inverse=True)[1]
        return both(items, items), classes, both(hits, hits), both(self.weights, self.weights)

    @cached_property
    def _totals(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each class's hits and uses. A hit counts on both sides, so F1 is their ratio."""
        _, classes, hits, uses = self._entries
        return np.bincount(classes, hits), np.bincount(classes, uses)

    def figure(self) -> float:
        hits, uses = self._totals
        return float(np.mean(hits / uses))

    def without_each(self, clusters: Integers) -> Floats:
        items, classes, hits, uses = self._entries
        all_hits, all_uses = self._totals
        size, scores = len(all_uses), all_hits / all_uses
        pairs, pair_of = np.unique(clusters[items] * size + classes, return_inverse=True)
        cluster, own = np.divmod(pairs, size)
        hits_left = all_hits[own] - np.bincount(pair_of, hits)
        uses_left = all_uses[own] - np.bincount(pair_of, uses)
        changes = np.bincount(cluster, _ratio(hits_left, uses_left) - scores[own])
        return _ratio(scores.sum() + changes, size - np.bincount(cluster, uses_left < _UNUSED))

    def unseen_variance(self, clusters: float) -> float:
        """Add the variance of one more right item and one more wrong one in each class.

        Where clusters are large, one more cluster of each kind weighs more than that.
        """
        _, uses = self._totals
        by_class = float(np.mean(1 / (uses / 2 + 2) ** 2)) / len(uses)
        return max(by_class, 2 / (clusters + 2) ** 2)

    def bias(self, jackknife_bias: float) -> float:
        """Keep the bias: each class's F1 is a ratio of few items, so it does not cancel."""
        return jackknife_bias


def bleu(totals: Floats) -> Floats:
    """Compute sacrebleu's BLEU from both lengths, then the matched and all n-grams by order."""
    length, reference = totals[:, 0], totals[:, 1]
    matched, given = np.split(totals[:, 2:], 2, axis=1)
    unmatched = matched < _UNUSED
    # The smoothing of mteval: an order without a match gets half a match, the next a quarter.
    precisions = _ratio(np.where(unmatched, 0.5 ** unmatched.cumsum(axis=1), matched), given)
    brevity = np.exp(np.minimum(1 - _ratio(reference, length), 0))
    mean = np.minimum(precisions, 1).prod(axis=1) ** (1 / matched.shape[1])
    return np.where(unmatched.all(axis=1), 0.0, brevity * mean)


def chrf(totals: Floats) -> Floats:
    """Compute sacrebleu's chrF from the given, wanted and matched n-grams of each order."""
    given, wanted, matched = totals[:, 0::3], totals[:, 1::3], totals[:, 2::3]
    orders = ((given > _UNUSED) & (wanted > _UNUSED)).sum(axis=1)
    precision, recall = (_ratio(_ratio(matched, of).sum(axis=1), orders) for of in (given, wanted))
    return _ratio((1 + _CHRF_BETA**2) * precision * recall, _CHRF_BETA**2 * precision + recall)


def _ratio(above: NDArray[Any], below: NDArray[Any]) -> Floats:
    """Divide, with 0 where there is nothing to divide by."""
    return np.where(below > _UNUSED, above / np.maximum(below, _UNUSED), 0.0)
