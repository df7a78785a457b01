"""Headings, paragraphs and tables of plain text, and their rendering for each medium.

Blocks hold the user's words as they are. Every renderer escapes all that it is given.
"""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rich.cells import cell_len

from evaluator.core.layout import WIDTH, columns, wrapped
from evaluator.core.wording import printable

_LEAST_LABEL_ROOM = 16
_MAX_ROWS_A_PAGE = 40
_PAGE_WIDTH = 86  # characters of a small table that fit the text of LaTeX's article class


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    listed: bool = False  # one of several statements in a row


@dataclass(frozen=True)
class Grid:
    """A table. Columns that are empty throughout are not shown."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # the leading columns, which name a row
    caption: str = ""
    together: int = 1  # columns after the labels that a narrow terminal must not part
    minor: Sequence[str] = ()  # columns that are not worth a further table

    def lines(self) -> list[list[str]]:
        used = [n < self.labels or any(r[n] for r in self.rows) for n in range(len(self.header))]
        return [
            [_one_line(cell) for cell, shown in zip(row, used, strict=True) if shown]
            for row in [self.header, *self.rows]
        ]


Block: TypeAlias = Heading | Paragraph | Grid


def _one_line(text: str) -> str:
    return re.sub("[\n\t\u2028\u2029]", " ", printable(text))


def _joined(blocks: Sequence[Block], parts: Sequence[str]) -> str:
    """With a blank line between blocks, but none within a list."""
    listed = [isinstance(block, Paragraph) and block.listed for block in blocks]
    gaps = ["\n" if n and listed[n - 1] and listed[n] else "\n\n" for n in range(len(blocks))]
    return "".join(gap + part for gap, part in zip(gaps, parts, strict=True)).lstrip("\n")


def as_text(blocks: Sequence[Block], width: int = WIDTH) -> str:
    def render(block: Block) -> str:
        if isinstance(block, Grid):
            caption = wrapped(_one_line(block.caption), width=width) + "\n" if block.caption else ""
            return caption + "\n\n".join(_fitted(block, width))
        text = _one_line(block.text)
        if isinstance(block, Heading):
            return f"{wrapped(text, width=width)}\n{'=' * min(cell_len(text), width)}"
        if block.listed:
            return wrapped(f"- {text}", hanging=2, width=width)
        return wrapped(text, width=width)

    return _joined(blocks, [render(block) for block in blocks])


def _fitted(grid: Grid, width: int) -> Iterator[str]:
    """Columns that do not fit go into a further table. No name is ever cut short."""
    lines, labels = grid.lines(), grid.labels
    widths = _widths(lines)
    named = sum(widths[:labels]) - 2
    core = min(sum(widths[labels : labels + grid.together]), width - _LEAST_LABEL_ROOM)
    if named + core > width:  # so a long name gets a line to itself
        lines = [[" + ".join(filter(None, line[:labels])), *line[labels:]] for line in lines]
        widths, labels = [0, *widths[labels:]], 1
        named = _LEAST_LABEL_ROOM
    for part in _parts(lines, labels, widths, width - named):
        yield columns(part, left=labels, width=width)
        left = lines[0][lines[0].index(part[0][-1], labels) + 1 :]
        if left and set(left) <= set(grid.minor):
            yield wrapped(f"In a wider terminal, or with --detail: {', '.join(left)}.", width=width)
            return


def _widths(lines: list[list[str]]) -> list[int]:
    return [max(map(cell_len, column)) + 2 for column in zip(*lines, strict=True)]


def _parts(
    lines: list[list[str]], labels: int, widths: list[int], room: int
) -> Iterator[list[list[str]]]:
    """The labels, each time with as many of the other columns as fit into `room`."""
    start = labels
    while start < len(widths):
        end = start + 1
        while end < len(widths) and sum(widths[start : end + 1]) <= room:
            end += 1
        yield [[*line[:labels], *line[start:end]] for line in lines]
        start = end


def _markdown(text: str) -> str:
    text = re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))
    return re.sub(r"^( *\d*)([-+.)])(?= )", r"\1\\\2", text)  # or it would start a list


def as_markdown(blocks: Sequence[Block]) -> str:
    def render(block: Block) -> str:
        if isinstance(block, Heading):
            return f"## {_markdown(block.text)}"
        if isinstance(block, Paragraph):
            return "- " * block.listed + _markdown(block.text)
        header, *rows = [[_indented(_markdown(c), "&emsp;") for c in r] for r in block.lines()]
        rule = [":--" if n < block.labels else "--:" for n in range(len(header))]
        table = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
        return f"{_markdown(block.caption)}\n\n{table}".lstrip("\n")

    return _joined(blocks, [render(block) for block in blocks]) + "\n"


_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # or they would be options of the line break before
    | {
        char: f"\\text{name}{{}}"
        for char, name in {
            "\\": "backslash",
            "~": "asciitilde",
            "^": "asciicircum",
            "<": "less",
            ">": "greater",
            "|": "bar",
        }.items()
    }
)


def _latex(text: str) -> str:
    escaped = _one_line(text).translate(_LATEX).replace("--", "-{}-")
    return re.sub(r"(?<![^\s(])-(?=\d)", "$-$", escaped)


def as_latex(blocks: Sequence[Block]) -> str:
    def render(block: Block) -> str:
        if isinstance(block, Heading):
            return f"\\subsection*{{{_latex(block.text)}}}"
        if isinstance(block, Paragraph):
            return _latex(block.text)
        lines, labels = block.lines(), block.labels
        widths = _widths(lines)
        core = sum(widths[labels : labels + block.together])
        room = max(_PAGE_WIDTH + 2 - sum(widths[:labels]), core)
        tables = [_latex_table(part, labels) for part in _parts(lines, labels, widths, room)]
        return "\n".join([_latex(block.caption), *tables]).lstrip("\n")

    return "\n\n".join(["% Needs \\usepackage{booktabs,longtable}", *map(render, blocks)]) + "\n"


def _latex_table(lines: list[list[str]], labels: int) -> str:
    header, *rows = [
        " & ".join(_indented(_latex(cell), "\\quad ") for cell in line) + " \\\\" for line in lines
    ]
    alignment = "l" * labels + "r" * (len(lines[0]) - labels)
    long = len(rows) > _MAX_ROWS_A_PAGE
    kind = "longtable" if long else "tabular"
    head = [f"\\begin{{{kind}}}{{{alignment}}}", "\\toprule", header, "\\midrule"]
    table = [*head, *["\\endhead"] * long, *rows, "\\bottomrule", f"\\end{{{kind}}}"]
    opening, closing = ("{", "}") if long else ("\\begin{center}", "\\end{center}")
    return "\n".join([opening + "\\footnotesize\\setlength{\\tabcolsep}{3pt}", *table, closing])


def as_html_fragment(blocks: Sequence[Block]) -> str:
    """For a notebook, which brings its own style."""

    def tag(name: str, text: str, style: str = "") -> str:
        text = _indented(html.escape(_one_line(text)), "&emsp;")
        return f"<{name}{style}>{text}</{name}>"

    def render(block: Block) -> str:
        if not isinstance(block, Grid):
            return tag("h4" if isinstance(block, Heading) else "p", block.text)
        sides = [' style="text-align:left"'] * block.labels + [""] * len(block.header)
        rows = [
            "".join(tag("td" if number else "th", cell, sides[n]) for n, cell in enumerate(line))
            for number, line in enumerate(block.lines())
        ]
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"{block.caption and tag('p', block.caption)}<table>{table}</table>"

    # The classes keep notebooks from typesetting what lies between two prices as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(render, blocks))}</div>'


def _indented(cell: str, space: str) -> str:
    return space + cell.lstrip(" ") if cell.startswith("  ") else cell
