"""The built-in scorers. Each is a pure function of a row's fields and a reply."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from fractions import Fraction
from string import ascii_uppercase
from typing import Any, NamedTuple, TypeAlias

from evaluator.core.calls import Reply
from evaluator.core.errors import InputError, did_you_mean, listing
from evaluator.core.rows import Row
from evaluator.core.text import SENTENCE_END, bare, tokens
from evaluator.scoring.fields import (
    accepted,
    as_list,
    as_text,
    empty_target,
    expression,
    field,
    shown,
)
from evaluator.scoring.reading.choices import read_choice
from evaluator.scoring.reading.decimal_marks import from_decimal_comma
from evaluator.scoring.reading.extract import extractor, lacking, without_reasoning
from evaluator.scoring.reading.mentions import options_of
from evaluator.scoring.reading.numbers import (
    Quantity,
    number_given,
    parse_number,
    read_number,
    spelling,
)
from evaluator.scoring.reading.statements import before_next_question, statements
from evaluator.sweep.scorers import F1, Choice, Contains, Exact, Number, Recall
from evaluator.trial.score import Score, Status

# Raise this with any change that can alter a score, so that stored scores are made again.
SCORING_VERSION = 1

BuiltIn: TypeAlias = Exact | Contains | Number | Choice | F1 | Recall
Asked: TypeAlias = Callable[[], str]

_SCORED = Status.SCORED
UNFINISHED = {
    "length": Score(Status.TRUNCATED, note="the token cap came before an answer: raise max_tokens"),
    "refusal": Score(Status.REFUSED, note="the model or a filter declined to answer"),
}


class Scorer(ABC):
    binary = True  # its only scores are 0 and 1
    _unclear = "the reply holds no answer"

    def __init__(self, settings: BuiltIn) -> None:
        self._target = field(settings.target)
        self._extract = extractor(settings.extract) if settings.extract else None
        self._lacking = lacking(settings.extract) if settings.extract else None

    def expect(self, row: Row, names: Mapping[str, Any]) -> Any:
        """What `score` needs of one row. Raises InputError for a row that cannot be scored."""
        return accepted(self._target(row, names))

    def gold(self, expected: Any) -> str:
        """The target as people are shown it."""
        return " | ".join(expected)

    def score(self, expected: Any, reply: Reply, asked: Asked) -> Score:
        """`asked` gives the last user message, and is called only if the reply may echo it."""
        text = without_reasoning(reply.text)
        cut = reply.finish != "stop"
        if not text or text.isspace():
            return _unread(reply, "the reply is empty" if text == reply.text else "only reasoning")
        part = None
        if self._extract is not None:
            found = self._extract(text)
            if found is None or not found.text.strip():
                return _unread(reply, self._lacking)
            text = part = found.text
            cut = cut and found.open_ended
            asked = str  # what was asked for by name is no echo
        return self._read(expected, text, asked, cut) or _unread(reply, self._unclear, part)

    @abstractmethod
    def _read(self, expected: Any, text: str, asked: Asked, cut: bool) -> Score | None:
        """None if no answer can be read. `cut` text was stopped before its end."""


def _unread(reply: Reply, note: str | None, part: str | None = None) -> Score:
    return UNFINISHED.get(reply.finish) or Score(Status.UNPARSED, None, part and shown(part), note)


class _Exact(Scorer):
    def __init__(self, settings: Exact) -> None:
        super().__init__(settings)
        self._fold: Callable[[str], str] = str.casefold if settings.ignore_case else str

    def _read(self, expected: tuple[str, ...], text: str, asked: Asked, cut: bool) -> Score | None:
        answer = self._fold(bare(text))
        if text in expected:
            return Score(_SCORED, 1.0, answer)
        targets = [self._fold(bare(target)) for target in expected]
        if answer not in targets and not text.isalnum():
            for statement in statements(text):
                sentence = SENTENCE_END.split(statement.text, 1)[0]
                stated = [self._fold(bare(span)) for span in (statement.text, sentence)]
                answer = stated[0] if stated[0] in targets else stated[1]
                cut = cut and not statement.rest
                if statement.firm or answer in targets:
                    break
        if answer in targets:
            return Score(_SCORED, 1.0, answer)
        return None if cut or not answer else Score(_SCORED, 0.0, shown(answer))


class _Contains(Scorer):
    def __init__(self, settings: Contains) -> None:
        super().__init__(settings)
        self._fold: Callable[[str], str] = str.lower if settings.ignore_case else str

    def _read(self, expected: tuple[str, ...], text: str, asked: Asked, cut: bool) -> Score | None:
        folded = self._fold(text)
        for target in expected:
            if self._fold(target) in folded:
                return Score(_SCORED, 1.0, self._fold(target))
        return None if cut else Score(_SCORED, 0.0, shown(folded.strip()))


class _Number(Scorer):
    _unclear = "the reply settles on no one number"

    def __init__(self, settings: Number) -> None:
        super().__init__(settings)
        self._tolerance = Fraction(str(settings.tolerance)) or 0
        self._comma = settings.decimal == "comma"
        # A number in JSON has a decimal point in every language.
        self._comma_replies = self._comma and not (settings.extract and settings.extract.json_field)

    def expect(self, row: Row, names: Mapping[str, Any]) -> tuple[Quantity, ...]:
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

    def gold(self, expected: tuple[Quantity, ...]) -> str:
        return " | ".join(spelling(target.value) for target in expected)

    def _read(
        self, expected: tuple[Quantity, ...], text: str, asked: Asked, cut: bool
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
        for target in expected:
            for value in _in_units_of(target, number):
                if -self._tolerance <= value - target.value <= self._tolerance:
                    return Score(_SCORED, 1.0, spelling(value))
        return Score(_SCORED, 0.0, spelling(number.value))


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


class _Question(NamedTuple):
    options: tuple[str, ...]
    counted: tuple[str, ...]  # what each option counts as
    right: str


class _Choice(Scorer):
    _unclear = "the reply settles on no one option"

    def __init__(self, settings: Choice) -> None:
        super().__init__(settings)
        self._options = field(settings.options)
        self._count_as, self._settings = settings.count_as, settings

    def expect(self, row: Row, names: Mapping[str, Any]) -> _Question:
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
                _place(option, texts, "count_as entry"): _place(other, texts, "count_as entry")
                for option, other in self._count_as.items()
            }
            counted = tuple(texts[merged.get(texts.index(t), texts.index(t))] for t in texts)
        by_position = target.isdecimal() and target not in texts
        hint = self._for_a_position(given, len(texts)) if by_position else ""
        return _Question(texts, counted, counted[_place(target, texts, "target", hint)])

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

    def gold(self, expected: _Question) -> str:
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
        return Score(_SCORED, float(answer == expected.right), answer)


def _place(text: str, options: tuple[str, ...], name: str, hint: str = "") -> int:
    place = options.index(text) if text in options else options_of(options).named(text)
    if place is None:
        place = options_of(options).letters.get(text.upper())
    if place is not None:
        return place
    raise InputError(
        f'has the {name} "{shown(text)}", which is not among its options: '
        f"{listing(map(shown, options))}.{hint or did_you_mean(text, options)}"
    )


class _F1(Scorer):
    binary = False

    def _read(self, expected: tuple[str, ...], text: str, asked: Asked, cut: bool) -> Score | None:
        last = next(statements(text), None)
        if last is not None and last.firm and last.text and text.rstrip().endswith(last.text):
            text = last.text
        given = Counter(tokens(text))
        best = max(_overlap(given, Counter(tokens(target))) for target in expected)
        return None if cut and not best else Score(_SCORED, best, shown(bare(text).casefold()))


def _overlap(given: Counter[str], wanted: Counter[str]) -> float:
    shared = (wanted & given).total()
    return 2 * shared / (given.total() + wanted.total()) if shared else 0.0


class _Recall(Scorer):
    binary = False

    def expect(self, row: Row, names: Mapping[str, Any]) -> list[list[str]]:
        target = self._target(row, names)
        listed = as_list(target)
        if listed is None and as_text(target, "target").strip():
            raise InputError(
                f'needs a list as its target but finds "{shown(str(target))}". Write one such as '
                '[[Paris], [Rome, Roma]], or split a column: {{ answers.split(";") }}.'
            )
        things = []
        for thing in listed or ():
            aliases = [as_text(alias, "target").strip() for alias in _aliases(thing)]
            if any(aliases):
                things.append([alias for alias in aliases if alias])
        if not things:
            raise empty_target()
        return things

    def gold(self, expected: list[list[str]]) -> str:
        return "; ".join(aliases[0] for aliases in expected)

    def _read(self, expected: list[list[str]], text: str, asked: Asked, cut: bool) -> Score | None:
        lowered = text.lower()
        named = [thing for thing in expected if any(alias.lower() in lowered for alias in thing)]
        if cut and not named:
            return None
        return Score(_SCORED, len(named) / len(expected), self.gold(named))


def _aliases(thing: Any) -> list[Any]:
    aliases = as_list(thing)
    return [thing] if aliases is None else aliases


_SCORERS: dict[str, Callable[[Any], Scorer]] = {
    "exact": _Exact,
    "contains": _Contains,
    "number": _Number,
    "choice": _Choice,
    "f1": _F1,
    "recall": _Recall,
}


def build_scorer(settings: BuiltIn) -> Scorer:
    """Raises InputError for a bad regex or template, as the end of `scorer "name" ...`."""
    return _SCORERS[settings.type](settings)
