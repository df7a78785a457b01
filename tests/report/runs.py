"""Runs whose every row is scripted, for the tests of reports."""

import pytest

from evaluator import cli
from evaluator.fake import Answer, Fault
from tests.lab import number_in

# One letter a row: right, wrong, an empty reply, truncated, declined, failed permanently.
OUTCOMES = {
    "w": "no",
    "u": "",
    "t": Answer("", finish="length", output_tokens=50),
    "d": Answer("", finish="refusal"),
    "f": Fault(400, "the prompt is too long"),
}


def play(lab, rows=None, /, *, task=None, sweep=None, out=None, **outcomes):
    """Run models whose outcomes are given row by row, as in `a="rrwf"`."""

    def script(request):
        number = number_in(request)
        return OUTCOMES.get(outcomes[request.model][number], str(number))

    lab.script = script
    rows = rows or len(next(iter(outcomes.values())))
    lab.sweep(rows, task=task, models=[f"lab/{name}" for name in outcomes], **sweep or {})
    return lab.run(**{"out": out} if out else {})


def recorded(lab, rows, models, *, task=None, out=None, **sweep):
    """Run models whose replies are the columns of their names, which makes no call."""
    models = [{"name": name, "recorded": f"{{{{ row[{name!r}] }}}}"} for name in models]
    lab.sweep(rows, task=task, models=models, **sweep)
    return lab.run(**{"out": out} if out else {})


def marks(**scores):
    """Rows for `recorded` on which each model has these scores of 0 and 1."""
    return [
        {"n": n}
        | {name: str(n) if right else "no" for name, right in zip(scores, row, strict=True)}
        for n, row in enumerate(zip(*scores.values(), strict=True))
    ]


def words(text):
    """Without the line breaks."""
    return " ".join(str(text).split())


def only(entries, **fields):
    [entry] = [e for e in entries if all(e.get(name) == value for name, value in fields.items())]
    return entry


def invoke(capsys, *arguments):
    """The command line in this process: its exit code, stdout and stderr."""
    with pytest.raises(SystemExit) as ended:
        cli.build_app()([*map(str, arguments)], prog_name="evaluator")
    return ended.value.code, *capsys.readouterr()
