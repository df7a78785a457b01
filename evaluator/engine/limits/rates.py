"""A lane's rates of requests and tokens. Tokens are reserved before a call and settled after.

A limit comes from the sweep, from the provider's headers or from its 429s, and the lowest holds.
"""

import math
from typing import NamedTuple

from evaluator.core.calls import Cause, Failure, Usage
from evaluator.core.messages import BYTES_PER_TOKEN
from evaluator.engine.limits.rate_limiter import RateLimiter
from evaluator.providers.limits import Limits

_HEADROOM = 0.985  # of a stated limit: calls do not arrive as evenly as they leave
_FIRST_OUTPUT_GUESS = 256
_MEMORY = 50  # replies, of the running means


class Reservation(NamedTuple):
    request_bytes: int = 0
    tokens: float = 0  # all that the token quota counts
    output_tokens: float = 0
    is_guess: bool = False  # made before any reply had been counted


def lowest(*limits: float | None) -> float | None:
    return min(filter(None, limits), default=None)


def _per_second(*per_minute: float | None) -> float:
    return (lowest(*per_minute) or math.inf) * _HEADROOM / 60


class Rates:
    """The rate limiters of one lane, or of all the lanes of a provider."""

    def __init__(self, rpm: float | None, tpm: float | None) -> None:
        self._configured = Limits(rpm, tpm)
        self.requests, self.tokens, self.output = RateLimiter(), RateLimiter(), RateLimiter()
        self.follow(Limits(), None, 0)

    def follow(self, headers: Limits, searched: float | None, sent: int) -> None:
        """Keep below the headers and the `searched` calls a second. `sent` count against these."""
        stated = _per_second(self._configured.rpm, headers.rpm)
        self.requests.set_rate(min(stated, searched or math.inf), debt=sent)
        self.requests.is_guess = searched is not None
        self.tokens.set_rate(_per_second(self._configured.tpm, headers.tpm))
        self.output.set_rate(_per_second(headers.output_tpm))
        self.counts_tokens = min(self.tokens.per_second, self.output.per_second) < math.inf

    async def take(self, reserved: Reservation) -> None:
        if self.output.per_second < math.inf:
            await self.output.take(reserved.output_tokens)
        if self.tokens.per_second < math.inf:
            await self.tokens.take(reserved.tokens)
        if self.requests.per_second < math.inf:
            await self.requests.take(1)


class TokenMeter:
    """Foresees what a call will count against a token quota, from the replies so far."""

    def __init__(self, counted: str, configured_tpm: float | None) -> None:
        """`counted` is the preset's `tokens_counted`."""
        self.counted, self._configured_tpm = counted, configured_tpm
        self._replies = self._sized = 0
        self._output, self._input, self._bytes = 0.0, 1.0, float(BYTES_PER_TOKEN)

    def reserve(self, size: int, cap: int | None, headers: Limits) -> Reservation | Failure:
        """A request that no minute's tokens could cover fails at once."""
        prompt = size * self._input / self._bytes
        output = self._output if self._replies else _FIRST_OUTPUT_GUESS
        output = min(output, cap or output)
        least = prompt + (cap or 0) * (self.counted == "reserved")
        if self._configured_tpm is not None and least > self._configured_tpm:
            return Failure(
                Cause.TOO_LONG,
                f"the request needs more than the whole quota of {self._configured_tpm:,.0f} "
                "tokens a minute. Shorten it or raise tpm, then run with --retry-failed",
            )
        if headers.tpm is not None and least > headers.tpm:
            return Reservation(size)  # the provider will say so, and the lane need not wait for it
        tokens = max(least, prompt + output * self._counts_output(headers))
        return Reservation(size, tokens, output, is_guess=not self._replies)

    def settle(self, reserved: Reservation, usage: Usage, headers: Limits) -> tuple[float, float]:
        """The tokens, and the output tokens, that were used beyond those reserved."""
        if usage.input is None or usage.output is None:
            return 0, 0
        # Anthropic, which alone limits output apart, leaves out what it reads from its cache.
        prompt = usage.input - (usage.cached if headers.output_tpm else 0)
        self._replies += 1
        self._output += (usage.output - self._output) / min(self._replies, _MEMORY)
        if reserved.request_bytes:
            self._sized += 1
            weight = 1 / min(self._sized, _MEMORY)
            self._input += (prompt - self._input) * weight
            self._bytes += (reserved.request_bytes - self._bytes) * weight
        tokens = prompt + usage.output * self._counts_output(headers) - reserved.tokens
        output = usage.output - reserved.output_tokens
        # The time that a wrong guess has cost is gone, and making it up would be a burst.
        if reserved.is_guess:
            return max(tokens, 0), max(output, 0)
        return max(tokens, 0) if self.counted == "reserved" else tokens, output

    def _counts_output(self, headers: Limits) -> bool:
        return self.counted != "input" and headers.output_tpm is None
