"""The providers' batch APIs, without I/O: what to ask, and how to read the answers."""

from collections.abc import Mapping

from evaluator.providers.batches.anthropic import AnthropicBatches
from evaluator.providers.batches.base import BatchApi
from evaluator.providers.batches.gemini import GeminiBatches
from evaluator.providers.batches.openai import OpenAIBatches
from evaluator.providers.settings import Api

BATCH_APIS: Mapping[Api, type[BatchApi]] = {
    "openai": OpenAIBatches,
    "responses": OpenAIBatches,
    "anthropic": AnthropicBatches,
    "gemini": GeminiBatches,
}
