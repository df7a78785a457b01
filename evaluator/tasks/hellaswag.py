"""HellaSwag: each context and its endings, without the markup that those from wikiHow have."""

import re

from evaluator.core.rows import Row
from evaluator.tasks.columns import Copies, Prepared, records


def prepare(rows: list[Row]) -> Prepared:
    copies = Copies()
    for record in records("HellaSwag", rows):
        activity, opening = record.cell("activity_label")[1], record.cell("ctx_a")[1]
        unfinished = str(record.row.get("ctx_b") or "").capitalize()
        context = _cleaned(f"{activity}: {opening} {unfinished}")
        endings = [_cleaned(each) for each in record.elements(str, "texts", "endings")]
        identity, content = copies.identify(context, endings).values()
        columns = {
            "id": identity,
            "source_id": record.row.get("source_id") or content,
            "split_type": record.row.get("split_type") or "unknown",
            "context": context,
            "endings": endings,
            "label": record.index("label", len(endings)),
        }
        yield record.rewritten(columns, dropping=("ctx", "ctx_a", "ctx_b"))


def _cleaned(text: str) -> str:
    """Spaces are halved and not collapsed, since published scores depend on the exact text."""
    sentences = ". ".join(text.strip().split(" [title]"))
    return re.sub(r"\[[^\]\n]*\]", "", sentences).replace("  ", " ")
