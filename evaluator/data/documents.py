"""Sweep, task and prompt files as plain values that remember their lines.

ruamel loads them. The limits are checked before an alias is expanded, and no tag can construct an
object. The keys of stored calls depend on how scalars are read, so those rules are stated here and
do not follow the library's.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import YAMLError

from evaluator.core.errors import InputError
from evaluator.data.files import error_at
from evaluator.data.text import read_text
from evaluator.data.yaml_errors import YamlMistake, check_keys, check_unquoted, explained, line_of

MAX_LEVELS = 50
MAX_EXPANDED_CHARACTERS = 8_000_000
_VALUE_CHARACTERS = 8  # what a value counts for besides its text
_TOO_DEEP = f"nested deeper than the limit of {MAX_LEVELS} levels. Flatten it."

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
# 007 and 0x1F stay text: they are ids far more often than numbers.
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(_[0-9]{3})*(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 100
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\"}
_TAG = "tag:yaml.org,2002:"
_TYPES = {str: "str", int: "int", float: "float", bool: "bool", type(None): "null"}
_TAGS = {kind: _TAG + name for kind, name in _TYPES.items()}
_STANDARD_TAG = re.compile(_TAG + "(str|int|float|bool|null|map|seq)")


@dataclass(frozen=True)
class Document:
    """The value of a file, and the line of each of its parts."""

    value: Any
    """Dicts, lists and scalars. None for an empty file."""
    _root: Node | None

    def line(self, path: Sequence[str | int]) -> int:
        """The line of the deepest part of `path` that exists, from 1."""
        return self._find(path)[0]

    def spelling(self, path: Sequence[str | int]) -> str | None:
        """The scalar at `path` as it was typed, or None if there is none."""
        node = self._find(path)[1]
        return node.value if isinstance(node, ScalarNode) else None

    def _find(self, path: Sequence[str | int]) -> tuple[int, Node | None]:
        line, node = line_of(self._root) if self._root else 1, self._root
        for step in path:
            parts: dict[str | int, tuple[int, Node]] = {}
            if isinstance(node, SequenceNode):
                parts = {index: (line_of(part), part) for index, part in enumerate(node.value)}
            elif isinstance(node, MappingNode):  # the constructor has merged `<<` into it
                parts = {key.value: (line_of(key), part) for key, part in node.value}
            line, node = parts.get(step, (line, None))
        return line, node


def read_document(path: str | Path) -> Document:
    try:
        return _load(read_text(path))
    except YamlMistake as mistake:
        raise error_at(path, mistake.line, mistake.message) from None


def parse_value(text: str) -> Any:
    """The value in `--param name=value`: a YAML scalar or flow value, or else the text itself."""
    if not text.startswith(("[", "{", '"', "'")):
        return _plain_scalar(text, escapes=True)
    try:
        return _load(text, escapes=True).value
    except YamlMistake:
        raise InputError(
            f"{text!r} is not a complete list, object or quoted text. "
            "Write it as JSON, inside single quotes for the shell."
        ) from None


class _Composer(Composer):
    """Gives each scalar the tag that our rules choose, for ruamel's constructor to act on."""

    escapes = False

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.warn_double_anchors = False  # YAML allows an anchor's name to be used again
        event = self.parser.peek_event()
        if (tag := getattr(event, "tag", None)) and not _STANDARD_TAG.fullmatch(tag):
            message = 'tags are not supported. Put text that starts with "!" in quotes.'
            raise YamlMistake(line_of(event), message)
        is_key = isinstance(parent, MappingNode) and index is None
        self._is_text = is_key or tag == _TAGS[str]
        return super().compose_node(parent, index)

    def compose_scalar_node(self, anchor: Any) -> Any:
        node = super().compose_scalar_node(anchor)
        check_unquoted(node)
        # This joins the halves of a pair such as \ud83d\ude00.
        text = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        value = text if self._is_text or node.style else _plain_scalar(text, self.escapes)
        node.tag, node.value = _TAGS[type(value)], value if isinstance(value, str) else text
        return node

    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        check_keys(node)
        pairs, merged = [], list[Node]()
        for key, value in node.value:
            if key.value == "<<" and not key.style:
                merged += value.value if isinstance(value, SequenceNode) else [value]
            else:  # a new node, since the key may be an alias of a number
                pairs.append((ScalarNode(_TAGS[str], key.value, key.start_mark, None), value))
        # As one list, since ruamel refuses a second `<<`.
        merge = ScalarNode(_TAG + "merge", "<<", None, None), SequenceNode(_TAG + "seq", merged)
        node.value = [*pairs, merge] if merged else pairs
        return node


def _load(text: str, *, escapes: bool = False) -> Document:
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer, yaml.max_depth = _Composer, MAX_LEVELS + 1
    yaml.composer.escapes = escapes
    document = Document(None, None)
    try:
        for root in yaml.compose_all(_json_as_yaml(text)):
            _check_limits(root)
            if (value := yaml.constructor.construct_document(root)) is None:
                continue
            if document.value is not None:
                raise YamlMistake(line_of(root), 'a second document starts here. Remove the "---".')
            document = Document(value, root)
    except MaxDepthExceededError as error:
        raise YamlMistake(error.problem_mark.line + 1, _TOO_DEEP) from None
    except (YAMLError, ValueError, OverflowError) as error:
        raise explained(error, text) from None
    return document


def _json_as_yaml(text: str) -> str:
    """JSON is YAML, but for tabs between its values and characters that YAML wants escaped."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    text = re.sub("[\x7f-\x9f\u2028\u2029\ufffe\uffff]", lambda odd: f"\\u{ord(odd[0]):04x}", text)
    return text.replace("\t", " ")


def _check_limits(root: Node) -> None:
    """Visit a node once for each use of it, so that aliases count in full."""
    size, waiting = 0, [(root, 0)]
    while waiting:
        node, depth = waiting.pop()
        size += _VALUE_CHARACTERS
        if isinstance(node, MappingNode):
            waiting += [(part, depth + 1) for pair in node.value for part in pair]
        elif isinstance(node, SequenceNode):
            waiting += [(part, depth + 1) for part in node.value]
        else:
            size += len(node.value)
        if depth > MAX_LEVELS:
            raise YamlMistake(line_of(node), _TOO_DEEP)
        if size + _VALUE_CHARACTERS * len(waiting) > MAX_EXPANDED_CHARACTERS:
            raise YamlMistake(
                line_of(node),
                "with its aliases expanded, the file is over the limit of "
                f"{MAX_EXPANDED_CHARACTERS:,} characters. Use fewer aliases.",
            )


def _plain_scalar(text: str, escapes: bool) -> Any:
    if escapes:
        text = re.sub(r"\\([ntr\\])", lambda escape: _ESCAPES[escape[1]], text)
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if len(text) > _LONGEST_NUMBER or not _NUMBER.fullmatch(text):
        return text
    return float(text) if set(text) & set(".eE") else int(text)
