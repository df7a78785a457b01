"""`${NAME}` in a setting stands for an environment variable, so that secrets stay out of files."""

import re
from collections.abc import Callable
from urllib.parse import quote

VARIABLE = re.compile(r"\$\{(\w+)\}")
SECRET_NAME = re.compile("key|token|secret|pass|auth|sig", re.IGNORECASE)


def expand(text: str, read: Callable[[str], str], *, is_url: bool = False) -> str:
    """Replace each ${NAME} for which `read` gives a value.

    In a URL's query or credentials, values are percent-encoded.
    """

    def value_of(variable: re.Match[str]) -> str:
        if not (value := read(variable[1])):
            return variable[0]
        before, after = text[: variable.start()], text[variable.end() :]
        is_credential = is_url and ("?" in before or (before and "@" in after))
        return quote(value, safe="") if is_credential else value

    return VARIABLE.sub(value_of, text)
