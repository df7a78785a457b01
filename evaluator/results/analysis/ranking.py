"""A task's arms from best to worst, in groups whose members cannot be told apart.

A group is a longest stretch of the ranking in which no difference was found, so groups overlap.
"""

from collections.abc import Callable, Iterable


def groups(
    size: int, known: Iterable[tuple[int, int]], apart: Callable[[int, int], bool]
) -> list[range]:
    """Split ranks into the groups whose members cannot be told apart.

    `known` holds the ranks (i, j), i < j, of the arms that a comparison told apart.

    Other pairs are tested with `apart`, and only at a stretch's ends, as in Newman and Keuls's
    procedure. So the work grows with the arms, not with their pairs.
    """
    last_above = [-1] * size  # the lowest arm that each is known to lie below
    for above, below in known:
        last_above[below] = max(last_above[below], above)
    found: list[range] = []
    end = 0
    for start in range(size):
        end = max(end, start + 1)
        while end < size and last_above[end] < start and not apart(start, end):
            end += 1
        if not found or end > found[-1].stop:
            found.append(range(start, end))
    return found
