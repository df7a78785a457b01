"""Rows for a person at a terminal. Other people's text is indented, and is never obeyed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from textwrap import indent
from typing import IO, Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from evaluator.core.layout import shortened, wrapped
from evaluator.core.messages import call_text
from evaluator.core.wording import counted, printable
from evaluator.results.rows.reading import ResultRow, split_transcript
from evaluator.results.rows.selection import RowFilter, Selection, rows_of, select
from evaluator.results.rows.sides import spelled
from evaluator.results.rows.wording import finish_text, spending_text
from evaluator.results.table import score_table
from evaluator.runs.open_run import OpenRun
from evaluator.trial.conversation import labelled
from evaluator.trial.score import Status

_GUTTER = 13
_MAX_WIDTH = 120
_FIRST_LINES, _LAST_LINES = 3, 5  # of a long text: the question, and the answer, tend to come last
_MAX_CHARACTERS = 4000  # of it, so that a huge reply is not wrapped in vain
_SHORTENED = "Long texts are shortened. See them whole with --full."


def show(run: OpenRun, chosen: RowFilter, stream: IO[str], *, limit: int | None, full: bool) -> str:
    """Print up to `limit` rows. Return a sentence on what was not printed."""
    selections = select(run, chosen)
    matching = sum(map(len, selections))
    if not chosen.get("status") and not chosen.get("id"):
        selections = [_asked(run, each) for each in selections]
    count = sum(map(len, selections))
    page = _Page(Console(file=stream), full)
    rows = islice(rows_of(run, selections), limit)
    for _, of_item in groupby(rows, lambda row: (row["task"], row["id"])):
        page.item(("", row) for row in of_item)
    if limit is not None and count > limit:
        remarks = [f"{limit:,} of {count:,} rows. See {count - limit:,} more with -n or --all."]
    else:
        remarks = [f"{counted(count, 'row')}." if count else "No row matches."]
    if pending := matching - count:
        remarks.append(f"Not asked yet: {counted(pending, 'row')}. See them with --status pending.")
    if page.shortened:
        remarks.append(_SHORTENED)
    return "\n".join(remarks)


def show_flips(
    flips: Iterable[Iterable[tuple[str, ResultRow]]], stream: IO[str], *, full: bool
) -> list[str]:
    """Print items whose rows each come with the name of their side. Return any remarks."""
    page = _Page(Console(file=stream), full)
    for rows in flips:
        page.item(rows)
    return [_SHORTENED] * page.shortened


def _asked(run: OpenRun, selection: Selection) -> Selection:
    """Leave out pending rows, which early in a run would hide all the others."""
    asked = score_table(run, selection.task).answered != Status.PENDING
    return replace(selection, mask=selection.mask & asked)


class _Page:
    """Prints items, and remembers whether it shortened any text."""

    def __init__(self, console: Console, full: bool) -> None:
        self._console, self._full = console, full
        self._width = max(min(console.width, _MAX_WIDTH), 2 * _GUTTER)
        self.shortened = False

    def item(self, rows: Iterable[tuple[str, ResultRow]]) -> None:
        """Print an item's rows. Each comes with the name of its side, which may be empty."""
        asked = None
        for number, (side, row) in enumerate(rows):
            if number == 0:
                title = _one_line(f"── {row['task']} · id {row['id']} · row {row['row']} ")
                self._heading(title.ljust(self._width, "─"), "bold cyan")
                if self._full or not row["messages"]:
                    self._fields(row["data"].items())
            if (opening := split_transcript(row)[0]) != asked:
                if side and asked:
                    self._console.line()
                asked = opening
                self._fields(labelled(asked))
            self._console.line()
            self._heading(_one_line(f"{side}: " * bool(side) + _cell(row)), "bold")
            self._fields(_reply(row))
            for name, score in ({} if row["error"] else row["scores"]).items():
                self._field(name, _verdict(score), "" if score["status"] == "scored" else "yellow")
                for judge in score.get("judges", ()):
                    self._field("judge", f"{judge['model']}: {judge['reply'] or '(no reply)'}")
            if row["reply"] is not None:
                self._field("spent", spending_text(row), "dim")
        self._console.line()

    def _heading(self, text: str, style: str) -> None:
        self._console.print(Text(text, style), width=self._width)

    def _fields(self, fields: Iterable[tuple[str, Any]]) -> None:
        for name, value in fields:
            self._field(name, spelled(value).strip() or "(empty)")

    def _field(self, name: str, text: str, style: str = "") -> None:
        if not text:
            return
        label, margin = f"  {_one_line(name)}", " " * _GUTTER
        gap = margin[cell_len(label) :] or f"\n{margin}"  # a long name gets a line to itself
        body = indent("\n".join(self._lines(text.strip())), margin).removeprefix(margin)
        self._console.print(Text.assemble((label, "dim"), gap, (body, style)), soft_wrap=True)

    def _lines(self, text: str) -> list[str]:
        kept = text if self._full else shortened(text, _MAX_CHARACTERS)
        lines = wrapped(kept, width=self._width - _GUTTER).split("\n")
        if self._full or (len(lines) <= _FIRST_LINES + _LAST_LINES + 1 and kept == text):
            return lines
        self.shortened = True
        gap = f"[… {len(text):,} characters in all …]"
        return [*lines[:_FIRST_LINES], gap, *lines[_FIRST_LINES:][-_LAST_LINES:]]


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", " ")


def _cell(row: ResultRow) -> str:
    axes = [f"{name}={spelled(value)}" for name, value in (row["params"] | row["vars"]).items()]
    repeat = [f"repeat {row['repeat']}"] if row["repeat"] else []
    return " · ".join([row["model"], row["prompt"], *axes, *repeat])


def _reply(row: ResultRow) -> Iterator[tuple[str, Any]]:
    if "transcript" in row:
        _, later = split_transcript(row)
        yield from labelled(later[: None if row["reply"] is None else -1])
    else:
        yield from ((f"step {n}", reply) for n, reply in enumerate(row["earlier_replies"], 1))
    if row["reasoning"]:
        yield "reasoning", row["reasoning"]
    if row["reply"] is not None:
        calls = row["transcript"][-1].get("tool_calls", ()) if "transcript" in row else ()
        if row["reply"] or not calls:
            yield "reply", row["reply"]
        yield from (("tool call", call_text(call)) for call in calls)
    yield from ((name, row[name]) for name in ("output", "likelihoods") if row.get(name))
    if finish := finish_text(row):
        yield "finish", finish
    if row["error"]:
        yield "failed", row["error"]


def _verdict(score: dict[str, Any]) -> str:
    parts = [score["status"] if score["value"] is None else f"{score['value']:.4g}"]
    if score["note"]:
        parts[0] += f": {score['note']}"
    for key, value in score.get("parts", {}).items():
        parts.append(f"{key} {'none' if value is None else format(value, '.4g')}")
    parts += [f'{part} "{score[part]}"' for part in ("extracted", "target") if score[part]]
    if score.get("flipped"):
        parts.append("changed with the order")
    return " · ".join(parts)
