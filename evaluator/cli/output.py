"""Results go to stdout. All else goes to stderr, through here."""

import logging
import sys
from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer

from evaluator.core.wording import printable


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


FormatOption = Annotated[
    Format, typer.Option("--format", metavar="FORMAT", help="text for people, json for programs.")
]
FolderArgument = Annotated[
    str, typer.Argument(metavar="DIR", help="A run folder.", show_default=False)
]


def tell(text: str) -> None:
    # A terminal that was closed overnight must not end the run.
    with suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())
