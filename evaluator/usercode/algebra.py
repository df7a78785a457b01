"""Compares mathematical answers with math-verify. Only a worker, which can be killed, imports this.

The imports are at the top so that they count as loading, and not towards an answer's time.
"""

import logging
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import sympy
from math_verify import LatexExtractionConfig, parse, verify

_DIGITS = 20  # in which two wrong answers must agree to vote together
_DECIMALS, _SMALL = 6, 0.01
_BASE = re.compile(r"[0-9A-F.]+_\{?(\d+)\}?")  # math-verify drops it from 40_9
_PERCENT = re.compile(r"(-?[\d.]+) ?\\?%")  # its grammar for ANTLR 4.11 cannot read these
_LATEX = LatexExtractionConfig(
    normalization_config=replace(LatexExtractionConfig().normalization_config, units=False)
)

logging.getLogger("math_verify").setLevel(logging.CRITICAL)  # it warns that it has no timeout


def check(answers: Sequence[str], targets: Sequence[str]) -> dict[str, Any]:
    """Say whether the answer equals a target, and give a form that equal answers share.

    Several `answers` were joined by "or". They are one answer if they are equal, or if a target
    lists just those solutions. Otherwise the reply hedges, and there is no form.
    """
    first, *others = answers
    is_one = all(_equal(first, other) for other in others)
    if any(_equal(each, first) if is_one else _lists(each, answers) for each in targets):
        return {"equal": True}
    return {"equal": False, "form": _form(_parsed(first)[0]) if is_one else None}


@lru_cache(maxsize=256)
def _parsed(latex: str) -> list[Any]:
    """The expression, if the text is one, and then the text."""
    if percent := _PERCENT.fullmatch(latex):
        latex = rf"\frac{{{percent[1]}}}{{100}}"
    # Without the dollar signs, `3\sqrt{13}` would be read as 3.
    first, *text = parse(f"${latex}$", [_LATEX], parsing_timeout=None) or [latex]
    symbols = getattr(first, "free_symbols", ())
    if any(str(each) == "i" for each in symbols):
        # The parser takes i for a variable, and guesses from the spacing whether all are real.
        same = {s: sympy.I if str(s) == "i" else sympy.Symbol(str(s), real=True) for s in symbols}
        first = first.xreplace(same)
    return [first, *text]


def _lists(target: str, answers: Sequence[str]) -> bool:
    """Whether a target is the set of just these solutions or ranges."""
    wanted, parts = _parsed(target)[0], [_parsed(each)[0] for each in answers]
    if isinstance(wanted, sympy.Union) and all(
        len(getattr(p, "free_symbols", ())) == 1 for p in parts
    ):
        return all(p.is_Relational or p.is_Boolean for p in parts) and bool(
            verify(wanted, sympy.Or(*parts).as_set(), timeout_seconds=None)
        )
    return isinstance(wanted, sympy.FiniteSet) and _equal(target, ", ".join(answers))


def _equal(target: str, answer: str) -> bool:
    if len({found[1] for text in (target, answer) if (found := _BASE.fullmatch(text))}) > 1:
        return False
    asked, given = _PERCENT.fullmatch(target), _PERCENT.fullmatch(answer)
    # A percentage is a share, and also the number before its sign.
    if bool(asked) != bool(given) and _equal(
        asked[1] if asked else target, given[1] if given else answer
    ):
        return True
    wanted = _parsed(target)
    # math-verify rounds decimals to a fixed place, at which all small numbers would be equal.
    is_small = isinstance(wanted[0], sympy.Number) and abs(wanted[0]) < _SMALL
    decimals = 2 * _DECIMALS if is_small else _DECIMALS
    return bool(
        verify(
            wanted,
            _parsed(answer),
            float_rounding=decimals,
            allow_set_relation_comp=True,
            timeout_seconds=None,
        )
    )


def _form(value: Any) -> str:
    """Spell an expression by its value at a fixed point, which needs no simplifying."""
    if isinstance(value, sympy.MatrixBase):
        return f"{value.shape}{[_form(each) for each in value]}"
    if isinstance(value, sympy.Eq) and value.lhs.is_Symbol and not value.rhs.free_symbols:
        return _form(value.rhs)
    if isinstance(value, sympy.Expr):
        try:
            return _value_at_point(value)
        except (TypeError, ValueError, ArithmeticError, AttributeError):
            return str(value)
    if not getattr(value, "args", None):
        return str(value)
    parts = [_form(each) for each in value.args]
    is_unordered = isinstance(value, sympy.FiniteSet | sympy.Union | sympy.Eq | sympy.And)
    return f"{type(value).__name__}({', '.join(sorted(parts) if is_unordered else parts)})"


def _value_at_point(expression: Any) -> str:
    exact = {each: sympy.Rational(str(each)) for each in expression.atoms(sympy.Float)}
    point = {
        each: 1 + sympy.Rational(zlib.crc32(str(each).encode()), 2**32)
        for each in expression.free_symbols
    }
    number = expression.xreplace(exact | point).doit().evalf(2 * _DIGITS, chop=True)
    real, imaginary = (str(sympy.Float(part, _DIGITS)) for part in number.as_real_imag())
    real = real.rstrip("0").rstrip(".") if "." in real and "e" not in real else real
    return real if number.is_real else f"{real} + {imaginary}i"


_equal("\\frac{x}{2}", "0.5x")  # the parser builds its tables on first use
