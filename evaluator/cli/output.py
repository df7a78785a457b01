"""Results go to stdout. All else goes to stderr, through here."""

import logging
import sys
from contextlib import suppress
from typing import Any

from evaluator.core.wording import printable


def print_result(format: str, text: object, fields: Any) -> None:
    """Print a result as its text, or its fields as JSON."""
    from evaluator.core import jsonio

    print(jsonio.pretty(fields) if format == "json" else text)


def tell(text: str) -> None:
    # A terminal that was closed overnight must not end the run.
    with suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())
