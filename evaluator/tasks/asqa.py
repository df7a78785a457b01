"""ASQA, as ambiguous questions to answer and as long answers for a judge to score."""

import re

from evaluator.core.rows import Row
from evaluator.tasks.columns import Prepared, Record, distinct, records
from evaluator.tasks.judged import surely_names, surely_omits, whole_and_part

_UNUSED = (
    "sample_id",
    "ambiguous_question",
    "qa_pairs",
    "annotations",
    "wikipages",
    "dataset",
    "relevant_docs",
    "all_short_answers",
    "viewed_doc_titles",
    "nq_answer",
)
_HEADING = "Readings of the question, all to be answered (a slash separates equivalent forms):"
_FULL_STOP = re.compile(r"""(\w*)\)?["”]?\.["”)]?(?=\s+["“]?[A-Z])""")
_ABBREVIATION = re.compile(
    r"[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Mt|Ft|Jr|Sr|No|Vol|vs|Bros|Co|Inc|Ltd|Gen|Col|Lt|Sgt|Capt|Rev"
    r"|Sen|Rep|Gov|feat"
)


def prepare(rows: list[Row]) -> Prepared:
    for record in records("ASQA", rows):
        source, question = _identify(record)
        answers = [aliases for _, aliases in _readings(record)]
        columns = {"id": source, "question": question, "short_answers": answers}
        yield record.rewritten(columns, dropping=_UNUSED)


def prepare_judged(rows: list[Row]) -> Prepared:
    """A long answer that names every short one is supported; cut short, it is partially so."""
    for record in records("ASQA", rows):
        source, question = _identify(record)
        readings = _readings(record)
        answers = [aliases for _, aliases in readings]
        lines = distinct(f"{reading} Answer: {' / '.join(names)}" for reading, names in readings)
        for annotation in record.records("annotations"):
            whole = annotation.text("long_answer")
            complete = all(surely_names(whole, aliases) for aliases in answers)
            if complete and (cut := _cut(whole, answers)):
                yield from whole_and_part(source, question, (whole, cut), _HEADING, lines)
                break


def _identify(record: Record) -> tuple[str, str]:
    return record.text("sample_id", "id"), record.text("ambiguous_question", "question")


def _readings(record: Record) -> list[tuple[str, list[str]]]:
    """The disambiguated questions, each with the aliases of its short answer."""
    pairs = record.records("qa_pairs")
    return [(pair.text("question"), distinct(pair.texts("short_answers"))) for pair in pairs]


def _cut(whole: str, answers: list[list[str]]) -> str | None:
    """The longest run of opening sentences that keeps an answer and loses one.

    Cutting from the end leaves no pronoun dangling; cutting little keeps length a poor clue.
    """
    stops = [stop for stop in _FULL_STOP.finditer(whole) if not _ABBREVIATION.fullmatch(stop[1])]
    for stop in reversed(stops):
        opening = whole[: stop.end()]
        keeps = any(surely_names(opening, aliases) for aliases in answers)
        if keeps and any(surely_omits(opening, aliases) for aliases in answers):
            return opening
    return None
