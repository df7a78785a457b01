"""Compares a JSON value from a reply with a target's, forgiving only its spelling."""

import re
from collections.abc import Callable
from typing import Any

from evaluator.core.json_path import ABSENT, at_path
from evaluator.core.text import bare
from evaluator.scoring.fields import as_text
from evaluator.scoring.reading.numbers import parse_number

_PADDED = re.compile(r"\s*0\d")  # 007 is a code, not a number


def same_value(given: Any, wanted: Any, fold: Callable[[str], str]) -> bool:
    """Lists are compared in order. Numbers are compared by value, unless both are text."""
    if isinstance(wanted, dict):
        return (
            isinstance(given, dict)
            and len(given) == len(wanted)
            and all(same_value(at_path(given, [str(k)]), v, fold) for k, v in wanted.items())
        )
    if isinstance(wanted, list | tuple):
        return (
            isinstance(given, list)
            and len(given) == len(wanted)
            and all(same_value(*pair, fold) for pair in zip(given, wanted, strict=True))
        )
    if wanted is None or wanted != wanted:  # NaN is how tables mark an empty cell
        return given is None
    if given is None or given is ABSENT or isinstance(given, dict | list):
        return False
    texts = as_text(given, "reply"), as_text(wanted, "target")
    if fold(bare(texts[0])) == fold(bare(texts[1])):
        return True
    if (isinstance(given, str) and isinstance(wanted, str)) or any(map(_PADDED.match, texts)):
        return False
    number = parse_number(texts[0])
    return number is not None and number == parse_number(texts[1])
