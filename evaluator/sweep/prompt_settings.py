"""What a sweep file can say about a prompt."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Discriminator, Tag

from evaluator.core.schema import Section, listed, text_means

_KINDS = ("text", "image", "file", "audio")


class Part(Section):
    """A piece of a message. A medium is a path, a data URL, a column of them, or a list."""

    text: str | None = None
    image: str | None = None
    file: str | None = None
    """A PDF, or a medium of any kind."""
    audio: str | None = None
    optional: bool = False
    """Whether a row may leave this medium empty."""

    def check(self) -> None:
        if sum(getattr(self, name) is not None for name in _KINDS) != 1:
            raise ValueError(f"give each part exactly one of {', '.join(_KINDS)}")

    @property
    def kind(self) -> str:
        return next(name for name in _KINDS if getattr(self, name) is not None)

    @property
    def source(self) -> str:
        return str(getattr(self, self.kind))


class MessageTemplate(Section):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[
        Annotated[str, Tag("one text")]
        | Annotated[list[Annotated[Part, text_means("text", Part)]], Tag("parts")],
        Discriminator(lambda given: "parts" if isinstance(given, list | tuple) else "one text"),
    ]
    """A template, or a list of parts such as `[{image: "{{ file }}"}, {text: "{{ q }}"}]`."""

    def check(self) -> None:
        if self.content == []:
            raise ValueError("its content has no part. Add one, such as {text: ...}")


Turn: TypeAlias = Annotated[
    Annotated[MessageTemplate, Tag("message")] | Annotated[str, Tag("column")],
    Discriminator(lambda given: "column" if isinstance(given, str) else "message"),
]


class Prompt(Section):
    messages: (
        Annotated[list[Turn], BeforeValidator(listed, json_schema_input_type=str | list[Turn])]
        | None
    ) = None
    """Chat messages. A bare `{{ column }}` stands for the list of messages that it holds."""
    steps: list["PromptOrText"] | None = None
    """Prompts asked in turn. Each sees the reply to the one before as `{{ reply }}`."""
    turns: list[Turn] | None = None
    """A conversation. A text is a user's turn, which the model answers, seeing all before it."""
    file: str | None = None
    """A text file with the template, or a YAML file with `messages` or `steps`."""
    builtin: str | None = None
    """One of the prompts that `evaluator list` shows."""
    text: str | None = None
    """One user message."""
    example_reply: str | None = None
    """Puts the task's examples before the last message, as chat turns with this answer."""

    def check(self) -> None:
        forms = [name for name in Prompt.model_fields if name != "example_reply"]
        if sum(bool(getattr(self, name)) for name in forms) != 1:
            others = ", ".join(name for name in forms if name != "text")
            raise ValueError(f"give the prompt's text, or one of {others}")

    @property
    def form(self) -> str:
        """The field that it is written in, which names its solver."""
        return next(name for name, value in self if value and name != "example_reply")


PromptOrText: TypeAlias = Annotated[Prompt, text_means("text", Prompt)]
