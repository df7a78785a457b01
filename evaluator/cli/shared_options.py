"""The command line's spelling of `RunOptions`, `ReportOptions` and `RowFilter`.

Defaults and checks are left to the functions that take these.
"""

from collections.abc import Iterator
from operator import not_
from typing import Any

from evaluator.cli.options import Option, panel
from evaluator.core.errors import InputError


def _pairs(texts: list[str]) -> Iterator[tuple[str, str]]:
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f'"{text}" has no value. Write --param and --var as NAME=VALUE.')
        yield name.strip(), value


def _params(texts: list[str]) -> dict[str, Any]:
    from evaluator.data.documents import parse_value

    return {name: parse_value(value) for name, value in _pairs(texts)}


def _filter(texts: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in _pairs(texts):
        if values.setdefault(name, value.strip()) != value.strip():
            raise InputError(f'"{name}" is given two values. Give one, or none for all.')
    return values


sweep_settings = panel(
    "In place of the sweep's settings",
    Option("out", str, "--out DIR", "The run folder. By default runs/ and the sweep's name."),
    Option("models", list[str], "--model PROVIDER/MODEL", "A model. Repeatable."),
    Option("revision", str, "--revision R", "Tells apart the weights behind one model name."),
    Option("params", list[str], "--param NAME=VALUE", "As in max_tokens=200. Repeatable.", _params),
    Option("repeats", int, "--repeats K", "Ask everything K times."),
    Option("budget_usd", float, "--budget USD", "A hard limit, across restarts."),
    Option("limit", int, "--limit N", "A seeded sample of N rows a task."),
    Option("data", str, "--data FILE", "A local copy of the one task's data."),
    Option(
        "early_stop",
        bool,
        "--early-stop/--no-early-stop",
        "Stop asking once comparisons are decided.",
    ),
)
resuming = panel(
    "When resuming",
    Option("retry_failed", bool, "--retry-failed", "Also retry rows that failed permanently."),
    Option("refresh", bool, "--refresh", "Take the current built-in tasks and Hub data."),
    Option("same_endpoint", bool, "--same-endpoint", "A provider's new URL has the same models."),
)
transports = panel(
    "Other transports",
    Option("batch", bool, "--batch", "Use batch APIs: half the price, and up to a day's wait."),
    Option(
        "ray",
        str,
        "--ray local|ADDRESS",
        "Send calls and run Python scorers on this machine's cores, or on a Ray cluster.",
    ),
)
batches = panel(
    "Batches",
    Option("wait", bool, "--no-wait", "With --batch: collect what is ready, submit, leave.", not_),
    Option(
        "cancel_batches",
        bool,
        "--cancel-batches",
        "Cancel open batches, keep their replies, send nothing.",
    ),
    Option("forget_batches", list[str], "--forget-batch NAME", "Give up a batch, and ask again."),
)
report_settings = panel(
    "In place of the sweep's report settings",
    Option("level", float, "--level SHARE", "Of the intervals and tests. By default 0.95."),
    Option(
        "interval",
        str,
        "--interval METHOD",
        "auto, which holds at 0% and on small sets, or bootstrap.",
    ),
    Option("test", str, "--test NAME", "Paired test: auto, mcnemar, permutation, sign, bootstrap."),
    Option(
        "correction",
        str,
        "--correction NAME",
        "For many comparisons: holm (the default), bh or none.",
    ),
    Option(
        "unanswered",
        str,
        "--unanswered RULE",
        "Unparsed, truncated and refused rows: wrong (the default) or skip.",
    ),
    Option("failed", str, "--failed RULE", "Failed and pending rows: skip (the default) or wrong."),
    Option("majority", bool, "--majority/--no-majority", "Score the repeats' commonest answer."),
    Option("pass_at", int, "--pass-at K", "Score the chance that one of K repeats is right."),
)

MODELS = Option("model", list[str], "--model NAME", "Of this model.")
PROMPTS = Option("prompt", list[str], "--prompt NAME", "Of this prompt or family.")
WHICH_ROWS = "Which rows (repeat an option to name several)"
row_filter = panel(
    WHICH_ROWS,
    Option("task", list[str], "--task NAME", "Of this task."),
    MODELS,
    PROMPTS,
    Option("params", list[str], "--param NAME=VALUE", "At this grid point.", _filter),
    Option("vars", list[str], "--var NAME=VALUE", "With this var.", _filter),
    Option("id", list[str], "--id ID", "Of this item."),
    Option("scorer", list[str], "--scorer NAME", "Look at this scorer alone."),
    Option(
        "status",
        list[str],
        "--status NAME",
        "scored, unparsed, truncated, refused, failed or pending.",
    ),
    Option("wrong", bool, "--wrong", "With less than the highest score."),
    Option("disagree", bool, "--disagree", "Of items on which the chosen cells score differently."),
)
