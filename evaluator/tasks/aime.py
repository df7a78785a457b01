"""AIME: each problem with its answer as an integer without leading zeros."""

import re

from evaluator.core.rows import Row
from evaluator.tasks.columns import Copies, Prepared, records


def prepare(rows: list[Row]) -> Prepared:
    copies = Copies()
    for record in records("AIME", rows):
        problem = record.text("problem", "question")
        # Some copies give an angle with its degree sign.
        answer = re.fullmatch(r"0*([0-9]{1,3})(?:\^\\circ)?", record.text("answer"))
        if answer is None:
            raise record.error('needs an integer from 0 to 999 as its "answer"')
        yield record.rewritten(copies.identify(problem) | {"problem": problem, "answer": answer[1]})
