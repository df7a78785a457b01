"""What a sweep file can say about scorers. Text fields are templates over the row."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from evaluator.schema import Section


class Extract(Section):
    """The part of a reply that holds the answer."""

    json_field: str | None = Field(None, alias="json")
    """A field of the JSON object in the reply. Dots reach into nested objects."""
    regex: str | None = None
    """A pattern. Its last match counts: the first group, or all of it if it has none."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.json_field is None) == (self.regex is None):
            raise ValueError("give either json or regex")
        return self


class ScorerBase(Section):
    extract: Extract | None = None
    aggregate: Literal["mean", "all"] = "mean"
    """With `all`, a cluster is right only if all its rows are."""


class Exact(ScorerBase):
    type: Literal["exact"]
    target: Any
    """The accepted answer, or a list of them."""
    ignore_case: bool = True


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


class Choice(ScorerBase):
    type: Literal["choice"]
    options: Any
    """The options' texts. They also answer to the letters A, B, C and so on."""
    target: Any
    """The right option's text."""


class F1(ScorerBase):
    type: Literal["f1"]
    target: Any
    """A reference, or a list of which the closest counts."""


class Recall(ScorerBase):
    type: Literal["recall"]
    target: Any
    """The things to name: a list of alias lists."""


class Judge(ScorerBase):
    type: Literal["judge"]
    model: str | list[str]
    """provider/model, or a panel of them whose scores are averaged."""
    revision: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    """The judge's own parameters. It inherits none."""
    prompt: Any
    """A prompt that sees the row and `{{ reply }}`."""
    labels: dict[str, float] | None = None
    """The verdicts allowed, each with its score."""
    scale: tuple[float, float] | None = None
    """The lowest and highest verdict, for a judge that gives a number."""
    against: str | None = None
    """A rival answer. The prompt sees the two as `a` and `b`, and is asked in both orders."""
    structured: bool | None = None
    """Hold the judge to a JSON schema. By default, where its provider is known to have them."""


class Python(ScorerBase):
    type: Literal["python"]
    function: Any
    """`file.py:name`, called with `(row, reply)`. From Python, also the callable itself."""
    range: tuple[float, float] | None = None
    """The lowest and highest score that it can give."""


ScorerSettings: TypeAlias = Annotated[
    Exact | Contains | Number | Choice | F1 | Recall | Judge | Python, Field(discriminator="type")
]
