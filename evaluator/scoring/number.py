"""The number that the reply gives as its answer equals a target, within a tolerance."""

from fractions import Fraction

from evaluator.core.errors import InputError
from evaluator.core.messages import Message
from evaluator.core.rows import Row, as_list
from evaluator.core.wording import shown
from evaluator.scoring.fields import accepted
from evaluator.scoring.reading.decimal_marks import DecimalMarks, from_decimal_comma
from evaluator.scoring.reading.numbers import (
    Quantity,
    number_given,
    parse_number,
    read_number,
    spelling,
)
from evaluator.scoring.reading.statements import before_next_question
from evaluator.scoring.rule import Asked, Rule
from evaluator.sweep.scorers import Number
from evaluator.trial.protocols import Names, Pins
from evaluator.trial.score import Score, Status


class NumberScorer(Rule):
    _unclear = "the reply does not give a single number"

    def __init__(self, name: str, settings: Number, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        self._tolerance = Fraction(str(settings.tolerance)) or 0
        self._comma = settings.decimal == "comma"
        # A number in JSON has a decimal point in every language.
        self._comma_replies = self._comma and not (settings.extract and settings.extract.json_field)
        self._marks = DecimalMarks() if settings.decimal is None else None

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        if self._marks:
            self._marks.check(self._target(row, names))
        return super().forecast(row, names)

    def expect(self, row: Row, names: Names) -> tuple[Quantity, ...]:
        target = self._target(row, names)
        given = as_list(target) or [target]
        if self._comma:
            given = [from_decimal_comma(v) if isinstance(v, str) else v for v in given]
        values = []
        for text in accepted(given):
            number = parse_number(text.strip())
            if number is None:
                raise InputError(
                    f'has the target "{shown(text)}", which is not a number. Cut the number out '
                    'of it, as in {{ answer.split("####")[-1] }}, or use the scorer type exact.'
                )
            values.append(number)
        return tuple(values)

    def spell(self, targets: tuple[Quantity, ...]) -> str:
        return " | ".join(spelling(target.value) for target in targets)

    def _read(
        self, targets: tuple[Quantity, ...], text: str, asked: Asked, cut: bool
    ) -> Score | None:
        if self._comma_replies:
            text, asked = from_decimal_comma(text), _respelled(asked)
        first = before_next_question(text)
        number = read_number(first, asked, cut=True) if first else None
        if self._extract is not None and not cut and "\n" not in text.strip():
            number = number_given(text)
        else:
            number = number or read_number(text, asked, cut=cut)
        if number is None:
            return None
        for target in targets:
            for value in _in_units_of(target, number):
                if -self._tolerance <= value - target.value <= self._tolerance:
                    return Score(Status.SCORED, 1.0, spelling(value))
        return Score(Status.SCORED, 0.0, spelling(number.value))


def _respelled(asked: Asked) -> Asked:
    """So that an echo of the question is still known for one."""
    return lambda: from_decimal_comma(asked())


def _in_units_of(target: Quantity, number: Quantity) -> tuple[Fraction | int, ...]:
    """Where only one of the two is a percentage, the other may be a share."""
    if target.percent and not number.percent:
        return number.value, number.value * 100
    if number.percent and not target.percent and -1 < target.value < 1 and target.value != 0:
        return number.value, Fraction(number.value, 100)
    return (number.value,)
