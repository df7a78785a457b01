"""Paragraphs and columns for a terminal. No text is read as markup."""

import re
import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from evaluator.core.wording import printable

WIDTH = 80
_SPACES = re.compile(r"[^\S ]")
_CONSOLE = Console(width=sys.maxsize)  # so that no text is ever cut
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
    cells = [[_SPACES.sub(" ", printable(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    filled = [number for number in range(1, len(widths)) if widths[number]]
    room = max(width - sum(widths[number] + 2 for number in filled), 0)
    widths[0] = max((size for row in cells if (size := cell_len(row[0])) <= room), default=0)

    # Rich's table takes a millisecond for each row, and a detailed report can have 400,000.
    def padded(text: str, number: int) -> str:
        gap = " " * (widths[number] - cell_len(text))
        return text + gap if number < left else gap + text

    lines = []
    for row in cells:
        if cell_len(row[0]) > room:
            lines.append(wrapped(row[0], width=width))
            row[0] = ""
        lines.append("  ".join(padded(row[n], n) for n in (0, *filled)).rstrip(" "))
    return "\n".join(filter(None, lines))
