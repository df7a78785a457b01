"""What a sweep file can say about a model."""

import re
from typing import Annotated

from pydantic import Field, WithJsonSchema

from evaluator.core.schema import Section
from evaluator.providers.presets import PRESETS
from evaluator.providers.settings import Parameters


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
    step: int | float | None = None
    """Its place in training. Models that have one are drawn as a curve."""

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
