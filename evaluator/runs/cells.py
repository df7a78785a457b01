"""A task's cells: each is one model, prompt, grid point and choice of vars."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

from evaluator.core import jsonio
from evaluator.core.calls import Params
from evaluator.core.key import hash_context
from evaluator.core.templates import Template, template
from evaluator.store.index import model_code
from evaluator.sweep.prompts import Step, steps_of
from evaluator.sweep.settings import Model, Sweep, Task, given

LOCAL = "local"
RECORDED_PROMPT = "recorded"  # stands in when every model is recorded and no prompt is given


@dataclass(frozen=True, eq=False)
class ModelConfig:
    """A model with its parameters: all of a call but the messages."""

    model: str  # provider/model, which also names its lane
    revision: str | None
    params: Params
    repeat: int = 0
    schema: dict[str, Any] | None = None  # our own, for a judge's verdict
    verdicts: Any = None  # that it allows: keyed in its place, so that its wording can change

    @cached_property
    def context(self) -> int:
        return self.context_at(0)

    def context_at(self, attempt: int) -> int:
        params = {**self.params, "verdicts": self.verdicts} if self.verdicts else self.params
        return hash_context(self.model, self.revision, params, self.repeat, attempt)

    @cached_property
    def sent(self) -> Params:
        params = dict(self.params)
        if "seed" in params:
            params["seed"] += self.repeat
        if self.schema is not None:
            params.setdefault("json_schema", self.schema)
        return params

    @cached_property
    def fixed_bytes(self) -> int:
        """Of what may be billed as input beside the messages: a schema, or tools."""
        parts = filter(None, map(self.sent.get, ("json_schema", "extra_body")))
        return sum(len(jsonio.dumps(part)) for part in parts)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """How the log names it."""
        return {"model": self.model, "revision": self.revision}

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def code(self) -> int:
        return model_code(self.model, self.revision)


@dataclass(frozen=True, eq=False)
class PromptVariant:
    """A prompt with a choice of vars: all that decides an item's messages."""

    number: int
    prompt: str
    vars: dict[str, Any]
    steps: list[Step]


@dataclass(frozen=True, eq=False)
class Cell:
    number: int
    model: str  # as reports call it
    variant: PromptVariant
    point: dict[str, Any]  # of the grid
    recorded: Template | None = None
    callers: list[list[ModelConfig]] = field(default_factory=list)  # by repeat, then by step

    @property
    def label(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "prompt": self.variant.prompt,
            "params": self.point,
            "vars": self.variant.vars,
        }


def revision_of(model: str, revision: str | None, weights: Mapping[str, str]) -> str | None:
    """A local model's weights are part of its revision."""
    return "+".join(filter(None, [revision, weights.get(model)])) or None


def settled(*layers: Params) -> dict[str, Any]:
    """Later layers win, and None unsets."""
    merged = {name: value for layer in layers for name, value in layer.items()}
    return {name: value for name, value in merged.items() if value is not None}


def combinations(axes: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def make_variants(task: Task) -> list[PromptVariant]:
    prompts = {name: steps_of(prompt) for name, prompt in task.prompts.items()}
    pairs = product((prompts or {RECORDED_PROMPT: []}).items(), combinations(task.vars))
    return [
        PromptVariant(n, name, chosen, steps) for n, ((name, steps), chosen) in enumerate(pairs)
    ]


def make_cells(
    sweep: Sweep, task: Task, variants: list[PromptVariant], weights: Mapping[str, str]
) -> list[Cell]:
    def cell(number: int, model: Model, variant: PromptVariant, point: dict[str, Any]) -> Cell:
        if model.model is None:
            return Cell(number, model.label, variant, point, template(model.recorded or ""))
        params = settled(given(sweep.params), given(task.params), point, given(model.params))
        # A schema describes the answer, so the steps that lead up to it go without.
        by_step = [settled(params, {"json_schema": None})] * (len(variant.steps) - 1) + [params]
        revision = revision_of(model.model, model.revision, weights)
        callers = [
            [ModelConfig(model.model, revision, each, repeat) for each in by_step]
            for repeat in range(sweep.repeats)
        ]
        return Cell(number, model.label, variant, point, callers=callers)

    models = [model for model in sweep.models if not task.models or model.label in task.models]
    choices = product(models, variants, combinations(sweep.grid))
    return [cell(number, *choice) for number, choice in enumerate(choices)]
