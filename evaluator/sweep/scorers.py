"""What a sweep file can say about scorers. Text fields are templates over the row."""

import re
from pathlib import PurePath
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from evaluator.core.schema import Section, listed, stored_as
from evaluator.core.text import label_key
from evaluator.sweep.metric_settings import Metric
from evaluator.usercode.functions import function_name


def _label_text(label: Any) -> Any:
    return str(label).lower() if isinstance(label, bool | int | float) else label


# YAML reads the labels `true` and `1` as a boolean and a number. Replies hold them as text.
Label: TypeAlias = Annotated[str, BeforeValidator(_label_text)]


def _reference(function: Any) -> str | None:
    """Name a function as `where:name`. It is only for show: a stored sweep's code is never run."""
    if callable(function):
        return "given from Python:" + re.sub(r"\W", "_", function_name(function))
    return function and PurePath(function).name


Function: TypeAlias = Annotated[Any, stored_as(_reference)]


def _check_order(field: str, ends: tuple[float, float] | None) -> None:
    if ends is not None and ends[0] >= ends[1]:
        raise ValueError(f"{field} must be [lowest, highest], with the first below the second")


class Extract(Section):
    """The part of a reply that holds the answer."""

    json_field: str | None = Field(None, alias="json")
    """A field of the last JSON object that has it. Dots reach inside: `items.0.sku`."""
    regex: str | None = None
    """A Python pattern. The first group of its last match counts, or else the whole match."""

    def check(self) -> None:
        if (self.json_field is None) == (self.regex is None):
            raise ValueError("give either json or regex")


class ScorerBase(Section):
    """Every scorer has a `type`, and can have these fields."""

    extract: Extract | None = None
    """Read only this part of the reply."""
    aggregate: Literal["mean", "all"] = "mean"
    """With `all`, a cluster is right only if all its rows are."""
    metrics: Annotated[list[Metric], BeforeValidator(listed)] = Field(default_factory=list)
    """Further figures from the same scores, such as `pass@4` or `majority`."""

    @property
    def models(self) -> list[str]:
        """Each provider/model that it calls."""
        return []


class Exact(ScorerBase):
    """Scores 1 if the answer is the target."""

    type: Literal["exact"]
    target: Any
    """The answer, or a list of accepted ones."""
    ignore_case: bool = True
    """Ignore letter case."""
    strict: bool = False
    """Compare the whole reply, character for character."""


class Contains(ScorerBase):
    """Scores 1 if the target occurs in the reply."""

    type: Literal["contains"]
    target: Any
    """The text to find, or a list of which one is enough."""
    ignore_case: bool = True
    """Ignore letter case."""


class Number(ScorerBase):
    """Scores 1 if the answer is the target number."""

    type: Literal["number"]
    target: Any
    """The number, or a list of accepted ones."""
    tolerance: float = Field(0, ge=0)
    """The largest absolute error that is still right."""
    decimal: Literal["comma", "point"] | None = None
    """The decimal mark of targets and replies: `comma` or, by default, `point`."""


class Choice(ScorerBase):
    """Scores 1 if the reply picks the right option, by its text or its letter."""

    type: Literal["choice"]
    options: Any
    """The options' texts."""
    target: Any
    """The right option."""
    target_is: Literal["letter", "text", "index"] | None = None
    """`text`, `letter` or `index`, from 0. By default text, or else a letter."""
    count_as: dict[Label, Label] = Field(default_factory=dict)
    """Options that count as another, as in `{partly: right}`."""


class Math(ScorerBase):
    """Scores 1 if the answer is mathematically equal to the target."""

    type: Literal["math"]
    target: Any
    """LaTeX or plain notation, or a list of accepted answers."""


class Json(ScorerBase):
    """Scores the share of the target's fields that are right, and each as `NAME/field`."""

    type: Literal["json"]
    target: Any
    """An object, the text of one, or a mapping of templates."""
    ignore_case: bool = True
    """Ignore letter case."""


class F1(ScorerBase):
    """Scores the overlap of words, from 0 to 1."""

    type: Literal["f1"]
    target: Any
    """A reference, or a list of which the closest counts."""


class Recall(ScorerBase):
    """Scores the share of the listed things that the reply names."""

    type: Literal["recall"]
    target: Any
    """Names, or lists of aliases: `[[Rome, Roma], Oslo]`."""


class ToolCalls(ScorerBase):
    """Scores 1 if the model's tool calls match."""

    type: Literal["tool_calls"]
    target: Any
    """A list of `{name, arguments}`. An empty list expects no call."""
    ordered: bool = False
    """Whether their order counts."""


class Code(ScorerBase):
    """Scores 1 if the reply's Python passes the tests, in a sandbox."""

    type: Literal["code"]
    tests: str
    """A Python program that raises if the code is wrong. It sees the row and `{{ code }}`."""
    # It has a name of its own since, unlike other timeouts, it can change a score.
    seconds: float = Field(10.0, alias="timeout", gt=0, le=1e4)
    """Seconds that the program may compute or sleep."""
    memory_mb: int = Field(1024, ge=64, le=1 << 20)
    """Memory for all its processes and files."""
    concurrency: int | None = Field(None, gt=0, le=512)
    """Programs at once. By default one per core."""


