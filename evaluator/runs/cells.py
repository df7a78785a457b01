"""A task's cells: each is one model, prompt, grid point and choice of vars."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from evaluator.core.key import fingerprint
from evaluator.core.request import (
    ApplicationConfig,
    FunctionConfig,
    ModelConfig,
    merged_params,
    revision_of,
)
from evaluator.solvers.application import FunctionSolver, ServiceSolver
from evaluator.solvers.recorded import RecordedSolver
from evaluator.sweep.model_settings import Model
from evaluator.sweep.service import public_url
from evaluator.sweep.settings import Sweep, Task, given
from evaluator.trial.protocols import Solver
from evaluator.usercode.applications import APPLICATION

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
    revision: str | None = None  # as the sweep gives it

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
    applications = _applications(sweep)

    def cell(number: int, model: Model, variant: PromptVariant, point: dict[str, Any]) -> Cell:
        if model.is_application and variant.solver:
            config = applications[model.label]
            solver = _application_solver(model, config, variant.solver)
            own = [[replace(config, repeat=n)] * solver.calls for n in range(repeats)]
            return Cell(number, model.label, variant, point, solver, own, model.revision)
        if model.model is None or variant.solver is None:
            recorded = RecordedSolver(model.recorded or "", variant.solver)
            return Cell(number, model.label, variant, point, recorded, [[]] * repeats)
        params = merged_params(given(sweep.params), given(task.params), point, given(model.params))
        revision = revision_of(model.model, model.revision, weights)
        configs = [
            variant.solver.configs(ModelConfig(model.model, revision, params, repeat))
            for repeat in range(repeats)
        ]
        return Cell(number, model.label, variant, point, variant.solver, configs, model.revision)

    choices = product(sweep.models_of(task), variants, combinations(sweep.grid))
    return [cell(number, *choice) for number, choice in enumerate(choices)]


def _applications(sweep: Sweep) -> dict[str, ModelConfig]:
    """Return each one's config, by its name. Those that make the same calls share a lane."""
    configs: dict[str, ModelConfig] = {}
    firsts: dict[tuple[str, str | None], ApplicationConfig] = {}
    for model in (each for each in sweep.models if each.is_application):
        function, name = None, model.label
        if service := model.http:
            version = fingerprint(public_url(service.url), service.body)
        else:
            assert model.code
            version, labels = model.code.fingerprint, {APPLICATION.noun: name}
            function = FunctionConfig(
                model.function, labels, APPLICATION, model.timeout, model.concurrency
            )
        config = ApplicationConfig(name, model.revision, {}, fingerprint=version, function=function)
        first = firsts.setdefault((version, model.revision), config)
        configs[name] = replace(first, reply_path=service.reply or None if service else None)
    return configs


def _application_solver(model: Model, config: ModelConfig, prompt: Solver) -> Solver:
    if model.http:
        return ServiceSolver(prompt, model.http)
    assert model.code and isinstance(config, ApplicationConfig) and config.function
    return FunctionSolver(prompt, model.code.fingerprint, model.code.arguments, config.function)
