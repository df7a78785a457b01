"""The option that the reply chooses is the right one."""

import json
from string import ascii_uppercase
from typing import Any, NamedTuple

from evaluator.core.errors import InputError, did_you_mean, listing
from evaluator.core.rows import Row
from evaluator.core.wording import shown
from evaluator.scoring.fields import as_list, as_text, empty_target, expression, field
from evaluator.scoring.reading.choices import read_choice
from evaluator.scoring.reading.mentions import options_of
from evaluator.scoring.reading.statements import before_next_question
from evaluator.scoring.rule import Asked, Rule
from evaluator.sweep.scorers import Choice
from evaluator.trial.protocols import Names, Pins
from evaluator.trial.score import Score, Status


class _Question(NamedTuple):
    options: tuple[str, ...]
    counted: tuple[str, ...]  # what each option counts as
    right: str


class ChoiceScorer(Rule):
    _unclear = "the reply settles on no one option"
    has_classes = True

    def __init__(self, name: str, settings: Choice, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        self._options = field(settings.options)
        self._count_as, self._settings = settings.count_as, settings

    def expect(self, row: Row, names: Names) -> _Question:
        given = self._options(row, names)
        texts = tuple([as_text(option, "options").strip() for option in as_list(given) or ()])
        if len(texts) - texts.count("") < 2:
            raise InputError(
                f'needs a list of two or more options but finds "{shown(str(given))}". '
                'Write one such as [yes, no], or split a column: {{ options.split(";") }}.'
            )
        target = as_text(self._target(row, names), "target").strip()
        if not target:
            raise empty_target()
        counted = texts
        if self._count_as:
            merged = {
                _position(option, texts, "count_as entry"): _position(
                    other, texts, "count_as entry"
                )
                for option, other in self._count_as.items()
            }
            counted = tuple(texts[merged.get(texts.index(t), texts.index(t))] for t in texts)
        by_position = target.isdecimal() and target not in texts
        hint = self._for_a_position(given, len(texts)) if by_position else ""
        return _Question(texts, counted, counted[_position(target, texts, "target", hint)])

    def _for_a_position(self, given: Any, count: int) -> str:
        position = expression(self._settings.target)
        # A cell that holds a list is still text to a template, so there the letters stand in.
        listed = None if isinstance(given, str) else expression(self._settings.options)
        picked = f"{listed or json.dumps(ascii_uppercase[:count])}[{position} | int"
        if position is None:
            return " Give the option's text or its letter."
        return (
            f" For a position, write {{{{ {picked}] }}}} if the first is 0, "
            f"or {{{{ {picked} - 1] }}}} if it is 1."
        )

    def spell(self, expected: _Question) -> str:
        return expected.right

    def _read(self, expected: _Question, text: str, asked: Asked, cut: bool) -> Score | None:
        options = options_of(expected.options)
        first = before_next_question(text)
        chosen = read_choice(first, options, asked, cut=True) if first else None
        if chosen is None:
            chosen = read_choice(text, options, asked, cut=cut)
        if chosen is None:
            return None
        answer = expected.counted[chosen]
        return Score(Status.SCORED, float(answer == expected.right), answer)


def _position(text: str, options: tuple[str, ...], name: str, hint: str = "") -> int:
    position = options.index(text) if text in options else options_of(options).named(text)
    if position is None:
        position = options_of(options).letters.get(text.upper())
    if position is not None:
        return position
    raise InputError(
        f'has the {name} "{shown(text)}", which is not among its options: '
        f"{listing(map(shown, options))}.{hint or did_you_mean(text, options)}"
    )
