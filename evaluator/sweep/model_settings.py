"""What a sweep file can say about a model."""

import re
from typing import Annotated

from pydantic import Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from evaluator.core.request import FunctionConfig
from evaluator.core.schema import Section
from evaluator.providers.presets import PRESETS
from evaluator.providers.settings import Parameters
from evaluator.sweep.scorers import Function
from evaluator.sweep.service import Service

_OF_APPLICATIONS = ("concurrency", "timeout", "max_retries", "rpm", "cost_usd")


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


class PinnedCode(Section):
    """What a reader needs of a model's function to work out its keys, without loading it."""

    fingerprint: str
    arguments: list[str]


class Model(Section):
    """A model, recorded replies or an application. A bare `provider/model` is short for `model`."""

    model: str | None = None
    """`provider/model`, split at the first slash."""
    name: str | None = None
    """What reports call it."""
    revision: Annotated[str, WithJsonSchema({"type": ["string", "number"]})] | None = None
    """Text that tells apart the weights behind one name. A new one means new calls."""
    params: Parameters = Field(default_factory=lambda: Parameters.model_validate({}))
    """This model's parameters."""
    recorded: str | None = None
    """A template for replies that are already in the data. No call is made."""
    function: Function = None
    """An application, as `file.py:name`: a function from the prompt's text to the reply."""
    http: Service | None = None
    """An application, as an HTTP service."""
    concurrency: int | None = Field(None, gt=0)
    """An application's calls at once. By default 8, or 1 for a synchronous function."""
    timeout: float | None = Field(None, gt=0)
    """An application's seconds per call. By default 300."""
    max_retries: int | None = Field(None, ge=0)
    """An application's retries of a failed call. By default 2."""
    rpm: float | None = Field(None, gt=0)
    """An application's most calls a minute."""
    cost_usd: float | None = Field(None, ge=0)
    """An application's cost per call."""
    code: SkipJsonSchema[PinnedCode | None] = None
    """Filled in by the run."""
    step: int | float | None = None
    """Its training step. Models that have one are drawn as a curve."""

    def check(self) -> None:
        kinds = [self.model, self.recorded, self.function, self.http]
        if sum(kind is not None for kind in kinds) != 1:
            raise ValueError(
                "give either model or recorded, or for an application function or http"
            )
        if self.model is None and not self.name:
            kind = "an application" if self.is_application else "a recorded model"
            raise ValueError(f"{kind} needs a name")
        if self.is_application and self.params.model_dump(exclude_none=True):
            raise ValueError("an application takes no params. Put them in its code or its body")
        if self.is_application and self.name == FunctionConfig.lane:
            raise ValueError(f'"{self.name}" stands for scorers and tools. Choose another name')
        for name in () if self.is_application else _OF_APPLICATIONS:
            if getattr(self, name) is not None:
                section = "prices" if name == "cost_usd" else "providers"
                raise ValueError(f"{name} is for a function or http. For a model, see `{section}`")
        if self.model is not None:
            check_model_name(self.model)

    @property
    def is_application(self) -> bool:
        return self.function is not None or self.http is not None

    @property
    def label(self) -> str:
        return self.name or self.model or ""
