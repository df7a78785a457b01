"""Takes a model's reasoning out of its reply, before anything reads or quotes the reply."""

import re

from evaluator.core import jsonio

_REASONING_TAG = re.compile(
    r"[<◁](/?)(?:think|thinking|thought|reasoning)[>▷]|\[(/?)(?-i:THINK)\]"
    r"|<\|channel\|>(?:analysis|(final))<\|message\|>",
    re.IGNORECASE,
)


def without_reasoning(text: str) -> str:
    """The reply without its reasoning blocks. One that never closes takes the rest with it."""
    if "<" not in text and "THINK]" not in text and "◁" not in text:
        return text
    if _REASONING_TAG.search(text) is None or _is_json(text):
        return text
    kept: list[str] = []
    start: int | None = 0  # None inside a block
    for tag in _REASONING_TAG.finditer(text):
        if any(tag.groups()):
            if start is not None:  # the chat template opened this block, before the reply began
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append(text[start : tag.start()])
            start = None
    if start is not None:
        kept.append(text[start:])
    return "".join(kept).strip()


def _is_json(text: str) -> bool:
    """Whether the whole reply is one object, whose strings may well speak of reasoning tags."""
    try:
        return isinstance(jsonio.loads(text.strip().strip("`").removeprefix("json")), dict)
    except ValueError:
        return False
