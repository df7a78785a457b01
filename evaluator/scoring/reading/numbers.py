"""Reads the number that a reply gives as its answer, exactly: no rounding and no guessing."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from typing import NamedTuple

from evaluator.core.rows import as_list
from evaluator.core.text import SENTENCE_END, plain
from evaluator.scoring.reading.numerals import SCALES, with_digits, with_units_applied
from evaluator.scoring.reading.statements import Statement, declines, statements, without_echo

_LONGEST_NUMBER = 400  # characters
_LARGEST_EXPONENT = 400
_LAST_WORDS = 2000  # characters before a reply's last digit in which its last number is sought

_NUMBER = re.compile(
    r"(?P<minus>(?<![0-9A-Za-z)%-])-[€£¥₹]?|\b(?i:minus|negative) (?<!\d minus )|负)?"
    r"(?<![\d^_])(?<![A-Za-z](?=\d))"
    r"(?:(?P<whole>\d{1,9}) (?P<top>\d{1,2})/(?P<bottom>\d{1,3})"
    r"|(?P<commas>(?!0)\d{1,3}(?:,\d{2,3}){0,30},\d{3}(?:\.\d+)?)"
    r"|(?P<points>(?!0)\d{1,3}(?:(?:\.\d{3}){2,30}(?:,\d+)?|\.\d{3},\d+))"
    r"|(?P<spaces>(?!0)\d{1,3}(?:[ '_]\d{3}){1,30}(?:[.,]\d+)?)"
    r"|(?<!\d,)(?P<comma>\d++,\d++)(?![,.]\d)"
    r"|(?P<point>\d++(?:\.\d++)?|(?<![\w.])\.\d++))(?!\d)"
    r"(?:(?:[eE]| ?[x×*·] ?10(?:\^|\*\*)\(?)(?P<exponent>[-+]?\d++)\)?"
    r"|(?:\^|\*\*)(?P<power>-?\d++)| ?/ ?(?P<divisor>\d++(?:,\d{3}){0,30}(?:\.\d++)?))?"
    rf"(?P<scale>(?: ?(?:{'|'.join(SCALES)})(?![a-z米克瓦分])){{1,2}}|k\b)?"
    r"(?P<percent> ?(?:%|per ?cent\b))?"
)
_DIGIT = re.compile(r"\d")
_SECOND_STEP = re.compile(r"\n\s{0,9}2[.)] ")
_CALCULATION = re.compile(r"\s{1,9}\$?\d[^\n=]{0,200}=")
_ORDINAL = re.compile(r"(?:st|nd|rd|th)\b")
_BECAUSE = re.compile(r" (?:because|since) ")
_LAST_DIGIT = re.compile(r".*\d", re.DOTALL)
_BOLD = re.compile(r"\*\*([^*\n]{1,80})\*\*(?!:)")
_ASIDE = re.compile(r"(?<=\S) \((?!or )[^()]{0,200}\)")
_REASON = re.compile(r";|,(?! ?[-\d]| or | so )| (?:because|since|as|which) | - (?!\d)|—")
_LEAD_IN = re.compile(
    r"(?:[\s\"'(\[:~≈#+€£¥₹_]|[a-z] ?=|about|approximately|around|roughly|exactly|therefore|thus"
    r"|then|indeed|just|equal to|usd|eur|rs\.?|大?约)*+",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"(?:\bnot|n't|rather than|instead of|不是) ?$")
_ALTERNATIVE = re.compile(r"(?: [a-z]{1,12})?,? \(?or (?:maybe |perhaps )?|-| ?或者? ?| ?[到至~] ?")
_RANGE = re.compile(r" (?:to|and) |, ?")
_OPERATOR_AFTER = re.compile(
    r" ?(?:[+×*^÷/] ?[\d(\\]|[-x] \d|\\(?:sqrt|pi)|[√π]|pi\b)|[.!]\d"
    r"|:(?!00)\d| (?:plus|minus|times|divided by) \d"
)
_OPERATOR_BEFORE = re.compile(r"(?:[\d)] ?[+×*÷/] ?|\d [-x] |sqrt[{(]|√|\}\{|frac\{|\d[.:])$")


class Quantity(NamedTuple):
    value: Fraction | int
    percent: bool = False


def read_number(text: str, asked: Callable[[], str], *, cut: bool) -> Quantity | None:
    """Read the stated answer, or else the last number. Text that was `cut` must state it."""
    if text.isdecimal() and len(text) < _LONGEST_NUMBER:
        return None if cut else Quantity(int(text))
    for statement in statements(text):
        if _starts_working(statement):
            break
        if statement.is_hedged:
            values = {number_given(each) for each in statement.text.split(" or ")}
            return number_given(statement.text) if None not in values else None
        sentence, *later = SENTENCE_END.split(statement.text, 1)
        if cut and not (later or statement.rest or _BECAUSE.search(sentence)):
            return None  # more digits may have been on their way
        if _opening(_digits(sentence)):
            return number_given(sentence)
        if statement.firm:
            # After `Answer:` may come a whole derivation, which ends on the result.
            if any(_DIGIT.search(more) for more in (*later, statement.rest)):
                break
            return number_given(sentence)
    first, newline, _ = text.lstrip().partition("\n")
    if newline and first.strip() != "1." and (alone := parse_number(first)):
        return alone
    return None if cut or declines(text) else _last_number(without_echo(text, asked()))


def _starts_working(statement: Statement) -> bool:
    """Whether what follows `Answer:` is only the first of several steps."""
    if statement.text.startswith(("1. ", "1) ")):
        return _SECOND_STEP.search(statement.rest) is not None
    return "=" in statement.text and _CALCULATION.match(statement.rest) is not None


def parse_number(text: str) -> Quantity | None:
    """The value of a text that is one number and nothing else, a currency sign aside."""
    if len(text) > _LONGEST_NUMBER:
        return None
    if text.isdecimal():
        return Quantity(int(text))
    line = _digits(text).rstrip(" \r.。\"'€£¥₹_")
    number = _opening(line)
    return _quantity(number) if number and number.end() == len(line) else None


def number_given(text: str) -> Quantity | None:
    """The number in a text that is known to be the answer: `18 eggs a day for 7 days` is 18."""
    text = text[:_LAST_WORDS]
    if len(as_list(text) or ()) > 1:  # `[1,2]` holds no decimal comma
        return None
    line = _ASIDE.sub("", _digits(_emphasised(text) or text))
    for side in reversed(re.split("[=≈]| equals |, so ", _clause(line))):
        numbers = _affirmed(side)
        if numbers:
            number = numbers[0] if _opening(side) else numbers[-1]
            if not _is_operand(number):
                return _unless_hedged(number, numbers, ranges=number is numbers[0])
    return None


def spelling(value: Fraction | int) -> str:
    """One spelling for each value: `1200`, `0.25`, and `1/3` where decimals would not end."""
    if value.denominator == 1:
        return str(value.numerator)
    try:
        exact = Context(prec=_LONGEST_NUMBER, traps=[Inexact])
        return f"{exact.divide(value.numerator, value.denominator):f}"
    except Inexact:
        return str(value)


def _digits(text: str) -> str:
    return with_digits(with_units_applied(plain(text))).strip()


def _clause(line: str) -> str:
    """An answer without the reason that follows it."""
    number = _opening(line)
    reason = number and _REASON.search(line, number.end())
    return line[: reason.start()] if reason else line


def _emphasised(line: str) -> str | None:
    """The one number that a line sets in bold, unless the line calculates or hedges."""
    bold: list[str] = [span for span in _BOLD.findall(line) if _opening(plain(span))]
    if len(bold) != 1 or re.search(
        "[=*]| or ", line.replace(f"**{bold[0]}**", "", 1).replace("**", "")
    ):
        return None
    return bold[0]


def _opening(line: str) -> re.Match[str] | None:
    lead_in = _LEAD_IN.match(line)
    return _NUMBER.match(line, lead_in.end() if lead_in else 0)


def _last_number(text: str) -> Quantity | None:
    through = _LAST_DIGIT.match(text)
    end = through.end() if through else len(text)
    # The whole of a number that is too long must be seen, or its tail would pass for one.
    text = text[max(0, end - _LAST_WORDS) : end + _LONGEST_NUMBER]
    if through:
        last_line = text[text.rfind("\n", 0, min(end, _LAST_WORDS)) + 1 :]
        if bold := _emphasised(last_line):
            return number_given(bold)
    text = with_units_applied(plain(text)) if through else _digits(text)
    outside = _ASIDE.sub("", text)
    if _NUMBER.search(outside.rstrip().rpartition("\n")[2]):
        text = outside
    numbers = _affirmed(text)
    numbers = [n for n in numbers if not _ORDINAL.match(text, n.end())] or numbers
    if not numbers or _is_operand(numbers[-1]):
        return None
    return _unless_hedged(numbers[-1], numbers, ranges=False)


def _affirmed(text: str) -> list[re.Match[str]]:
    return [
        number for number in deque(_NUMBER.finditer(text), 50) if not _follows(_NEGATION, number)
    ]


def _follows(pattern: re.Pattern[str], number: re.Match[str]) -> bool:
    return pattern.search(number.string, max(0, number.start() - 12), number.start()) is not None


def _is_operand(number: re.Match[str]) -> bool:
    after = _OPERATOR_AFTER.match(number.string, number.end())
    return after is not None or _follows(_OPERATOR_BEFORE, number)


def _unless_hedged(
    number: re.Match[str], numbers: Sequence[re.Match[str]], *, ranges: bool
) -> Quantity | None:
    """`17 or 18` is no answer, but `1/2 or 50%` is one."""
    if len(numbers) == 1:
        return _quantity(number)
    left, right = numbers[:2] if number is numbers[0] else numbers[-2:]
    gap = left.string[left.end() : right.start()]
    between = left.string.endswith(("between ", "Between "), 0, left.start())
    if _ALTERNATIVE.fullmatch(gap) or ((ranges or between) and _RANGE.fullmatch(gap)):
        values = {
            found and Fraction(found.value, 100 if found.percent else 1)
            for found in (_quantity(left), _quantity(right))
        }
        if len(values) > 1:
            return None
    return _quantity(number)


def _quantity(number: re.Match[str]) -> Quantity | None:
    exponent = number["exponent"] or number["power"] or "0"
    if len(number[0]) > _LONGEST_NUMBER or abs(int(exponent)) > _LARGEST_EXPONENT:
        return None
    try:
        value = _magnitude(number)
        if number["power"]:
            if len(number[0]) * abs(int(exponent)) > 5 * _LARGEST_EXPONENT:
                return None
            value **= int(exponent)
        elif number["exponent"]:
            value *= Fraction(10) ** int(exponent)
        elif number["divisor"]:
            value /= Fraction(Decimal(number["divisor"].replace(",", "")))
    except ZeroDivisionError:
        return None
    for word in re.findall(r"[a-z]+|\S", number["scale"] or ""):
        value *= 1000 if word == "k" else SCALES.get(word, 1)
    return Quantity(-value if number["minus"] else value, number["percent"] is not None)


def _magnitude(number: re.Match[str]) -> Fraction:
    if number["whole"]:
        return int(number["whole"]) + Fraction(int(number["top"]), int(number["bottom"]))
    if number["commas"]:
        digits = number["commas"].replace(",", "")
    elif number["points"]:
        digits = number["points"].replace(".", "")
    else:
        digits = number["point"] or number["comma"] or re.sub("[ '_]", "", number["spaces"])
    return Fraction(Decimal(digits.replace(",", ".")))
