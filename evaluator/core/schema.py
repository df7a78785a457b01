"""The base of every section of a sweep file."""

from collections.abc import Callable, Iterator
from typing import Any, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    WrapSerializer,
    model_validator,
)
from pydantic_core import PydanticCustomError

from evaluator.core.errors import unknown

STORED = "stored"
"""The pydantic context of a sweep that is written to a run folder, or read from one."""


def stored_as(stand_in: Callable[[Any], Any]) -> WrapSerializer:
    """Mark a field whose value a run folder holds as `stand_in(value)`."""
    return WrapSerializer(
        lambda value, dump, info: dump(stand_in(value) if info.context == STORED else value)
    )


def text_means(field: str, section: Any) -> BeforeValidator:
    """Let a section be written as just the text of its main field."""
    return BeforeValidator(
        lambda given: {field: given} if isinstance(given, str) else given,
        json_schema_input_type=str | section,
    )


def listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


class Section(BaseModel):
    """Its fields give the shape. Any further rule goes into `check`, which stored sweeps skip.

    So a rule can become stricter, and an old folder still opens.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,
    )

    def check(self) -> None:
        """Raise ValueError, with the fix, if the user has broken a rule."""

    @model_validator(mode="after")
    def _checked(self, info: ValidationInfo) -> Self:
        if info.context != STORED:
            self.check()
        return self

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_fields(cls, given: Any) -> Any:
        # Only here are the section's own fields at hand, for a suggestion.
        if isinstance(given, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for name in given:
                if name not in known:
                    problem = unknown("field", str(name), known) + cls._where_it_belongs(name)
                    details = {"field": name, "problem": problem}
                    raise PydanticCustomError("unknown_field", "{problem}", details)
        return given

    @classmethod
    def _where_it_belongs(cls, name: str) -> str:
        """Name the inner sections that have this field, such as `params` for `temperature`."""
        homes = [
            f"`{field.alias or own}`"
            for own, field in cls.model_fields.items()
            if any(name in section.model_fields for section in _sections(field.annotation))
        ]
        return f' "{name}" belongs under {" or ".join(homes)}.' if homes else ""


def _sections(annotation: Any) -> Iterator[type[Section]]:
    """The sections that a field can hold, alone or in a list or a mapping."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections(inner)
