"""Paragraphs and columns for a terminal, laid out by Rich. No text is read as markup."""

import re
import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evaluator.core.wording import printable

WIDTH = 80
_CONSOLE = Console(width=sys.maxsize)  # so that no cell is ever cut
# A p-value stays on one line. Rich breaks at a no-break space, but not at this blank.
_P_VALUE, _JOINED_P_VALUE = re.compile(r"\bp ([=<]) (?=\d)"), re.compile("p\u2800([=<])\u2800")


def wrapped(text: str, *, margin: str = "", hanging: int = 0, width: int = WIDTH) -> str:
    """Each line starts with `margin`. The first `hanging` characters stand left of the rest."""
    text = printable(text).expandtabs(4)
    joined = Text(_P_VALUE.sub("p\u2800\\1\u2800", text[hanging:]))
    lines = joined.wrap(_CONSOLE, max(width - cell_len(margin) - hanging, 2))
    body = _JOINED_P_VALUE.sub(r"p \1 ", f"\n{' ' * hanging}".join(line.plain for line in lines))
    return "\n".join((margin + line).rstrip(" ") for line in (text[:hanging] + body).split("\n"))


def shortened(text: str, longest: int) -> str:
    """Cut from the middle of a long text. Most of what is kept is the end, where answers are."""
    if (cut := len(text) - longest) <= WIDTH:
        return text
    start = longest // 3
    return f"{text[:start]}\n[… {cut:,} characters left out …]\n{text[start + cut :]}"


def bullets(texts: Iterable[str], width: int = WIDTH) -> str:
    return "\n".join(wrapped(f"- {text}", hanging=2, width=width) for text in texts)


def columns(rows: Sequence[Sequence[str]], *, left: int = 1, width: int = WIDTH) -> str:
    """The first `left` columns align left. A first cell that is too long gets a line to itself."""
    cells = [[Text(re.sub(r"[^\S ]", " ", printable(cell))) for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    filled = [number for number in range(1, len(widths)) if widths[number]]
    room = width - sum(widths[number] + 2 for number in filled)
    table = Table.grid(padding=(0, 2))
    for number in (0, *filled):
        table.add_column(justify="left" if number < left else "right")
    for row in cells:
        table.add_row(row[0] if row[0].cell_len <= room else "", *(row[n] for n in filled))
    lines = []
    for (first, *_), segments in zip(cells, _CONSOLE.render_lines(table, pad=False), strict=True):
        if first.cell_len > max(room, 0):
            lines.append(wrapped(first.plain, width=width))
        lines.append("".join(segment.text for segment in segments).rstrip(" "))
    return "\n".join(filter(None, lines))
