"""Checks a caller's arguments, and turns them into finite floats and dense codes."""

import math
from collections.abc import Collection, Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evaluator.core.errors import InputError, unknown

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Labels = Collection[Hashable] | NDArray[Any]
Range = tuple[float, float]

# The relative size below which a difference is the work of floating point, not of the data.
ROUNDING = 1e-12


def numbers(name: str, values: ArrayLike, dimensions: Collection[int] = (1,)) -> Floats:
    """`values` as a float array that has something in it and nothing missing."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers, in rows of one length: {error}") from None
    if array.ndim not in dimensions:
        wanted = " or ".join(f"{count}-D" for count in dimensions)
        raise InputError(f"{name} must be a {wanted} array, but its shape is {array.shape}.")
    if array.size == 0:
        raise InputError(f"{name} is empty. Pass at least one item.")
    if not np.isfinite(array).all():
        position = np.argwhere(~np.isfinite(array))[0]
        raise InputError(
            f"{name}{position.tolist()} is missing, NaN or infinite. "
            "Leave that item out, or give it a value."
        )
    return array


def zero_or_one(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def scale_of(
    scores: dict[str, Floats], declared: Range | None, binary: bool = False
) -> tuple[Range | None, bool]:
    """Find the range of the named arrays, and whether they come from rows that are 0 or 1.

    Lying between 0 and 1 does not make that the range: costs in dollars do so too.
    """
    bounds = None if declared is None else checked_range(declared)
    if bounds in (None, (0, 1)):
        if binary or all(zero_or_one(values) for values in scores.values()):
            bounds, binary = (0.0, 1.0), True
    elif binary:
        raise InputError(f"binary scores run from 0 to 1, but range is {declared}. Leave one out.")
    if bounds is not None:
        low, high = bounds
        slack = ROUNDING * (high - low)
        for name, values in scores.items():
            if values.min() < low - slack or values.max() > high + slack:
                raise InputError(
                    f"{name} runs from {values.min():g} to {values.max():g}, outside the range "
                    f"{low:g} to {high:g}. Pass the range that the scores can take."
                )
    return bounds, binary


def checked_range(declared: Range) -> Range:
    try:
        low, high = map(float, declared)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(
            f"range must be two finite numbers, the lower first, not {declared!r}. "
            "Leave it out for scores without bounds."
        )
    return low, high


def encode(name: str, labels: Labels, known: dict[Hashable, int]) -> Integers:
    """Number the labels in order of appearance, adding the new ones to `known`."""
    listed: Iterable[Hashable] = labels.tolist() if isinstance(labels, np.ndarray) else labels
    try:
        codes = np.fromiter((known.setdefault(label, len(known)) for label in listed), np.intp)
    except TypeError:
        raise InputError(
            f"{name} must hold one label per item, such as text or a number."
        ) from None
    for label, code in known.items():
        if label is None or (isinstance(label, float | np.floating) and math.isnan(label)):
            raise InputError(f"{name}[{np.argmax(codes == code)}] is {label}. Give it a label.")
    return codes


def cluster_codes(clusters: Labels | None, items: int) -> Integers | None:
    """Each item's cluster, numbered from 0 without gaps; None if every item stands alone."""
    if clusters is None:
        return None
    if isinstance(clusters, np.ndarray) and clusters.ndim == 1 and clusters.dtype.kind in "iu":
        same_length(scores=items, clusters=len(clusters))
        if clusters.min() >= 0 and clusters.max() < 4 * items:
            used = np.zeros(int(clusters.max()) + 1, dtype=bool)
            used[clusters] = True
            codes = clusters if used.all() else (np.cumsum(used) - 1)[clusters]
        else:
            codes = np.unique(clusters, return_inverse=True)[1]
    else:
        codes = encode("clusters", clusters, {})
        same_length(scores=items, clusters=len(codes))
    return None if codes.max() == items - 1 else codes.astype(np.intp, copy=False)


def same_length(**lengths: int) -> None:
    if len(set(lengths.values())) > 1:
        found = " and ".join(f"{name} has {length}" for name, length in lengths.items())
        raise InputError(f"the lengths differ: {found}. Pass one entry per item, in one order.")


def check_choice(kind: str, word: str, known: Collection[str]) -> None:
    if word not in known:
        raise InputError(unknown(kind, str(word), known))


def check_share(name: str, value: float, usual: float = 0.95) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, such as {usual}, not {value}.")


def check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
