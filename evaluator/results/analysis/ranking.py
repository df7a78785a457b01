"""A task's arms from best to worst, in groups whose members cannot be told apart.

A group is a longest stretch of the ranking in which no difference was found, so groups overlap.
"""

from collections.abc import Callable


def groups(
    size: int, known: set[tuple[int, int]], apart: Callable[[int, int], bool]
) -> list[range]:
    """`known` holds the ranks (i, j), i < j, of the arms that a comparison told apart.

    Other pairs are tested with `apart`, and only at a stretch's ends, as in Newman and Keuls's
    procedure. So the work grows with the arms, not with their pairs.
    """
    found: list[range] = []
    end = 0
    for start in range(size):
        end = max(end, start + 1)
        while end < size and not (
            any((inner, end) in known for inner in range(start, end)) or apart(start, end)
        ):
            end += 1
        if not found or end > found[-1].stop:
            found.append(range(start, end))
    return found
