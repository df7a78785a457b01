"""Sandboxed Jinja templates over a row. Data is only ever a value: it is never rendered again.

The same row always renders the same text, since a call is known by its text.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from functools import cache
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evaluator.core.errors import InputError, did_you_mean, listing
from evaluator.core.rows import Row

# Raise the first part with any change that can alter a rendered text: cached hashes depend on it.
RENDERER_VERSION = f"2 jinja {jinja2.__version__}"

_MAX_STEPS, _CHARACTERS_A_STEP = 1_000_000, 32  # a step is a call, or one turn of a loop
_STEPS = "steps taken"  # no template can name it
MEDIA = "media of the task"  # the name under which prompts get what finds their media
_NUMERAL = re.compile(r"\s*[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)\s*")
_CELLS_ARE_TEXT = (
    "A table's cells are text: to calculate, write `| int` or `| float` after the column, as in "
    "{{ n | int * 2 }}. To join texts, write ~."
)
_ADDRESS = re.compile(r" at (0x[0-9a-fA-F]+)>")
_NOT_PROSE = re.compile(r"\{%-? *raw\b.*?endraw *-?%\}|\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)
# After a letter or a brace it is LaTeX, as in \boxed{answer}.
_SINGLE_BRACES = re.compile(r"(?<![\w}^])\{ *(\w[\w ]*?) *\}")


class TemplateError(InputError):
    """Reads as the end of a sentence, whose start names the template: `prompt "plain" ...`."""


class MissingName(TemplateError):
    """The template names something that neither the row nor the sweep has."""


def delimit(text: object, tag: str) -> str:
    """Wrap text in `<tag>` lines that nothing inside it can close or open again."""
    inner = re.sub(rf"<(?=\s*/?\s*{re.escape(tag)}\b)", "&lt;", _text(text), flags=re.IGNORECASE)
    return f"<{tag}>\n{inner}\n</{tag}>"


def _text(value: object) -> str:
    # A null in JSON is an empty cell in CSV, and both must give the same prompt.
    return "" if value is None else str(value)


def _is_numeral(value: object) -> bool:
    return isinstance(value, str) and _NUMERAL.fullmatch(value) is not None


def _spend(context: Context, steps: int) -> None:
    spent = context[_STEPS]
    spent[0] += steps
    if spent[0] > _MAX_STEPS:
        raise TemplateError(
            f"takes over {_MAX_STEPS:,} steps for one row, which is the limit. Shorten its loops, "
            "or make the text in the task's `prepare`."
        )


@jinja2.pass_context
def _counted(context: Context, values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        _spend(context, 1)
        yield value


def _product_size(operator: str, left: Any, right: Any) -> int:
    """About how many characters or bits a product or a power has, before it is worked out."""
    if isinstance(left, int) and isinstance(right, int):
        return left.bit_length() * max(right if operator == "**" else 1, 0)
    sizes = [len(each) if isinstance(each, Sized) else each for each in (left, right)]
    return max(sizes[0] * sizes[1], 0) if all(isinstance(n, int) for n in sizes) else 0


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["+", "-", "*", "%", "**"])

    def call(self, context: Context, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = super().call(context, callee, *args, **kwargs)
        _spend(context, len(result) if isinstance(result, range) else 1)
        return result

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        # Python would make "2121" of "21" * 2, and "12" of "1" + "2".
        numerals = [each for each in (left, right) if _is_numeral(each)]
        if (operator == "+" and len(numerals) == 2) or (
            numerals and (operator == "*" or (operator == "%" and numerals[0] is left))
        ):
            raise TemplateError(f'calculates with the text "{numerals[0]}". {_CELLS_ARE_TEXT}')
        if operator in ("*", "**"):
            _spend(context, _product_size(operator, left, right) // _CHARACTERS_A_STEP)
        result = super().call_binop(context, operator, left, right)
        # `a.keys() - b` is a set, whose order differs from one process to the next.
        return [each for each in left if each in result] if isinstance(result, set) else result

    def getattr(self, obj: Any, attribute: str) -> Any:
        # `row.items` and `doc.values` mean the data, where there is such a column.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


_ENVIRONMENT = _Environment(
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: "" if value is None else value,
)
_ENVIRONMENT.filters[_STEPS] = _counted
_ENVIRONMENT.filters["delimit"] = delimit
del _ENVIRONMENT.filters["random"]  # or `map("random")` would reach it by name
# A column named like one of Jinja's helpers (`range`, `dict`) must win over it.
_HELPERS = {name: _ENVIRONMENT.globals[name] for name in ("range", "dict", "namespace")}
_HELPERS |= {"zip": zip}
_ENVIRONMENT.globals.clear()
_NO_NAMES: Mapping[str, Any] = {}


class Template:
    """Sees a row's columns by name and as `row`, behind any `names` (vars, `reply`)."""

    def __init__(self, source: str) -> None:
        self.source = source
        try:
            tree = _ENVIRONMENT.parse(source)
            if any(node.name == "random" for node in tree.find_all(nodes.Filter)):
                raise TemplateError(
                    "uses `random`, so no stored reply would ever fit it. Draw once, with a seed, "
                    "in the task's `prepare`, and keep the result as a column."
                )
            self.names = frozenset(meta.find_undeclared_variables(tree))
            for loop in list(tree.find_all(nodes.For)):
                loop.iter = nodes.Filter(loop.iter, _STEPS, [], [], None, None, lineno=loop.lineno)
            self._compiled = _ENVIRONMENT.from_string(tree)
        except (RecursionError, SyntaxError, MemoryError):  # of Jinja's parser, or of Python's
            raise TemplateError(
                "is nested too deeply. Keep to 50 levels of brackets and 15 of loops."
            ) from None
        except jinja2.TemplateSyntaxError as error:
            raise TemplateError(
                f"is not a valid template at its line {error.lineno}: "
                f"{str(error.message).rstrip('.')}. Put literal braces between "
                '{% raw %} and {% endraw %}, and write a name with a space as {{ row["My Name"] }}.'
            ) from None
        outputs = [node for node in tree.body if isinstance(node, nodes.Output)]
        has_statements = len(outputs) < len(tree.body)
        parts = [part for node in outputs for part in node.nodes]  # texts and expressions
        self._plain = None if has_statements else _plain_format(parts)
        self._column = self._plain[1][0] if self._plain and self._plain[0] == "%s" else None
        self._expression = None if has_statements else _lone_expression(parts)

    def render(self, row: Row, names: Mapping[str, Any] = _NO_NAMES) -> str:
        # Most prompts only fill in columns, which is ten times cheaper without Jinja.
        if self._plain is not None:
            pattern, columns = self._plain
            try:
                values = [names[name] if name in names else row[name] for name in columns]
            except KeyError:
                pass
            else:
                return pattern % tuple(["" if value is None else value for value in values])
        return str(self._through_jinja(self._compiled.render, row, names))

    def value(self, row: Row, names: Mapping[str, Any] = _NO_NAMES) -> Any:
        """Like `render`, but a template that is one `{{ expression }}` keeps its type."""
        if self._column is not None:
            try:
                return names[self._column] if self._column in names else row[self._column]
            except KeyError:
                pass
        if self._expression is None:
            return self.render(row, names)
        return self._through_jinja(self._expression, row, names)

    def _through_jinja(
        self, evaluate: Callable[[dict[str, Any]], Any], row: Row, names: Mapping[str, Any]
    ) -> Any:
        scope = {name: row[name] for name in self.names if name in row}
        scope = {**_HELPERS, "row": row, **scope, **names, _STEPS: [0]}
        try:
            result = evaluate(scope)
        except TemplateError:
            raise
        except jinja2.UndefinedError as error:
            raise _lacking(str(error), row, names) from None
        except Exception as error:  # filters and operators raise whatever the data provokes
            on_text = isinstance(error, TypeError) and re.search(r"\bstr\b", str(error))
            hint = f" {_CELLS_ARE_TEXT}" if on_text else ""
            raise TemplateError(f"fails with {type(error).__name__}: {error}.{hint}") from None
        for address in _ADDRESS.findall(str(result)):
            if address not in f"{self.source}{row}{names}":
                raise TemplateError(
                    "shows a function or an unfinished filter, whose text differs each time. "
                    "Call it, as in {{ text.strip() }}, or end it with `| join` or `| list`."
                )
        return result


