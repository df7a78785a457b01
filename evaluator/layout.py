"""Paragraphs and columns for a terminal, measured in cells, so that Chinese lines up too."""

import re
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells

from evaluator.wording import printable

WIDTH = 80


def wrapped(text: str, *, margin: str = "", hanging: int = 0, width: int = WIDTH) -> str:
    """Each line starts with `margin`, and a broken line goes on `hanging` cells further in."""
    room, lines = width - cell_len(margin), []
    for paragraph in printable(text).expandtabs(4).split("\n"):
        lines.append("")
        for word in re.findall(r" *[^ ]+", paragraph):
            if lines[-1].strip() and cell_len(lines[-1] + word) > room:
                lines.append(" " * hanging)
                word = word.lstrip(" ")
            first, *rest = chop_cells(word, max(room - hanging, 2)) or [word]
            lines[-1] += first
            lines += [" " * hanging + piece for piece in rest]
    return "\n".join((margin + line).rstrip(" ") for line in lines)


def columns(rows: Sequence[Sequence[str]], *, left: int = 1, width: int = WIDTH) -> str:
    """The first `left` columns align left. A first cell that is too long gets a line to itself."""
    cells = [[re.sub(r"[\n\t]", " ", printable(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    room = width - sum(each + 2 for each in widths[1:] if each)
    widths[0] = max((cell_len(row[0]) for row in cells if cell_len(row[0]) <= room), default=0)
    lines = []
    for row in cells:
        if cell_len(row[0]) > widths[0]:
            lines.append(wrapped(row[0], width=width))
            row[0] = ""
        gaps = [" " * (each - cell_len(cell)) for cell, each in zip(row, widths, strict=True)]
        padded = [
            cell + gap if number < left else gap + cell
            for number, (cell, gap) in enumerate(zip(row, gaps, strict=True))
            if cell or gap
        ]
        lines.append("  ".join(padded).rstrip(" "))
    return "\n".join(lines)
