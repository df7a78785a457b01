"""Finds the Python code in a reply: in fences, among prose, or as the rest of a function.

It reads lines and never parses, so that every version of Python finds the same code.
"""

import keyword
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(r"(?P<before>[^`~]*+)(?P<mark>`{3,}+|~{3,}+)[ \t]*+(?P<tag>[\w+#.-]*+)[^`\n]*")
_PYTHON_TAG = re.compile(r"(?:i?py(?:thon)?[\d.]*)?", re.IGNORECASE)
_DEFINITION = re.compile(r"^(?:(?:async +)?def|class) +(\w+)", re.MULTILINE)
_DECLARATION = re.compile(r"(?:async +def|def|class|import) |from [\w.]+ import |[@#]")
_ASSIGNMENT = re.compile(r"(\w+) *(?::[^=\n]+)?=(?!=)")
_RETURN = re.compile(r"^[ \t]*(?:return|yield)\b", re.MULTILINE)
_STATEMENT = re.compile(
    rf"[ \t]*+(?:(?:{'|'.join(keyword.kwlist)})\b|@\w|[\w.]+[(\[]|[\w., ]+(?::[^=]+)?[-+*/|]?=)"
)
_PROSE = re.compile(
    r"(?!(?:True|False|None)\b)[A-Z][a-z'’]*[,!.]?(?: [A-Za-z`]|:\s*$|: [A-Z`][^=]*$|$)"
    r"|\*\*|[-*] |\d+\. |>>> |</?\w+>|\[/?[A-Z]+\]\s*$|`"
)
# Comments and strings, so that a bracket or a line inside one is not taken for code.
_TOKEN = re.compile(
    r"""#[^\n]*|(?P<long>\"\"\"|''')(?:\\.|[^\\])*?(?:(?P=long)|\\?\Z)"""
    r"""|(?P<short>["'])(?:\\.|[^\\\n])*?(?:(?P=short)|$)|\\\n|[][(){}\n]""",
    re.DOTALL | re.MULTILINE,
)


class ReplyCode(NamedTuple):
    text: str
    is_open_ended: bool  # no fence closed it, so a token cap may have cut it


def read_code(reply: str, *, cut: bool = False) -> ReplyCode | None:
    """Return the reply's code, or None if it has none. A `cut` reply did not reach its end."""
    reply = reply.replace("\r\n", "\n")
    if reply.startswith(" ") and (_DECLARATION.match(reply, 1) or _PROSE.match(reply, 1)):
        reply = reply[1:]  # some tokenizers begin every reply with a space
    before, blocks = _split(reply)
    if blocks and not (_is_indented(before) and _RETURN.search(before)):
        return _chosen(blocks)
    text = _bare(before, drop_last=cut and before == reply)
    return ReplyCode(_placed(text), before == reply) if text.strip() else None


def _split(reply: str) -> tuple[str, list[ReplyCode]]:
    """Return the text before the first fence, and the fenced blocks that may be Python."""
    lines, blocks = reply.split("\n"), list[ReplyCode]()
    first, opening, held = len(lines), None, list[str]()
    in_docstring = False  # of code that has no fence around it
    for number, line in enumerate(lines):
        fence = _FENCE.fullmatch(line.rstrip()) if "```" in line or "~~~" in line else None
        if opening is None:
            if fence and (fence["tag"] or not fence["before"].strip()) and not in_docstring:
                # After code, a fence without a language closes the block that the prompt opened.
                if number < first and not fence["tag"] and _ends_in_code(lines[:number]):
                    return "\n".join(lines[:number]), []
                first, opening, held = min(first, number), fence, []
            elif number < first and (in_docstring or _is_indented(line)):
                in_docstring ^= line.count('"""') % 2 == 1
        elif fence and _closes(fence, opening):
            blocks += _block([*held, fence["before"]], opening, is_open_ended=False)
            opening = None
        else:
            held.append(line)
    if opening is not None:
        blocks += _block(held, opening, is_open_ended=True)
    return "\n".join(lines[:first]), blocks


def _ends_in_code(lines: list[str]) -> bool:
    last = next((line for line in reversed(lines) if line.strip()), "")
    is_code = _is_indented(last) or _STATEMENT.match(last)
    text = "\n".join(lines)
    return bool(is_code and (_RETURN.search(text) or _DEFINITION.search(text)))


def _closes(fence: re.Match[str], opening: re.Match[str]) -> bool:
    """A fence that is indented much further, as in a docstring, is part of the code."""
    is_deeper = fence["before"].isspace() and len(fence["before"]) > len(opening["before"]) + 3
    is_plain = fence[0].endswith(fence["mark"]) and "#" not in fence["before"]
    return is_plain and fence["mark"].startswith(opening["mark"]) and not is_deeper


