"""MBPP: each problem with its tests as one program."""

from evaluator.core.rows import Row, as_list
from evaluator.tasks.columns import Prepared, records


def prepare(rows: list[Row]) -> Prepared:
    for record in records("MBPP", rows):
        row = record.row
        tests = record.texts("test_list") if "test_list" in row else [record.text("test")]
        setup = [*(as_list(row.get("test_imports")) or ()), row.get("test_setup_code")]
        columns = {
            "id": record.text("task_id", "id"),
            "prompt": record.text("prompt", "text"),
            "test": "\n".join([*filter(None, setup), *tests]),
            # Some copies show the model a signature, so a reply may be only the function's body.
            "stub": f"{row['signature']}\n    ..." if row.get("signature") else "",
        }
        yield record.rewritten(columns, dropping=["task_id"])
