"""Headings, paragraphs and tables of plain text, which hold the user's words as they are."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, zip_longest
from typing import Any, NamedTuple, TypeAlias

from rich.cells import cell_len

from evaluator.core.wording import printable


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
    priority: Sequence[int] = ()  # the rows' numbers, if the first rows are not those to keep
    about: Sequence[Mapping[str, Any]] = ()  # each row's entry, by which a page links to its rows

    def __bool__(self) -> bool:
        return bool(self.rows)

    def cut(self, rows: int) -> "Grid":
        """Return a plain table of at most so many of the rows."""
        kept = sorted((self.priority or range(len(self.rows)))[:rows])
        groups = [self.groups[n] for n in kept] if self.groups else ()
        own = [self.rows[n] for n in kept]
        return Grid(self.header, own, self.labels, self.caption, self.together, self.minor, groups)

    def cells(self) -> list[list[str]]:
        """The header and the rows."""
        used = [n < self.labels or any(r[n] for r in self.rows) for n in range(len(self.header))]
        return [list(map(one_line, compress(row, used))) for row in [self.header, *self.rows]]

    def lines(self) -> list[list[str]]:
        """As `cells`, with each group's rows indented under its heading."""
        header, *rows = self.cells()
        lines, last = [header], ""
        for (first, *rest), group in zip_longest(rows, self.groups):
            if group and group != last:
                lines.append([f"{one_line(group)}:", *[""] * len(rest)])
            lines.append([f"  {first}" if group else first, *rest])
            last = group
        return lines


class Square(NamedTuple):
    """A figure and its interval, as text."""

    figure: str
    ends: tuple[str, ...] = ()  # of the interval; a single word if it has none
    leads: bool = False
    lacks_rows: bool = False
    about: Mapping[str, Any] | None = None  # as a Grid's

    def interval(self, dash: str) -> str:
        return (" to " if any(end.startswith("-") for end in self.ends) else dash).join(self.ends)


@dataclass(frozen=True)
class ScoreGrid:
    """A table with a figure and its interval in each square, and the leaders marked."""

    corner: str
    columns: Sequence[str]
    names: Sequence[str]
    rows: Sequence[Sequence[Square]]
    key: str  # what the figures are
    leaders: str  # what the mark of a leader means
    caption: str = ""
    footnote: str = ""
    priority: Sequence[int] = ()  # as a Grid's
    summaries: int = 0  # the leading columns, which sum up the others

    def __bool__(self) -> bool:
        return bool(self.rows and self.columns)

    def cut(self, rows: int, columns: int) -> "ScoreGrid":
        """Keep at most so many rows, and so many columns beside the summaries."""
        kept, end = (
            sorted((self.priority or range(len(self.rows)))[:rows]),
            self.summaries + columns,
        )
        names, own = [self.names[n] for n in kept], [self.rows[n][:end] for n in kept]
        return replace(self, columns=self.columns[:end], names=names, rows=own, priority=())

    def legend(self, mark: str) -> str:
        """Explain the figures and the marks. `mark` is how the medium shows a leader."""
        squares = [square for row in self.rows for square in row]
        said = [self.key]
        if any(square.leads for square in squares):
            said.append(f"{mark}: {self.leaders}.")
        if any(square.lacks_rows for square in squares):
            said.append(f"{LACKS_ROWS} marks a score that lacks failed or pending rows.")
        return " ".join([*said, self.footnote]).strip()


LACKS_ROWS = "!"

# A string is a paragraph, and a list holds statements. Empty ones are not shown.
Shown: TypeAlias = Heading | Grid | ScoreGrid | str | list[str]
Block: TypeAlias = Shown | None


def one_line(text: str) -> str:
    return re.sub("[\n\t\u2028\u2029]", " ", printable(text))


def column_widths(lines: list[list[str]]) -> list[int]:
    return [max(map(cell_len, column)) + 2 for column in zip(*lines, strict=True)]


def split_columns(
    lines: list[list[str]], labels: int, widths: list[int], room: int
) -> Iterator[list[list[str]]]:
    """Split a wide table into several that fit `room`. Each repeats the labels."""
    start = labels
    while start < len(widths):
        end = start + 1
        while end < len(widths) and sum(widths[start : end + 1]) <= room:
            end += 1
        yield [[*line[:labels], *line[start:end]] for line in lines]
        start = end
