"""Long texts of filler, each with a code to find and three others to pass over."""

from itertools import product
from random import Random

from evaluator.core.rows import Row
from evaluator.tasks.columns import Copies, Prepared, records

_DEPTHS = (0, 25, 50, 75, 100)  # how far into the text the code is, in percent
_TEXTS_A_DEPTH, _CHARACTERS_A_TOKEN = 5, 4
_MIN_TOKENS, _MAX_TOKENS = 100, 2_000_000
_PLACES = ("harbour", "orchard", "library", "foundry", "chapel", "stable", "bakery", "tower")
_FILLER = (
    ("The miller", "A traveller", "The old clerk", "Our neighbour", "The ferryman", "A young cook"),
    ("mended", "carried", "painted", "borrowed", "looked for", "talked about", "sold", "cleaned"),
    ("a wooden chair", "the blue kettle", "some heavy rope", "an empty basket", "the garden gate"),
    ("before dawn.", "in the rain.", "after supper.", "on market day.", "without a word."),
)


def prepare(rows: list[Row]) -> Prepared:
    copies = Copies()
    for record in records("the needle task's lengths", rows):
        text = record.text("tokens")
        if not text.isdecimal() or not _MIN_TOKENS <= int(text) <= _MAX_TOKENS:
            raise record.error(f'needs a number from {_MIN_TOKENS} to {_MAX_TOKENS} in "tokens"')
        tokens = int(text)
        for depth, _ in product(_DEPTHS, range(_TEXTS_A_DEPTH)):
            identity = copies.identify(tokens, depth)["id"]
            columns = {"id": identity, "tokens": tokens, "depth": depth}
            yield record.rewritten(columns | _hidden(Random(identity), tokens, depth))


def _hidden(random: Random, tokens: int, depth: int) -> dict[str, str]:
    """Make a text, with the place that is asked about and its code."""

    def below(size: int) -> int:
        return int(random.random() * size)  # only `random()` is the same in every Python version

    places = sorted(_PLACES, key=lambda _: random.random())[:4]
    codes = [str(1_000_000 + below(9_000_000)) for _ in places]
    needle, *others = (f"The code of the {p} is {c}." for p, c in zip(places, codes, strict=True))
    sentences, room = [], tokens * _CHARACTERS_A_TOKEN - len(needle) * len(places)
    while room > 0:
        sentences.append(" ".join(words[below(len(words))] for words in _FILLER))
        room -= len(sentences[-1]) + 1
    for other in others:
        sentences.insert(below(len(sentences) + 1), other)
    sentences.insert(len(sentences) * depth // 100, needle)
    return {"text": " ".join(sentences), "place": places[0], "code": codes[0]}
