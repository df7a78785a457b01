"""MATH-500: each problem with its final answer, subject and level."""

from evaluator.core.rows import Row
from evaluator.tasks.columns import Copies, Prepared, records


def prepare(rows: list[Row]) -> Prepared:
    copies = Copies()
    for record in records("MATH-500", rows):
        problem = record.text("problem")
        columns = copies.identify(problem) | {
            "subject": record.optional("subject"),
            "level": record.optional("level"),
            "problem": problem,
            "answer": record.text("answer", "target"),
        }
        yield record.rewritten(columns)
