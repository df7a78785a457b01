"""What a sweep file can say about a prompt."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Discriminator, Tag

from evaluator.core.schema import Section, listed, text_means

_KINDS = ("text", "image", "file", "audio")
_BESIDE_A_FORM = ("example_reply", "continuations", "delimiter")


class Part(Section):
    """A piece of a message. A medium is a path, a data URL, a column of media, or a list."""

    text: str | None = None
    """A text."""
    image: str | None = None
    """An image."""
    file: str | None = None
    """A PDF, or a medium of any kind."""
    audio: str | None = None
    """A sound."""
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
    """One chat message."""

    role: Literal["system", "developer", "user", "assistant"]
    """`system`, `developer`, `user` or `assistant`."""
    content: Annotated[
        Annotated[str, Tag("one text")]
        | Annotated[list[Annotated[Part, text_means("text", Part)]], Tag("parts")],
        Discriminator(lambda given: "parts" if isinstance(given, list | tuple) else "one text"),
    ]
    """A template, or a list of parts."""

    def check(self) -> None:
        if self.content == []:
            raise ValueError("its content has no part. Add one, such as {text: ...}")


Turn: TypeAlias = Annotated[
    Annotated[MessageTemplate, Tag("message")] | Annotated[str, Tag("column")],
    Discriminator(lambda given: "column" if isinstance(given, str) else "message"),
]


class Prompt(Section):
    """What the model is asked, in one of these forms. A bare template is short for `text`."""

    messages: (
        Annotated[list[Turn], BeforeValidator(listed, json_schema_input_type=str | list[Turn])]
        | None
    ) = None
    """Chat messages. A bare `{{ column }}` stands for the messages that it holds."""
    steps: list["PromptOrText"] | None = None
    """Prompts asked in turn. Each sees the last reply as `{{ reply }}`; the final one is scored."""
    turns: list[Turn] | None = None
    """A conversation: the model answers each text, seeing the earlier turns and replies."""
    completion: str | None = None
    """A text for a base model to continue, with no chat template."""
    context: str | list[str] | None = None
    """The text before each of `continuations`, or several texts before one continuation."""
    continuations: str | list[str] | None = None
    """The texts whose log-likelihoods are wanted: a list, or a template that gives one."""
    delimiter: str | None = None
    """Goes before each continuation, and before an example's answer. By default a space."""
    file: str | None = None
    """A text file with the template, or a YAML file with `messages`, `steps` or `turns`."""
    builtin: str | None = None
    """One of the prompts that `evaluator list` shows."""
    text: str | None = None
    """One user message."""
    example_reply: str | None = None
    """An example's answer. It adds the task's examples as chat turns, or as paragraphs."""

    def check(self) -> None:
        if (self.context is None) != (self.continuations is None):
            raise ValueError("give context and continuations together")
        if self.delimiter is not None and self.context is None and not self.completion:
            raise ValueError("delimiter is for a prompt with a context or a completion")
        if len(self._forms()) != 1:
            forms = [name for name in Prompt.model_fields if name not in _BESIDE_A_FORM]
            others = ", ".join(name for name in forms if name != "text")
            raise ValueError(f"give the prompt's text, or one of {others}")

    @property
    def form(self) -> str:
        """The field that it is written in, which names its solver."""
        return self._forms()[0]

    @property
    def gap(self) -> str:
        """The delimiter, or its default."""
        return " " if self.delimiter is None else self.delimiter

    def _forms(self) -> list[str]:
        given = [name for name, value in self if value or (name, value) == ("context", "")]
        return [name for name in given if name not in _BESIDE_A_FORM]


PromptOrText: TypeAlias = Annotated[Prompt, text_means("text", Prompt)]
