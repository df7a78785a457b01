"""The ways in which providers enforce a quota. Time is passed in, so that they can be tested."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, get_args

from evaluator.core.errors import InputError, unknown
from evaluator.fake.script import Fault

Enforcement: TypeAlias = Literal["bucket", "sliding", "fixed"]
Counting: TypeAlias = Literal["used", "reserved", "input"]

_ROUNDING = 1e-9


@dataclass(kw_only=True, eq=False, repr=False)
class Quota:
    """The options of `FakeProvider` that limit its rate. `set_quota` changes them."""

    rpm: float | None = None
    tpm: float | None = None
    enforce: Enforcement = "bucket"
    window: float = 1
    """The seconds of a window, or the seconds' worth of quota that a bucket holds."""
    burst: float | None = None
    """The requests that a bucket holds, in place of a window's worth."""
    tokens_counted: Counting = "used"
    limit_headers: bool = True
    retry_after: bool = True

    def __post_init__(self) -> None:
        if self.enforce not in get_args(Enforcement):
            raise InputError(unknown("way to enforce a quota", self.enforce, get_args(Enforcement)))
        for name in ("rpm", "tpm", "window", "burst"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"the fake provider's {name} must be above 0, not {value}.")


class LimitStatus(NamedTuple):
    """What the headers say about one limit."""

    kind: str  # requests or tokens
    limit: int
    left: int
    full_in: float  # seconds


class _Bucket:
    """Refills evenly. While unused it admits any amount, even above its capacity."""

    def __init__(self, capacity: float, seconds: float) -> None:
        self.capacity = capacity
        self._rate = capacity / seconds
        self._full_at = -math.inf

    def used(self, now: float) -> float:
        return max(0, self._full_at - now) * self._rate

    def wait(self, amount: float, now: float) -> float:
        return max(0, self.used(now) + min(amount, self.capacity) - self.capacity) / self._rate

    def take(self, amount: float, now: float) -> None:
        self._full_at = max(self._full_at, now) + amount / self._rate


class _Window:
    """Frees each amount `seconds` later or, if it is fixed, at the next multiple of `seconds`."""

    def __init__(self, capacity: float, seconds: float, is_fixed: bool) -> None:
        self.capacity = capacity
        self._seconds, self._is_fixed = seconds, is_fixed
        self._taken: deque[tuple[float, float]] = deque()  # until when, and how much
        self._total = 0.0

    def used(self, now: float) -> float:
        while self._taken and self._taken[0][0] <= now:
            self._total -= self._taken.popleft()[1]
        return self._total

    def wait(self, amount: float, now: float) -> float:
        excess = self.used(now) + amount - self.capacity
        free_at = now
        for until, taken in self._taken if amount < self.capacity else list(self._taken)[-1:]:
            if excess <= _ROUNDING:
                break
            free_at, excess = until, excess - taken
        return free_at - now

    def take(self, amount: float, now: float) -> None:
        start = now // self._seconds * self._seconds if self._is_fixed else now
        self._taken.append((start + self._seconds, amount))
        self._total += amount


class _Limit:
    """One limit, as it is enforced and as the headers show it."""

    def __init__(self, per_minute: float, quota: Quota, burst: float | None = None) -> None:
        self.per_minute = per_minute
        # A window is stretched until it holds a whole number, which keeps the rate exact.
        capacity = math.ceil(burst or per_minute * quota.window / 60)
        seconds = capacity * 60 / per_minute
        self.enforced: _Bucket | _Window = _Bucket(capacity, seconds)
        if quota.enforce != "bucket":
            self.enforced = _Window(capacity, seconds, quota.enforce == "fixed")
        # Headers speak of a minute, even where the limit is enforced by the second.
        self._shown = self.enforced if seconds >= 60 else _Bucket(per_minute, 60)

    def take(self, amount: float, now: float) -> None:
        self.enforced.take(amount, now)
        if self._shown is not self.enforced:
            self._shown.take(amount, now)

    def status(self, kind: str, now: float) -> LimitStatus:
        left = max(0, int(round(self.per_minute - self._shown.used(now), 3)))
        full_in = self._shown.wait(self._shown.capacity, now)
        return LimitStatus(kind, int(self.per_minute), left, full_in)


class QuotaEnforcer:
    """Admits the requests that a quota allows. A refused one costs nothing."""

    def __init__(self, quota: Quota) -> None:
        self.quota = quota
        self._limits: dict[str, _Limit] = {}
        if quota.rpm:
            burst = quota.burst if quota.enforce == "bucket" else None
            self._limits["requests"] = _Limit(quota.rpm, quota, burst)
        if quota.tpm:
            self._limits["tokens"] = _Limit(quota.tpm, quota)

    def admit(self, input_tokens: int, max_tokens: int | None, now: float) -> Fault | None:
        """Count a request against the quota, or return its 429."""
        reserved = (max_tokens or 0) if self.quota.tokens_counted == "reserved" else 0
        amounts = {"requests": 1, "tokens": input_tokens + reserved}
        if self.quota.tpm and amounts["tokens"] > self.quota.tpm:
            return self._refusal("Request too large", "tokens", amounts["tokens"], None)
        for kind, limit in self._limits.items():
            if (wait := limit.enforced.wait(amounts[kind], now)) > _ROUNDING:
                return self._refusal("Rate limit reached", kind, amounts[kind], wait)
        for kind, limit in self._limits.items():
            limit.take(amounts[kind], now)
        return None

    def _refusal(self, reason: str, kind: str, amount: int, wait: float | None) -> Fault:
        message = f"{reason} for this model on {kind} per min"
        if self.quota.limit_headers:
            message += f": Limit {self._limits[kind].per_minute:g}, Requested {amount:g}"
        return Fault(429, f"{message}.", retry_after=wait if self.quota.retry_after else None)

    def count_output(self, output_tokens: int, now: float) -> None:
        if self.quota.tokens_counted == "used" and "tokens" in self._limits:
            self._limits["tokens"].take(output_tokens, now)

    def statuses(self, now: float) -> dict[str, LimitStatus]:
        if not self.quota.limit_headers:
            return {}
        return {kind: limit.status(kind, now) for kind, limit in self._limits.items()}
