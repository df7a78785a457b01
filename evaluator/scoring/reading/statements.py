"""Finds where a reply states its answer, and where it only repeats the question."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import regex

from evaluator.core.text import SENTENCE_END
from evaluator.scoring.reading.extract import json_field

_LONGEST_STATEMENT = 1000  # characters
_MAX_STATEMENTS = 20
_MAX_ECHOED_SENTENCES = 200
_SHORTEST_ECHO = 20  # in UTF-8 bytes, which weighs Chinese and English about alike

_ANSWER_FIELDS = ("final_answer", "answer", "verdict")
_MARKER = re.compile(
    r"\\boxed ?\{(?P<box>)|<answer>(?P<tag>)|#### ?(?=[-$]{0,2}\d[\d,./]{0,40} {0,9}(?:\n|$))"
    r"|(?:answer|verdict|antwort|réponse|respuesta|resposta|ответ)[*_ ]{0,4}"
    r"(?:[:：=]|(?=\r?\n)|(?P<verb>(?:to [^\n.:]{1,60}? )?(?:is|must be|should be|ist|est|es)\b)"
    r"[*_ ]{0,4}(?P<colon>:)?)"
    r"|答(?:案|え)?[* ]{0,3}[:：]|答(?:案|え)应?该?[是为為は][:：]?|故选[:：]?"
)
_REJECTED = re.compile(
    r"(?:wrong|incorrect|common|tempting|naive|错误的?)[ *_]{0,3}$"
    r"|(?:n't|not) (?:think|believe) (?:that )?the (?:correct )?$|\bif [^.\n]*, (?:then )?the $"
)
_HEADING = re.compile(r"(?:^|\n)[#* ]{0,9}(?:final )?$")
# What is stated after a marker is the first group of one of these.
_FIRST_LINE = re.compile(r"(?:[*_]{1,3}(?=\s))?(?:\s|\\\[|\$\$|```[a-z]*\n)*([^\n]*)")
_ENCLOSED: dict[str | None, Any] = {
    "box": regex.compile(r"(?s)((?P<balanced>(?:[^{}]++|\{(?&balanced)\})*+)(?=\})|.*)"),
    "tag": re.compile(r"(?is)(.*?)(?=</answer>|\Z)"),
}
_NEXT_QUESTION = re.compile(r"\n(?:Q|Question|Problem|问题)(?: \d{1,3})?[:：]")


class Statement(NamedTuple):
    text: str
    firm: bool  # `Answer: ...` can only be an answer, while `this answer is ...` may be a remark
    rest: str  # what follows it; if nothing does, a token cap may have cut it


def statements(text: str) -> Iterator[Statement]:
    """Yield the reply's statements of its answer, from the last to the first."""
    lowered = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    if "{" in text:
        for field in _ANSWER_FIELDS:
            if field in lowered and (value := json_field(text, field)) is not None:
                yield Statement(value, firm=True, rest="}")
                return
    for marker in reversed(deque(_MARKER.finditer(lowered), _MAX_STATEMENTS)):
        before = lowered[max(0, marker.start() - 80) : marker.start()]
        unmarked = marker[0].rstrip("*_ ").isalpha() and marker[0].isascii() and not marker["verb"]
        if _REJECTED.search(before) or (unmarked and not _HEADING.search(before)):
            continue
        ahead = text[marker.end() : marker.end() + _LONGEST_STATEMENT]
        stated = _ENCLOSED.get(marker.lastgroup, _FIRST_LINE).match(ahead)
        firm = not marker["verb"] or bool(marker["colon"]) or before.endswith("final ")
        yield Statement(stated[1].strip(), firm, text[marker.end() + stated.end() :])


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
