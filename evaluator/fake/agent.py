"""The default script: it echoes the prompt, or plays a small agent if it is offered tools."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from evaluator.fake.script import Answer, Request

_EMPTY: dict[str, Any] = {"boolean": True, "array": [], "null": None}


def play(request: Request, tool_turns: int = 1) -> str | Answer:
    """Call the tools in turn, `tool_turns` times, and then reply with the last result."""
    if not request.tools:
        return request.prompt
    since = list(takewhile(lambda message: message["role"] != "user", reversed(request.messages)))
    turns = sum("tool_calls" in message for message in since)
    if turns >= tool_turns:
        return since[0]["content"] if since else request.prompt
    tool = request.tools[turns % len(request.tools)]
    numbers = map(int, re.findall(r"-?[0-9]{1,18}", request.prompt))
    arguments = _example({**tool["parameters"], "type": "object"}, request.prompt, numbers)
    call = {"name": tool["name"], "arguments": arguments}
    return Answer(reasoning=f"I will call {tool['name']}.", tool_calls=[call])


def _example(schema: dict[str, Any], prompt: str, numbers: Iterator[int]) -> Any:
    """Make a value for a schema. Texts are the prompt, and numbers are the prompt's, in order."""
    if schema.get("enum"):
        return schema["enum"][0]
    if schema.get("anyOf"):
        return _example(schema["anyOf"][0], prompt, numbers)
    kind = schema.get("type") or "string"
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        known = schema.get("properties", {})
        required = schema.get("required", ())
        return {name: _example(known.get(name, {}), prompt, numbers) for name in required}
    return next(numbers, 1) if kind in ("integer", "number") else _EMPTY.get(kind, prompt)
