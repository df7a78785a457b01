"""Sandboxed Jinja templates over a row. Data is only ever a value: it is never rendered again."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evaluator.errors import InputError, did_you_mean, listing
from evaluator.rows import Row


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


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        # `row.items` and `doc.values` mean the data, where there is such a column.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


_SANDBOX = _Sandbox(
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: "" if value is None else value,
)
_SANDBOX.filters["delimit"] = delimit
# A column named like one of Jinja's helpers (`range`, `dict`) must win over it.
_HELPERS = {name: _SANDBOX.globals[name] for name in ("range", "dict", "namespace")}
_HELPERS |= {"zip": zip}
_SANDBOX.globals.clear()
_NO_NAMES: Mapping[str, Any] = {}


class Template:
    """Sees a row's columns by name and as `row`, behind any `names` (vars, `reply`)."""

    def __init__(self, source: str) -> None:
        self.source = source
        try:
            tree = _SANDBOX.parse(source)
            self.names = frozenset(meta.find_undeclared_variables(tree))
            self._compiled = _SANDBOX.from_string(tree)
        except jinja2.TemplateSyntaxError as error:
            raise TemplateError(
                f"is not a valid template at its line {error.lineno}: {error.message} "
                "Put literal braces between {% raw %} and {% endraw %}."
            ) from None
        parts = _output_parts(tree)
        self._plain = _plain_format(parts)
        self._column = self._plain[1][0] if self._plain and self._plain[0] == "%s" else None
        self._expression = _lone_expression(parts)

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
        scope = {**_HELPERS, "row": row, **scope, **names}
        try:
            return evaluate(scope)
        except jinja2.UndefinedError as error:
            raise _lacking(str(error), row, names) from None
        except Exception as error:  # filters and operators raise whatever the data provokes
            raise TemplateError(f"fails with {type(error).__name__}: {error}.") from None


@cache
def template(source: str) -> Template:
    return Template(source)


def _output_parts(tree: nodes.Template) -> list[nodes.Expr] | None:
    """The template's texts and expressions, or None if it has statements."""
    if not all(isinstance(node, nodes.Output) for node in tree.body):
        return None
    return [part for node in tree.body if isinstance(node, nodes.Output) for part in node.nodes]


def _plain_format(parts: list[nodes.Expr] | None) -> tuple[str, list[str]] | None:
    if parts is None:
        return None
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


def _lone_expression(parts: list[nodes.Expr] | None) -> Callable[[dict[str, Any]], Any] | None:
    # YAML's block styles add a newline, which must not turn a list into its text.
    filled = [
        part
        for part in parts or []
        if not isinstance(part, nodes.TemplateData) or part.data.strip()
    ]
    if len(filled) != 1 or isinstance(filled[0], nodes.TemplateData):
        return None
    assignment = nodes.Assign(nodes.Name("result", "store"), filled[0], lineno=1)
    compiled = _SANDBOX.from_string(nodes.Template([assignment], lineno=1))

    def evaluate(scope: dict[str, Any]) -> Any:
        return _settled(vars(compiled.make_module(scope))["result"])

    return evaluate


def _settled(value: Any) -> Any:
    """Run Jinja's lazy filters now, and raise for anything undefined inside the value."""
    if isinstance(value, jinja2.Undefined):
        return str(value)
    if isinstance(value, list | tuple) or hasattr(value, "__next__"):
        return [_settled(element) for element in value]
    return value


def _lacking(complaint: str, row: Row, names: Mapping[str, Any]) -> TemplateError:
    found = re.match(
        r"'(.*)' is undefined|'evaluator[\w.]*Row object' has no \w+ '(.*)'", complaint
    )
    if found is None:
        return TemplateError(f"fails: {complaint}.")
    name = found[1] or found[2]
    known = [*row, *names]
    spaced = [column for column in row if column.casefold().replace(" ", "_") == name.casefold()]
    hint = f' Write row["{spaced[0]}"].' if spaced else did_you_mean(name, known)
    return MissingName(f'needs "{name}", which the row lacks.{hint} Columns: {listing(known)}.')
