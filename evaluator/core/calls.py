"""A call's parameters and what comes back, the same for every provider.

Values that are built once per call are named tuples: frozen, and cheaper than dataclasses.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, StrEnum, auto
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from evaluator.core.messages import Message, ToolCall

# Under our own names (max_tokens, temperature, ...). An unset parameter is absent, never None.
Params: TypeAlias = Mapping[str, Any]

# How a reply ended: by itself, at the token cap, declined by the model or a filter, or as an
# agent's last turn that still called tools.
Finish: TypeAlias = Literal["stop", "length", "refusal", "max_turns"]


class Usage(NamedTuple):
    """Token counts. None means that the provider did not say."""

    input: int | None = None  # includes `cached` and `cache_written`
    output: int | None = None  # includes `reasoning`
    cached: int = 0
    cache_written: int = 0
    reasoning: int = 0
    cost_usd: float | None = None  # only when the provider states it
    tier: str | None = None  # flex, priority, fast or ultrafast; None is the standard price


class Reply(NamedTuple):
    text: str
    finish: Finish = "stop"
    usage: Usage = Usage()
    reasoning: str = ""
    version: str | None = None  # the model that the reply says it came from
    value: Any = None  # what a function returned, as JSON
    tool_calls: Sequence[ToolCall] = ()
    # What the next call must carry back of a turn with tool calls, under the name of its API.
    native: Any = None
    # For each token: `token`, `logprob`, and in `top` the same two of the likeliest tokens.
    logprobs: list[dict[str, Any]] | None = None


def assistant_turn(reply: Reply) -> Message:
    """The reply as a message of the next call."""
    message: Message = {"role": "assistant", "content": reply.text}
    if reply.tool_calls:
        message["tool_calls"] = list(reply.tool_calls)
    if reply.native is not None:
        message["native"] = reply.native
    return message


class Action(Enum):
    """What a lane does about a failure."""

    RETRY = auto()
    FAIL = auto()  # this call, permanently
    PARK_MODEL = auto()
    PARK_PROVIDER = auto()


class Cause(StrEnum):
    """Why an attempt gave no reply. The values are stored in run folders."""

    action: Action

    def __new__(cls, value: str, action: Action = Action.RETRY) -> Self:
        cause = str.__new__(cls, value)
        cause._value_, cause.action = value, action
        return cause

    RATE_LIMIT = "rate_limit"
    SERVER = "server"  # 5xx, overload, or an error inside a 200
    UNREACHABLE = "unreachable"  # no connection was made, so nothing was sent
    CONNECTION = "connection"  # reset or cut on the way
    TIMEOUT = "timeout"
    MALFORMED = "malformed"  # a 200 that holds no reply
    TOO_LONG = "too_long", Action.FAIL  # over the context window or the whole token quota
    OVERSIZED = "oversized", Action.FAIL  # the reply exceeds our size limit
    TOOL_CALL = "tool_call", Action.FAIL  # no text, and only calls to a provider's own tools
    REJECTED = "rejected", Action.FAIL  # any other failure of this one request
    SCORER = "scorer", Action.FAIL  # a Python scorer raised
    PARAMETER = "parameter", Action.PARK_MODEL  # the model refuses a parameter
    NO_MODEL = "no_model", Action.PARK_MODEL  # unknown model, deployment or path
    DAILY_QUOTA = "daily_quota", Action.PARK_MODEL
    AUTH = "auth", Action.PARK_PROVIDER
    BILLING = "billing", Action.PARK_PROVIDER
    ADDRESS = "address", Action.PARK_PROVIDER  # a redirect, or a certificate that is not trusted
    WORKER = "worker"  # the Ray worker that made the attempt was lost


class Failure(NamedTuple):
    cause: Cause
    message: str  # one short line
    status: int | None = None  # of HTTP
    retry_after: float | None = None  # seconds
    parameter: str | None = None  # our name for the parameter that was refused
    usage: Usage | None = None  # of a reply that is billed although it is no answer
    is_final: bool | None = None  # whether the next run keeps it; by default as its cause says


Outcome: TypeAlias = Reply | Failure
