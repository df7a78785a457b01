"""A task's cells: each is one model, prompt, grid point and choice of vars."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from evaluator.core.request import ModelConfig, merged_params, revision_of
from evaluator.solvers.recorded import RecordedSolver
from evaluator.sweep.model_settings import Model
from evaluator.sweep.settings import Sweep, Task, given
from evaluator.trial.protocols import Solver

RECORDED_PROMPT = "recorded"  # stands in when every model is recorded and no prompt is given


@dataclass(frozen=True, eq=False)
class PromptVariant:
    """A prompt with a choice of vars: all that decides an item's messages."""

    number: int
    prompt: str
    vars: dict[str, Any]
    solver: Solver | None  # None if the task has no prompt


@dataclass(frozen=True, eq=False)
class Cell:
    """One combination of a task's axes, which gets one estimate under each scorer."""

    number: int
    model: str  # as reports call it
    variant: PromptVariant
    point: dict[str, Any]  # of the grid
    solver: Solver
    configs: list[list[ModelConfig]]  # by repeat, then by the solver's call

    @cached_property
    def label(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "prompt": self.variant.prompt,
            "params": self.point,
            "vars": self.variant.vars,
        }


def combinations(axes: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def make_variants(task: Task, solvers: Mapping[str, Solver | None]) -> list[PromptVariant]:
    pairs = product((solvers or {RECORDED_PROMPT: None}).items(), combinations(task.vars))
    return [PromptVariant(n, name, chosen, own) for n, ((name, own), chosen) in enumerate(pairs)]


def make_cells(
    sweep: Sweep, task: Task, variants: list[PromptVariant], weights: Mapping[str, str]
) -> list[Cell]:
    repeats = sweep.repeats_of(task)

    def cell(number: int, model: Model, variant: PromptVariant, point: dict[str, Any]) -> Cell:
        if model.model is None or variant.solver is None:
            recorded = RecordedSolver(model.recorded or "", variant.solver)
            return Cell(number, model.label, variant, point, recorded, [[]] * repeats)
        params = merged_params(given(sweep.params), given(task.params), point, given(model.params))
        revision = revision_of(model.model, model.revision, weights)
        configs = [
            variant.solver.configs(ModelConfig(model.model, revision, params, repeat))
            for repeat in range(repeats)
        ]
        return Cell(number, model.label, variant, point, variant.solver, configs)

    choices = product(sweep.models_of(task), variants, combinations(sweep.grid))
    return [cell(number, *choice) for number, choice in enumerate(choices)]
