"""What a sweep file can say. The JSON Schema for editors is made from these classes."""

import re
from os import PathLike, fspath
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)

from evaluator.core.schema import Section, stored_as
from evaluator.data.settings import FileData, HubData
from evaluator.providers.presets import PRESETS
from evaluator.providers.settings import Parameters, PriceSettings, ProviderSettings
from evaluator.sweep.scorers import Function, ScorerSettings


def _text_means(field: str, section: Any) -> BeforeValidator:
    """Let a section be written as just the text of its main field."""
    return BeforeValidator(
        lambda given: {field: given} if isinstance(given, str) else given,
        json_schema_input_type=str | section,
    )


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


_ONE_OR_MORE = BeforeValidator(_listed, json_schema_input_type=str | float | bool | list[Any])


def _source(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, str | PathLike):
        return FileData(file=fspath(given))
    if isinstance(given, dict):
        return (HubData if "hub" in given else FileData).model_validate(given, context=info.context)
    return given


def _named(source: Any) -> Any:
    is_named = isinstance(source, FileData | HubData | None)
    return source if is_named else FileData(file="rows given from Python")


def check_model_name(model: str) -> str:
    provider, _, name = model.partition("/")
    if not provider or not name:
        raise ValueError(f'"{model}" names no provider. Write provider/model, as in openai/{model}')
    for second in re.finditer(r"\s+([\w-]+)/", name):
        # A path may have spaces in it, as in local/My Models/a.gguf.
        in_path = name[0] in "/.~" or (provider == "local" and second[1] not in PRESETS)
        if not in_path or name[: second.start()].endswith(".gguf"):
            raise ValueError(f'"{model}" looks like two models. Put a comma before "{second[1]}/"')
    return model


# A file, a Hub dataset, or the rows themselves.
Source: TypeAlias = Annotated[
    Any,
    BeforeValidator(
        _source, json_schema_input_type=str | FileData | HubData | list[dict[str, Any]]
    ),
    stored_as(_named),
]
Axis: TypeAlias = Annotated[list[Any], Field(min_length=1), _ONE_OR_MORE]


class Model(Section):
    model: str | None = None
    """provider/model, split at the first slash."""
    name: str | None = None
    """What reports call it."""
    revision: Annotated[str, WithJsonSchema({"type": ["string", "number"]})] | None = None
    """Any text that tells apart the weights behind one name. A new one means new calls."""
    params: Parameters = Field(default_factory=lambda: Parameters.model_validate({}))
    """This model's own parameters, which win over all others."""
    recorded: str | None = None
    """A template for replies that are already in the data. No calls are made."""

    def check(self) -> None:
        if (self.model is None) == (self.recorded is None):
            raise ValueError("give either model or recorded")
        if self.model is None and self.name is None:
            raise ValueError("a recorded model needs a name")
        if self.model is not None:
            check_model_name(self.model)

    @property
    def label(self) -> str:
        return self.name or self.model or ""


class MessageTemplate(Section):
    role: Literal["system", "developer", "user", "assistant"]
    content: str


Turn: TypeAlias = Annotated[
    Annotated[MessageTemplate, Tag("message")] | Annotated[str, Tag("column")],
    Discriminator(lambda given: "column" if isinstance(given, str) else "message"),
]


class Prompt(Section):
    messages: (
        Annotated[list[Turn], BeforeValidator(_listed, json_schema_input_type=str | list[Turn])]
        | None
    ) = None
    """Chat messages. A bare `{{ column }}` stands for the list of messages that it holds."""
    steps: list["PromptOrText"] | None = None
    """Prompts asked in turn. Each sees the reply to the one before as `{{ reply }}`."""
    turns: list[Turn] | None = None
    """A conversation. A text is a user's turn, which the model answers, seeing all before it."""
    file: str | None = None
    """A text file with the template, or a YAML file with `messages` or `steps`."""
    builtin: str | None = None
    """One of the prompts that `evaluator list` shows."""
    text: str | None = None
    """One user message."""
    example_reply: str | None = None
    """Puts the task's examples before the last message, as chat turns with this answer."""

    def check(self) -> None:
        forms = [name for name in Prompt.model_fields if name != "example_reply"]
        if sum(bool(getattr(self, name)) for name in forms) != 1:
            others = ", ".join(name for name in forms if name != "text")
            raise ValueError(f"give the prompt's text, or one of {others}")

    @property
    def form(self) -> str:
        """The field that it is written in, which names its solver."""
        return next(name for name, value in self if value and name != "example_reply")


PromptOrText: TypeAlias = Annotated[Prompt, _text_means("text", Prompt)]


class Examples(Section):
    data: Source
    """Another file or split, with the same columns as the task's data."""
    count: int = Field(gt=0)


def _callable_means_python(given: Any) -> Any:
    return {"type": "python", "function": given} if callable(given) else given


class Task(Section):
    use: str | None = None
    """A built-in task or a task file, whose fields this one replaces."""
    name: str | None = None
    description: str | None = None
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
    params: Parameters = Field(default_factory=lambda: Parameters.model_validate({}))
    models: Annotated[list[str], Field(min_length=1), _ONE_OR_MORE] | None = None
    """Run this task on only these of the sweep's models."""
    limit: int | None = Field(None, gt=0)
    """Rows to take, in the seeded order, rounded up to a whole cluster."""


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


class Sweep(Section):
    """Tasks x models x prompts x parameters x repeats."""

    models: list[Annotated[Model, _text_means("model", Model)]] = Field(default_factory=list)
    tasks: list[Annotated[Task, _text_means("use", Task)]] = Field(min_length=1)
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
    notify: str | None = Field(None, repr=False)
    """A webhook's URL, told when the run ends or is held up. `${NAME}` stands for a variable."""
    report: ReportSettings = Field(default_factory=lambda: ReportSettings.model_validate({}))

    def models_of(self, task: Task) -> list[Model]:
        return [model for model in self.models if not task.models or model.label in task.models]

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
