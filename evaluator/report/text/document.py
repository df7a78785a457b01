"""Blocks as text for a terminal, and as Markdown. Each renderer escapes all that it is given."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from rich.cells import cell_len

from evaluator.core.layout import WIDTH, bullets, columns, wrapped
from evaluator.report.text.blocks import (
    LACKS_ROWS,
    Block,
    Grid,
    Heading,
    ScoreGrid,
    Shown,
    Square,
    column_widths,
    one_line,
    split_columns,
)

_MIN_LABEL_ROOM = 16
_MAX_LABEL_ROOM = 32  # of a grid of scores: a longer name gets a line to itself
_MAX_HEADING_WIDTH = 18


def as_text(blocks: Iterable[Block], width: int = WIDTH) -> str:
    def render(block: Shown) -> str:
        match block:
            case Heading(text):
                return f"{render(text)}\n{'=' * min(cell_len(text), width)}"
            case Grid():
                caption = render(block.caption) + "\n" if block.caption else ""
                return caption + "\n\n".join(_fitted(block, width))
            case ScoreGrid():
                beside, below = _bands(block, width, False), _bands(block, width, True)
                table = beside if beside.count("\n") <= below.count("\n") else below
                caption = render(block.caption) + "\n" if block.caption else ""
                return f"{caption}{table}\n{render(block.legend('*'))}"
            case str(text) | [text]:
                return wrapped(one_line(text), width=width)
        return bullets(map(one_line, block), width)

    return "\n\n".join(map(render, filter(None, blocks)))


def _fitted(grid: Grid, width: int) -> Iterator[str]:
    """Lay out a table, in several pieces if it is too wide. No name is cut short."""
    lines, labels = grid.lines(), grid.labels
    widths = column_widths(lines)
    named = sum(widths[:labels]) - 2
    core = min(sum(widths[labels : labels + grid.together]), width - _MIN_LABEL_ROOM)
    if named + core > width:  # so a long name gets a line to itself
        lines = [[" + ".join(filter(None, line[:labels])), *line[labels:]] for line in lines]
        widths, labels = [0, *widths[labels:]], 1
        named = _MIN_LABEL_ROOM
    for part in split_columns(lines, labels, widths, width - named):
        yield columns(part, left=labels, width=width)
        left = lines[0][lines[0].index(part[0][-1], labels) + 1 :]
        if left and set(left) <= set(grid.minor):
            yield wrapped(f"In a wider terminal, or with --detail: {', '.join(left)}.", width=width)
            return


def _bands(grid: ScoreGrid, width: int, stacked: bool) -> str:
    """Lay out a grid in as many bands as the width needs. `stacked` puts intervals below."""
    names = [one_line(name) for name in (grid.corner, *grid.names)]
    named = max((size for size in map(cell_len, names) if size <= _MAX_LABEL_ROOM), default=0)
    bands: list[list[tuple[list[str], list[str]]]] = []
    room = 0
    for heading, squares in zip(grid.columns, zip(*grid.rows, strict=True), strict=True):
        texts = _column(squares, stacked)
        size = max(*map(cell_len, texts), min(cell_len(one_line(heading)), _MAX_HEADING_WIDTH))
        if size + 2 > room:
            bands.append([])
            room = width - named
        room -= size + 2
        head = wrapped(one_line(heading), width=size).split("\n")
        bands[-1].append(([_padded(t, size) for t in head], [_padded(t, size) for t in texts]))
    tables = []
    for band in bands:
        depth = max(len(head) for head, _ in band)
        own = [[" " * cell_len(head[0])] * (depth - len(head)) + head + body for head, body in band]
        labels = [""] * (depth - 1) + names[:1]
        labels += [label for name in names[1:] for label in [name, *[""] * stacked]]
        lines = []
        for label, *texts in zip_longest(labels, *own):
            if cell_len(label) > named:
                lines.append(wrapped(label, width=width))
                label = ""
            lines.append("  ".join([_padded(label, named), *texts]).rstrip())
        tables.append("\n".join(filter(None, lines)))
    return "\n\n".join(tables)


def _column(squares: Iterable[Square], stacked: bool) -> list[str]:
    """Return a column's lines, with the figures' last digits in line."""
    found = [
        (s.figure, "*" * s.leads + LACKS_ROWS * s.lacks_rows, s.interval("-")) for s in squares
    ]
    digits, marks, _ = (max(map(len, texts)) for texts in zip(*found, strict=True))
    lines = []
    for figure, mark, interval in found:
        marked = figure.rjust(digits) + mark.ljust(marks)
        lines += [marked, interval] if stacked else [marked + f" ({interval})" * bool(interval)]
    return lines


def _padded(text: str, size: int) -> str:
    return text + " " * (size - cell_len(text))


def _markdown(text: str) -> str:
    text = re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
    text = re.sub(r"^( *\d*)([-+.)])(?= )", r"\1\\\2", text)  # or it would start a list
    return re.sub("^  +", "&emsp;", text)


def as_markdown(blocks: Iterable[Block]) -> str:
    def render(block: Shown) -> str:
        match block:
            case Heading(text):
                return f"## {_markdown(text)}"
            case Grid():
                header, *rows = [list(map(_markdown, line)) for line in block.lines()]
                return _markdown_table(block.caption, header, rows, block.labels)
            case ScoreGrid():
                header = list(map(_markdown, [block.corner, *block.columns]))
                named = zip(block.names, block.rows, strict=True)
                rows = [[_markdown(name), *map(_markdown_square, row)] for name, row in named]
                table = _markdown_table(block.caption, header, rows, 1)
                return f"{table}\n\n{_markdown(block.legend('Bold'))}"
            case str(text) | [text]:
                return _markdown(text)
        return "\n".join(f"- {_markdown(text)}" for text in block)

    return "\n\n".join(map(render, filter(None, blocks))) + "\n"


def _markdown_table(caption: str, header: list[str], rows: list[list[str]], labels: int) -> str:
    rule = [":--" if n < labels else "--:" for n in range(len(header))]
    table = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
    return f"{_markdown(caption)}\n\n{table}".lstrip("\n")


def _markdown_square(square: Square) -> str:
    figure = f"**{square.figure}**" if square.leads else square.figure
    interval = square.interval("\N{EN DASH}")
    return figure + LACKS_ROWS * square.lacks_rows + f" ({interval})" * bool(interval)


def as_html_fragment(blocks: Iterable[Block]) -> str:
    """Render blocks for a notebook, which brings its own style."""
    from markdown_it import MarkdownIt

    body = MarkdownIt("js-default").render(as_markdown(blocks))
    # The classes keep notebooks from typesetting what lies between two prices as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
