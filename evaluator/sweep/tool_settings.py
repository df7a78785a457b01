"""What a sweep file can say about a task's tools."""

from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Discriminator, Field, Tag

from evaluator.core.schema import Section
from evaluator.sweep.scorers import Function


class PythonTool(Section):
    """A tool that is run, after which the model goes on."""

    function: Function
    """`file.py:name`. Its name, docstring and annotations declare the tool."""
    timeout: float | None = Field(None, gt=0, le=1e6)
    """Seconds per call. By default 300."""
    concurrency: int = Field(8, gt=0, le=512)
    """Calls at once."""


class DeclaredTool(Section):
    """A tool that is not run. A call to it is the model's answer."""

    name: str
    """What the model calls it."""
    description: str = ""
    """What it does."""
    parameters: dict[str, Any] | None = None
    """A JSON Schema of its arguments."""


def _entry(given: Any) -> Any:
    if isinstance(given, str) or callable(given):
        return {"function": given}
    is_wrapped = isinstance(given, dict) and isinstance(given.get("function"), dict)
    return given["function"] if is_wrapped else given  # as OpenAI's API takes it


def _kind(given: Any) -> str:
    is_python = "function" in given if isinstance(given, dict) else isinstance(given, PythonTool)
    return "python" if is_python else "declared"


def _one_or_template(given: Any) -> Any:
    is_one = callable(given) or isinstance(given, dict)
    return [given] if is_one or (isinstance(given, str) and "{" not in given) else given


_Tool: TypeAlias = Annotated[
    Annotated[PythonTool, Tag("python")] | Annotated[DeclaredTool, Tag("declared")],
    Discriminator(_kind),
    BeforeValidator(_entry, json_schema_input_type=str | PythonTool | DeclaredTool),
]
Tools: TypeAlias = Annotated[
    Annotated[list[_Tool], Tag("list")] | Annotated[str, Tag("template")],
    Discriminator(lambda given: "template" if isinstance(given, str) else "list"),
    BeforeValidator(_one_or_template),
]