@cache
def template(source: str) -> Template:
    return Template(source)


def single_braced(source: str) -> list[str]:
    """The names written as `{name}`, which a template leaves as they are."""
    return _SINGLE_BRACES.findall(_NOT_PROSE.sub(" ", source))


def placeholder(column: str) -> str:
    return f"{{{{ {column} }}}}" if column.isidentifier() else f'{{{{ row["{column}"] }}}}'


def _plain_format(parts: list[nodes.Expr]) -> tuple[str, list[str]] | None:
    """Return a %-format and its columns, if the template does nothing but fill in names."""
    pattern, columns = "", []
    for part in parts:
        if isinstance(part, nodes.TemplateData):
            pattern += part.data.replace("%", "%%")
        elif isinstance(part, nodes.Name):
            pattern += "%s"
            columns.append(part.name)
        else:
            return None
    return pattern, columns


def _lone_expression(parts: list[nodes.Expr]) -> Callable[[dict[str, Any]], Any] | None:
    # YAML's block styles add a newline, which must not turn a list into its text.
    filled = [p for p in parts if not isinstance(p, nodes.TemplateData) or p.data.strip()]
    if len(filled) != 1 or isinstance(filled[0], nodes.TemplateData):
        return None
    assignment = nodes.Assign(nodes.Name("result", "store"), filled[0], lineno=1)
    compiled = _ENVIRONMENT.from_string(nodes.Template([assignment], lineno=1))
    return lambda scope: _evaluated(vars(compiled.make_module(scope))["result"])


def _evaluated(value: Any) -> Any:
    """Run Jinja's lazy filters now, and raise for anything undefined inside the value."""
    if isinstance(value, jinja2.Undefined):
        return str(value)
    if isinstance(value, list | tuple) or hasattr(value, "__next__"):
        return [_evaluated(element) for element in value]
    return value


def _lacking(message: str, row: Row, names: Mapping[str, Any]) -> TemplateError:
    found = re.match(r"'(.*)' is undefined|'evaluator[\w.]*Row object' has no \w+ '(.*)'", message)
    if found is None:
        return TemplateError(f"fails: {message}.")
    name = found[1] or found[2]
    examples = names.get("examples") if found[2] else None
    for example in examples if isinstance(examples, list) else ():
        if isinstance(example, Row) and name not in example:
            lacker = "an example" if name in row else "the row or an example"
            return MissingName(
                f'needs "{name}", which {lacker} lacks.{did_you_mean(name, [*row, *example])} '
                f"Columns: {listing(row)}. The examples' columns: {listing(example)}."
            )
    known = [*row, *(each for each in names if each != MEDIA)]
    spaced = [column for column in row if column.casefold().replace(" ", "_") == name.casefold()]
    hint = f' Write row["{spaced[0]}"].' if spaced else did_you_mean(name, known)
    return MissingName(f'needs "{name}", which the row lacks.{hint} Columns: {listing(known)}.')
