"""A task ready to run: its items in the seeded order, its cells, and the keys of their first calls.

Building one renders every prompt and target for every wanted item, so a mistake in a template or
the data shows before any call. Arrays here are indexed by *rank*, an item's place in that order.
"""

import logging
from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluator.core.calls import request_bytes
from evaluator.core.errors import InputError
from evaluator.core.key import KEY_BYTES, fingerprint, hash_messages
from evaluator.core.rows import Row
from evaluator.core.templates import placeholder, single_braced, template
from evaluator.planning.graders import STAND_IN, Grader, check_with_stand_in, make_grader
from evaluator.runs.cells import Cell, PromptVariant, combinations, make_cells, make_variants
from evaluator.runs.manifest import TaskRecord
from evaluator.runs.order import seeded_order
from evaluator.runs.snapshot import label_reader, place_of
from evaluator.scoring.reading.decimal_marks import DecimalMarks
from evaluator.store.array_cache import ArrayCache, Arrays, from_array, to_array
from evaluator.store.index import halves
from evaluator.store.items import Item, Items
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.prompts import Step
from evaluator.sweep.scorers import Judge, Number
from evaluator.sweep.settings import Prompt, Sweep, Task

_log = logging.getLogger("evaluator")
_MAX_SLICE_VALUES = 1000


