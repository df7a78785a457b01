"""How the fake cuts a given text into tokens, and what log-probability it gives each."""

import math
import re
from collections.abc import Mapping

BOS = "<s>"  # which its tokeniser puts before every text
_UNSCRIPTED = -2.0
_WORD = re.compile(r"\s*\S+|\s+")


def words(text: str) -> list[str]:
    """A token is a word with the whitespace before it."""
    return _WORD.findall(text)


def last_logprob(tokens: list[str], likelihoods: Mapping[str, float]) -> float:
    """Score the last of these tokens, so that each scripted ending's tokens add up to its value."""
    endings = {tuple(words(text)): value for text, value in likelihoods.items()}
    begun = [e[:n] for e in endings for n in range(1, len(e) + 1) if tuple(tokens[-n:]) == e[:n]]
    if not begun:
        return _UNSCRIPTED

    def so_far(part: tuple[str, ...]) -> float:
        return next((endings[part[:n]] for n in range(len(part), 0, -1) if part[:n] in endings), 0)

    longest = max(begun, key=len)
    return so_far(longest) - so_far(longest[:-1])


def likeliest(token: str, logprob: float) -> tuple[str, float]:
    """The token itself if it has over half the probability, and otherwise a rival with the rest."""
    chance = math.exp(min(logprob, 0))
    return (token, logprob) if chance > 0.5 else ("<other>", math.log1p(-chance))
