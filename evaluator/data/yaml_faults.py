"""Mistakes that people make in YAML, each with its line and its fix."""

import re
from typing import Any

from ruamel.yaml import MappingNode, ScalarNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

UNQUOTED_TEMPLATE = 'a value that starts with {{ must be in quotes, as in "{{ answer }}".'
CURLY_QUOTES = (
    'curly quotes do not quote. Replace them with straight ones ("), or put straight ones '
    "around them if they belong to the text."
)
ODD_INDENT = "this line has a non-breaking or wide space. Replace it with an ordinary space."

# What a line that the parser stopped at may look like, most telling first.
_MISTAKES = (
    (r"^```", "this line is a Markdown fence. Remove it, and the one at the end."),
    (r"^ *\t", "this line is indented with a tab. Use spaces."),
    (r"^ *[^\S \t]|^[^\"']*[:-][^\S \t]", ODD_INDENT),
    (r"^[ -]*([\w/]+: +)?\[?\{[{%]", UNQUOTED_TEMPLATE),
    (r"^[^\"']*(^|[:\[{,-]) *[“”„‘]", CURLY_QUOTES),
    (r"^[^\"']*(:|-)\t", "a tab follows the colon or dash. Use a space."),
    (r"^[ -]*\w+：", 'this line has a wide colon. Replace it with ": ".'),
    (r"^[ -]*\w+:[^\s/]", "the colon needs a space after it."),
    (r"^[ -]*[\w/]+: +[^\"'\[{|>#\s][^#]*:( |$)", 'text that holds ": " must be in quotes.'),
)
_FIXES = {
    "escape": "Inside double quotes, write a backslash as \\\\, or use single quotes.",
    "quoted scalar": "Close the quote that opens on this line.",
    "flow": "Check the commas and the closing bracket, and put text with punctuation in quotes.",
    "undefined alias": "Set its &anchor above, or put the text in quotes.",
    "cannot start any token": "Put the text in quotes.",
}
_COLON = re.compile(" *:")
_USUAL_FIX = "Check the indentation and the quotes, here and on the line above."


class Fault(Exception):
    def __init__(self, line: int, message: str) -> None:
        self.line = line
        self.message = message


def line_of(node: Any) -> int:
    return int(node.start_mark.line) + 1


def check_unquoted(node: ScalarNode) -> None:
    """Refuse text that is valid YAML but was surely meant otherwise."""
    if not node.style and re.fullmatch(r"[“„”][^“”]*[”“]|‘[^‘]*’", node.value):
        raise Fault(line_of(node), CURLY_QUOTES)
    if not node.style and node.value[:1].isspace():
        raise Fault(line_of(node), ODD_INDENT)


def check_keys(mapping: MappingNode) -> None:
    """Refuse a key that is no text, is given twice, or has run together with its value."""
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        line, name = line_of(key), key.value
        if isinstance(key, MappingNode):
            raise Fault(line, UNQUOTED_TEMPLATE)
        if not isinstance(key, ScalarNode):
            raise Fault(line, "a field's name must be text. Put it in quotes.")
        check_unquoted(key)
        has_colon = _COLON.match(key.end_mark.buffer, key.end_mark.pointer)
        if not (key.style or has_colon) and re.search(r":\S", name) and name[-1] != ":":
            raise Fault(line, f'"{name}" needs a space after its colon.')
        if name in lines and name != "<<":
            raise Fault(line, f'"{name}" is already set on line {lines[name]}. Keep one.')
        lines[name] = line


def explained(error: Exception, text: str) -> Fault:
    """Put the parser's complaint as the mistake that was made."""
    if not isinstance(error, YAMLError):  # the scanner's chr() of an escape beyond Unicode
        line = text.count("\n", 0, max(text.find("\\U"), 0)) + 1
        return Fault(line, "an escape names no character. Write a backslash as \\\\.")
    if not isinstance(error, MarkedYAMLError):
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        return Fault(line, "this line has a control character. Remove it.")
    lines = text.split("\n")
    complaint = " ".join(f"{error.context or ''} {error.problem or ''}".split())
    stopped = (error.problem_mark or error.context_mark).line
    opened = error.context_mark.line if error.context_mark else stopped
    blamed = opened if re.search("quoted scalar|flow|simple key", complaint) else stopped
    suspects = (stopped, blamed, max(stopped - 1, 0))
    for index in suspects:
        for pattern, message in _MISTAKES:
            if index < len(lines) and re.search(pattern, lines[index][:1000]):
                return Fault(index + 1, message)
    fix = next((fix for sign, fix in _FIXES.items() if sign in complaint), _USUAL_FIX)
    return Fault(blamed + 1, f"not valid YAML: {error.problem or error.context}. {fix}")
