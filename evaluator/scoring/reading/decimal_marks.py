"""`2,375` and `1.200` each have two values. Targets that leave a doubt about which are refused."""

import re
from typing import Any

from evaluator.core.errors import InputError
from evaluator.core.rows import as_list
from evaluator.core.wording import shown

_AMBIGUOUS = re.compile(r"(?<![\d.])(?<!\d,)([1-9]\d{0,2})(\.|,|\{,\})(\d{3})(?![.,]?\d)")
_DECIMAL_COMMA = re.compile(r"\d,(?:\d{1,2}|\d{4,})(?![.,]?\d)|(?<!\d)0,\d|\.\d{3},\d|\d{4},\d")


def from_decimal_comma(text: str) -> str:
    """Respell the numbers that a reader of decimal points would get wrong."""
    return _AMBIGUOUS.sub(lambda n: f"{n[1]}{'' if n[2] == '.' else '.'}{n[3]}", text)


class DecimalMarks:
    """Watches the targets of a `number` scorer that does not set `decimal`."""

    def __init__(self) -> None:
        self._sure = self._ambiguous = ""

    def check(self, target: Any) -> None:
        for text in as_list(target) or [target]:
            if not isinstance(text, str) or text.isdecimal():
                continue
            if _AMBIGUOUS.search(text):
                self._ambiguous = self._ambiguous or text
            elif _DECIMAL_COMMA.search(text):
                self._sure = self._sure or text
        if self._sure and self._ambiguous:
            raise InputError(
                f'has the target "{shown(self._sure)}", with a decimal comma, and the target '
                f'"{shown(self._ambiguous)}", which can be read in two ways. Give the scorer '
                "`decimal: comma` or `decimal: point`, which also decides for such replies."
            )
