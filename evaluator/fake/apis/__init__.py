"""The server's side of each API. It shares no code with the wires, which it is there to test."""

from collections.abc import Mapping

from evaluator.fake.apis.anthropic import Anthropic
from evaluator.fake.apis.base import Dialect
from evaluator.fake.apis.completions import Completions
from evaluator.fake.apis.gemini import Gemini
from evaluator.fake.apis.llama_cpp import NextToken, Tokenize, Vocabulary
from evaluator.fake.apis.openai import Chat, Responses
from evaluator.providers.settings import Api

DIALECTS: Mapping[Api, Dialect] = {
    "openai": Chat(),
    "responses": Responses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
}
_VOCABULARY = Vocabulary()
BASE_MODEL_ROUTES: Mapping[str, Dialect] = {
    each.route: each for each in (Completions(), Tokenize(_VOCABULARY), NextToken(_VOCABULARY))
}


def dialect_of(api: Api, route: str | None) -> Dialect:
    return BASE_MODEL_ROUTES[route] if route else DIALECTS[api]