def _block(lines: list[str], opening: re.Match[str], *, is_open_ended: bool) -> list[ReplyCode]:
    margin = opening["before"] if opening["before"].isspace() else ""
    text = "\n".join(line.removeprefix(margin) for line in lines).strip("\n").rstrip()
    is_python = text and _PYTHON_TAG.fullmatch(opening["tag"])
    return [ReplyCode(_placed(text), is_open_ended)] if is_python else []


def _chosen(blocks: list[ReplyCode]) -> ReplyCode:
    """Join the blocks that define something, so that a later definition replaces an earlier one.

    The others show how the code is used, or what it prints.
    """
    defining = [each for each in blocks if _DEFINITION.search(each.text) or _is_body(each.text)]
    whole = [each for each in defining if not each.is_open_ended] or defining
    if not whole:
        return next((each for each in blocks if _STATEMENT.match(each.text)), blocks[0])
    # A function's body can only come first, and is otherwise a quotation from the code.
    kept = [each for each in whole if not _is_body(each.text)] or whole[-1:]
    setup = [each for each in blocks[: blocks.index(kept[0])] if _is_setup(each.text)]
    texts = [each.text for each in (kept if _is_body(kept[0].text) else setup + kept)]
    return ReplyCode("\n\n".join(texts), defining[-1].is_open_ended)


def _is_setup(text: str) -> bool:
    return all(re.match(r"import |from |#|[A-Z_]+ = ", each) for each in _statements(text))


def _bare(text: str, *, drop_last: bool) -> str:
    """Take the code from text without fences, leaving the prose before and after it."""
    if _is_indented(text):
        return _continuation(text, drop_last=drop_last)
    lines = text.split("\n")
    starts = (
        n for n, line in enumerate(lines) if _STATEMENT.match(line) and not _PROSE.match(line)
    )
    statements = list(_statements("\n".join(lines[next(starts, len(lines)) :])))
    code = statements[: next((n for n, s in enumerate(statements) if _PROSE.match(s)), None)]
    if drop_last and code == statements and _DEFINITION.search("".join(code[:-1])):
        code.pop()
    return "".join(code).rstrip()


def _continuation(text: str, *, drop_last: bool) -> str:
    """Keep a function's body and what it needs. A base model goes on to write other things."""
    body, *rest = _statements(text)
    needed: dict[str, str] = {}
    used = set(re.findall(r"\w+", body))
    imports = [each for each in rest if re.match(r"import |from [\w.]+ import ", each)]
    for statement in rest[: -1 if drop_last else None]:
        named = _ASSIGNMENT.match(statement) or _DEFINITION.search(statement)
        if named and named[1] in used and named[1] not in needed:
            needed[named[1]] = statement
            used.update(re.findall(r"\w+", statement))
    imports = [each for each in imports if used & set(re.findall(r"\w+", each)[1:]) - {"import"}]
    return "".join([body, *(f"{each.rstrip()}\n" for each in imports), *needed.values()]).rstrip()


def _statements(text: str) -> Iterator[str]:
    """Split the text before each line that begins at the margin, outside strings and brackets."""
    start = depth = 0
    is_decorated = text.startswith("@")
    for token in _TOKEN.finditer(text):
        if token[0] in "([{)]}":
            depth = max(depth + (1 if token[0] in "([{" else -1), 0)
        elif token[0] == "\n" and not depth:
            following = text[token.end() : token.end() + 1]
            if following.strip() and following != "#":
                if not is_decorated and token.end() > start:
                    yield text[start : token.end()]
                    start = token.end()
                is_decorated = following == "@"
    yield text[start:]


def _is_indented(text: str) -> bool:
    return re.match(r"(?:[ \t]*\n)*+[ \t]+\S", text) is not None


def _is_body(text: str) -> bool:
    return _is_indented(text) and _RETURN.search(text) is not None


def _placed(text: str) -> str:
    """Put definitions at the margin, and a function's body one level in."""
    if _is_indented(text):
        flush = textwrap.dedent(text).lstrip("\n")
        return flush if all(map(_DECLARATION.match, _statements(flush))) else text
    if _DEFINITION.search(text) or not _RETURN.search(text):
        return text
    first, *rest = [line for line in text.split("\n") if line.strip()]
    depths = [len(line) - len(line.lstrip()) for line in rest]
    if depths and all(depths) and depths[0] > 4 * first.rstrip().endswith(":"):
        return f"    {text}"  # only the first line has lost its indentation
    return textwrap.indent(text, "    ")
