"""WSC273: each sentence unchanged, with its schema and the position of the pronoun in question."""

import re
from difflib import SequenceMatcher

from evaluator.core.rows import Row
from evaluator.tasks.columns import Prepared, digest, records

# The share of words in common: twins have 0.80 or more, and other neighbours 0.71 or less.
_TWIN_LIKENESS = 0.75
_UNUSED = ("label", "pronoun_loc", "quote_loc", "source")


def prepare(rows: list[Row]) -> Prepared:
    twins: list[str] = []
    schema = ""
    for record in records("WSC273", rows):
        text, pronoun = record.text("text"), record.text("pronoun")
        options = record.texts("options")
        if len(options) != 2:
            raise record.error(f'needs two "options", not {len(options)}')
        item = digest(text, pronoun, record.index("pronoun_loc", len(text)))
        if not _continues(twins, text):
            twins, schema = [], item
        twins.append(text)
        mentions = re.findall(rf"\b{re.escape(pronoun)}\b", text, flags=re.IGNORECASE)
        columns = {
            "id": item,
            "schema": schema,
            "text": text,
            "pronoun": pronoun,
            # Where the pronoun occurs twice, the question has no answer unless it says which.
            "quote": record.text("quote") if len(mentions) > 1 else "",
            "options": options,
            "answer": options[record.index("label", 2)],
        }
        yield record.rewritten(columns, dropping=_UNUSED)


def _continues(twins: list[str], text: str) -> bool:
    """Twins are neighbours that differ slightly. A repeated sentence asks about another word."""
    if not twins or text in twins:
        return False
    words = SequenceMatcher(None, twins[-1].lower().split(), text.lower().split())
    return words.ratio() >= _TWIN_LIKENESS
