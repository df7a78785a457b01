"""What a sweep file can say. The JSON Schema for editors is made from these classes."""

from os import PathLike, fspath
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)

from evaluator.core.schema import Section, listed, stored_as, text_means
from evaluator.data.settings import FileData, HubData
from evaluator.providers.settings import Parameters, PriceSettings, ProviderSettings
from evaluator.sweep.model_settings import Model
from evaluator.sweep.prompt_settings import PromptOrText
from evaluator.sweep.scorers import Function, ScorerSettings
from evaluator.sweep.tool_settings import Tools

_ONE_OR_MORE = BeforeValidator(listed, json_schema_input_type=str | float | bool | list[Any])


def _source(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, str | PathLike):
        return FileData(file=fspath(given))
    if isinstance(given, dict):
        return (HubData if "hub" in given else FileData).model_validate(given, context=info.context)
    return given


def _paths(given: Any) -> list[Any]:
    return [fspath(each) if isinstance(each, PathLike) else each for each in listed(given)]


def _named(source: Any) -> Any:
    is_named = isinstance(source, FileData | HubData | None)
    return source if is_named else FileData(file="rows given from Python")


# A file, a Hub dataset, or the rows themselves.
Source: TypeAlias = Annotated[
    Any,
    BeforeValidator(
        _source, json_schema_input_type=str | FileData | HubData | list[dict[str, Any]]
    ),
    stored_as(_named),
]
Axis: TypeAlias = Annotated[list[Any], Field(min_length=1), _ONE_OR_MORE]


class Examples(Section):
    data: Source
    """Another file or split, with the same columns as the task's data."""
    count: int = Field(gt=0)


class About(Section):
    """Where a task comes from, and how far its figure can be compared with published ones."""

    source: str | None = None
    """Who made the data, and where it is."""
    licence: str | None = None
    size: str | None = None
    rule: str | None = None
    """How the first scorer decides."""
    proof: str | None = Field(None, alias="check")  # `check` is a method of every section
    """The recorded replies on which the scoring gives a known result. Unset, it has no proof."""
    differs: str | None = None
    """Where the prompt or the procedure differs from the reference's."""


def _callable_means_python(given: Any) -> Any:
    return {"type": "python", "function": given} if callable(given) else given


class Task(Section):
    use: str | None = None
    """A built-in task, a suite or a task file, whose fields this one replaces."""
    name: str | None = None
    description: str | None = None
    version: Annotated[str, WithJsonSchema({"type": ["string", "number"]})] | None = None
    """Raise it with any change that can alter the task's scores."""
    about: About | None = None
    private: bool = False
    """Leave its questions and replies out of reports that are made for sharing."""
    data: Source = None
    """A file, relative to this one, or `{hub: org/name, config: c, split: test}`."""
    prepare: Function = None
    """`file.py:name`: a function from the file's rows to the task's rows."""
    id: str | None = None
    """The column that identifies a row. By default, its content does."""
    join: Source = None
    """A table with an `id` column. Only its rows are kept, with its columns added."""
    cluster: str | None = None
    """The column shared by rows that are not independent."""
    slices: Annotated[list[str], _ONE_OR_MORE] = Field(default_factory=list)
    """Columns to break results down by."""
    vars: dict[str, Axis] = Field(default_factory=dict)
    """Axes that templates see, as they see columns."""
    let: dict[str, str] = Field(default_factory=dict)
    """Further names for templates, made from columns and vars."""
    examples: Examples | None = None
    """Few-shot examples, drawn with the seed. Templates see them as `examples`."""
    prompts: dict[str, PromptOrText] = Field(default_factory=dict)
    """By name. Before a slash stands a family, whose wordings are pooled."""
    scorers: dict[str, Annotated[ScorerSettings, BeforeValidator(_callable_means_python)]] = Field(
        default_factory=dict
    )
    judge: str | None = None
    """provider/model, in place of the `model` of each of the task's judges."""
    tools: Tools | None = None
    """Functions, which are run; declarations, which are not; or a template for declarations."""
    max_turns: int = Field(10, gt=0, le=1000)
    """The most replies that a model may take to answer, with Python tools."""
    params: Parameters = Field(default_factory=lambda: Parameters.model_validate({}))
    models: Annotated[list[str], Field(min_length=1), _ONE_OR_MORE] | None = None
    """Run this task on only these of the sweep's models."""
    limit: int | None = Field(None, gt=0)
    """Rows to take, in the seeded order, rounded up to a whole cluster."""
    repeats: int | None = Field(None, gt=0)
    """In place of the sweep's."""
    weight: float = Field(1, ge=0)
    """In the models' mean over tasks. 0 leaves it out."""
    headline: str | None = None
    """The result that stands for the task. By default its first scorer's."""
    lm_eval: str | None = Field(None, min_length=1)
    """A task or a group of lm-eval's, which gives the rows, the prompts and the scorers."""
    include_path: str | None = None
    """With `lm_eval`: a folder of your own lm-eval tasks."""
    num_fewshot: int | None = Field(None, ge=0)
    """With `lm_eval`: the number of examples, in place of the task's own."""
    chat: bool = False
    """With `lm_eval`: send a generative prompt as one user message, and not as a completion."""
    metrics: Annotated[list[str], Field(min_length=1), _ONE_OR_MORE] | None = None
    """With `lm_eval`: score only these, each as `metric` or `metric/filter`."""


