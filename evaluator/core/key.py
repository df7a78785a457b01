"""The key of a call: 128 bits that depend on what is asked of whom, and on nothing else.

A key is the exclusive or of two hashes, one of the messages and one of all the rest. So an item's
messages are hashed once for all models, parameters and repeats, and a cell's keys are one array
operation. Stored runs depend on every byte hashed here.
"""

import json
import zlib
from hashlib import blake2b
from typing import Any

from evaluator.core import jsonio
from evaluator.core.calls import Params
from evaluator.core.messages import Message

KEY_BYTES = 16


def hash_messages(messages: list[Message]) -> int:
    pairs = [(message["role"], message["content"]) for message in messages if len(message) == 2]
    if len(pairs) == len(messages):
        return _hash(jsonio.dumps(pairs), b"messages/1")
    return _hash(jsonio.dumps(list(map(_keyed, messages)), sort_keys=True), b"messages/2")


def _keyed(message: Message) -> dict[str, Any]:
    """A medium counts by its bytes and its position, and not by where it is kept."""
    media = [(each["kind"], each["digest"], each["at"]) for each in message.get("media", ())]
    return {**message, "media": media}


def hash_context(
    model: str, revision: str | None, params: Params, repeat: int = 0, attempt: int = 0
) -> int:
    """`model` is provider/model. `attempt` rises only when a judge is asked again."""
    context = [model, revision, _normalised(params), repeat, attempt]
    # Not through orjson, whose spelling of very small and large numbers varies by release.
    return _hash(json.dumps(context, sort_keys=True, separators=(",", ":")).encode(), b"context/1")


def hash_value(*parts: Any) -> int:
    """A hash of any JSON values, whatever the order of their keys."""
    return _hash(jsonio.dumps(parts, sort_keys=True), b"value/1")


def model_code(model: str, revision: str | None) -> int:
    """A short hash for the log's index, so that totals per model need no pass over the log."""
    return zlib.crc32(f"{model}@{revision or ''}".encode(errors="backslashreplace"))


def fingerprint(*parts: Any) -> str:
    return to_hex(hash_value(*parts))


def to_hex(key: int) -> str:
    return key.to_bytes(KEY_BYTES).hex()


def _hash(data: bytes, purpose: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=KEY_BYTES, person=purpose).digest())


def _normalised(value: Any) -> Any:
    """`temperature: 0` and `temperature: 0.0` are the same request."""
    if isinstance(value, dict):
        return {name: _normalised(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_normalised(inner) for inner in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value
