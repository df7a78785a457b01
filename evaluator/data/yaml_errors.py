"""Mistakes that people make in YAML, each with its line and its fix."""

import re
from typing import Any

from ruamel.yaml import MappingNode, ScalarNode
from ruamel.yaml.error import MarkedYAMLError

UNQUOTED_TEMPLATE = 'a value that starts with {{ must be in quotes, as in "{{ answer }}".'
CURLY_QUOTES = (
    'curly quotes do not quote. Replace them with straight ones ("), or put straight ones '
    "around them if they belong to the text."
)
ODD_INDENT = "this line has a non-breaking or wide space. Replace it with an ordinary space."

# For the mistakes that are common or hard to see: what the line looks like, and its fix.
_HINTS = {
    r"^ *\t": "this line is indented with a tab. Use spaces.",
    r"^ *[^\S \t]|^[^\"']*[:-][^\S \t]": ODD_INDENT,
    r"^[ -]*([\w/]+: +)?\[?\{[{%]": UNQUOTED_TEMPLATE,
    r"^[^\"']*(^|[:\[{,-]) *[“”„‘]": CURLY_QUOTES,
    r"^[ -]*[\w/]+: +[^\"'\[{|>#\s][^#]*:( |$)": 'text that holds ": " must be in quotes.',
}
_USUAL_FIX = (
    "Here and on the line above, check the indentation, the space after each colon, and that "
    "quotes and brackets close. Put text with punctuation or backslashes in single quotes."
)


class YamlMistake(Exception):
    """Something to fix on one line. Whoever knows the file's name reports it."""

    def __init__(self, line: int, message: str) -> None:
        self.line = line
        self.message = message


def line_of(node: Any) -> int:
    return int(node.start_mark.line) + 1


def check_unquoted(node: ScalarNode) -> None:
    """Refuse text that is valid YAML but was surely meant otherwise."""
    if not node.style and re.fullmatch(r"[“„”][^“”]*[”“]|‘[^‘]*’", node.value):
        raise YamlMistake(line_of(node), CURLY_QUOTES)
    if not node.style and node.value[:1].isspace():
        raise YamlMistake(line_of(node), ODD_INDENT)


def check_keys(mapping: MappingNode) -> None:
    """Refuse a key that is no text, is given twice, or has run together with its value."""
    lines: dict[str, int] = {}
    for key, value in mapping.value:
        line, name = line_of(key), key.value
        if not isinstance(key, ScalarNode):
            raise YamlMistake(line, UNQUOTED_TEMPLATE)
        is_alone = mapping.flow_style and value.value == "" and not (key.style or value.style)
        if is_alone and re.search(r":\S", name):
            raise YamlMistake(line, f'"{name}" needs a space after its colon.')
        if name in lines and name != "<<":
            raise YamlMistake(line, f'"{name}" is already set on line {lines[name]}. Keep one.')
        lines[name] = line


def explained(error: Exception, text: str) -> YamlMistake:
    """Turn the library's error into a line and a fix."""
    if not isinstance(error, MarkedYAMLError):
        # The reader gives a position. The scanner's chr() of an escape beyond Unicode does not.
        position = getattr(error, "position", max(text.find("\\U"), 0))
        message = "this line has a control character or an invalid escape. Remove it."
        return YamlMistake(text.count("\n", 0, position) + 1, message)
    stopped = (error.problem_mark or error.context_mark).line
    is_unclosed = re.search("quoted scalar|flow|simple key", error.context or "")
    blamed = error.context_mark.line if is_unclosed and error.context_mark else stopped
    lines = text.split("\n")
    for index in (stopped, blamed, max(stopped - 1, 0)):
        for pattern, hint in _HINTS.items():
            if index < len(lines) and re.search(pattern, lines[index][:1000]):
                return YamlMistake(index + 1, hint)
    problem = error.problem or error.context
    return YamlMistake(blamed + 1, f"not valid YAML: {problem}. {_USUAL_FIX}")
