"""Renders the messages of one call for a row."""

from collections.abc import Iterator, Mapping
from typing import Any

from evaluator.core.messages import Message
from evaluator.core.rows import Row, as_list
from evaluator.core.templates import MissingName, Template, TemplateError, template
from evaluator.sweep.prompt_settings import Part, Prompt
from evaluator.trial.content import MediumError, MediumPart, message_of
from evaluator.trial.recorded_chat import read_conversation

STAND_IN = "(the reply)"  # for checking and sizing a prompt whose reply is not made yet


class _Parts:
    """The templates of a message whose content is a list of parts."""

    def __init__(self, parts: list[Part]) -> None:
        self._parts = [(part, template(part.source)) for part in parts]
        self.templates = [each for _, each in self._parts]
        if any("reply" in each.names for part, each in self._parts if part.kind != "text"):
            raise TemplateError("takes a medium from `reply`, which is text. Put it in `text`.")

    def render(
        self, row: Row, names: Mapping[str, Any], *, is_example: bool = False, texts: bool = True
    ) -> Iterator[str | MediumPart]:
        for part, each in self._parts:
            if part.kind != "text":
                of_example = is_example or "examples" in each.names
                for value in _media_values(part, each.value(row, names)):
                    yield MediumPart(part.kind, value, of_example)
            elif texts:
                yield each.render(row, names)


class ChatTemplate:
    """The templates of one call."""

    def __init__(self, prompt: Prompt) -> None:
        # A turn without a role is a column that holds messages.
        self._turns: list[tuple[str, Template | _Parts]] = [
            ("", template(turn)) if isinstance(turn, str) else (turn.role, _content(turn.content))
            for turn in prompt.messages or []
        ]
        self._example_reply = template(prompt.example_reply) if prompt.example_reply else None
        self.templates = [
            each
            for _, content in self._turns
            for each in (content.templates if isinstance(content, _Parts) else [content])
        ]
        self.names = {name for content in self.templates for name in content.names}

    def render(self, row: Row, names: Mapping[str, Any]) -> list[Message]:
        messages: list[Message] = []
        for role, content in self._turns:
            if isinstance(content, _Parts):
                messages.append(message_of(role, content.render(row, names), names))
            elif role:
                messages.append({"role": role, "content": content.render(row, names)})
            else:
                messages += read_conversation(content.value(row, names), names)
        if self._example_reply is not None:
            messages[-1:-1] = self._example_turns(self._example_reply, names)
        return messages

    def forecast(self, row: Row, names: Mapping[str, Any]) -> list[Message]:
        """Render it before `reply` exists. Only a real reply shows whether it can be cut up."""
        try:
            return self.render(row, {**names, "reply": STAND_IN})
        except TemplateError as error:
            if isinstance(error, MissingName | MediumError) or "reply" not in self.names:
                raise
        # Its media are known all the same, and must be found before the run starts.
        return [
            message_of(role, content.render(row, names, texts=False), names)
            for role, content in self._turns
            if isinstance(content, _Parts)
        ]

    def _example_turns(self, reply: Template, names: Mapping[str, Any]) -> list[Message]:
        if "examples" not in names:
            raise TemplateError("has an example_reply, but its task has no examples. Add them.")
        turns: list[Message] = []
        question = self._turns[-1][1]
        for example in names["examples"]:
            if isinstance(question, _Parts):
                parts = question.render(example, names, is_example=True)
                turns.append(message_of("user", parts, names))
            else:
                turns.append({"role": "user", "content": question.render(example, names)})
            turns.append({"role": "assistant", "content": reply.render(example, names)})
        return turns


def _content(content: str | list[Part]) -> Template | _Parts:
    return template(content) if isinstance(content, str) else _Parts(content)


def _media_values(part: Part, value: Any) -> list[Any]:
    """A list gives a medium for each entry that is filled in. An empty list gives none."""
    values = as_list(value)
    given = [each.strip() if isinstance(each, str) else each for each in values or [value]]
    filled = [] if values == [] else [each for each in given if each not in (None, "")]
    if not filled and values != [] and not part.optional:
        raise MediumError(
            f"has nothing for its {part.kind}, since {part.source.strip()} is empty. Fill it in, "
            "or add `optional: true` to that part if some rows have none."
        )
    return filled
