"""A YAML parser's complaint, put as the mistake that a person made and its fix."""

import re

from ruamel.yaml.error import MarkedYAMLError, YAMLError

UNQUOTED_TEMPLATE = 'a value that starts with {{ must be in quotes, as in "{{ answer }}".'
CURLY_QUOTES = (
    'curly quotes do not quote. Replace them with straight ones ("), or put straight ones '
    "around them if they belong to the text."
)
ODD_INDENT = "this line has a non-breaking or wide space. Replace it with an ordinary space."

# What a line that the parser stopped at may look like, most telling first.
_MISTAKES = (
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
    "cannot start any token": "Put the text in quotes.",
}
_USUAL_FIX = "Check the indentation and the quotes, here and on the line above."


class Fault(Exception):
    def __init__(self, line: int, message: str) -> None:
        self.line = line
        self.message = message


def explained(error: YAMLError, text: str) -> Fault:
    if not isinstance(error, MarkedYAMLError):
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        return Fault(line, "this line has a control character. Remove it.")
    lines = text.split("\n")
    complaint = " ".join(f"{error.context or ''} {error.problem}".split())
    stopped = error.problem_mark.line
    opened = error.context_mark.line if error.context_mark else stopped
    blamed = opened if re.search("quoted scalar|flow|simple key", complaint) else stopped
    suspects = (stopped, blamed, max(stopped - 1, 0))
    for index in suspects:
        for pattern, message in _MISTAKES:
            if index < len(lines) and re.search(pattern, lines[index][:1000]):
                return Fault(index + 1, message)
    fix = next((fix for sign, fix in _FIXES.items() if sign in complaint), _USUAL_FIX)
    return Fault(blamed + 1, f"not valid YAML: {error.problem}. {fix}")
