"""BIG-Bench Hard: each question with its task, and the form that its answer takes."""

import re

from evaluator.core.rows import Row
from evaluator.tasks.columns import Copies, Prepared, records, warn_of_default

# By the target's form, which tells the model nothing about its value. The first match counts.
_FORMS = {
    r"\([A-Z]\)": "the letter of an option in round brackets, such as (Z)",
    r"True|False": "True or False",
    r"Yes|No": "Yes or No",
    r"yes|no": "yes or no, in lower case",
    r"valid|invalid": "valid or invalid, in lower case",
    r"-?[0-9]+": "an integer, in digits",
    r"[])}> ]+": "only the closing brackets that are missing, with a space between each two",
    r"[^\s,]+( [^\s,]+)+": "the words, with a space and no comma between each two",
    r"(?s).*": "the answer alone",
}


def prepare(rows: list[Row]) -> Prepared:
    copies = Copies()
    warn_of_default("BBH", rows, "task", "unknown")
    for record in records("BBH", rows):
        task = record.optional("task") or "unknown"
        question, target = record.text("input"), record.text("target")
        columns = copies.identify(task, question) | {
            "task": task,
            "input": question,
            "target": target,
            "accepted": [target, target[1]] if re.fullmatch(r"\([A-Z]\)", target) else [target],
            "form": next(form for pattern, form in _FORMS.items() if re.fullmatch(pattern, target)),
        }
        yield record.rewritten(columns)
