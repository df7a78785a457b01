"""Reads the mathematical expression that a reply gives as its final answer, as LaTeX."""

import re
from collections.abc import Callable

import regex

from evaluator.core.text import SENTENCE_END
from evaluator.scoring.reading.numerals import with_digits
from evaluator.scoring.reading.statements import (
    before_next_question,
    declines,
    json_answer,
    statements,
    without_echo,
)

_LONGEST = 1000  # characters of an answer, and of the ending in which an unmarked one is sought

_FORMULA = re.compile(r"(?s)\$\$(.+?)\$\$|(?<!\\)\$(.+?)(?<!\\)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]")
_FUNCTIONS = "sqrt|sin|cos|tan|cot|sec|csc|arcsin|arccos|arctan|log|ln|exp"
_SHORT_WORDS = "is|of|to|in|be|so|it|we|as|at|by|if|cm|mm|km|kg|ft"
# A word of prose, and not a command, a function, the inside of \text{} or a product such as 2xy.
_WORD = regex.compile(
    r"\\(?:text\w*|mbox|mathrm|operatorname|begin|end)\s*\{[^{}]*\}(*SKIP)(*FAIL)"
    rf"|(?<![\\\w])(?!(?:{_FUNCTIONS}|inf|infinity|and|or)\b)"
    rf"(?:[A-Za-z][a-z']{{2,}}|(?i:{_SHORT_WORDS}))\b(?![\^_])|[\p{{Han}}，。]+"
)
_MATHEMATICAL = re.compile(r"[\d\\=^√π∞]")
_OR = re.compile(r",?\s+\(?or\s+(?:maybe |perhaps |possibly )?|,?\s*\\text\{\s*or\s*\}\s*|或者?")
_LISTED = re.compile(r",? ?(?:and )?|,? or (?:maybe |perhaps |possibly )?")
_REASON = re.compile(r",? (?:because|since|which|where|when) |;| \((?=[a-z]{3,} [a-z])")
_NEGATION = re.compile(r"(?:\bnot|n't|\\neq?|≠)\s*$")
_ARGUMENT = r"(?:\(((?:[^()]++|\((?1)\))*+)\)|(\d+(?:\.\d+)?|[a-z]\b))"
_UNIT = (
    r"(?:\\(?:text|mbox|mathrm)\{(?![ie]\})[A-Za-z ./]{1,40}\}"
    r"|(?<= )(?:[a-z]{3,20}|cm|mm|km|kg|ft)(?:[ /][a-z]{1,20}){0,3})"
)
_RESPELLINGS = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<!\\)\\[()\[\]]|\\?\$|[€£¥`]|\\displaystyle", ""),
        (r"(?<=\d)(?:,\\!\s*|\{,\}|\\,)(?=\d{3})", ""),
        (r"(?<=[\w)])\s?\*\*\s?(?=[\w(-])", "^"),
        (rf"(?:√|(?<![\\a-z])sqrt) ?{_ARGUMENT}", r"\\sqrt{\1\2}"),
        (rf"(?:√|(?<![\\a-z])sqrt) ?{_ARGUMENT}", r"\\sqrt{\1\2}"),  # one inside another
        (r"\^(?:\((?P<inner>[^()]*)\)|(?P<inner>-\d+|\d\d+))", r"^{\g<inner>}"),
        (rf"(?<![\\a-z{{])({_FUNCTIONS})(?![a-z])", r"\\\1"),
        (r"π|(?<![\\a-zA-Z])pi\b", r"\\pi "),
        (r"∞|(?<![\\a-z])inf(?:inity)?\b", r"\\infty "),
        (r"(?<=[)\]]) ?[∪U] ?(?=[(\[])", r" \\cup "),
        (r"^(-?[\d.]+)[eE]\+?(-?\d+)$", r"\1 \\times 10^{\2}"),
        (r"^(-?\d+) (\d+)/(\d+)$", r"\1\\frac{\2}{\3}"),
        # Units. math-verify's own rule would also take the variable out of 5t.
        (r"(?<=[\d})]|\\pi)\s*+(?:\\[,; ]\s*+)?" + _UNIT + r"(?:\^\{?\d\}?)?[\s.]*$", ""),
        (r"\^\s*(?:\\circ|\{\\circ\})", ""),
        (r"(?<=^-?[\d.]{1,20}) [msgh]$", ""),
        (r",? and |,?\s*\\text\{\s*and\s*\}", ", "),
    ]
]
_SIGNS = str.maketrans(
    {"−": "-", "–": "-", "×": r"\times ", "·": r"\cdot ", "÷": "/", "±": r"\pm ", "°": r"^\circ "}
    | {"≤": r"\le ", "≥": r"\ge ", "∈": r"\in ", "²": "^2", "³": "^3", "½": r"\frac{1}{2}"}
)
# In a JSON string, a single backslash has turned \frac, \times and others into control characters.
_ESCAPED = re.compile(
    r"\f(?=rac)|\x08(?=oxed|egin|inom|eta)|\t(?=imes|ext|frac|heta|an)|\r(?=ight)"
)
_UNESCAPED = {"\f": r"\f", "\b": r"\b", "\t": r"\t", "\r": r"\r"}
_BOLD = re.compile(r"(?<![\w)])\*\*|\*\*(?![\w(-])")


def read_expression(text: str, asked: Callable[[], str], *, cut: bool) -> list[str]:
    """The answer, or all that the reply joins by "or". Text that was `cut` must state it."""
    if "{" in text and (field := json_answer(text)) is not None:
        text, cut = field, False
    text = _ESCAPED.sub(lambda control: _UNESCAPED[control[0]], text)
    first = before_next_question(text)
    return (first and _read(first, asked, cut=True)) or _read(text, asked, cut=cut)


def _read(text: str, asked: Callable[[], str], *, cut: bool) -> list[str]:
    remark: list[str] = []
    for statement in statements(text):
        if statement.is_boxed:
            if not statement.rest.startswith("}"):
                return []
            if answers := _alternatives(statement.text):
                return answers
            continue
        sentence, *later = _sentences(statement.text)
        if cut and not (later or statement.rest):
            return []  # more of it may have been on its way
        if declines(sentence):
            return []
        if answers := _in_sentence(sentence):
            if statement.firm or not _WORD.match(sentence):
                return answers
        elif statement.firm and sentence and not _MATHEMATICAL.search(statement.rest):
            return _alternatives(with_digits(_BOLD.sub("", sentence)))
        elif len(sentence.split()) == 1:  # "the answer is even", or "this answer is correct"
            remark = remark or _alternatives(with_digits(_BOLD.sub("", sentence)))
    return remark or ([] if cut else _unmarked(text, asked))


def as_latex(text: str) -> str:
    """Respell plain notation, such as `sqrt(2)` and `π`, and drop what only surrounds a formula."""
    text = text.translate(_SIGNS)
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    text = " ".join(text.split())
    return text if text.endswith("\\right.") else text.rstrip(".。 ")


def _alternatives(text: str) -> list[str]:
    if len(text) >= _LONGEST:  # it may be only a piece of the answer
        return []
    return list(dict.fromkeys(filter(None, map(as_latex, _OR.split(text)))))


def _unmarked(text: str, asked: Callable[[], str]) -> list[str]:
    """Read a reply that is only its answer, or whose last sentence gives it."""
    text = text.strip()
    if len(text) <= _LONGEST and "\n" not in text and not (" " in text and _WORD.search(text)):
        return _alternatives(with_digits(_BOLD.sub("", text)))
    # A paragraph starts outside any formula, so its dollar signs pair up.
    ending = without_echo(text, asked()).rstrip()[-_LONGEST:].rpartition("\n\n")[2]
    sentence = " ".join(_sentences(ending)[-1].split())
    return [] if sentence.endswith("?") or declines(sentence) else _in_sentence(sentence)


def _sentences(text: str) -> list[str]:
    """Split a text, but not inside a formula."""
    masked = _FORMULA.sub(lambda formula: "x" * len(formula[0]), text).replace("\\!", "xx")
    edges = [0, *(edge for end in SENTENCE_END.finditer(masked) for edge in end.span()), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _in_sentence(sentence: str) -> list[str]:
    """The formula that opens a sentence, or else its last, with any that are listed beside it."""
    sentence = _REASON.split(_BOLD.sub("", sentence), 1)[0].strip()
    if not _WORD.search(sentence):
        return _alternatives(sentence)
    spans = [formula.span() for formula in _FORMULA.finditer(sentence)] or _between_words(sentence)
    groups: list[list[int]] = []
    for start, end in spans:
        if groups and _LISTED.fullmatch(sentence, groups[-1][1], start):
            groups[-1][1] = end
        elif not _NEGATION.search(sentence, max(0, start - 8), start):
            groups.append([start, end])
    if not groups:
        return []
    start, end = groups[0] if groups[0][0] == 0 else groups[-1]
    return _alternatives(sentence[start:end].strip(" ,:"))


def _between_words(sentence: str) -> list[tuple[int, int]]:
    edges = [0, *(edge for word in _WORD.finditer(sentence) for edge in word.span()), len(sentence)]
    spans = zip(edges[::2], edges[1::2], strict=True)
    return [span for span in spans if _MATHEMATICAL.search(sentence, *span)]
