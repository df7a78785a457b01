"""SimpleQA: each question with its answer and topic."""

import re

from evaluator.core.rows import Row
from evaluator.tasks.columns import Copies, Prepared, records

_TOPIC = re.compile(r"""['"]topic['"]: ['"]([^'"]*)""")  # in `metadata`, a dict written as text


def prepare(rows: list[Row]) -> Prepared:
    copies = Copies()
    for record in records("SimpleQA", rows):
        problem, topic = record.text("problem"), _TOPIC.search(record.optional("metadata"))
        columns = copies.identify(problem) | {
            "topic": topic[1] if topic else record.optional("topic"),
            "problem": problem,
            "answer": record.text("answer", "target"),
        }
        yield record.rewritten(columns)
