"""MMLU-Pro: each question with its options and the letter of the right one."""

from evaluator.core.rows import Row
from evaluator.tasks.columns import Copies, Prepared, records

_LETTERS = list("ABCDEFGHIJ")


def prepare(rows: list[Row]) -> Prepared:
    copies = Copies()
    for record in records("MMLU-Pro", rows):
        question, answer = record.text("question"), record.text("answer")
        options = record.texts("options")
        while options[-1:] == ["N/A"]:  # some copies are padded to ten
            options.pop()
        if len(options) > len(_LETTERS) or answer not in _LETTERS[: len(options)]:
            raise record.error('needs at most ten "options", and the letter of one as "answer"')
        columns = copies.identify(question, options) | {
            "category": record.text("category"),
            "question": question,
            "options": options,
            "answer": answer,
        }
        if number := record.optional("question_id"):
            columns["id"] = number
        yield record.rewritten(columns)
