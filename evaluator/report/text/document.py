"""Headings, paragraphs and tables of plain text, and their rendering for each medium.

Blocks hold the user's words as they are. Every renderer escapes all that it is given.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, zip_longest
from typing import TypeAlias

from rich.cells import cell_len

from evaluator.core.layout import WIDTH, bullets, columns, wrapped
from evaluator.core.wording import printable

_LEAST_LABEL_ROOM = 16
_MAX_ROWS_A_PAGE = 40
_PAGE_WIDTH = 86  # characters of a small table that fit the text of LaTeX's article class


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Grid:
    """A table. One without rows is not shown, and neither is a column that is empty."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # the leading columns, which name a row
    caption: str = ""
    together: int = 1  # columns after the labels that a narrow terminal must not part
    minor: Sequence[str] = ()  # columns that are not worth a further table
    groups: Sequence[str] = ()  # each row's heading, which it shares with its neighbours

    def __bool__(self) -> bool:
        return bool(self.rows)

    def cells(self) -> list[list[str]]:
        """The header and the rows."""
        used = [n < self.labels or any(r[n] for r in self.rows) for n in range(len(self.header))]
        return [list(map(_one_line, compress(row, used))) for row in [self.header, *self.rows]]

    def lines(self) -> list[list[str]]:
        """As `cells`, with each group's rows indented under its heading."""
        header, *rows = self.cells()
        lines, last = [header], ""
        for (first, *rest), group in zip_longest(rows, self.groups):
            if group and group != last:
                lines.append([f"{_one_line(group)}:", *[""] * len(rest)])
            lines.append([f"  {first}" if group else first, *rest])
            last = group
        return lines


# A string is a paragraph, and a list holds statements. Empty ones are not shown.
Block: TypeAlias = Heading | Grid | str | list[str] | None


def _one_line(text: str) -> str:
    return re.sub("[\n\t\u2028\u2029]", " ", printable(text))


def as_text(blocks: Iterable[Block], width: int = WIDTH) -> str:
    def render(block: Heading | Grid | str | list[str]) -> str:
        match block:
            case Heading(text):
                return f"{render(text)}\n{'=' * min(cell_len(text), width)}"
            case Grid():
                caption = render(block.caption) + "\n" if block.caption else ""
                return caption + "\n\n".join(_fitted(block, width))
            case str(text) | [text]:
                return wrapped(_one_line(text), width=width)
        return bullets(map(_one_line, block), width)

    return "\n\n".join(map(render, filter(None, blocks)))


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
    text = re.sub(r"^( *\d*)([-+.)])(?= )", r"\1\\\2", text)  # or it would start a list
    return re.sub("^  +", "&emsp;", text)


def as_markdown(blocks: Iterable[Block]) -> str:
    def render(block: Heading | Grid | str | list[str]) -> str:
        match block:
            case Heading(text):
                return f"## {_markdown(text)}"
            case Grid():
                header, *rows = [list(map(_markdown, line)) for line in block.lines()]
                rule = [":--" if n < block.labels else "--:" for n in range(len(header))]
                table = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
                return f"{_markdown(block.caption)}\n\n{table}".lstrip("\n")
            case str(text) | [text]:
                return _markdown(text)
        return "\n".join(f"- {_markdown(text)}" for text in block)

    return "\n\n".join(map(render, filter(None, blocks))) + "\n"


def as_html_fragment(blocks: Iterable[Block]) -> str:
    """For a notebook, which brings its own style."""
    from markdown_it import MarkdownIt

    body = MarkdownIt("js-default").render(as_markdown(blocks))
    # The classes keep notebooks from typesetting what lies between two prices as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # or they would be options of the line break before
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def _latex(text: str) -> str:
    escaped = _one_line(text).translate(_LATEX).replace("--", "-{}-")
    return re.sub("^  +", r"\\quad ", re.sub(r"(?<![^\s(])-(?=\d)", "$-$", escaped))


def as_latex(blocks: Iterable[Block]) -> str:
    def render(block: Heading | Grid | str | list[str]) -> str:
        match block:
            case Heading(text):
                return f"\\subsection*{{{_latex(text)}}}"
            case str():
                return _latex(block)
            case list():
                return "\n\n".join(map(_latex, block))
        lines, labels = block.lines(), block.labels
        widths = _widths(lines)
        core = sum(widths[labels : labels + block.together])
        room = max(_PAGE_WIDTH + 2 - sum(widths[:labels]), core)
        tables = [_latex_table(part, labels) for part in _parts(lines, labels, widths, room)]
        return "\n".join([_latex(block.caption), *tables]).lstrip("\n")

    body = "\n\n".join(map(render, filter(None, blocks)))
    return f"% Needs \\usepackage{{booktabs,longtable}}\n\n{body}\n"


def _latex_table(lines: list[list[str]], labels: int) -> str:
    header, *rows = [" & ".join(map(_latex, line)) + " \\\\" for line in lines]
    alignment = "l" * labels + "r" * (len(lines[0]) - labels)
    long = len(rows) > _MAX_ROWS_A_PAGE
    kind = "longtable" if long else "tabular"
    head = [f"\\begin{{{kind}}}{{{alignment}}}", "\\toprule", header, "\\midrule"]
    table = [*head, *["\\endhead"] * long, *rows, "\\bottomrule", f"\\end{{{kind}}}"]
    opening, closing = ("{", "}") if long else ("\\begin{center}", "\\end{center}")
    return "\n".join([opening + "\\footnotesize\\setlength{\\tabcolsep}{3pt}", *table, closing])
