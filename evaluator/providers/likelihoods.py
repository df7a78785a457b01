"""Works out a continuation's log-likelihood from a server's responses, without I/O.

The boundary is lm-eval's: the context's trailing whitespace moves to the continuation, whose tokens
are those of the whole text beyond the context's own count. Each generator here yields a step and is
sent the response. It may raise `WRONG_SHAPE`.
"""

import math
from collections.abc import Generator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from evaluator.core.calls import Cause, Failure, Outcome, Reply, Usage
from evaluator.providers.documents import Json, count, section
from evaluator.providers.formats.likelihood import ECHO, NEXT_TOKEN, PROPERTIES, TOKENIZE

T = TypeVar("T")


class Step(NamedTuple):
    """One HTTP request."""

    route: str
    body: Json


Steps: TypeAlias = Generator[Step, Json, T]

_LOWEST = -9999.0  # vLLM's stand-in for minus infinity, which JSON lacks
_FORCE = 1000  # a bias that makes a token certain
_ALTERNATIVES = (256, 1_000_000)  # then all of them, which takes half a second
_NO_ECHO = Failure(
    Cause.PARAMETER,
    "the server ignores `echo`, so it gave no log-probabilities for the prompt",
    parameter="echo",
    is_final=False,
)
_NO_PREFIX = Failure(
    Cause.REJECTED,
    "the context is empty, and this model's tokenizer puts no token before a text, so the first "
    "token has no probability. Make the model's end-of-text token the context, as in <|endoftext|>",
    is_final=False,
)
_NO_TOKENS = Failure(
    Cause.REJECTED,
    "the continuation has no token of its own, since it merges into the context's last one. End "
    "the context at the end of a word",
)


def is_llama_cpp(outcome: Outcome) -> bool:
    """Say whether this response to an echo is llama.cpp's, which refuses or ignores one."""
    if isinstance(outcome, Failure):
        return "only no echo is supported" in outcome.message.lower()
    document = outcome.value
    return "prompt_n" in section(document, "timings") and _echoed(document) is None


def by_echo(context: str, continuation: str) -> Steps[Outcome]:
    """Have the whole text echoed. The context is sent too only if the tokens hide its end."""
    context, continuation = _split(context, continuation)
    tokens = _echoed((yield Step(ECHO, {"prompt": context + continuation})))
    if tokens is None:
        return _NO_ECHO
    start = _start_by_text([each.text for each in tokens], context, continuation)
    if start is None and not context:
        # The first token is one that the tokenizer has added, unless the text begins with it.
        first = tokens[0].text.strip()
        is_added = not continuation.lstrip().startswith(first) and "\ufffd" not in first
        start = int(is_added or (not tokens[0].text and continuation[0].isascii()))
    elif start is None:
        alone = _echoed((yield Step(ECHO, {"prompt": context})))
        if alone is None:
            return _NO_ECHO
        start = len(alone)
    if start and any(each.logprob is None for each in tokens[start:]):
        return _NO_ECHO
    return _total(tokens[start:]) if start else _NO_PREFIX


def by_next_token(context: str, continuation: str) -> Steps[Outcome]:
    """Make llama.cpp generate each token in turn. It gives the probability from before the bias."""
    context, continuation = _split(context, continuation)
    before = yield from _tokenize(context)
    own = (yield from _tokenize(context + continuation))[len(before) :]
    if not before:  # lm-eval then begins with the token that starts a text, or else that ends one
        properties = yield Step(PROPERTIES, {})
        before = yield from _tokenize(properties.get("bos_token") or properties["eos_token"])
        own = own[own[:1] == before :]
    tokens = []
    for position, token in enumerate(own):
        tokens.append((yield from _next_token(before + own[:position], token)))
    outcome = _total(tokens)
    return outcome._replace(usage=Usage(len(before) + len(own), 0)) if tokens else outcome


class _Token(NamedTuple):
    text: str
    logprob: Any
    is_greedy: bool | None  # None if the server gave no alternatives


