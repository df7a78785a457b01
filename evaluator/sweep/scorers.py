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
    """A field of the JSON object in the reply. Dots reach into objects and lists: items.0.sku."""
    regex: str | None = None
    """A pattern. Its last match counts: the first group, or all of it if it has none."""

    def check(self) -> None:
        if (self.json_field is None) == (self.regex is None):
            raise ValueError("give either json or regex")


class ScorerBase(Section):
    extract: Extract | None = None
    aggregate: Literal["mean", "all"] = "mean"
    """With `all`, a cluster is right only if all its rows are."""
    metrics: Annotated[list[Metric], BeforeValidator(listed)] = Field(default_factory=list)
    """Further figures from the same scores: pass@K, majority or macro_f1."""

    @property
    def models(self) -> list[str]:
        """Each provider/model that it calls."""
        return []


class Exact(ScorerBase):
    type: Literal["exact"]
    target: Any
    """The accepted answer, or a list of them."""
    ignore_case: bool = True
    strict: bool = False
    """Compare character for character: case, spaces and decoration all count."""


class Contains(ScorerBase):
    type: Literal["contains"]
    target: Any
    """The text to find, or a list of which one is enough."""
    ignore_case: bool = True


class Number(ScorerBase):
    type: Literal["number"]
    target: Any
    tolerance: float = Field(0, ge=0)
    """The largest absolute error that is still right."""
    decimal: Literal["comma", "point"] | None = None
    """The decimal mark, for targets and replies such as 2,375 and 1.200. Unset, it is the point."""


class Choice(ScorerBase):
    type: Literal["choice"]
    options: Any
    """The options' texts. They also answer to the letters A, B, C and so on."""
    target: Any
    """The right option's text, or its letter."""
    target_is: Literal["letter", "text", "index"] | None = None
    """How to read the target. An index counts from 0. Unset, it is text, or else a letter."""
    count_as: dict[Label, Label] = Field(default_factory=dict)
    """Options that count as another one, in the reply and in the target alike."""


class Math(ScorerBase):
    type: Literal["math"]
    target: Any
    """The answer in LaTeX or plain notation, or a list of accepted ones."""


class Json(ScorerBase):
    type: Literal["json"]
    target: Any
    """An object, whose fields are scored one by one. Null and lists are values."""
    ignore_case: bool = True


class F1(ScorerBase):
    type: Literal["f1"]
    target: Any
    """A reference, or a list of which the closest counts."""


class Recall(ScorerBase):
    type: Literal["recall"]
    target: Any
    """The things to name: a list of alias lists."""


class ToolCalls(ScorerBase):
    type: Literal["tool_calls"]
    target: Any
    """A list of {name, arguments}. An empty one means that no call is right."""
    ordered: bool = False
    """Whether the calls must come in the target's order."""


class Code(ScorerBase):
    type: Literal["code"]
    tests: str
    """A Python program that raises if the code is wrong. It sees the row and `{{ code }}`."""
    # It has a name of its own since, unlike other timeouts, it can change a score.
    seconds: float = Field(10.0, alias="timeout", gt=0, le=1e4)
    """The seconds that the program may compute or sleep, after which the answer is wrong."""
    memory_mb: int = Field(1024, ge=64, le=1 << 20)
    """The memory that its processes and files may take together."""
    concurrency: int | None = Field(None, gt=0, le=512)
    """The programs run at once. By default one a core, here or on Ray."""


class Bleu(ScorerBase):
    type: Literal["bleu"]
    target: Any
    """The reference translation, or a list of them."""
    tokenize: str | None = None
    """One of sacrebleu's tokenizers. Chinese needs `zh`."""


class Chrf(ScorerBase):
    type: Literal["chrf"]
    target: Any
    """The reference translation, or a list of them."""
    tokenize: str | None = None
    """Has no effect, since chrF counts characters. It lets `bleu` and `chrf` share settings."""


class Likelihood(ScorerBase):
    type: Literal["likelihood"]
    target: Any
    """The right continuation, or its index from 0."""
    target_is: Literal["text", "index"] | None = None
    """How to read the target, where continuations are numbers too."""
    normalize: Literal["characters"] | None = None
    """Divide each log-likelihood by its continuation's length, without the delimiter."""
    greedy: bool = False
    """Ask instead whether each of the target's tokens is the likeliest at its position."""

    def check(self) -> None:
        if self.extract:
            raise ValueError("likelihoods hold no text to extract from. Remove extract")
        if self.greedy and self.normalize:
            raise ValueError("give either greedy or normalize")


class Judge(ScorerBase):
    type: Literal["judge"]
    model: str | list[str]
    """provider/model, or a panel of them whose scores are averaged."""
    revision: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    """The judge's own parameters. It inherits none."""
    prompt: Any
    """A prompt that sees the row and `{{ reply }}`."""
    labels: dict[Label, float] | None = None
    """The verdicts allowed, each with its score."""
    not_attempted: Label | None = None
    """The label for a reply that declines to answer, for the metrics not_attempted and f_score."""
    scale: tuple[float, float] | None = None
    """The lowest and highest verdict, for a judge that gives a number."""
    against: str | None = None
    """A rival answer. The prompt sees the two as `a` and `b`, and is asked in both orders."""
    structured: bool | None = None
    """Hold the judge to a JSON schema. By default, where its provider is known to have them."""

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
    type: Literal["python"]
    function: Function
    """`file.py:name`, called with `(row, reply)`. From Python, also the callable itself."""
    range: tuple[float, float] | None = None
    """The lowest and highest score that it can give."""
    timeout: float | None = Field(None, gt=0, le=1e6)
    """The seconds that one call may take, after which its row fails. By default 300."""
    concurrency: int | None = Field(None, gt=0, le=512)
    """The calls made at once. By default 1, or 8 for an async callable, or one a CPU on Ray."""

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
