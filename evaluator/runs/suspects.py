"""What is valid in a task but is probably a mistake, and so gets a warning before any call."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from evaluator.core.errors import listing
from evaluator.core.key import KEY_BYTES
from evaluator.core.rows import Row, cell_text, fold
from evaluator.core.templates import Template, placeholder, single_braced
from evaluator.runs.cells import PromptVariant
from evaluator.runs.snapshot import place_of
from evaluator.scoring.choice import ChoiceScorer
from evaluator.store.items import Items
from evaluator.sweep.settings import Task
from evaluator.trial.protocols import Scorer

Part: TypeAlias = tuple[str, str]  # a section of a task, and a name in it

_TOTAL = re.compile(
    r"\s*((grand |sub)?totale?s?|sum|average|mean|summe|gesamt|итого|[合总總][计計])\s*:?\s*",
    re.IGNORECASE,
)
_LAST_ROWS = 3  # among which a sheet's totals stand
_RARE = 0.05  # a column that is empty in more rows than this is taken to be optional


def shown_columns(templates: Iterable[Template], row: Row, task: Task) -> list[str]:
    """The columns that these templates read."""
    names = {fold(name) for each in templates for name in each.names}
    if "row" in names:
        return [column for column in row if fold(column) != fold(task.id or "id")]
    return [column for column in row if fold(column) in names]


def is_same_item(example: Row, row: Row, shown: Sequence[str]) -> bool:
    """Say whether a few-shot example asks what an item asks, in the columns that prompts show."""
    return bool(shown) and all(
        cell_text(example.get(column)) == cell_text(row.get(column)) for column in shown
    )


class Suspects:
    """Is shown each wanted row of a task, and then lists the warnings."""

    def __init__(self, task: Task, items: Items, shown: list[str], examples: list[Row]) -> None:
        self._task, self._items, self._shown, self._examples = task, items, shown, examples
        self._rows = 0
        self._empty: dict[str, list[int]] = {column: [] for column in shown}  # lines
        self._among_examples: list[int] = []

    def see(self, line: int, row: Row) -> None:
        self._rows += 1
        for column, lines in self._empty.items():
            if not cell_text(row.get(column)):
                lines.append(line)
        if self._examples and any(is_same_item(each, row, self._shown) for each in self._examples):
            self._among_examples.append(line)

    def found(
        self, hashes: Iterable[tuple[PromptVariant, bytearray]], scorers: Sequence[Scorer]
    ) -> Iterator[tuple[Part, str]]:
        """`hashes` has those of each variant's first messages, for all rows."""
        yield from self._in_rows()
        for variant, hashed in hashes:
            part = ("prompts", variant.prompt)
            if self._rows > 1 and hashed and hashed.count(hashed[:KEY_BYTES]) == self._rows:
                yield part, "is the same for every row. To fill in a column, write {{ column }}."
            yield from self._single_braces(part, variant.solver.templates if variant.solver else ())
        for scorer in scorers:
            part, target = ("scorers", scorer.name), str(getattr(scorer.settings, "target", "{{"))
            if "{{" not in target and (column := target.strip("{} ")) in self._items[0].row:
                fix = f'For the column, write "{placeholder(column)}".'
                yield part, f'has the literal text "{target}" as its target. {fix}'
            yield from self._single_braces(part, scorer.templates)
            if isinstance(scorer, ChoiceScorer) and scorer.ambiguous:
                row, problem = scorer.ambiguous
                items = (self._items[position] for position in range(len(self._items)))
                line = next(item.line for item in items if item.row == row)
                yield part, f"in {self._places([line])} {problem}"

    def _in_rows(self) -> Iterator[tuple[Part, str]]:
        part, count = ("data", ""), len(self._items)
        fix = "It counts like any other: remove it if it is no item"
        for position in range(max(count - _LAST_ROWS, 1), count):
            _, _, line, row = self._items[position]
            if any(_TOTAL.fullmatch(str(value)) for value in row.values()):
                yield part, f"{self._places([line])} looks like a row of totals. {fix}."
        for column, lines in self._empty.items():
            is_rare = len(lines) <= max(1, self._rows * _RARE) and len(lines) < self._rows
            if lines and (is_rare or len(self._empty) == 1):
                yield part, f'"{column}" is empty in {self._places(lines)}. {fix}, or fill it in.'
        if self._among_examples:
            where = self._places(self._among_examples)
            yield part, f"{where} is also a few-shot example, so it is asked without that example."

    def _single_braces(
        self, part: Part, templates: Iterable[Template]
    ) -> Iterator[tuple[Part, str]]:
        known = Row({**self._items[0].row, **self._task.vars, **self._task.let})
        for name in (name for each in templates for name in single_braced(each.source)):
            if name in known:
                yield part, f"sends {{{name}}} as it is. To fill it in, write {placeholder(name)}."

    def _places(self, lines: list[int]) -> str:
        return listing(place_of(self._task, line) for line in sorted(lines))