class ReportSettings(Section):
    """How scores become figures. None of this changes a call."""

    level: float = Field(0.95, gt=0, lt=1)
    interval: Literal["auto", "bootstrap"] = "auto"
    test: Literal["auto", "mcnemar", "permutation", "sign", "bootstrap"] = "auto"
    correction: Literal["holm", "bh", "none"] = "holm"
    unanswered: Literal["wrong", "skip"] = "wrong"
    """What unparsed, truncated and refused rows count as."""
    failed: Literal["skip", "wrong"] = "skip"
    """What failed and pending rows count as."""
    majority: bool = False
    """Score the answer that most repeats give, in place of the mean over repeats."""
    pass_at: int | None = Field(None, gt=0)
    """Score the chance that at least one of this many repeats is right."""
    detail: bool = False
    """Print every comparison and slice, and add token ratios and confusion tables."""

    def check(self) -> None:
        if self.majority and self.pass_at:
            raise ValueError("give either majority or pass_at")


class EarlyStop(Section):
    """Stop asking a cell once all its comparisons, on the task's first scorer, are decided."""

    margin: float | None = Field(None, gt=0, lt=1)
    """Also stop when a difference is shown to lie within this share of the score's range."""
    level: float | None = Field(None, gt=0, lt=1)
    """Of its tests. By default the report's `level` when the folder first ran with them."""


class Sweep(Section):
    """Tasks x models x prompts x parameters x repeats."""

    models: list[Annotated[Model, text_means("model", Model)]] = Field(default_factory=list)
    tasks: list[Annotated[Task, text_means("use", Task)]] = Field(min_length=1)
    params: Parameters = Field(default_factory=lambda: Parameters.model_validate({}))
    grid: dict[str, Axis] = Field(default_factory=dict)
    """Parameters to vary. Every combination is run."""
    repeats: int = Field(1, gt=0)
    seed: int = Field(0, ge=0)
    """Of the sampling and the bootstrap, not of the model."""
    budget_usd: float | None = Field(None, ge=0)
    """A hard limit for the whole run, across restarts."""
    early_stop: EarlyStop | None = None
    providers: dict[str, ProviderSettings] = Field(default_factory=dict)
    prices: dict[str, PriceSettings] = Field(default_factory=dict)
    """By provider/model."""
    reuse: Annotated[list[str], BeforeValidator(_paths, str | list[str])] = Field(
        default_factory=list
    )
    """Other run folders, relative to this file, whose replies are taken before any is paid for."""
    notify: str | None = Field(None, repr=False)
    """A webhook's URL, told when the run ends or is held up. `${NAME}` stands for a variable."""
    report: ReportSettings = Field(default_factory=lambda: ReportSettings.model_validate({}))

    @property
    def stopping_level(self) -> float:
        return (self.early_stop and self.early_stop.level) or self.report.level

    def models_of(self, task: Task) -> list[Model]:
        return [model for model in self.models if not task.models or model.label in task.models]

    def repeats_of(self, task: Task) -> int:
        return task.repeats or self.repeats

    def called_models(self) -> list[str]:
        """Each provider/model that the sweep calls, judges included."""
        models = [model.model for model in self.models if model.model]
        models += [m for task in self.tasks for each in task.scorers.values() for m in each.models]
        return list(dict.fromkeys(models))

    @field_validator("early_stop", mode="before", json_schema_input_type=bool | EarlyStop | None)
    @classmethod
    def _switch(cls, given: Any) -> Any:
        if not isinstance(given, bool | dict | EarlyStop | None):
            raise ValueError("write true, false, or a margin such as {margin: 0.02}")
        return {} if given is True else None if given is False else given


def given(params: Parameters) -> dict[str, Any]:
    """The parameters that were written down, with None for those that were unset on purpose."""
    return params.model_dump(exclude_unset=True)
