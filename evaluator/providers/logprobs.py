"""Reads each API's log-probabilities into one form. Garbled ones are read as none."""

from collections.abc import Iterable
from typing import Any

from evaluator.providers.documents import WRONG_SHAPE, Json


def _entry(token: str, logprob: float, top: Iterable[tuple[str, float]]) -> Json:
    alternatives: list[Json] = [{"token": text, "logprob": float(value)} for text, value in top]
    alternatives.sort(key=lambda each: each["logprob"], reverse=True)
    return {"token": token, "logprob": float(logprob), "top": alternatives}


def from_openai(tokens: Any) -> list[Json] | None:
    """Read the list that Chat Completions and Responses share."""
    try:
        return [
            _entry(
                each["token"],
                each["logprob"],
                ((other["token"], other["logprob"]) for other in each.get("top_logprobs") or ()),
            )
            for each in tokens
        ] or None
    except WRONG_SHAPE:
        return None


def from_chat(logprobs: Any) -> list[Json] | None:
    """Read a choice's field, which at Together holds parallel lists."""
    try:
        if logprobs.get("content"):
            return from_openai(logprobs["content"])
        tokens, tops = logprobs["tokens"], logprobs.get("top_logprobs")
        tops = tops if isinstance(tops, list) else [{}] * len(tokens)
        columns = zip(tokens, logprobs["token_logprobs"], tops, strict=True)
        return [_entry(token, value, top.items()) for token, value, top in columns] or None
    except WRONG_SHAPE:
        return None


def from_gemini(result: Any) -> list[Json] | None:
    def pair(candidate: Json) -> tuple[str, float]:
        return candidate.get("token", ""), candidate.get("logProbability", 0)  # zeros are left out

    try:
        chosen = result["chosenCandidates"]
        tops = result.get("topCandidates") or [{}] * len(chosen)
        return [
            _entry(*pair(each), map(pair, top.get("candidates", ())))
            for each, top in zip(chosen, tops, strict=True)
        ] or None
    except WRONG_SHAPE:
        return None
