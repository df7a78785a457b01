"""Reads declarations of tools, and lists of calls, from a row or a sweep."""

import re
from typing import Any

from evaluator.core import jsonio
from evaluator.core.messages import Tool, ToolCall
from evaluator.core.rows import as_list
from evaluator.core.templates import TemplateError
from evaluator.core.wording import shown

_LONGEST_NAME = 64


def sent_name(name: str) -> str:
    """Spell a tool's name as every API takes it. Benchmarks have names such as math.factorial."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME]


def read_tools(value: Any) -> list[Tool]:
    """Read declarations, ours or in the form of OpenAI's or Anthropic's API."""
    tools: dict[str, Tool] = {}
    for each in _entries(value, "tools", "{name, description, parameters}"):
        parameters = jsonio.parsed(each.get("parameters") or each.get("input_schema") or {})
        if not isinstance(parameters, dict) or parameters.get("type", "object") != "object":
            raise TemplateError(
                f'has the tool "{each["name"]}", whose parameters are no JSON Schema of an object. '
                'Give them "type": "object", and "properties".'
            )
        name, schema = each["name"], {"type": "object", "properties": {}} | parameters
        if sent_name(name) in tools:
            raise TemplateError(f'has two tools that are sent as "{sent_name(name)}". Rename one.')
        description = str(each.get("description") or "")
        tools[sent_name(name)] = {"name": name, "description": description, "parameters": schema}
    return list(tools.values())


def read_calls(value: Any) -> list[ToolCall]:
    return [
        {"id": "", "name": each["name"], "arguments": jsonio.parsed(each.get("arguments") or {})}
        for each in _entries(value, "calls", "{name, arguments}")
    ]


def _entries(value: Any, what: str, shape: str) -> list[dict[str, Any]]:
    """Take a list, one entry alone, or either as text in a table's cell. Empty means none."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return []
    listed = as_list(value)
    entries = [jsonio.parsed(each) for each in ([value] if listed is None else listed)]
    entries = [each.get("function", each) if isinstance(each, dict) else each for each in entries]
    for each in entries:
        if not (isinstance(each, dict) and isinstance(each.get("name"), str) and each["name"]):
            raise TemplateError(
                f"needs a list of {what}, each as {shape}, but finds {shown(str(each))}."
            )
    return entries
