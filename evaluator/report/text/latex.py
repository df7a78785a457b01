"""Blocks as LaTeX that compiles whatever the names, with tables no wider than the text."""

import re
from collections.abc import Iterable
from math import ceil

from evaluator.report.text.blocks import (
    LACKS_ROWS,
    Block,
    Heading,
    ScoreGrid,
    Shown,
    Square,
    column_widths,
    one_line,
    split_columns,
)

_MAX_ROWS_PER_PAGE = 40
_PAGE_WIDTH = 86  # characters of a small table that fit the text of LaTeX's article class
# In points: that class's text, and a generous character and line of a grid of scores.
_TEXT_WIDTH, _TEXT_HEIGHT, _LETTER, _LINE = 345, 500, 4.2, 8
_SMALL_DIGIT, _GAP = 3.3, 3
_MAX_NAME_SHARE = 0.24
_MAX_WORD_LENGTH = 12
# pdfLaTeX's default fonts have only these.
_UNKNOWN = re.compile("[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčĚěŁłŃńŐőŘřŚśŠšŰűŹ-ž\u2013\u2014\u2026]")
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # or they would be options of the line break before
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def _latex(text: str) -> str:
    escaped = one_line(text).translate(_LATEX).replace("--", "-{}-")
    escaped = _UNKNOWN.sub(_by_engine, escaped)
    return re.sub("^  +", r"\\quad ", re.sub(r"(?<![^\s(])-(?=\d)", "$-$", escaped))


def _by_engine(found: re.Match[str]) -> str:
    """Write a character for XeLaTeX and LuaLaTeX, and its number for pdfLaTeX."""
    return rf"{{\ifdefined\Umathcode {found[0]}\else(U+{ord(found[0]):04X})\fi}}\allowbreak{{}}"


def as_latex(blocks: Iterable[Block]) -> str:
    def render(block: Shown) -> str:
        match block:
            case Heading(text):
                return f"\\subsection*{{{_latex(text)}}}"
            case str():
                return _latex(block)
            case ScoreGrid():
                return _score_table(block)
            case list():
                return "\n\n".join(map(_latex, block))
        lines, labels = block.lines(), block.labels
        widths = column_widths(lines)
        core = sum(widths[labels : labels + block.together])
        room = max(_PAGE_WIDTH + 2 - sum(widths[:labels]), core)
        tables = [_latex_table(part, labels) for part in split_columns(lines, labels, widths, room)]
        return "\n".join([_latex(block.caption), *tables]).lstrip("\n")

    body = "\n\n".join(map(render, filter(None, blocks)))
    packages = "booktabs" + ",longtable" * ("\\begin{longtable}" in body)
    return f"% Needs \\usepackage{{{packages}}}\n\n{body}\n"


def _latex_table(lines: list[list[str]], labels: int) -> str:
    header, *rows = [" & ".join(map(_latex, line)) + " \\\\" for line in lines]
    alignment = "l" * labels + "r" * (len(lines[0]) - labels)
    long = len(rows) > _MAX_ROWS_PER_PAGE
    kind = "longtable" if long else "tabular"
    head = [f"\\begin{{{kind}}}{{{alignment}}}", "\\toprule", header, "\\midrule"]
    table = [*head, *["\\endhead"] * long, *rows, "\\bottomrule", f"\\end{{{kind}}}"]
    opening, closing = ("{", "}") if long else ("\\begin{center}", "\\end{center}")
    return "\n".join([opening + "\\footnotesize\\setlength{\\tabcolsep}{3pt}", *table, closing])


def _score_table(grid: ScoreGrid) -> str:
    """Write a grid as one table. Columns that do not fit go on below, under a further header."""
    names = [one_line(name) for name in (grid.corner, *grid.names)]
    named = min(max(map(len, names)) * _LETTER + _GAP, _MAX_NAME_SHARE * _TEXT_WIDTH)
    digits = max(len(square.interval("-")) for row in grid.rows for square in row)
    least = max(digits, 9) * _SMALL_DIGIT + _GAP
    bands = ceil(len(grid.columns) / max((_TEXT_WIDTH - named) // least, 1))
    count = ceil(len(grid.columns) / bands)
    each = min((_TEXT_WIDTH - named) / count, 3 * least)
    stacked = each < 2 * least
    lines = []
    for start in range(0, len(grid.columns), count):
        own = slice(start, start + count)
        headings = [_box(text, each, "b", "centering") for text in grid.columns[own]]
        lines += [r"\midrule" if start else r"\toprule"]
        lines += [_line([_box(names[0], named, "b", "raggedright"), *headings], count), r"\midrule"]
        for name, row in zip(names[1:], grid.rows, strict=True):
            squares = [
                _box(name, named, "t", "raggedright"),
            ]
            squares += [_square(square, stacked) for square in row[own]]
            lines += [_line(squares, count) + r" \addlinespace[2pt]"]
    depth = sum(max(ceil(len(name) * _LETTER / named), 1.8 * stacked) + 0.25 for name in names)
    depth += max(map(len, grid.columns)) * _LETTER / each
    kind = "longtable" if bands * depth * _LINE > _TEXT_HEIGHT else "tabular"
    table = [rf"\begin{{{kind}}}{{l{'c' * count}}}", *lines, r"\bottomrule", rf"\end{{{kind}}}"]
    opening = [r"\begin{center}\scriptsize\setlength{\tabcolsep}{0pt}"]
    opening += [_latex(grid.caption) + r"\par\smallskip"] * bool(grid.caption)
    key = r"\par\smallskip " + _latex(grid.legend("Bold"))
    return "\n".join([*opening, *table, key, r"\end{center}"])


def _line(cells: list[str], count: int) -> str:
    return " & ".join(cells + [""] * (count + 1 - len(cells))) + r" \\"


def _box(text: str, points: float, baseline: str, alignment: str) -> str:
    """Set a name in its share of the line. It breaks after punctuation, or anywhere if it must."""
    fitting = min(int((points - _GAP) / _LETTER), _MAX_WORD_LENGTH)
    pieces = []
    for word in re.findall(r"[^\W_]+[-/_.:]?|.", one_line(text)):
        pieces.append(
            r"\penalty5000{}".join(map(_latex, word)) if len(word) > fitting else _latex(word)
        )
    body = r"\allowbreak{}".join(pieces) if len(text) > fitting else _latex(text)
    width = rf"{points / _TEXT_WIDTH - 0.001:.3f}\linewidth"
    return rf"\parbox[{baseline}]{{{width}}}{{\{alignment}\strut {body}\strut}}"


def _square(square: Square, stacked: bool) -> str:
    figure = rf"\textbf{{{_latex(square.figure)}}}" if square.leads else _latex(square.figure)
    interval = _latex(square.interval("\N{EN DASH}")).replace("\N{EN DASH}", "--")
    marked = figure + LACKS_ROWS * square.lacks_rows
    if not stacked:
        return rf"{marked} {{\tiny {interval}}}"
    return rf"\vtop{{\halign{{\hfil#\hfil\cr\strut {marked}\cr\tiny\strut {interval}\cr}}}}"
