from collections.abc import Iterator
from typing import Any, TypedDict, Unpack

from evaluator.planning.plan import Plan


class RowFilter(TypedDict, total=False):
    task: str


def read_rows(plan: Plan, **chosen: Unpack[RowFilter]) -> Iterator[dict[str, Any]]:
    raise NotImplementedError
