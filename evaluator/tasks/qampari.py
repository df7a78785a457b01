"""QAMPARI, as questions with many answers and as lists for a judge to score."""

from evaluator.core.rows import Row
from evaluator.tasks.columns import Prepared, Record, digest, distinct, records
from evaluator.tasks.judged import half, shuffled, surely_omits, whole_and_part, words

_UNUSED = ("qid", "question_text", "answer_list", "answer", "entities")
_HEADING = "Answers, all to be given, in any order:"
_SEPARATOR = "; "  # many answers hold a comma
# Characters. The list is shown twice and an atomic judge writes it out again, so a longer one
# would test the judge's context and token cap, and would do so for one family only.
_LONGEST_LIST = 2000


def prepare(rows: list[Row]) -> Prepared:
    for record in records("QAMPARI", rows):
        question, answers = record.text("question_text", "question"), _answers(record)
        # The copies spell their own ids differently, and a question's text can occur twice.
        item = digest(question, [aliases[0] for aliases in answers])
        columns = {"id": item, "question": question, "answers": answers}
        yield record.rewritten(columns, dropping=_UNUSED)


def prepare_judged(rows: list[Row]) -> Prepared:
    """All the answers, in another order, are supported; half of them are partially so."""
    for row in prepare(rows):
        source, question = row["id"], row["question"]
        names = [aliases[0] for aliases in row["answers"]]
        whole = shuffled(names, source, "order")
        part = _SEPARATOR.join(half(whole, source, "reply"))
        if len(_SEPARATOR.join(names)) > _LONGEST_LIST or any(";" in name for name in names):
            continue
        if any(surely_omits(part, [name]) for name in names):
            replies = _SEPARATOR.join(whole), part
            yield from whole_and_part(source, question, replies, _HEADING, names, "reference")


def _answers(record: Record) -> list[list[str]]:
    """Each answer once, as its name and then its aliases."""
    if "answer_list" in record.row:
        listed = [
            [entry.cell("answer_text")[1], *(entry.row.get("aliases") or [])]
            for entry in record.records("answer_list")
        ]
    else:
        listed = record.elements(object, "answers", "answers", "answer_list")
    by_name: dict[str, list[str]] = {}
    for entry in listed:
        if not isinstance(entry, list) or not all(isinstance(alias, str) for alias in entry):
            raise record.error("needs each answer as a list of its names")
        if aliases := distinct(entry):
            name = " ".join(words(aliases[0])) or aliases[0]
            by_name[name] = distinct([*by_name.get(name, []), *aliases])
    if not by_name:
        raise record.error("has only empty answers")
    return list(by_name.values())
