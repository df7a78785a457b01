"""HumanEval: each function's signature and docstring, with its tests."""

from evaluator.core.rows import Row
from evaluator.tasks.columns import Prepared, records


def prepare(rows: list[Row]) -> Prepared:
    for record in records("HumanEval", rows):
        columns = {
            "id": record.text("task_id", "id"),
            "prompt": record.text("prompt"),
            "test": record.text("test"),
            "entry_point": record.text("entry_point"),
        }
        yield record.rewritten(columns, dropping=["task_id"])