class CompiledTask:
    def __init__(
        self,
        sweep: Sweep,
        number: int,
        kept: TaskRecord,
        items: Items,
        weights: Mapping[str, str],
        cache: ArrayCache,
        origin: SourceLocation,
    ) -> None:
        self.settings: Task = sweep.tasks[number]
        self.name, self.number, self.repeats = self.settings.name or "", number, sweep.repeats
        self.items, self._origin = items, origin
        self._examples = (
            {"examples": [Row(each) for each in kept.examples]} if kept.examples else {}
        )
        self._compile(sweep, kept, weights)
        self.positions, self.clusters = seeded_order(
            items.clusters, sweep.seed, self.settings.limit
        )
        self._positions = self.positions.data
        self._latest: tuple[int, Item] | None = None

        rendering = {"prompts", "vars", "let", "slices", "limit"}
        scorers = {
            name: each.model_dump(exclude={"function"})
            for name, each in self.settings.scorers.items()
        }
        self.fingerprint = fingerprint(
            items.name,
            sweep.seed,
            kept.examples,
            self.settings.model_dump_json(include=rendering),
            list(scorers.items()),
            [cell.recorded.source for cell in self.cells if cell.recorded],
        )
        arrays = cache.get(f"prompts-{self.fingerprint}", self._render_all)
        self._hashes = [each.data for each in arrays["hashes"]]
        self.prompt_bytes: NDArray[np.uint32] = arrays["bytes"]  # by view and rank
        # By column: its values, and which one each rank has.
        self.slices: dict[str, tuple[list[str], NDArray[np.int16]]] = {
            column: (labels, codes)
            for (column, labels), codes in zip(
                from_array(arrays["labels"]), arrays["slices"], strict=True
            )
        }
        # How many ranks each cell wants. Early stopping lowers it.
        self.wanted = [len(self)] * len(self.cells)

    def __len__(self) -> int:
        return len(self.positions)

    def item(self, rank: int) -> Item:
        # All of an item's cells are visited in a row, so one item is cache enough.
        if self._latest is None or self._latest[0] != rank:
            self._latest = (rank, self.items[self._positions[rank]])
        return self._latest[1]

    def names(self, row: Row, chosen: Mapping[str, Any]) -> Mapping[str, Any]:
        """What templates see beside the row's columns, for one choice of vars."""
        if not (self._lets or self._examples):
            return chosen
        names = {**self._examples, **chosen}
        for name, value in self._lets.items():
            names[name] = value.value(row, names)
        return names

    def first_key(self, cell: Cell, rank: int, repeat: int) -> int:
        start = rank * KEY_BYTES
        messages = int.from_bytes(self._hashes[cell.variant.number][start : start + KEY_BYTES])
        return messages ^ cell.callers[repeat][0].context

    def first_keys(self, cell: Cell, repeat: int) -> NDArray[np.uint64]:
        """Every rank's key, as rows of (high, low)."""
        messages = np.frombuffer(self._hashes[cell.variant.number], ">u8").reshape(-1, 2)
        context = np.array(halves(cell.callers[repeat][0].context), np.uint64)
        keys: NDArray[np.uint64] = messages ^ context
        return keys

    def _compile(self, sweep: Sweep, kept: TaskRecord, weights: Mapping[str, str]) -> None:
        task = self.settings
        part: tuple[str, str] = ("", "")
        try:
            self._lets = {}
            for name, source in task.let.items():
                part = ("let", name)
                self._lets[name] = template(source)
            for name, prompt in task.prompts.items():
                part = ("prompts", name)
                for step in prompt.steps or [prompt]:
                    Step(step)
            self.graders: list[Grader] = []
            for name, scorer in task.scorers.items():
                part = ("scorers", name)
                self.graders.append(make_grader(name, scorer, weights, kept.functions))
            for model in sweep.models:
                part = ("recorded", model.label)
                template(model.recorded or "")
        except InputError as error:
            raise self._blame(part, error) from None
        self.variants: list[PromptVariant] = make_variants(task)
        self.cells: list[Cell] = make_cells(sweep, task, self.variants, weights)
        self.grading_lanes = frozenset(lane for each in self.graders for lane in each.lanes)

    def _render_all(self) -> Arrays:
        task = self.settings
        hashes = [bytearray() for _ in self.variants]
        sizes = [array("I") for _ in self.variants]
        readers = {column: label_reader("`slices`", column) for column in task.slices}
        labels: dict[str, dict[str, int]] = {column: {} for column in readers}
        codes = {column: array("h") for column in readers}
        recorded = {cell.model: cell.recorded for cell in self.cells if cell.recorded}
        checks = [(grader.name, grader.check) for grader in self.graders] + [
            (name, DecimalMarks(scorer.target).check)
            for name, scorer in task.scorers.items()
            if isinstance(scorer, Number) and scorer.decimal is None
        ]
        choices = [
            (
                chosen,
                [variant for variant in self.variants if variant.vars == chosen and variant.steps],
            )
            for chosen in combinations(task.vars)
        ]
        for position in self._positions:
            _, _, line, row = self.items[position]
            try:
                for chosen, variants in choices:
                    part = ("let", "")
                    names = self.names(row, chosen)
                    for variant in variants:
                        part = ("prompts", variant.prompt)
                        messages = variant.steps[0].render(row, names)
                        hashes[variant.number] += hash_messages(messages).to_bytes(KEY_BYTES)
                        sizes[variant.number].append(request_bytes(messages))
                        for later in variant.steps[1:]:
                            check_with_stand_in(later, row, {**names, "reply": STAND_IN})
                    for name, check in checks:
                        part = ("scorers", name)
                        check(row, names)
                    for model, reply in recorded.items():
                        part = ("recorded", model)
                        reply.value(row, names)
                for column, read in readers.items():
                    part = ("slices", "")
                    seen = labels[column]
                    codes[column].append(seen.setdefault(read(row), len(seen)))
                    if len(seen) > _MAX_SLICE_VALUES:
                        raise InputError(
                            f'slice "{column}" has over {_MAX_SLICE_VALUES} values. '
                            "Slice by a column with fewer."
                        )
            except InputError as error:
                raise self._blame(part, error, f"in {place_of(task, line)}, ") from None
        self._warn_of_constants(hashes)
        self._warn_of_single_braces()
        return {
            "hashes": np.array([np.frombuffer(each, np.uint8) for each in hashes]),
            "bytes": np.array(sizes, np.uint32),
            "slices": np.array(list(codes.values()), np.int16).reshape(len(codes), len(self)),
            "labels": to_array([(column, list(seen)) for column, seen in labels.items()]),
        }

    def _warn_of_constants(self, hashes: list[bytearray]) -> None:
        """Forgetting the double braces gives a valid sweep that measures nothing."""
        for variant, hashed in zip(self.variants, hashes, strict=True):
            if len(self) > 1 and hashed and hashed[KEY_BYTES:] == hashed[:-KEY_BYTES]:
                _log.warning(
                    f'{self._origin.at("prompts", variant.prompt)}: prompt "{variant.prompt}" is the '
                    "same for every row. To fill in a column, write {{ column }}."
                )
        for name, scorer in self.settings.scorers.items():
            target = str(getattr(scorer, "target", "{{"))
            if "{{" not in target and (column := target.strip("{} ")) in self.item(0).row:
                _log.warning(
                    f'{self._origin.at("scorers", name)}: scorer "{name}" has the literal text '
                    f'"{target}" as its target. For the column, write "{placeholder(column)}".'
                )

    def _warn_of_single_braces(self) -> None:
        task = self.settings
        known = Row({**self.item(0).row, **task.vars, **task.let})
        prompts = {("prompts", name): prompt for name, prompt in task.prompts.items()}
        for name, scorer in task.scorers.items():
            if isinstance(scorer, Judge):
                prompts["scorers", name] = Prompt.model_validate(scorer.prompt)
        for part, prompt in prompts.items():
            turns = [turn for step in prompt.steps or [prompt] for turn in step.messages or ()]
            texts = [turn.content for turn in turns if not isinstance(turn, str)]
            for name in dict.fromkeys(name for text in texts for name in single_braced(text)):
                if name in known:
                    problem = (
                        f"sends {{{name}}} as it is. To fill it in, write {placeholder(name)}."
                    )
                    _log.warning(str(self._blame(part, InputError(problem))))

    def _blame(self, part: tuple[str, str], error: InputError, where: str = "") -> InputError:
        section, name = part
        subject = {
            "prompts": f'prompt "{name}" ',
            "scorers": f'scorer "{name}" ',
            "recorded": f'the recorded model "{name}" ',
            "let": "`let` ",
        }.get(section, "")
        return self._origin.at(section, name).error(f"{where}{subject}{error}")
