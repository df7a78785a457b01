"""BFCL's rule for single-turn calls. Text is parsed, and none of it is ever run."""

import ast
import operator
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from evaluator.core.rows import Row
from evaluator.core.tools import read_calls, sent_name

_TYPES = {
    "string": str,
    "any": str,
    "integer": int,
    "float": float,
    "boolean": bool,
    "array": list,
    "tuple": list,
    "dict": dict,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_MAX_SIZE = 10_000  # of what arithmetic may make: bits of a number, or characters of a sequence
_LEFT_OUT = ""  # among accepted values, it makes the parameter optional
_AS_COMPARED = str.maketrans("'", '"', " ,./-_*^")


class Call(NamedTuple):
    name: str
    arguments: dict[Any, Any]


def calls_match(
    row: Row, reply: str, transcript: list[dict[str, Any]], output: dict[str, Any]
) -> bool:
    """Score the tool calls of a model or an application, or else the calls that the text spells."""
    functions = {each["name"]: each["parameters"] for each in row["function"]}
    made = transcript[-1].get("tool_calls") or output.get("tool_calls")
    calls = _tool_calls(made, list(functions)) if made else written_calls(reply)
    if not row["ground_truth"]:
        return not calls if row["category"].endswith("irrelevance") else bool(calls)
    # Each right call takes the first that fits it, as in the reference.
    for expected in row["ground_truth"]:
        [(name, accepted)] = expected.items()
        for at, call in enumerate(calls):
            if call.name == name and _arguments_fit(call.arguments, accepted, functions[name]):
                del calls[at]
                break
        else:
            return False
    return not calls


def _tool_calls(made: Any, names: list[str]) -> list[Call]:
    """Undo the spelling that the APIs need. If any arguments are no JSON object, no call counts."""
    declared, calls = {sent_name(name): name for name in names}, []
    for call in read_calls(made):
        if not isinstance(call["arguments"], dict):
            return []
        calls.append(Call(declared.get(call["name"], call["name"]), call["arguments"]))
    return calls


def written_calls(text: str) -> list[Call]:
    """Read `[f(a=1), g.h(b="x")]`. If any of the text is something else, it holds no call."""
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(text.strip("`\n ").strip("[]'"), mode="eval").body
        return [_call(each) for each in (body.elts if isinstance(body, ast.Tuple) else [body])]
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError):
        return []


def _call(node: ast.expr) -> Call:
    """Arguments without a name are ignored."""
    if not isinstance(node, ast.Call):
        raise ValueError("not a call")
    return Call(ast.unparse(node.func), {each.arg: _value(each.value) for each in node.keywords})


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value):
            return "..." if value is ... else value
        case ast.List(elements):
            return list(map(_value, elements))
        case ast.Tuple(elements):
            return tuple(map(_value, elements))
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Name() | ast.Subscript() | ast.Call(keywords=[]):  # it stands for a variable
            return ast.unparse(node)
        case ast.Call():
            return dict([_call(node)])
        case ast.BinOp() | ast.UnaryOp():
            return _computed(node)
    raise ValueError("not a value")


def _computed(node: ast.expr) -> Any:
    """Work out arithmetic on literals, unless the result would be huge."""
    if isinstance(node, ast.UnaryOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_computed(node.operand))
    if not isinstance(node, ast.BinOp) or type(node.op) not in _OPERATORS:
        return ast.literal_eval(node)
    left, right = _computed(node.left), _computed(node.right)
    if isinstance(left, int | float) and isinstance(right, int | float):
        is_power = isinstance(node.op, ast.Pow) and isinstance(left, int)
        size = int(left).bit_length() * right if is_power else 0
    elif isinstance(node.op, ast.Mult):
        sequence, times = (right, left) if isinstance(left, int) else (left, right)
        size = len(str(sequence)) * operator.index(times)
    else:
        size = 0 if isinstance(node.op, ast.Add) else _MAX_SIZE  # % would format a text
    if size >= _MAX_SIZE:
        raise ValueError("too large")
    return _OPERATORS[type(node.op)](left, right)


def _arguments_fit(given: dict[Any, Any], accepted: dict[str, Any], schema: dict[str, Any]) -> bool:
    declared = schema.get("properties", {})
    return (
        set(schema.get("required", ())) <= given.keys()
        and _names_fit(given, accepted)
        and all(
            name in declared and _value_fits(value, accepted[name], declared[name])
            for name, value in given.items()
        )
    )


def _names_fit(given: dict[Any, Any], accepted: dict[str, Any]) -> bool:
    needed = {name for name, values in accepted.items() if _LEFT_OUT not in values}
    return needed <= given.keys() <= accepted.keys()


def _value_fits(value: Any, accepted: list[Any], schema: dict[str, Any]) -> bool:
    kind = schema.get("type", "any")
    if (kind, type(value)) == ("tuple", tuple):
        value = list(value)
    elif (kind, type(value)) == ("float", int) and value.bit_length() < 1024:
        value = float(value)
    declared, listed = _TYPES.get(kind), _listed_type(accepted)
    element = _TYPES.get(schema.get("items", {}).get("type", "any"))
    if type(value) not in (declared, listed):
        return False
    if declared is list and type(value) is list and not _has_elements(value, element, accepted):
        return False
    if listed not in (None, declared):  # the answer names a variable, which must be spelled alike
        return value in accepted
    if declared is dict:
        return any(_mapping_fits(value, each) for each in accepted)
    if declared is not list:
        return _plain(value) in map(_plain, accepted)
    same = _mapping_fits if element is dict else lambda one, other: _plain(one) == _plain(other)
    lists = [each for each in accepted if isinstance(each, list | str)]
    return any(len(each) == len(value) and all(map(same, value, each)) for each in lists)


def _listed_type(accepted: list[Any]) -> type | None:
    return next((type(each) for each in accepted if each != _LEFT_OUT), None)


def _has_elements(value: list[Any], element: type | None, accepted: list[Any]) -> bool:
    """Check the types in a list. Here an integer is no float, and an optional list is exempt."""
    types = set(map(type, value))
    return any(not isinstance(a, list) or types <= {element, _listed_type(a)} for a in accepted)


def _mapping_fits(value: Any, accepted: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(accepted, dict)
        and _names_fit(value, accepted)
        and all(_plain(each) in map(_plain, accepted[key]) for key, each in value.items())
    )


def _plain(value: Any) -> Any:
    return value.translate(_AS_COMPARED).lower() if isinstance(value, str) else value