def _split(context: str, continuation: str) -> tuple[str, str]:
    kept = context.rstrip()
    return kept, context[len(kept) :] + continuation


def _total(tokens: list[_Token]) -> Outcome:
    if not tokens:
        return _NO_TOKENS
    total = math.fsum(max(each.logprob, _LOWEST) for each in tokens)
    if not math.isfinite(total):
        raise ValueError("a log-probability is not a number")
    verdicts = {each.is_greedy for each in tokens}
    greedy = False if False in verdicts else None if None in verdicts else True
    return Reply("", value={"likelihood": total, "tokens": len(tokens), "greedy": greedy})


def _echoed(document: Json) -> list[_Token] | None:
    """Return the prompt's tokens, without the generated one, or None if they did not come back."""
    apart = document.get("prompt")  # Together's place for them
    is_apart = isinstance(apart, list) and bool(apart)
    given = section(document["prompt" if is_apart else "choices"][0], "logprobs")
    values = given.get("token_logprobs") or []
    wanted = len(values)
    if not is_apart:
        usage = section(document, "usage")
        stated = count(usage.get("prompt_tokens")) or len(values)
        if not values or (values[0] is not None and len(values) <= stated):
            return None
        wanted -= usage.get("completion_tokens") != 0
    tops = given.get("top_logprobs")
    tops = tops if isinstance(tops, list) and tops else [None] * len(values)
    tokens = [
        _Token(text or "", value, value >= max(top.values()) if top and value is not None else None)
        for text, value, top in zip(given.get("tokens") or (), values, tops, strict=True)
    ]
    return tokens[:wanted] or None


def _start_by_text(texts: list[str], context: str, continuation: str) -> int | None:
    """Find the continuation's first token, if the tokens spell out a clean cut before it.

    Tokens that are cut there are those of the context alone, so its count is known.
    """
    start, spelled = len(texts), ""
    while start and len(spelled) < len(continuation):
        start -= 1
        spelled = texts[start] + spelled
    if spelled != continuation or not context or not start:
        return None
    last = texts[start - 1]  # a token that ends inside a character may be spelled as nothing
    return start if last and context.endswith(last) else None


class _Piece(NamedTuple):
    id: int
    is_text: bool  # False if it begins or ends inside a character


def _tokenize(text: str, *, add_special: bool = True) -> Steps[list[_Piece]]:
    body = {"content": text, "add_special": add_special, "parse_special": True, "with_pieces": True}
    return [
        _Piece(int(each["id"]), isinstance(each["piece"], str))
        if isinstance(each, dict)
        else _Piece(int(each), True)
        for each in (yield Step(TOKENIZE, body))["tokens"]
    ]


def _next_token(before: list[_Piece], piece: _Piece) -> Steps[_Token]:
    prompt, token = [each.id for each in before], piece.id

    def forcing(forced: int, alternatives: int) -> Step:
        body = {"prompt": prompt, "n_predict": 1, "logit_bias": [[forced, _FORCE]]}
        body |= {"temperature": 0, "n_probs": alternatives, "post_sampling_probs": False}
        return Step(NEXT_TOKEN, body | {"cache_prompt": True})

    entries = (yield forcing(token, 1)).get("completion_probabilities") if piece.is_text else None
    if entries and entries[0]["id"] == token:
        return _Token("", entries[0]["logprob"], entries[0]["top_logprobs"][0]["id"] == token)
    # Generating part of a character gives no entry, or a 500. It is among another's alternatives.
    plain = (yield from _tokenize("a", add_special=False))[-1].id
    for alternatives in _ALTERNATIVES:
        ranked = (yield forcing(plain, alternatives))["completion_probabilities"][0]["top_logprobs"]
        for rank, each in enumerate(ranked):
            if each["id"] == token:
                return _Token("", each["logprob"], rank == 0)
    raise LookupError("the token has no probability")
