"""Where a setting was written, so that any later error can name the file and the line."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evaluator.core.errors import InputError, unknown
from evaluator.data.documents import Document, read_document

_MAX_PROBLEMS_SHOWN = 5
S = TypeVar("S", bound=BaseModel)


@dataclass(frozen=True)
class SourceLocation:
    """Where a setting is in a file, or in a sweep given from Python or the command line."""

    name: str
    folder: Path  # that relative paths start from
    document: Document | None = None
    path: tuple[str | int, ...] = ()
    task_entries: tuple[int, ...] = ()  # each task's entry in the file, where a suite is one entry
    model_entries: tuple[int | None, ...] = ()  # likewise under --model; None if the file lacks it

    @classmethod
    def of_file(cls, file: Path) -> tuple["SourceLocation", Any]:
        document = read_document(file)
        return cls(str(file), file.parent, document), document.value

    def at(self, *parts: str | int) -> "SourceLocation":
        return replace(self, path=(*self.path, *parts))

    def __str__(self) -> str:
        path = self.path
        match path:
            case ("tasks", int(number), *inner) if self.task_entries:
                path = ("tasks", self.task_entries[number], *inner)
            case ("models", int(number), *inner) if self.model_entries:
                if (entry := self.model_entries[number]) is None:
                    return "--model"
                path = ("models", entry, *inner)
        return self.name if self.document is None else f"{self.name}:{self.document.line(path)}"

    def error(self, problem: str) -> InputError:
        return InputError(f"{self}: {problem}")

    def validate(self, section: type[S], value: Any, context: str | None = None) -> S:
        try:
            checked = section.model_validate(value, context=context)
        except ValidationError as invalid:
            problems = dict.fromkeys(self._explain(each, value) for each in invalid.errors())
            raise InputError("\n".join(list(problems)[:_MAX_PROBLEMS_SHOWN])) from None
        self._check_spellings(value, checked)
        return checked

    def _check_spellings(self, given: Any, checked: Any) -> None:
        """Refuse a number that a text field took in another spelling, as 1.10 becomes "1.1"."""
        if self.document is None or given is checked:
            return
        if isinstance(checked, BaseModel):
            fields = type(checked).model_fields
            checked = {each.alias or name: getattr(checked, name) for name, each in fields.items()}
        if isinstance(given, dict) and isinstance(checked, dict):
            for name in given:
                self.at(name)._check_spellings(given[name], checked.get(name))
        elif isinstance(checked, list):
            for index, part in enumerate(checked):
                if isinstance(given, list):
                    self.at(index)._check_spellings(given[index], part)
                else:  # one value that stands for a list of one
                    self._check_spellings(given, part)
        elif type(given) in (int, float) and isinstance(checked, str):
            typed = self.document.spelling(self.path)
            if typed not in (None, checked):
                raise self.error(
                    f"{_field_name(self.path)}: {typed} is read as the number {checked}. Put it in "
                    f'quotes: "{checked}" keeps any stored replies, and "{typed}" is a new value.'
                )

    def _explain(self, problem: ErrorDetails, value: Any) -> str:
        path = _written_path(problem["loc"], value)
        context = problem.get("ctx", {})
        field = _field_name(path)
        match problem["type"]:
            case "unknown_field":
                path, text = (*path, context["field"]), problem["msg"]
            case "missing":
                text = f'the field "{problem["loc"][-1]}" is missing. Add it.'
            case _ if path and problem["input"] is None:
                text = "has no value. Write one, or remove the field."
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
        return f"{self.at(*path)}: {field + ': ' if field else ''}{text}"


def _field_name(path: tuple[str | int, ...]) -> str:
    parts = [f"[{part}]" if isinstance(part, int) else f".{part}" for part in path]
    return "".join(parts).lstrip(".")


def _written_path(location: tuple[str | int, ...], value: Any) -> tuple[str | int, ...]:
    """Drop the parts of an error's location that name pydantic's unions, not the user's text."""
    path = []
    for part in location:
        in_list = isinstance(value, list) and isinstance(part, int) and part < len(value)
        if in_list or (isinstance(value, dict) and part in value):
            path.append(part)
            value = value[part]
    return tuple(path)
