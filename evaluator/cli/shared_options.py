"""The command line's spelling of `RunOptions`, `ReportOptions` and `RowFilter`.

Defaults and checks are left to the functions that take these.
"""

from collections.abc import Iterator
from operator import not_
from pathlib import Path
from typing import Any

from evaluator.cli.options import Option, panel
from evaluator.core.errors import InputError


def _pairs(texts: list[str]) -> Iterator[tuple[str, str]]:
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f'"{text}" has no value. Write it as NAME=VALUE.')
        yield name.strip(), value


def _params(texts: list[str]) -> dict[str, Any]:
    from evaluator.data.documents import parse_value

    return {name: parse_value(value) for name, value in _pairs(texts)}


def _data(texts: list[str]) -> str | dict[str, str]:
    if len(texts) == 1 and ("=" not in texts[0] or Path(texts[0]).exists()):
        return texts[0]
    files = dict(text.split("=", 1) for text in texts if "=" in text)
    if len(files) < len(texts):
        raise InputError("Give each task one file, and write each as --data TASK=FILE.")
    return files


def _filter(texts: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in _pairs(texts):
        if values.setdefault(name, value.strip()) != value.strip():
            raise InputError(f'"{name}" is given two values. Give one, or none for all.')
    return values


sweep_settings = panel(
    "In place of the sweep's settings",
    Option("--out DIR", str, "The run folder. By default runs/ and the sweep's name."),
    Option(
        "--model PROVIDER/MODEL", list[str], "A model, or an entry's name. Repeatable.", "models"
    ),
    Option("--revision R", str, "Tells apart the weights behind one model name."),
    Option("--param NAME=VALUE", list[str], "As in max_tokens=200. Repeatable.", "params", _params),
    Option("--repeats K", int, "Ask everything K times."),
    Option("--budget USD", float, "A hard limit, across restarts.", "budget_usd"),
    Option("--limit N", int, "A seeded sample of N items per task."),
    Option("--data [TASK=]FILE", list[str], "A local copy of data. Repeatable.", parse=_data),
    Option("--judge PROVIDER/MODEL", str, "The model of every judge."),
    Option("--early-stop/--no-early-stop", bool, "Stop asking once comparisons are decided."),
)
resuming = panel(
    "When resuming",
    Option("--retry-failed", bool, "Also retry rows that failed permanently."),
    Option("--refresh", bool, "Take the current built-in tasks and Hub data."),
    Option("--same-endpoint", bool, "A provider's new URL has the same models."),
    Option("--reuse DIR", list[str], "Take another run's replies before paying. Repeatable."),
)
transports = panel(
    "Other transports",
    Option("--batch", bool, "Use batch APIs: half the price, and up to a day's wait."),
    Option(
        "--ray local|ADDRESS",
        str,
        "Send calls and run Python scorers on this machine's cores, or on a Ray cluster.",
    ),
)
batches = panel(
    "Batches",
    Option("--no-wait", bool, "With --batch: collect what is ready, submit, leave.", "wait", not_),
    Option("--cancel-batches", bool, "Cancel open batches, keep their replies, send nothing."),
    Option("--forget-batch NAME", list[str], "Give up a batch, and ask again.", "forget_batches"),
)
_COUNTING_RULES = [
    Option(
        "--unanswered RULE",
        str,
        "Unparsed, truncated and refused rows: wrong (the default) or skip.",
    ),
    Option("--failed RULE", str, "Failed and pending rows: skip (the default) or wrong."),
    Option("--majority/--no-majority", bool, "Score the repeats' commonest answer."),
    Option("--pass-at K", int, "Score the chance that one of K repeats is right."),
]
report_settings = panel(
    "In place of the sweep's report settings",
    Option("--level SHARE", float, "The confidence level. By default 0.95."),
    Option("--interval METHOD", str, "auto, which holds at 0% and on small sets, or bootstrap."),
    Option("--test NAME", str, "Paired test: auto, mcnemar, permutation, sign, bootstrap."),
    Option("--correction NAME", str, "For many comparisons: holm (the default), bh or none."),
    *_COUNTING_RULES,
)

MODELS = Option("--model NAME", list[str], "Only this model.")
PROMPTS = Option("--prompt NAME", list[str], "Only this prompt or family.")
WHICH_ROWS = "Which rows (repeat an option to name several)"
row_filter = panel(
    WHICH_ROWS,
    Option("--task NAME", list[str], "Only this task."),
    MODELS,
    PROMPTS,
    Option("--param NAME=VALUE", list[str], "Only this grid point.", "params", _filter),
    Option("--var NAME=VALUE", list[str], "Only this value of a var.", "vars", _filter),
    Option("--side AXIS=VALUE,...", list[str], "Only this cell or family, by the axes that vary."),
    Option("--slice COLUMN=VALUE", list[str], "Only this slice.", "slices", _filter),
    Option("--search TEXT", str, "Rows with this text, in any case."),
    Option("--id ID", list[str], "Only this item."),
    Option("--scorer NAME", list[str], "Only this scorer."),
    Option("--status NAME", list[str], "scored, unparsed, truncated, refused, failed or pending."),
    Option("--wrong", bool, "Rows below the highest score."),
    Option("--disagree", bool, "Items on which the chosen sides score differently."),
    Option("--ahead SIDE", str, "Items on which this side scores highest."),
    Option("--min-score X", float, "Rows with at least this score."),
    Option("--max-score X", float, "Rows with at most this score."),
    Option("--target CLASS", str, "Only this target of the confusion table."),
    Option("--answer CLASS", str, "Only this answer of the confusion table."),
    *_COUNTING_RULES,
)
