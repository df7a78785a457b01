"""What a sweep file can say about a user's HTTP service, and the requests that this describes.

Only the sweep's own text can hold `${NAME}`. A row's text is a value: it is never expanded, and it
can change neither the shape of the body nor that of the address.
"""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import Field

from evaluator.core.json_path import map_texts
from evaluator.core.rows import Row
from evaluator.core.schema import Section, stored_as
from evaluator.core.templates import Template, TemplateError, template
from evaluator.core.variables import VARIABLE, expand

_PLACEHOLDER = re.compile(r"(\{\{.*?\}\})", re.DOTALL)
_CREDENTIALS = re.compile(r"(?<=://)[^/?]*@")
_SECRET_FIELD = re.compile(
    r"([?&](?:[\w.-]*[_.-])?(?:api)?(?:key|token|secret|password|sig|signature|auth)=)"
    r"([^&{]+)(?=&|$)",
    re.IGNORECASE,
)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_VARIABLES = "_variables"  # the name under which a body's templates see them


def public_url(url: str) -> str:
    """Return the address without the credentials that are written into it."""
    return _SECRET_FIELD.sub(r"\1[redacted]", _CREDENTIALS.sub("", url.strip(), 1))


class Service(Section):
    """An application's HTTP request. `${NAME}` in it stands for an environment variable."""

    url: Annotated[str, stored_as(public_url)] = Field(repr=False)
    """Its path and query may hold `{{ placeholders }}`, which are percent-encoded."""
    headers: Annotated[dict[str, str], stored_as(lambda _: {})] = Field(
        default_factory=dict, repr=False
    )
    """The request's headers."""
    body: Any = None
    """The JSON to post, whose templates see the row, `prompt` and `messages`. By default a GET."""
    reply: str | None = None
    """A path into the JSON response, such as `data.answer`. By default the whole body."""

    def check(self) -> None:
        fixed, *rest = _PLACEHOLDER.split(self.url.strip())
        if "{%" in self.url or "{{" in "".join([fixed, *rest[1::2]]):
            raise ValueError("url can hold only whole {{ placeholders }}. Put logic in `let`")
        if rest and not re.search("[/?]", fixed.split("://", 1)[-1]):
            raise ValueError("url has a placeholder in its host. Move it to the path or the query")
        if self.body is None and not rest:
            raise ValueError('nothing of the row would be sent. Add `body: {q: "{{ prompt }}"}`')
        for name, value in self.headers.items():
            if not (_HEADER_NAME.fullmatch(name) and value.strip().isprintable()):
                raise ValueError("a header's name must be one word, and its value one line")
            if "{{" in value:
                raise ValueError(f"the header {name} cannot hold a placeholder. Put it in `body`")
        try:
            json.dumps(self.body, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("body holds a value that is not JSON. Put it in quotes") from None

    @property
    def variables(self) -> list[str]:
        written = [self.url, *self.headers.values(), *_texts(self.body)]
        return list(dict.fromkeys(VARIABLE.findall(" ".join(written))))

    @property
    def written_secrets(self) -> list[str]:
        """The credentials that are written into the address."""
        passwords = [each[:-1].rpartition(":")[2] for each in _CREDENTIALS.findall(self.url)[:1]]
        return [*passwords, *(value for _, value in _SECRET_FIELD.findall(self.url))]

    def templates(self) -> list[Template]:
        return [*map(template, _PLACEHOLDER.findall(self.url)), *map(_template, _texts(self.body))]

    def keyed(self, row: Row, names: Mapping[str, Any]) -> tuple[str, Any]:
        """Return the address and the body with no secret in them. Raises for a bad row."""
        address = _address(public_url(self.url), row, names)
        return address, _filled(self.body, row, {**names, _VARIABLES: _AsWritten()})

    def sent(
        self, row: Row, names: Mapping[str, Any], variables: Mapping[str, str]
    ) -> tuple[str, Any]:
        """Return the address and the body that are sent."""
        address = _address(self.url.strip(), row, names)  # a row's `$` and `{` are encoded by now
        body = _filled(self.body, row, {**names, _VARIABLES: variables})
        return expand(address, variables.__getitem__, is_url=True), body


class _AsWritten(dict[str, str]):
    def __missing__(self, name: str) -> str:
        return f"${{{name}}}"


@cache
def _template(source: str) -> Template:
    return template(expand(source, lambda name: f'{{{{ {_VARIABLES}["{name}"] }}}}'))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _filled(body: Any, row: Row, names: Mapping[str, Any]) -> Any:
    def value_of(source: str) -> Any:
        value = _template(source).value(row, names)
        try:
            return value if isinstance(value, str) else json.loads(json.dumps(value))
        except (TypeError, ValueError):
            raise TemplateError(f"makes no JSON of {source}. End it with `| list`.") from None

    return map_texts(body, value_of)


def _address(url: str, row: Row, names: Mapping[str, Any]) -> str:
    address, *rest = _PLACEHOLDER.split(url)
    for placeholder, fixed in zip(rest[::2], rest[1::2], strict=True):
        text = template(placeholder).render(row, names)
        if text in (".", "..") and "?" not in address:
            raise TemplateError(f'has "{text}" for {placeholder}, which a path cannot hold.')
        address += quote(text, safe="", errors="replace") + fixed
    return address
