"""Renders the messages of one call for a row."""

from collections.abc import Mapping
from typing import Any

from evaluator.core import jsonio
from evaluator.core.messages import Message
from evaluator.core.rows import Row
from evaluator.core.templates import MissingName, Template, TemplateError, template
from evaluator.sweep.prompt_settings import Prompt

STAND_IN = "(the reply)"  # for checking and sizing a prompt whose reply is not made yet
_ROLES = ("system", "developer", "user", "assistant")


class ChatTemplate:
    """The templates of one call."""

    def __init__(self, prompt: Prompt) -> None:
        self._turns: list[tuple[str | None, Template]] = [
            (None, template(turn)) if isinstance(turn, str) else (turn.role, template(turn.content))
            for turn in prompt.messages or []
        ]
        self._example_reply = template(prompt.example_reply) if prompt.example_reply else None
        self.templates = [content for _, content in self._turns]
        self.names = {name for content in self.templates for name in content.names}

    def render(self, row: Row, names: Mapping[str, Any]) -> list[Message]:
        messages: list[Message] = []
        for role, content in self._turns:
            if role is None:
                messages += _chat(content.value(row, names))
            else:
                messages.append({"role": role, "content": content.render(row, names)})
        if self._example_reply is not None:
            messages[-1:-1] = self._example_turns(self._example_reply, names)
        return messages

    def forecast(self, row: Row, names: Mapping[str, Any]) -> list[Message]:
        """Render it before `reply` exists. Only a real reply shows whether it can be cut up."""
        try:
            return self.render(row, {**names, "reply": STAND_IN})
        except TemplateError as error:
            if isinstance(error, MissingName) or "reply" not in self.names:
                raise
            return []

    def _example_turns(self, reply: Template, names: Mapping[str, Any]) -> list[Message]:
        if "examples" not in names:
            raise TemplateError("has an example_reply, but its task has no examples. Add them.")
        turns: list[Message] = []
        for example in names["examples"]:
            turns.append({"role": "user", "content": self._turns[-1][1].render(example, names)})
            turns.append({"role": "assistant", "content": reply.render(example, names)})
        return turns


def _chat(value: Any) -> list[Message]:
    """The messages that a row holds, as a list or as JSON text in a table's cell."""
    try:
        turns = jsonio.loads(value) if isinstance(value, str) else value
        messages: list[Message] = [{"role": t["role"], "content": t["content"]} for t in turns]
    except (ValueError, TypeError, KeyError):
        messages = []
    if not messages or not all(
        message["role"] in _ROLES and isinstance(message["content"], str) for message in messages
    ):
        raise TemplateError(
            f"needs a list of messages, each with a role ({', '.join(_ROLES)}) and text as its "
            f"content, but got {str(value)[:60]!r}."
        )
    return messages
