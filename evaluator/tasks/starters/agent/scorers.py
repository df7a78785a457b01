"""Reads what the agent did. It is not in tools.py, since an edit there runs the tools again."""

from typing import Any


def checked_price(row: dict[str, Any], reply: str, transcript: list[dict[str, Any]]) -> bool:
    calls = [call for message in transcript for call in message.get("tool_calls", [])]
    return any(call["name"] == "price_of" for call in calls)
