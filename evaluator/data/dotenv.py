"""Variables from the environment and `.env` files. No message ever quotes those files."""

import io
import os
import re
from pathlib import Path

from dotenv.parser import parse_stream
from dotenv.variables import parse_variables

from evaluator.data.files import shown
from evaluator.data.text import read_text
from evaluator.errors import InputError

_NAME = re.compile(r"[\w.-]+")


def environment(*folders: str | Path) -> dict[str, str]:
    """The process's variables over those of each folder's `.env`; an earlier folder wins."""
    found: dict[str, str] = {}
    for folder in folders:
        path = Path(folder) / ".env"
        if path.is_file():  # a virtual environment may have the same name
            found = _variables(path) | found
    return found | dict(os.environ)


def _variables(path: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(read_text(path, secret=True))):
        if binding.key is None and not binding.error:
            continue
        name, value, text = binding.key or "", binding.value, binding.original.string
        if value is None or not _NAME.fullmatch(name) or value.startswith(tuple("“”„‘’")):
            line = binding.original.line + text.removesuffix(text.lstrip()).count("\n")
            raise InputError(
                f"{shown(path)}:{line}: this line cannot be read. Write NAME=value, with straight "
                "quotes or none, or start the line with # to make it a comment."
            )
        known = found | dict(os.environ)
        found[name] = "".join(part.resolve(known) for part in parse_variables(value))
    return found
