"""What another evaluator recorded about one reply, in our terms."""

import math
from typing import Any, NamedTuple

from evaluator.core.calls import Outcome
from evaluator.core.messages import Message


class ImportedSample(NamedTuple):
    """One model's reply to one item in one repeat, with its scores."""

    task: str
    model: str
    id: str
    repeat: int  # from 0
    row: dict[str, Any]
    messages: list[Message]  # what the model was asked
    outcome: Outcome
    latency: float | None  # seconds
    scores: dict[str, float | None]  # None where the tool gave no number
    extracted: dict[str, str]  # under the name of the score


def finite(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


def row_of(stated: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
    """Join what the tool states to the item's data. A column in both is kept as `data_NAME`."""
    row = dict(stated)
    for name, value in data.items():
        row[name if stated.get(name, value) == value else f"data_{name}"] = value
    return row


def text_of(content: Any, kind: str = "text") -> str:
    """Return the text of a message's content, which may be a list of parts of several kinds."""
    if isinstance(content, list):
        return "\n".join(part[kind] for part in content if part.get("type") == kind)
    return str(content or "") if kind == "text" else ""
