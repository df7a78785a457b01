"""GPQA: each question in four orders of its options, with the right one at each letter once."""

from evaluator.core.rows import Row
from evaluator.tasks.columns import Copies, Prepared, digest, records


def prepare(rows: list[Row]) -> Prepared:
    copies = Copies()
    for record in records("GPQA", rows):
        question, right = record.text("Question"), record.text("Correct Answer")
        wrong = [record.text(f"Incorrect Answer {number}") for number in (1, 2, 3)]
        identity = copies.identify(question)
        for position, letter in enumerate("ABCD"):
            options = sorted(wrong, key=lambda option: digest(question, letter, option))
            options.insert(position, right)
            columns = identity | {
                # The id gives away neither the question nor its answer.
                "id": digest(identity["id"], options, letter),
                "domain": record.optional("High-level domain", "domain"),
                "question": question,
                "options": options,
                "answer": letter,
            }
            yield record.rewritten(columns)
