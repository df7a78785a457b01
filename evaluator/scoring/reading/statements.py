"""Finds where a reply states its answer, and where it only repeats the question."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import regex

from evaluator.core.text import SENTENCE_END
from evaluator.scoring.reading.json_text import json_field

_LONGEST_STATEMENT = 1000  # characters
_MAX_STATEMENTS = 20
_MAX_ECHOED_SENTENCES = 200
_SHORTEST_ECHO = 20  # in UTF-8 bytes, which weighs Chinese and English about alike

_ANSWER_FIELDS = ("final_answer", "answer", "verdict")
_MARKER = re.compile(
    r"\\(?:boxed|fbox) ?\{(?P<box>)|(?:<(?:final_)?answer>|<\|begin_of_box\|>|\[answer\])(?P<tag>)"
    r"|#### ?(?=[-$]{0,2}\d[\d,./]{0,40} {0,9}(?:\n|$))"
    r"|(?:answer|verdict|antwort|réponse|respuesta|resposta|ответ)[*_ ]{0,4}"
    r"(?:[:：=]|(?=\r?\n)|(?P<verb>(?:to [^\n.:]{1,60}? )?(?:is|must be|should be|ist|est|es)\b)"
    r"[*_ ]{0,4}(?P<colon>:)?)"
    r"|答(?:案|え)?[* ]{0,3}[:：]|答(?:案|え)应?该?[是为為は][:：]?|故选[:：]?"
)
_REJECTED = re.compile(
    r"(?:wrong|incorrect|common|tempting|naive|错误的?)[ *_]{0,3}$"
    r"|(?:n't|not) (?:think|believe) (?:that )?the (?:correct )?$|\bif [^.\n]*, (?:then )?the $"
    r"|\b(?:check|verify|confirm)(?:ing)? (?:our|my|the|this) $"
)
_HEADING = re.compile(r"(?:^|\n)[#* ]{0,9}(?:final )?$")
# What is stated after a marker is the first group of one of these.
_FIRST_LINE = re.compile(r"(?:[*_]{1,3}(?=\s))?(?:\s|\\\[|\$\$|```[a-z]*\n)*([^\n]*)")
_ENCLOSED: dict[str | None, Any] = {
    "box": regex.compile(r"(?s)((?P<balanced>(?:[^{}]++|\{(?&balanced)\})*+)(?=\})|.*)"),
    "tag": re.compile(r"(?is)(.*?)(?=</(?:final_)?answer>|<\|end_of_box\|>|\[/answer\]|\Z)"),
}
# What stands between two boxes that make one statement, as in `$\boxed{2}$ or $x = \boxed{6}$`.
_BETWEEN_BOXES = re.compile(
    r"\}(?:[\s$*(]|\\[()\[\], ]|\\q?quad|\\text\{)*+(?=,|or|and|或|和)"
    r",?(?:[\s$]|\\[(), ]|\\q?quad|\\text\{)*+(?:(?P<or>or|或者?)|and|和)?"
    r"(?:[\s$*}]|\\[(\[, ]|\\q?quad|maybe|perhaps|possibly|[a-z] ?=)*+"
)
_IN_COMMAND = re.compile(r"\\[a-z]+ ?\{[^{}]*$")
_BRACE = re.compile(r"\\.|[{}]")
_DECLINES = re.compile(
    r"(?:can't|cannot|can not|unable to|not able to|impossible to|not possible to|no way to|won't)"
    r" (?:\w+ly )?(?:be )?(?:answer|determine|decide|choose|solve|tell|say"
    r"|(?:provide|give|offer|select|pick) (?:\w+ ){0,3}(?:answer|option|choice))"
    r"|(?:don't|do not) know|(?:not (?:have )?enough|n't have enough|insufficient|need more)"
    r" (?:information|data|context|details)|无法(?:确定|回答|判断)"
)
_GOES_ON = re.compile(r"[.!?。\n]\s|\b(?:but|so|however|though|assum\w+)\b")
_NEXT_QUESTION = re.compile(r"\n(?:Q|Question|Problem|问题)(?: \d{1,3})?[:：]")


class Statement(NamedTuple):
    text: str
    firm: bool  # `Answer: ...` can only be an answer, while `this answer is ...` may be a remark
    rest: str  # what follows it; if nothing does, a token cap may have cut it
    is_boxed: bool = False
    is_hedged: bool = False  # it joins different boxes by "or"


def statements(text: str) -> Iterator[Statement]:
    """Yield the reply's statements of its answer, from the last to the first."""
    if "{" in text and (value := json_answer(text)) is not None:
        yield Statement(value, firm=True, rest="}")
        return
    lowered = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    markers = deque(_MARKER.finditer(lowered), _MAX_STATEMENTS)
    while markers:
        marker = markers.pop()
        before = lowered[max(0, marker.start() - 80) : marker.start()]
        unmarked = marker[0].rstrip("*_ ").isalpha() and marker[0].isascii() and not marker["verb"]
        if _REJECTED.search(before) or (unmarked and not _HEADING.search(before)):
            continue
        stated, end = _stated_after(marker, text)
        if marker.lastgroup != "box":
            firm = not marker["verb"] or bool(marker["colon"]) or before.endswith("final ")
            if _IN_COMMAND.search(before):
                stated = _without_stray_braces(stated)
            yield Statement(stated, firm, text[end:])
            continue
        boxes, is_hedged = [stated], False
        while markers and markers[-1].lastgroup == "box":
            earlier, earlier_end = _stated_after(markers[-1], text)
            between = _BETWEEN_BOXES.fullmatch(lowered, earlier_end, marker.start())
            if between is None:
                break
            if earlier not in boxes:
                boxes.insert(0, earlier)
                is_hedged = is_hedged or bool(between["or"])
            marker = markers.pop()
        joined = (" or " if is_hedged else ", ").join(boxes)
        yield Statement(joined, True, text[end:], is_boxed=True, is_hedged=is_hedged)