class Bleu(ScorerBase):
    """Gives sacrebleu's BLEU of the whole set, from 0 to 1."""

    type: Literal["bleu"]
    target: Any
    """One or more reference translations."""
    tokenize: str | None = None
    """One of sacrebleu's tokenizers. Chinese needs `zh`."""


class Chrf(ScorerBase):
    """Gives sacrebleu's chrF of the whole set, from 0 to 1."""

    type: Literal["chrf"]
    target: Any
    """One or more reference translations."""
    tokenize: str | None = None
    """Accepted as for `bleu`, with no effect."""


class Likelihood(ScorerBase):
    """Scores 1 if the target is the likeliest continuation."""

    type: Literal["likelihood"]
    target: Any
    """The right continuation, or its index from 0."""
    target_is: Literal["text", "index"] | None = None
    """`text` or `index`, for continuations that are numbers."""
    normalize: Literal["characters"] | None = None
    """`characters` divides each log-likelihood by its continuation's length."""
    greedy: bool = False
    """Ask instead whether each of the target's tokens is the likeliest."""

    def check(self) -> None:
        if self.extract:
            raise ValueError("likelihoods hold no text to extract from. Remove extract")
        if self.greedy and self.normalize:
            raise ValueError("give either greedy or normalize")


class Judge(ScorerBase):
    """Has a model score the reply. It needs `labels`, `scale` or `against`."""

    type: Literal["judge"]
    model: str | list[str]
    """`provider/model`, or a list whose scores are averaged."""
    revision: str | None = None
    """As for a model."""
    params: dict[str, Any] = Field(default_factory=dict)
    """The judge's own parameters. It inherits none."""
    prompt: Any
    """A prompt that sees the row and `{{ reply }}`."""
    labels: dict[Label, float] | None = None
    """The verdicts allowed, each with its score."""
    not_attempted: Label | None = None
    """The label for a reply that declines to answer."""
    scale: tuple[float, float] | None = None
    """The lowest and highest verdict, such as `[1, 5]`."""
    against: str | None = None
    """A template for a rival answer."""
    structured: bool | None = None
    """Hold the judge to a JSON schema. By default on where a preset enforces one, with no regex."""

    @property
    def models(self) -> list[str]:
        return [self.model] if isinstance(self.model, str) else self.model

    def check(self) -> None:
        if not self.model:
            raise ValueError("model must name at least one judge")
        if self.labels is not None and self.scale is not None:
            raise ValueError("give either labels or scale, not both")
        if self.labels is None and self.scale is None and self.against is None:
            raise ValueError(
                "give labels, such as {right: 1, wrong: 0}, or a scale, such as [1, 5]"
            )
        _check_order("scale", self.scale)
        if self.not_attempted is not None and (self.labels or {}).get(self.not_attempted) != 0:
            raise ValueError("not_attempted must name one of the labels, whose score is 0")
        if self.labels is not None:
            if len(set(self.labels.values())) < 2:
                raise ValueError("labels must have at least two different scores")
            if len({label_key(label) for label in self.labels} - {""}) < len(self.labels):
                raise ValueError(
                    "labels must not be empty, and must differ by more than case or punctuation"
                )


class Python(ScorerBase):
    """Scores what your function returns."""

    type: Literal["python"]
    function: Function
    """`file.py:name`, called with `(row, reply)`."""
    range: tuple[float, float] | None = None
    """Its lowest and highest score."""
    timeout: float | None = Field(None, gt=0, le=1e6)
    """Seconds per call. By default 300."""
    concurrency: int | None = Field(None, gt=0, le=512)
    """Calls at once. By default 1, or 8 if it is async, or one per CPU on Ray."""

    def check(self) -> None:
        if not callable(self.function):
            file, _, name = str(self.function).rpartition(":")
            if not file or not name.isidentifier():
                raise ValueError("function must be written file.py:name, as in scorers.py:score")
        _check_order("range", self.range)


class LmEval(ScorerBase):
    """One metric of an lm-eval task. A task with `lm_eval` gets these without writing them."""

    type: Literal["lm_eval"]
    task: str
    metric: str
    filter: str
    aggregation: Literal["mean", "bleu", "chrf", "f1"]
    range: tuple[float, float] | None = None
    code_hash: str
    index: str
    """The file from which a worker finds the task."""


ScorerSettings: TypeAlias = Annotated[
    Exact
    | Contains
    | Number
    | Choice
    | Math
    | Json
    | F1
    | Recall
    | ToolCalls
    | Code
    | Bleu
    | Chrf
    | Likelihood
    | Judge
    | LmEval
    | Python,
    Field(discriminator="type"),
]
