"""A task ready to run: its items in the seeded order, its cells, and the keys of their first calls.

Building one renders every prompt and target for every wanted item, so a mistake in a template or
the data shows before any call. Arrays here are indexed by *rank*, an item's position in that order.
"""

import logging
from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluator.core.errors import InputError
from evaluator.core.key import KEY_BYTES, fingerprint, hash_messages
from evaluator.core.media import holds_medium
from evaluator.core.messages import Message, request_bytes
from evaluator.core.request import Callee
from evaluator.core.rows import Row
from evaluator.core.schema import STORED
from evaluator.core.templates import MEDIA, RENDERER_VERSION, template
from evaluator.runs.cells import Cell, make_cells, make_variants
from evaluator.runs.likelihoods import give_options, misfits
from evaluator.runs.manifest import Manifest
from evaluator.runs.media import TaskMedia, may_send_media, refuse_as_text
from evaluator.runs.order import seeded_order
from evaluator.runs.snapshot import label_reader, place_of
from evaluator.runs.suspects import Part, Suspects, is_same_item, shown_columns
from evaluator.scoring import build_scorer
from evaluator.solvers import build_solver
from evaluator.solvers.agent import AgentSolver
from evaluator.store.array_cache import ArrayCache, Arrays, from_array, to_array
from evaluator.store.folder import IMPORTED
from evaluator.store.index import halves
from evaluator.store.items import Item, Items
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.settings import Sweep
from evaluator.trial.protocols import Names, Pins, Scorer, Solver, Trial
from evaluator.trial.replay import RunLogs, TrialReplay

_log = logging.getLogger("evaluator")
_MAX_SLICE_VALUES = 1000
_MAX_TRIALS = 200_000_000
_TRIALS_AT_ONCE = 2048
_SUBJECTS = {
    "prompts": 'prompt "{}" ',
    "scorers": 'scorer "{}" ',
    "recorded": 'the recorded model "{}" ',
    "let": "`let` ",
    "tools": "`tools` ",
}

_CHANGES_NO_SCORE = {"function", "timeout", "concurrency", "metrics"}  # of a scorer's settings


class TrialRef(NamedTuple):
    """Names a trial, and holds none of its text."""

    task: "CompiledTask"
    cell: Cell
    rank: int
    repeat: int

    def open(self) -> Trial:
        task, cell, rank, repeat = self
        identity, _, _, row = task.item(rank)
        labels = {"task": task.name, "item": identity, **cell.label, "repeat": repeat}
        configs = cell.configs[repeat]
        key = task.first_hash(cell, rank) ^ configs[0].context if cell.solver.has_first_key else 0
        return Trial(row, task.names(row, cell.variant.vars), labels, configs, key)

    def replay(self, logs: RunLogs, scorers: Sequence[Scorer] = ()) -> TrialReplay:
        return TrialReplay(self.open(), self.cell.solver, scorers, logs)


