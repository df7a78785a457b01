"""Python functions as tools: their declarations, their arguments, and their results as text."""

import inspect
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from evaluator.core.calls import Reply
from evaluator.core.errors import InputError, one_line
from evaluator.core.request import Role
from evaluator.usercode.functions import function_name

ROW = "row"  # the parameter that gets the item, and that the model is not told of
FAILED = {"is_error": True}  # the `value` of a result that is an error
_LONGEST_RESULT = 1_000_000  # characters


class ToolFacts(NamedTuple):
    """What a function says of itself as a tool."""

    name: str
    description: str
    parameters: dict[str, Any]
    takes_row: bool


class BadArguments(ValueError):
    """The model's arguments do not fit the tool's annotations."""


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def tool_facts(function: Callable[..., Any]) -> ToolFacts:
    """Raises InputError if the function's annotations give no JSON Schema."""
    try:
        model = _model_of(function)
        schema = model.model_json_schema(schema_generator=_WithoutTitles)
    except (PydanticUserError, NameError, TypeError, ValueError) as error:
        reason = one_line(error).partition(". Set ")[0].partition(" For further")[0]
        raise InputError(
            f"the annotations of the tool {function_name(function)} give no JSON Schema: {reason}. "
            "Annotate each parameter with a type that JSON can hold, as in `city: str`."
        ) from None
    del schema["title"]
    takes_row = ROW in inspect.signature(function).parameters
    name = getattr(function, "__name__", "")
    return ToolFacts(name, inspect.getdoc(function) or "", schema, takes_row)


@lru_cache(256)
def _model_of(function: Callable[..., Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for name, each in inspect.signature(function, eval_str=True).parameters.items():
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise TypeError(f'"{each}" cannot be passed by a name of its own')
        if name != ROW:
            if each.annotation is each.empty:
                raise TypeError(f'"{name}" has no annotation')
            default = ... if each.default is each.empty else each.default
            # Under an alias, since pydantic keeps names such as `json` and `_id` for itself.
            fields[f"p{len(fields)}"] = (Annotated[each.annotation, Field(alias=name)], default)
    return create_model("arguments", __config__=ConfigDict(extra="forbid"), **fields)


def _converted(function: Callable[..., Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """Check the model's arguments, and give each its annotated type."""
    model = _model_of(function)
    try:
        checked = model.model_validate(keywords["arguments"])
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        raise BadArguments("; ".join(problems)) from None
    given = {str(model.model_fields[name].alias): value for name, value in checked}
    return given | ({ROW: keywords[ROW]} if ROW in keywords else {})


def _result(value: Any) -> Reply:
    text = value if isinstance(value, str) else to_json(value, fallback=str).decode()
    if len(text) > _LONGEST_RESULT:
        return error_result(f"the result has over {_LONGEST_RESULT:,} characters")
    return Reply(text)


def error_result(message: str) -> Reply:
    """Tell the model what went wrong. A line number would make every edit a new conversation."""
    text = re.sub(r"^the tool raised | \(\S+:\d+\)$", "", message)
    return Reply(f"Error: {text}", value=FAILED)


# Most tools are quick, and one process then serves them with far less CPU and memory than eight.
TOOL = Role("tool", _result, error_result, _converted, spawn_delay=0.1)
