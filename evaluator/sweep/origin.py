"""Where a setting was written, so that any later complaint can name the file and the line."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evaluator.data.documents import Document, read_document
from evaluator.errors import InputError, unknown

_MOST_PROBLEMS_SHOWN = 5
S = TypeVar("S", bound=BaseModel)


@dataclass(frozen=True)
class Origin:
    """A place in a file, or in a sweep that was given from Python or the command line."""

    name: str
    folder: Path  # that relative paths start from
    document: Document | None = None
    path: tuple[str | int, ...] = ()

    @classmethod
    def of_file(cls, file: Path) -> tuple["Origin", Any]:
        document = read_document(file)
        return cls(str(file), file.parent, document), document.value

    def at(self, *parts: str | int) -> "Origin":
        return replace(self, path=(*self.path, *parts))

    def __str__(self) -> str:
        if self.document is None:
            return self.name
        return f"{self.name}:{self.document.line(self.path)}"

    def error(self, problem: str) -> InputError:
        return InputError(f"{self}: {problem}")

    def validate(self, section: type[S], value: Any) -> S:
        try:
            return section.model_validate(value)
        except ValidationError as invalid:
            problems = dict.fromkeys(self._explain(each, value) for each in invalid.errors())
            raise InputError("\n".join(list(problems)[:_MOST_PROBLEMS_SHOWN])) from None

    def _explain(self, problem: ErrorDetails, value: Any) -> str:
        path = _written_path(problem["loc"], value)
        context = problem.get("ctx", {})
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
        match problem["type"]:
            case "unknown_field":
                path, text = (*path, context["field"]), problem["msg"]
            case "missing":
                text = f'the field "{problem["loc"][-1]}" is missing. Add it.'
            case "union_tag_invalid":
                known = context["expected_tags"].replace("'", "").split(", ")
                text = unknown("type", context["tag"], known)
            case "union_tag_not_found":
                text = 'the field "type" is missing. Write, for example, {type: exact, target: x}.'
            case "literal_error":
                known = context["expected"].replace("'", "").replace(" or ", ", ").split(", ")
                text = unknown("value", str(problem["input"]), known)
            case "dict_type" | "model_type" | "model_attributes_type":
                text = 'should be a mapping: write each entry as "name: value".'
            case "bool_type" | "bool_parsing":
                text = "write true or false."
            case "list_type":
                text = 'should be a list: write [a, b], or start each entry\'s line with "- ".'
            case _:
                text = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
                text = text.rstrip(".") + "."
        return f"{self.at(*path)}: {field.lstrip('.') + ': ' if field else ''}{text}"


def _written_path(location: tuple[str | int, ...], value: Any) -> tuple[str | int, ...]:
    """Drop the parts of an error's location that name pydantic's unions, not the user's text."""
    path = []
    for part in location:
        in_list = isinstance(value, list) and isinstance(part, int) and part < len(value)
        if in_list or (isinstance(value, dict) and part in value):
            path.append(part)
            value = value[part]
    return tuple(path)
