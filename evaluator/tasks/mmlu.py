"""MMLU: each question with its four choices and the text of the right one."""

from evaluator.core.rows import Row
from evaluator.tasks.columns import Copies, Prepared, records

_LETTERS = ("A", "B", "C", "D")


def prepare(rows: list[Row]) -> Prepared:
    copies = Copies()
    for record in records("MMLU", rows):
        question, choices = record.text("question"), record.texts("choices")
        if len(choices) != len(_LETTERS):
            raise record.error(f'needs four "choices", not {len(choices)}')
        answer = record.text("answer")
        right = _LETTERS.index(answer) if answer in _LETTERS else record.index("answer", 4)
        columns = copies.identify(question, choices) | {
            "subject": record.text("subject"),
            "question": question,
            "choices": choices,
            "answer": choices[right],
        }
        yield record.rewritten(columns)
