"""The option that the reply chooses is the right one."""

import re
from functools import partial
from string import ascii_uppercase
from typing import NamedTuple

from evaluator.core.errors import InputError, did_you_mean, listing
from evaluator.core.messages import Message
from evaluator.core.rows import Row, as_list
from evaluator.core.wording import shown
from evaluator.scoring.fields import as_text, empty_target, field
from evaluator.scoring.reading.choices import read_choice
from evaluator.scoring.reading.mentions import options_of, shows_letters
from evaluator.scoring.reading.statements import before_next_question
from evaluator.scoring.rule import Asked, Rule
from evaluator.sweep.scorers import Choice
from evaluator.trial.protocols import Names, Pins
from evaluator.trial.score import Score, Status

_POSITION_HINT = (
    " For a position, set `target_is: index` if the first is 0, "
    'or write {{ "%s"[COLUMN | int] }}, with `- 1` if the first is 1.'
)


class _Question(NamedTuple):
    options: tuple[str, ...]
    counted: tuple[str, ...]  # what each option counts as
    right: str
    target: str  # as the row gives it


class ChoiceScorer(Rule):
    _unclear = "the reply does not choose a single option"
    has_classes = True

    def __init__(self, name: str, settings: Choice, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        self._options = field(settings.options)
        self._count_as = settings.count_as
        self._target_is = settings.target_is
        self.ambiguous: tuple[Row, str] | None = None
        """The first row seen whose target is one option's text and another's letter, and how."""

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        question = self.expect(row, names)
        if len(question.target) == 1 and self._target_is is None and self.ambiguous is None:
            other = options_of(question.options).positions.get(question.target.upper())
            if other is not None and question.counted[other] != question.right:
                problem = (
                    f'has the target "{question.target}", which is the text of one option and the '
                    f'letter of "{shown(question.options[other])}". It is taken as text. Set '
                    "`target_is: letter` or `target_is: text`."
                )
                self.ambiguous = row, problem
        return [[]]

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
            position = partial(_position, options=texts, name="count_as entry")
            merged = {position(option): position(other) for option, other in self._count_as.items()}
            counted = tuple(texts[merged.get(texts.index(t), texts.index(t))] for t in texts)
        right = _position(target, texts, "target", self._target_is)
        return _Question(texts, counted, counted[right], target)

    def spell(self, question: _Question) -> str:
        return question.right

    def _read(self, question: _Question, text: str, asked: Asked, cut: bool) -> Score | None:
        options = options_of(question.options)
        # Only an option that is itself a letter makes it matter.
        if options.letters != options.positions and (
            self._target_is == "letter" or shows_letters(asked(), options)
        ):
            options = options_of(question.options, is_lettered=True)
        first = before_next_question(text)
        chosen = read_choice(first, options, asked, cut=True) if first else None
        if chosen is None:
            chosen = read_choice(text, options, asked, cut=cut)
        if chosen is None:
            return None
        answer = question.counted[chosen]
        return Score(Status.SCORED, float(answer == question.right), answer)


def _position(text: str, options: tuple[str, ...], name: str, form: str | None = None) -> int:
    """Find the option that a target or a setting names, by `form` or else by text or letter."""
    if form == "index":
        index = re.fullmatch(r"([0-9]{1,9})(?:\.0)?", text)  # a table may hold it as a float
        if index and int(index[1]) < len(options) and options[int(index[1])]:
            return int(index[1])
        raise InputError(
            f'has the {name} "{shown(text)}", which is not the index of an option, from 0 to '
            f"{len(options) - 1}. If the first is 1, write {{{{ COLUMN | int - 1 }}}}."
        )
    position = None
    if form != "letter":
        position = options.index(text) if text in options else options_of(options).named(text)
    if position is None and form != "text":
        position = options_of(options).positions.get(text.strip("().").upper())
    if position is None and form == "letter":
        raise InputError(
            f'has the {name} "{shown(text)}", which is not among its options\' letters: '
            f"{listing(options_of(options).positions)}. Correct it, or change `target_is`."
        )
    if position is not None:
        return position
    hint = _POSITION_HINT % ascii_uppercase[: len(options)] if text.isdecimal() else ""
    raise InputError(
        f'has the {name} "{shown(text)}", which is not among its options: '
        f"{listing(map(shown, options))}.{hint or did_you_mean(text, options)}"
    )