def json_answer(text: str) -> str | None:
    """The field in which a reply in JSON gives its answer."""
    lowered = text.lower()
    values = (json_field(text, field) for field in _ANSWER_FIELDS if field in lowered)
    return next((value for value in values if value is not None), None)


def _stated_after(marker: re.Match[str], text: str) -> tuple[str, int]:
    """What follows a marker, and where that ends."""
    ahead = text[marker.end() : marker.end() + _LONGEST_STATEMENT]
    stated = _ENCLOSED.get(marker.lastgroup, _FIRST_LINE).match(ahead)
    return stated[1].strip(), marker.end() + stated.end()


def _without_stray_braces(stated: str) -> str:
    """Drop the braces that close what began before the marker, as in `\\text{Answer: B}`."""
    depth = 0

    def kept(brace: re.Match[str]) -> str:
        nonlocal depth
        if brace[0] == "}" and not depth:
            return ""
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        return brace[0]

    return _BRACE.sub(kept, stated).strip() if "}" in stated else stated


def declines(text: str) -> str | None:
    """The words with which a text says that it has no answer, unless it goes on to a number."""
    ending = text[-_LONGEST_STATEMENT:].lower().replace("’", "'")
    for found in deque(_DECLINES.finditer(ending), 1):
        later = _GOES_ON.search(ending, found.end())
        if not (later and any(map(str.isdigit, ending[later.end() :]))):
            return found[0]
    return None


def before_next_question(text: str) -> str | None:
    """The start of a reply that goes on to make up another question, as base models do."""
    found = _NEXT_QUESTION.search(text)
    return text[: found.start() + 1] if found else None


def without_echo(text: str, question: str) -> str:
    """The reply without the sentences that it copies from the question."""
    asked = " ".join(question.casefold().split())
    kept = []
    start = 0
    for _ in range(_MAX_ECHOED_SENTENCES):
        boundary = SENTENCE_END.search(text, start + 1)
        end = boundary.end() if boundary else len(text)
        sentence = " ".join(text[start:end].casefold().split()).strip("\"'*> .")
        if len(sentence.encode(errors="replace")) < _SHORTEST_ECHO or sentence not in asked:
            kept.append(text[start:end])
        start = end
        if start == len(text):
            break
    return "".join(kept) + text[start:]
