"""Takes a model's reasoning out of its reply, before anything reads or quotes the reply."""

import re

from evaluator.core import jsonio

# Those that release 0.1 knew. Stored keys depend on them.
_COMMON_TAGS = (
    r"[<◁](/?)(?:think|thinking|thought|reasoning)[>▷]|\[(/?)(?-i:THINK)\]"
    r"|<\|channel\|>(?:analysis|(final))<\|message\|>"
)
# In all these patterns, a group takes part where the tag ends the reasoning.
_OTHER_TAGS = [
    r"<(/?)(?:[a-z]{1,12}[:_]think(?:ing)?|scratchpad)>",  # Seed, MiniMax, LongCat
    r"<\|(?:begin|(end))_of_thought\|>",  # OpenThinker, Sky-T1
    r"<\|(?:START|(END))_THINKING\|>",  # Command
    r"<\|inner_(?:prefix|(suffix))\|>",  # Apertus
    r"<\|channel>thought|(<channel\|>)|<unused94>thought|(<unused95>)",  # Gemma
    r"<\|think\|>|(<\|content\|>)",  # Solar
    r"(\[BEGIN FINAL RESPONSE\])",  # Apriel
    r"(?-i:\Aanalysis(?=[A-Z])|(assistantfinal))",  # gpt-oss, if its server drops special tokens
]
_COMMON_TAG = re.compile(_COMMON_TAGS, re.IGNORECASE)
_ANY_TAG = re.compile("|".join([_COMMON_TAGS, *_OTHER_TAGS]), re.IGNORECASE)
# What a chat template puts around the final text.
_FRAME = re.compile(
    r"<\|(?:(?:begin|end)_of_solution|(?:START|END)_(?:RESPONSE|TEXT))\|>|\[END FINAL RESPONSE\]"
    r"|<(?:\|(?:return|end|im_end|eot_id|endoftext)\||end_of_turn|turn\||seed:eos)>\s*+\Z"
)


def without_reasoning(text: str) -> str:
    """The reply without its reasoning blocks. One that never closes takes the rest with it."""
    if "<" not in text and "[" not in text and "◁" not in text and not text.startswith("analysis"):
        return text
    text = _without_blocks(text, _ANY_TAG)
    return _FRAME.sub("", text).strip() if _FRAME.search(text) and not _is_json(text) else text


def as_formerly_quoted(text: str) -> str:
    """Remove only the blocks that release 0.1 knew, to find the calls that it has stored."""
    return _without_blocks(text, _COMMON_TAG)


def _without_blocks(text: str, tags: re.Pattern[str]) -> str:
    if tags.search(text) is None or _is_json(text):
        return text
    kept: list[str] = []
    start: int | None = 0  # None inside a block
    for tag in tags.finditer(text):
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
