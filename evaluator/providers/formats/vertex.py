"""Anthropic Messages on Vertex, which takes the model in the path and the version in the body."""

from urllib.parse import quote

from evaluator.core.calls import Params
from evaluator.providers.formats.anthropic import Anthropic


class VertexAnthropic(Anthropic):
    def put_parameters(self, model: str, params: Params) -> str:
        super().put_parameters(model, params)
        del self.fields["model"]
        self.fields["anthropic_version"] = "vertex-2023-10-16"  # the later refuses temperature
        method = "streamRawPredict" if self.streams else "rawPredict"
        return f"/models/{quote(model, safe='@')}:{method}"
