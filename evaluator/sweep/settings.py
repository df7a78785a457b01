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
    """Few-shot examples, drawn with the seed. No item is shown itself as an example."""

    data: Source
    """Another file or split, with the task's columns."""
    count: int = Field(gt=0)
    """How many to draw."""


class About(Section):
    """Where a task comes from, and whether its scores compare with published ones."""

    source: str | None = None
    """Who made the data, and where it is."""
    licence: str | None = None
    """The data's licence."""
    size: str | None = None
    """How many items it has."""
    rule: str | None = None
    """How the first scorer decides."""
    proof: str | None = Field(None, alias="check")  # `check` is a method of every section
    """The recorded replies on which the scoring gives a known result."""
    differs: str | None = None
    """How it differs from the benchmark's own procedure."""


def _callable_means_python(given: Any) -> Any:
    return {"type": "python", "function": given} if callable(given) else given


class Task(Section):
    """Data, prompts and scorers. A bare name, such as `gsm8k`, is short for `use`."""

    use: str | None = None
    """A built-in task, a suite or a task file. The other fields replace its own."""
    name: str | None = None
    """What reports call it."""
    description: str | None = None
    """One line that says what it tests."""
    version: Annotated[str, WithJsonSchema({"type": ["string", "number"]})] | None = None
    """Raise it with any change that can alter scores."""
    about: About | None = None
    """Its source, licence and scoring rule."""
    private: bool = False
    """Keep its questions and replies out of reports. `show` and `export` still have them."""
    data: Source = None
    """A file, a Hub dataset or, from Python, the rows themselves."""
    prepare: Function = None
    """`file.py:name`: a function that turns the data's rows into the task's rows."""
    id: str | None = None
    """The column or template that identifies an item. By default its content does."""
    join: Source = None
    """A table with an `id` column. Only its items are kept, with its columns added."""
    cluster: str | None = None
    """A column or template that related items share. Statistics and samples keep them together."""
    slices: Annotated[list[str], _ONE_OR_MORE] = Field(default_factory=list)
    """Columns or templates to break results down by."""
    vars: dict[str, Axis] = Field(default_factory=dict)
    """Template variables to vary, as in `{hint: [none, flag]}`."""
    let: dict[str, str] = Field(default_factory=dict)
    """Further template variables, each a template over the columns and `vars`."""
    examples: Examples | None = None
    """Few-shot examples, which templates see as `examples`."""
    prompts: dict[str, PromptOrText] = Field(default_factory=dict)
    """By name. Those named `family/wording` are also pooled by family."""
    scorers: dict[str, Annotated[ScorerSettings, BeforeValidator(_callable_means_python)]] = Field(
        default_factory=dict
    )
    """By name. With none, replies are only collected."""
    judge: str | None = None
    """`provider/model`, in place of each judge's `model`."""
    tools: Tools | None = None
    """Python tools, declared tools, or a template that gives declarations."""
    max_turns: int = Field(10, gt=0, le=1000)
    """The most turns that a model may take with Python tools."""
    params: Parameters = Field(default_factory=lambda: Parameters.model_validate({}))
    """This task's parameters."""
    models: Annotated[list[str], Field(min_length=1), _ONE_OR_MORE] | None = None
    """Run it on only these of the sweep's models."""
    limit: int | None = Field(None, gt=0)
    """Take this many items in the seeded order, rounded up to a whole cluster."""
    repeats: int | None = Field(None, gt=0)
    """In place of the sweep's."""
    weight: float = Field(1, ge=0)
    """Its weight in the mean over tasks. 0 leaves it out."""
    headline: str | None = None
    """The result that stands for the task. By default its first scorer's."""
    lm_eval: str | None = Field(None, min_length=1)
    """An lm-eval task or group, in place of `data`, `prompts` and `scorers`."""
    include_path: str | None = None
    """With `lm_eval`: a folder of your own tasks."""
    num_fewshot: int | None = Field(None, ge=0)
    """With `lm_eval`: how many examples to show."""
    chat: bool = False
    """With `lm_eval`: send generative prompts as chat messages, not completions."""
    metrics: Annotated[list[str], Field(min_length=1), _ONE_OR_MORE] | None = None
    """With `lm_eval`: score only these, each as `metric` or `metric/filter`."""


class ReportSettings(Section):
    """How scores become figures. Only `level` can change which calls are made."""

    level: float = Field(0.95, gt=0, lt=1)
    """The confidence level of intervals and tests, and the default for `early_stop.level`."""
    interval: Literal["auto", "bootstrap"] = "auto"
    """`bootstrap` replaces the methods that also hold on small sets."""
    test: Literal["auto", "mcnemar", "permutation", "sign", "bootstrap"] = "auto"
    """The paired test: `mcnemar`, `permutation`, `sign` or `bootstrap`."""
    correction: Literal["holm", "bh", "none"] = "holm"
    """The correction for many comparisons: `holm`, `bh` or `none`."""
    unanswered: Literal["wrong", "skip"] = "wrong"
    """Whether unparsed, truncated and refused rows count as `wrong`, or `skip` them."""
    failed: Literal["skip", "wrong"] = "skip"
    """Whether to `skip` failed and pending rows, or count them as `wrong`."""
    majority: bool = False
    """For every scorer, score the answer that most repeats give."""
    pass_at: int | None = Field(None, gt=0)
    """For every scorer, score the chance that one of this many repeats is right."""
    detail: bool = False
    """Add every comparison and slice, token ratios and confusion tables."""

    def check(self) -> None:
        if self.majority and self.pass_at:
            raise ValueError("give either majority or pass_at")


class EarlyStop(Section):
    """Stops asking a cell once all its comparisons on the task's first scorer are decided."""

    margin: float | None = Field(None, gt=0, lt=1)
    """Also stop once a difference lies within this share of the score's range."""
    level: float | None = Field(None, gt=0, lt=1)
    """The confidence level. By default the `report.level` with which early stopping began."""


class Sweep(Section):
    """Every combination of tasks, models, prompts, parameters and repeats."""

    models: list[Annotated[Model, text_means("model", Model)]] = Field(default_factory=list)
    """The models to compare."""
    tasks: list[Annotated[Task, text_means("use", Task)]] = Field(min_length=1)
    """The tasks to run."""
    params: Parameters = Field(default_factory=lambda: Parameters.model_validate({}))
    """Parameters for every model."""
    grid: dict[str, Axis] = Field(default_factory=dict)
    """Parameters to vary, as in `{top_p: [0.5, 1]}`. Every combination is run."""
    repeats: int = Field(1, gt=0)
    """How often each item is asked."""
    seed: int = Field(0, ge=0)
    """Seeds the order of items, the examples and the bootstrap, but not the model."""
    budget_usd: float | None = Field(None, ge=0)
    """A spending limit for the whole run, across restarts."""
    early_stop: EarlyStop | None = None
    """`true`, or its settings."""
    providers: dict[str, ProviderSettings] = Field(default_factory=dict)
    """Endpoints and their limits, by name."""
    prices: dict[str, PriceSettings] = Field(default_factory=dict)
    """Prices, by `provider/model`."""
    reuse: Annotated[list[str], BeforeValidator(_paths, str | list[str])] = Field(
        default_factory=list
    )
    """Other run folders, whose replies are taken before any is paid for."""
    notify: str | None = Field(None, repr=False)
    """A webhook URL, or `${NAME}`, that is told when the run ends or is held up."""
    report: ReportSettings = Field(default_factory=lambda: ReportSettings.model_validate({}))
    """The report's defaults."""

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
