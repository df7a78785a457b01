"""GSM8K: each problem with its final number, without the worked solution."""

import re

from evaluator.core.rows import Row
from evaluator.tasks.columns import Prepared, digest, records


def prepare(rows: list[Row]) -> Prepared:
    for record in records("GSM8K", rows):
        question = record.text("question")
        final = re.search(r"(?:^|#\s*)(-?\d[\d,]*(?:\.\d+)?)$", record.text("answer"))
        if final is None:
            raise record.error('needs an "answer" that ends in "#### " and a number')
        number = final[1].replace(",", "")
        columns = {"id": digest(question), "question": question, "answer": number}
        yield record.rewritten(columns)
