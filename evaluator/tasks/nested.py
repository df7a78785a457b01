"""Reads objects inside a cell, which `datasets` gives as JSON text where their fields vary."""

from dataclasses import replace
from typing import Any

from evaluator.core import jsonio
from evaluator.core.rows import Row
from evaluator.tasks.columns import Record


def with_objects(record: Record, *names: str) -> Record:
    """Parse the cells of these columns, and the members of those that are lists."""
    parsed = {name: _parsed(record.row[name]) for name in names if name in record.row}
    return replace(record, row=Row(record.row | parsed))


def _parsed(value: Any) -> Any:
    return list(map(_parsed, value)) if isinstance(value, list) else jsonio.parsed(value)
