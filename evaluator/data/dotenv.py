"""Variables from the environment and `.env` files. No message ever quotes those files."""

import io
import os
import re
from pathlib import Path

from dotenv import dotenv_values

from evaluator.core.errors import InputError
from evaluator.data.files import shown
from evaluator.data.text import read_text


def environment(*folders: str | Path) -> dict[str, str]:
    """The process's variables over those of each folder's `.env`; an earlier folder wins."""
    found: dict[str, str] = {}
    for folder in folders:
        path = Path(folder) / ".env"
        if path.is_file():  # a virtual environment may have the same name
            found = _variables(path) | found
    return found | dict(os.environ)


def _variables(path: Path) -> dict[str, str]:
    text = read_text(path)
    # The library would keep curly quotes as a part of the key.
    if curly := re.search(r"^[\w \t]+=[ \t]*[“”„‘’]", text, re.MULTILINE):
        line = text.count("\n", 0, curly.start()) + 1
        raise InputError(f"{shown(path)}:{line}: curly quotes do not quote. Use straight ones.")
    values = dotenv_values(stream=io.StringIO(text))
    return {name: value for name, value in values.items() if value is not None}
