"""The errors that a user can fix. Each says where, what, and what to do next."""

import difflib
import sys
from collections.abc import Iterable
from pathlib import Path

_MAX_NAMES_LISTED = 20


class EvaluatorError(Exception):
    """An error whose message is written for the user and needs no traceback."""


class InputError(EvaluatorError, ValueError):
    """Bad input, found before anything was sent."""


class StorageError(EvaluatorError):
    """The run folder cannot be written or read, as when the disk is full."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return ` Did you mean "x"?` for the nearest known name, or nothing if none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def listing(names: Iterable[object]) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    hidden = len(texts) - _MAX_NAMES_LISTED
    shown = ", ".join(texts[:_MAX_NAMES_LISTED]) or "none"
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def unknown(kind: str, word: str, known: Iterable[str]) -> str:
    """Say that `word` is no known `kind`, with a suggestion and the choices."""
    names = list(known)
    return f'unknown {kind} "{word}".{did_you_mean(word, names)} Choose from: {listing(names)}.'


def one_line(error: Exception) -> str:
    """A library's error, short enough to stand inside one of our sentences."""
    return " ".join(str(error).split())[:400].rstrip(".") or type(error).__name__


def missing_extra(extra: str, purpose: str) -> InputError:
    """The error for an extra that is not installed, with the command that installs it."""
    import tomllib

    command, extras = "pip install", {extra}
    if (receipt := Path(sys.prefix, "uv-receipt.toml")).is_file():
        # uv makes a tool's environment anew, and would remove the extras that are not named.
        command = "uv tool install"
        requested = tomllib.loads(receipt.read_text("utf-8"))["tool"]["requirements"][0]
        extras.update(requested.get("extras", ()))
    return InputError(
        f'{purpose} needs the "{extra}" extra. Install it with: '
        f'{command} "batch-evaluator[{",".join(sorted(extras))}] @ {_installed_from()}"'
    )


def _installed_from() -> str:
    """The URL that this copy was installed from. The project is not on PyPI."""
    import json
    from importlib import metadata

    for installed in metadata.distributions(name="batch-evaluator"):
        if record := installed.read_text("direct_url.json"):
            origin = json.loads(record)
            return f"git+{origin['url']}" if "vcs_info" in origin else str(origin["url"])
    return Path(__file__).parents[2].as_uri()
