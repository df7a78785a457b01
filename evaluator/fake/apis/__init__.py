"""The server's side of each API. It shares no code with the wires, which it is there to test."""

from collections.abc import Mapping

from evaluator.fake.apis.anthropic import Anthropic
from evaluator.fake.apis.base import Dialect
from evaluator.fake.apis.gemini import Gemini
from evaluator.fake.apis.openai import Chat, Responses
from evaluator.providers.settings import Api

DIALECTS: Mapping[Api, Dialect] = {
    "openai": Chat(),
    "responses": Responses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
}
