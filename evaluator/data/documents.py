"""Sweep, task and prompt files as plain values that remember their lines.

YAML 1.2 is built from the parser's events, so no tag can construct an object, and the limits
apply before anything is expanded.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from evaluator.data.files import shown
from evaluator.data.text import read_text
from evaluator.data.yaml_faults import (
    CURLY_QUOTES,
    ODD_INDENT,
    UNQUOTED_TEMPLATE,
    Fault,
    explained,
)
from evaluator.errors import InputError

MOST_LEVELS = 50
MOST_EXPANDED_CHARACTERS = 8_000_000
_VALUE_CHARACTERS = 8  # what a value counts for besides its text

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
# 007 and 0x1F stay text: they are ids far more often than numbers.
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(_[0-9]{3})*(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 100
_IN_CURLY_QUOTES = re.compile(r"[“„”][^“”]*[”“]|‘[^‘]*’")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\"}
_STANDARD_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")


class _Node(NamedTuple):
    value: Any
    line: int
    parts: dict[str | int, "_Node"]
    levels: int = 0


@dataclass(frozen=True)
class Document:
    _root: _Node

    @property
    def value(self) -> Any:
        """Dicts, lists and scalars. None for an empty file."""
        return self._root.value

    def line(self, path: Sequence[str | int]) -> int:
        """The line of the deepest part of `path` that exists, from 1."""
        node = self._root
        for step in path:
            if step not in node.parts:
                break
            node = node.parts[step]
        return node.line


def read_document(path: str | Path) -> Document:
    text = read_text(path)
    try:
        return Document(_parsed(text))
    except Fault as fault:
        raise InputError(f"{shown(path)}:{fault.line}: {fault.message}") from None


def parse_value(text: str) -> Any:
    """The value in `--param name=value`: a YAML scalar or flow value, or else the text itself."""
    if text.startswith(("[", "{", '"', "'")):
        try:
            return _parsed(text, escapes=True).value
        except Fault:
            raise InputError(
                f"{text!r} is not a complete list, object or quoted text. "
                "Write it as JSON, inside single quotes for the shell."
            ) from None
    return _plain_scalar(_unescaped(text))


def _parsed(text: str, *, escapes: bool = False) -> _Node:
    if _is_json(text):
        # JSON is YAML, but for tabs between its values and characters that YAML wants escaped.
        text = re.sub(
            "[\x7f-\x9f\u2028\u2029\ufffe\uffff]", lambda odd: f"\\u{ord(odd[0]):04x}", text
        )
        text = text.replace("\t", " ")
    try:
        return _Builder(YAML(typ="safe", pure=True).parse(text), text, escapes).document()
    except YAMLError as error:
        raise explained(error, text) from None
    except (ValueError, OverflowError):  # the scanner's chr() of an escape beyond Unicode
        line = text.count("\n", 0, max(text.find("\\U"), 0)) + 1
        raise Fault(line, "an escape names no character. Write a backslash as \\\\.") from None


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _unescaped(text: str) -> str:
    return re.sub(r"\\([ntr\\])", lambda escape: _ESCAPES[escape[1]], text)


def _plain_scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if len(text) > _LONGEST_NUMBER or not _NUMBER.fullmatch(text):
        return text
    return float(text) if set(text) & set(".eE") else int(text)


class _Builder:
    def __init__(self, stream: Iterator[Any], text: str, escapes: bool) -> None:
        self._events = stream
        self._text = text
        self._escapes = escapes
        self._anchors: dict[str, tuple[_Node, int]] = {}
        self._size = 0

    def document(self) -> _Node:
        root = _Node(None, 1, {})
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                node = self._node(next(self._events), 0)
                if node.value is not None and root.value is not None:
                    raise Fault(_line(event), 'a second document starts here. Remove the "---".')
                root = root if node.value is None else node
        return root

    def _node(self, event: Any, depth: int) -> _Node:
        line, size_before = _line(event), self._size
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise Fault(
                    line,
                    f"*{event.anchor} refers to no &{event.anchor} that ends above it. "
                    "If it is text, put it in quotes.",
                )
            node, size = self._anchors[event.anchor]
            self._count(size, depth + node.levels, line)
            return node._replace(value=_copy(node.value), line=line)
        if event.tag and not _STANDARD_TAG.fullmatch(str(event.tag)):
            raise Fault(line, 'tags are not supported. Put text that starts with "!" in quotes.')
        self._count(_VALUE_CHARACTERS + len(getattr(event, "value", "")), depth, line)
        if isinstance(event, events.ScalarEvent):
            node = _Node(self._scalar(event), line, {})
        else:
            is_list = isinstance(event, events.SequenceStartEvent)
            parts = self._elements(depth + 1) if is_list else self._fields(depth + 1)
            values = {name: part.value for name, part in parts.items()}
            levels = 1 + max((part.levels for part in parts.values()), default=0)
            node = _Node(list(values.values()) if is_list else values, line, parts, levels)
        if event.anchor:
            self._anchors[event.anchor] = node, self._size - size_before
        return node

    def _scalar(self, event: Any) -> Any:
        text: str = event.value
        if event.style == '"':  # joins the halves of a pair such as \ud83d\ude00
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if event.style or str(event.tag).endswith(":str"):
            return text
        if _IN_CURLY_QUOTES.fullmatch(text):
            raise Fault(_line(event), CURLY_QUOTES)
        if text[:1].isspace():
            raise Fault(_line(event), ODD_INDENT)
        return _plain_scalar(_unescaped(text) if self._escapes else text)

    def _elements(self, depth: int) -> dict[str | int, _Node]:
        return {index: self._node(event, depth) for index, event in enumerate(self._members())}

    def _fields(self, depth: int) -> dict[str | int, _Node]:
        own: dict[str | int, _Node] = {}
        merged: dict[str | int, _Node] = {}
        for key in self._members():
            line = _line(key)
            if isinstance(key, events.MappingStartEvent):
                raise Fault(line, UNQUOTED_TEMPLATE)
            if not isinstance(key, events.ScalarEvent):
                raise Fault(line, "a field's name must be text. Put it in quotes.")
            built = self._node(key, depth)
            name = built.value if key.style else key.value
            if not key.style and re.search(r":\S", key.value) and key.value[-1:] != ":":
                after = self._text[key.end_mark.index :].lstrip(" ")
                if not after.startswith(":"):
                    raise Fault(line, f'"{key.value}" needs a space after its colon.')
            node = self._node(next(self._events), depth)
            if key.value == "<<" and not key.style:
                for source in node.parts.values() if isinstance(node.value, list) else [node]:
                    if not isinstance(source.value, dict):
                        raise Fault(line, "<< merges mappings only, as in `<<: *defaults`.")
                    copies = {n: p._replace(value=source.value[n]) for n, p in source.parts.items()}
                    merged = copies | merged
            elif name in own:
                first = own[name].line
                raise Fault(line, f'"{name}" is already set on line {first}. Keep one.')
            else:
                own[name] = node._replace(line=line)
        return merged | own

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield event

    def _count(self, size: int, depth: int, line: int) -> None:
        self._size += size
        if depth > MOST_LEVELS:
            raise Fault(line, f"nested deeper than the limit of {MOST_LEVELS} levels. Flatten it.")
        if self._size > MOST_EXPANDED_CHARACTERS:
            raise Fault(
                line,
                "with its aliases expanded, the file is over the limit of "
                f"{MOST_EXPANDED_CHARACTERS:,} characters. Use fewer aliases.",
            )


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _copy(value: Any) -> Any:
    """So that changing one use of an anchor leaves the others alone."""
    if isinstance(value, dict):
        return {name: _copy(part) for name, part in value.items()}
    return [_copy(part) for part in value] if isinstance(value, list) else value
