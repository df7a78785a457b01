"""Finds the part of a reply that holds its answer."""

from typing import NamedTuple

import regex

from evaluator.core.errors import InputError
from evaluator.scoring.reading.json_text import json_field
from evaluator.sweep.scorers import Extract
from evaluator.trial.score import ScoringError

_REGEX_SECONDS = 1


class Extracted(NamedTuple):
    text: str
    is_open_ended: bool  # it runs to the end of the reply, so a token cap may have cut it


class Extractor:
    """Finds a reply's part by a JSON field or a regex. A bad regex is an InputError."""

    def __init__(self, extract: Extract) -> None:
        self._field, self._pattern = extract.json_field, None
        self.lacking = f'the reply has no complete JSON object with the field "{self._field}"'
        """The note for a reply in which it finds nothing."""
        if extract.regex is not None:
            self.lacking = "the extract regex matches nothing in the reply"
            try:
                self._pattern = regex.compile(extract.regex)
            except (regex.error, OverflowError, RecursionError) as error:
                raise InputError(
                    f"has an extract regex that is not valid: {error}. "
                    "Put a backslash before a bracket or other sign that is meant literally."
                ) from None

    def find(self, text: str) -> Extracted | None:
        if self._pattern is None:
            found = json_field(text, str(self._field))
            return None if found is None else Extracted(found, False)
        try:
            matches = list(self._pattern.finditer(text, timeout=_REGEX_SECONDS))
        except TimeoutError:
            raise ScoringError(
                f"the extract regex took over {_REGEX_SECONDS} s on this reply. Rewrite it without "
                "a repeat inside a repeat"
            ) from None
        for match in reversed(matches):
            # In `(a)|(b)` the first group is the first that took part.
            group = next((n for n, held in enumerate(match.groups(), 1) if held is not None), 0)
            if match[group]:
                return Extracted(match[group], match.end(group) == len(text))
        return None
