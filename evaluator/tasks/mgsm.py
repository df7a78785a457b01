"""MGSM: each question with its language and number, and the rule of simple-evals."""

import re
from collections import Counter

from evaluator.core.rows import Row
from evaluator.tasks.columns import Copies, Prepared, digest, records, warn_of_default

_ANSWER_WORDS = {
    "bn": "উত্তর",
    "de": "Antwort",
    "en": "Answer",
    "es": "Respuesta",
    "fr": "Réponse",
    "ja": "答え",
    "ru": "Ответ",
    "sw": "Jibu",
    "te": "సమాధానం",
    "th": "คำตอบ",
    "zh": "答案",
}


def prepare(rows: list[Row]) -> Prepared:
    copies, seen = Copies(), Counter[tuple[str, str]]()
    warn_of_default("MGSM", rows, "language", "en")
    for record in records("MGSM", rows):
        language, question = record.optional("language") or "en", record.text("question", "problem")
        if language not in _ANSWER_WORDS:
            raise record.error(f'needs one of {", ".join(_ANSWER_WORDS)} as its "language"')
        answer = record.text("answer_number", "target", "answer").replace(",", "")
        if not answer.isdecimal():
            raise record.error('needs an integer as its "answer_number"')
        seen[language, answer] += 1
        columns = {
            "id": copies.identify(language, question)["id"],
            # Every language lists the problems in one order.
            "translations": digest(answer, seen[language, answer]),
            "language": language,
            "question": question,
            "answer": answer,
            "answer_word": _ANSWER_WORDS[language],
        }
        yield record.rewritten(columns)


def is_right(row: Row, reply: str) -> bool | None:
    """None if no number follows the word for "Answer"."""
    _, word, after = reply.rpartition(row["answer_word"])
    numbers = re.findall(r"\d+(?:\.\d*)?", after.replace(",", ""))
    if not (word and numbers):
        return None
    whole, _, decimals = numbers[-1].partition(".")
    return whole == row["answer"] and not decimals.strip("0")
