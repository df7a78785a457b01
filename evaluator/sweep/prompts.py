"""Prompts: reading their files, and rendering them into messages for a row."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evaluator.core import jsonio
from evaluator.core.calls import Message
from evaluator.core.errors import InputError, unknown
from evaluator.core.rows import Row
from evaluator.core.templates import Template, TemplateError, template
from evaluator.data.text import read_text
from evaluator.sweep.builtins import prompt_files
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.settings import MessageTemplate, Prompt

_ROLES = ("system", "developer", "user", "assistant")


def inline(prompt: Prompt, origin: SourceLocation, reading: tuple[Path, ...] = ()) -> Prompt:
    """The same prompt with every file read in: only `messages`, or `steps` of `messages`."""
    if prompt.steps:
        steps = [
            inline(step, origin.at("steps", n), reading) for n, step in enumerate(prompt.steps)
        ]
        return Prompt(steps=[inner for step in steps for inner in step.steps or [step]])
    if prompt.file or prompt.builtin:
        read = _read(_find(prompt, origin), origin, reading)
        example_reply = prompt.example_reply or read.example_reply
        return read if read.steps else read.model_copy(update={"example_reply": example_reply})
    messages = prompt.messages or [MessageTemplate(role="user", content=prompt.text or "")]
    return Prompt(messages=messages, example_reply=prompt.example_reply)


def _find(prompt: Prompt, origin: SourceLocation) -> Path:
    if prompt.file:
        return origin.folder / prompt.file
    files = prompt_files()
    if prompt.builtin not in files:
        raise origin.error(unknown("built-in prompt", str(prompt.builtin), files))
    return files[prompt.builtin]


def _read(file: Path, origin: SourceLocation, reading: tuple[Path, ...]) -> Prompt:
    if file.resolve() in reading:
        raise origin.error(f"the prompt file {file} includes itself. Remove that step.")
    try:
        if file.suffix.lower() in (".yaml", ".yml", ".json"):
            inside, value = SourceLocation.of_file(file)
            value = {"messages": value} if isinstance(value, list) else value
            return inline(inside.validate(Prompt, value), inside, (*reading, file.resolve()))
        # Editors end a file with a newline that its author did not mean to send.
        text = read_text(file).removesuffix("\n")
    except InputError as error:
        raise origin.error(str(error)) from None
    if not text.strip():
        raise origin.error(f"the prompt file {file} is empty. Write the prompt into it.")
    return inline(Prompt(text=text), origin)


class Step:
    """The templates of one call."""

    def __init__(self, prompt: Prompt) -> None:
        self._turns: list[tuple[str | None, Template]] = [
            (None, template(turn)) if isinstance(turn, str) else (turn.role, template(turn.content))
            for turn in prompt.messages or []
        ]
        self._example_reply = template(prompt.example_reply) if prompt.example_reply else None

    @property
    def names(self) -> set[str]:
        return {name for _, content in self._turns for name in content.names}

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

    def _example_turns(self, reply: Template, names: Mapping[str, Any]) -> list[Message]:
        if "examples" not in names:
            raise TemplateError("has an example_reply, but its task has no examples. Add them.")
        turns: list[Message] = []
        for example in names["examples"]:
            turns.append({"role": "user", "content": self._turns[-1][1].render(example, names)})
            turns.append({"role": "assistant", "content": reply.render(example, names)})
        return turns


def steps_of(prompt: Prompt) -> list[Step]:
    return [Step(step) for step in prompt.steps or [prompt]]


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