class CompiledTask:
    """One task of a sweep, with its solvers and scorers built and its prompts hashed."""

    def __init__(
        self,
        manifest: Manifest,
        number: int,
        items: Items,
        cache: ArrayCache,
        at: SourceLocation,
        warn: bool,
    ) -> None:
        """`warn` is for a run made from the user's files. Only that one reads media's sources."""
        sweep = manifest.sweep
        assert sweep is not None
        self.settings = sweep.tasks[number]
        self.name, self.number = self.settings.name or "", number
        self.repeats = sweep.repeats_of(self.settings)
        self.items, self._at, self._record = items, at, manifest.tasks[self.name]
        self.positions, self.clusters = seeded_order(
            items.clusters, sweep.seed, self.settings.limit
        )
        positions = self.positions.data
        # All of an item's cells are visited in a row, so one item is cache enough.
        self.item: Callable[[int], Item] = lru_cache(1)(lambda rank: items[positions[rank]])
        folder = at.folder if warn else None
        self.media = TaskMedia(self.settings, items.store, self._record.media, folder)
        self._finder = {MEDIA: self.media} if may_send_media(self.settings) else {}
        self._compile(sweep, Pins(manifest.weights, self._record.functions, self._record.arguments))
        self.shape = (len(self.cells), len(self), self.repeats)
        if np.prod(self.shape) > _MAX_TRIALS:
            raise at.error(
                f'task "{self.name}" has {np.prod(self.shape):,} trials, and the limit is '
                f"{_MAX_TRIALS:,}. Lower its `limit`, the repeats or the number of cells."
            )

        # Of all that decides its messages and targets.
        of_prompts = fingerprint(
            [RENDERER_VERSION, items.name, sweep.seed],
            self._record.model_dump(include={"examples", "hides_own_example", "tools"}),
            self.settings.model_dump(include={"tools", "max_turns"}, context=STORED),
            self.settings.model_dump_json(include={"prompts", "vars", "let", "slices", "limit"}),
            [(s.name, s.settings.model_dump(exclude=_CHANGES_NO_SCORE)) for s in self.scorers],
            [model.recorded for model in sweep.models_of(self.settings) if model.recorded],
        )
        # Arrays that were cached with these media show that the prompts name no others.
        cached = cache.load(f"prompts-{self.media.fingerprint(of_prompts)}")
        arrays = cached or self._render_all(warn)
        self.media.finish()
        self.fingerprint = self.media.fingerprint(of_prompts)
        self._rendered = partial(cache.get, f"prompts-{self.fingerprint}")
        if not cached:
            cache.put(f"prompts-{self.fingerprint}", arrays)
        # By column: its values, and which one each rank has.
        self.slices: dict[str, tuple[list[str], NDArray[np.int16]]] = {
            column: (labels, codes)
            for (column, labels), codes in zip(
                from_array(arrays["labels"]), arrays["slices"], strict=True
            )
        }

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def prompt_bytes(self) -> NDArray[np.uint32]:
        """The size of each first request, by variant and rank."""
        return self._first_calls["bytes"]

    def names(self, row: Row, chosen: Names) -> Names:
        """What templates see beside the row's columns, for one choice of vars."""
        if not (self._lets or self._examples or self._finder):
            return chosen
        examples = self._examples
        if self._record.hides_own_example:
            examples = [each for each in examples if not is_same_item(each, row, self._shown)]
        names = {"examples": examples, **chosen} if self._examples else dict(chosen)
        names |= self._finder
        for name, value in self._lets.items():
            names[name] = value.value(row, names)
        return names

    def callees(self) -> Iterator[Callee]:
        """Every model with its parameters, and every function, that the task calls."""
        yield from (config for cell in self.cells for own in cell.configs for config in own)
        yield from dict.fromkeys(each for cell in self.cells for each in cell.solver.callees)
        yield from (callee for scorer in self.scorers for callee in scorer.callees)

    def has_follow_ups(self, cell: Cell) -> bool:
        """Whether a trial of this cell makes requests beyond its solver's first."""
        return bool(self.calling_scorers) or cell.solver.has_follow_ups

    def trials(self, chosen: NDArray[np.bool_], first_rank: int = 0) -> Iterator[TrialRef]:
        """The trials that a mask picks by cell, rank and repeat, with an item's all in a row."""
        at_once = max(1, _TRIALS_AT_ONCE // (len(self.cells) * self.repeats))
        for start in range(0, chosen.shape[1], at_once):
            block = chosen[:, start : start + at_once].swapaxes(0, 1)
            for rank, cell, repeat in np.argwhere(block).tolist():
                yield TrialRef(self, self.cells[cell], first_rank + start + rank, repeat)

    def first_hash(self, cell: Cell, rank: int) -> int:
        """The hash of the messages of a trial's first call."""
        start = rank * KEY_BYTES
        return int.from_bytes(self._hashes[cell.variant.number][start : start + KEY_BYTES])

    def first_keys(self, cell: Cell, repeat: int) -> NDArray[np.uint64]:
        """The key of every rank's first call, as rows of (high, low)."""
        messages = np.frombuffer(self._hashes[cell.variant.number], ">u8").reshape(-1, 2)
        context = np.array(halves(cell.configs[repeat][0].context), np.uint64)
        keys: NDArray[np.uint64] = messages ^ context
        return keys

    @cached_property
    def _first_calls(self) -> Arrays:
        """Loaded when first used: a report on a finished run needs no key."""
        return self._rendered(partial(self._render_all, warn=False))

    @cached_property
    def _hashes(self) -> list[memoryview]:
        return [each.data for each in self._first_calls["hashes"]]

    def _compile(self, sweep: Sweep, pins: Pins) -> None:
        task, part = self.settings, ("", "")
        # The sweep of an imported run holds placeholders for its prompt and scorers.
        kind = IMPORTED if self._record.source == IMPORTED else None
        self._lets, self._solvers, self.scorers = {}, dict[str, Solver](), list[Scorer]()
        for part, problem in () if kind else misfits(sweep, task):
            raise InputError(self._explained(part, problem))
        try:
            for name, source in task.let.items():
                part = ("let", name)
                self._lets[name] = template(source)
            for name, prompt in task.prompts.items():
                part = ("prompts", name)
                self._solvers[name] = build_solver(kind or prompt.form, prompt)
            for name, solver in self._solvers.items() if task.tools else ():
                part = ("tools", "")
                self._solvers[name] = AgentSolver(solver, task, self._record.tools)
            for name, scorer in task.scorers.items():
                part = ("scorers", name)
                self.scorers.append(build_scorer(kind or scorer.type, name, scorer, pins))
            for model in sweep.models:
                part = ("recorded", model.label)
                template(model.recorded or "")
        except InputError as error:
            raise InputError(self._explained(part, error)) from None
        give_options(self._solvers, self.scorers)
        self.calling_scorers = [scorer for scorer in self.scorers if scorer.callees]
        self.variants = make_variants(task, self._solvers)
        self.cells = make_cells(sweep, task, self.variants, pins.weights)
        self._examples = [
            Row(self.items.store.media.opened(each)) for each in self._record.examples
        ]
        prompts = [each for solver in self._solvers.values() for each in solver.templates]
        self._shown = shown_columns([*prompts, *self._lets.values()], self.item(0).row, task)

    def _render_all(self, warn: bool) -> Arrays:
        task = self.settings
        hashes = [bytearray() for _ in self.variants]
        sizes = [array("I") for _ in self.variants]
        readers = {column: label_reader("slices", column, required=False) for column in task.slices}
        labels: dict[str, dict[str, int]] = {column: {} for column in readers}
        codes = {column: array("h") for column in readers}
        recorded = {cell.model: cell.solver for cell in self.cells if not cell.solver.calls}
        others = [(("scorers", each.name), each.forecast) for each in self.scorers]
        others += [(("recorded", model), each.forecast) for model, each in recorded.items()]
        suspects = Suspects(task, self.items, self._shown, self._examples)
        in_examples = holds_medium(self._examples)
        for position in self.positions.data:
            _, _, line, row = self.items[position]
            suspects.see(line, row)
            # A stored run that has sent a medium as text must still open.
            has_media = warn and (in_examples or holds_medium([*row.values()]))
            try:
                for variant in self.variants:
                    part = ("let", "")
                    names = self.names(row, variant.vars)
                    if variant.solver:
                        part = ("prompts", variant.prompt)
                        calls = variant.solver.forecast(row, names)
                        if has_media:
                            refuse_as_text(row, _texts(calls))
                        messages = calls[0]
                        hashes[variant.number] += hash_messages(messages).to_bytes(KEY_BYTES)
                        sizes[variant.number].append(request_bytes(messages))
                    if variant.prompt == self.variants[0].prompt:  # once for each choice of vars
                        for part, forecast in others:  # noqa: B007
                            calls = forecast(row, names)
                            if has_media:
                                refuse_as_text(row, _texts(calls))
                for scorer in self.scorers if has_media else ():
                    part = ("scorers", scorer.name)
                    refuse_as_text(row, [scorer.target(row, names) or ""])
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
                where = f"in {place_of(task, line)}, "
                raise InputError(self._explained(part, error, where)) from None
        self.media.keep_used()
        if warn:
            found = suspects.found(zip(self.variants, hashes, strict=True), self.scorers)
            for part, problem in dict.fromkeys(found):
                _log.warning(self._explained(part, problem))
        return {
            "hashes": np.array([np.frombuffer(each, np.uint8) for each in hashes]),
            "bytes": np.array(sizes, np.uint32),
            "slices": np.array(list(codes.values()), np.int16).reshape(len(codes), len(self)),
            "labels": to_array([(column, list(seen)) for column, seen in labels.items()]),
        }

    def _explained(self, part: Part, problem: object, where: str = "") -> str:
        section, name = part
        subject = _SUBJECTS.get(section, "").format(name)
        return f"{self._at.at(section, name)}: {where}{subject}{problem}"


def _texts(calls: list[list[Message]]) -> Iterator[str]:
    return (message["content"] for messages in calls for message in messages)
