"""Variables from the environment and `.env` files. No message ever quotes those files."""

import io
import os
import re
from pathlib import Path

from dotenv.main import DotEnv

from evaluator.data.files import error_at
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
        raise error_at(path, line, "curly quotes do not quote. Use straight ones.")
    # As `dotenv_values`, except that ${NAME} prefers the process's variable to the file's.
    values = DotEnv(None, io.StringIO(text), override=False).dict()
    return {name: value for name, value in values.items() if value is not None}
