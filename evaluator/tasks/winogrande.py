"""WinoGrande: each sentence up to its blank, once with each option, and the rest of it."""

from evaluator.core.rows import Row
from evaluator.tasks.columns import Copies, Prepared, records


def prepare(rows: list[Row]) -> Prepared:
    copies = Copies()
    previous: set[str] = set()
    twins = ""
    for record in records("WinoGrande", rows):
        sentence = str(record.cell("sentence")[1])
        options = [str(record.cell(name)[1]) for name in ("option1", "option2")]
        before, _, rest = sentence.partition("_")
        if not rest.strip():
            raise record.error('needs a "sentence" with a blank, "_", and text after it')
        if (answer := record.text("answer")) not in ("1", "2"):
            raise record.error(f'needs 1 or 2 in "answer", not {answer!r}')
        identity, content = copies.identify(sentence, options).values()
        # The Hub's copy does not mark twins. They are neighbours with the same options.
        if set(options) != previous:
            previous, twins = set(options), content
        columns = {
            "id": identity,
            "twins": twins,
            "contexts": [before + option for option in options],
            "rest": rest.strip(),
            "label": int(answer) - 1,
        }
        yield record.rewritten(columns)
