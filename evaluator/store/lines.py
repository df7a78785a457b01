"""A line of the log. Each stands alone: a key, who asked, and the reply or the failure."""

import math
import time
from collections.abc import Mapping
from typing import Any

from evaluator.core.calls import Action, Cause, Failure, Outcome, Reply, Usage
from evaluator.core.key import model_code, to_hex
from evaluator.store.index import REUSED, UNKNOWN_TOKENS, Basis, Kind, halves, pack_entry

Line = dict[str, Any]
_NO_USAGE = {"input": 0, "output": 0}
_COST_FIELDS = ("cost_usd", "cost_basis", "tier")
_BASES = {basis.name.lower(): basis for basis in Basis}


def make_line(
    key: int,
    labels: Mapping[str, Any],
    outcome: Outcome,
    latency: float | None = None,
    cost_usd: float | None = None,
    basis: Basis = Basis.PRICED,
) -> Line:
    """`labels` name the trial that first asked, and the model that answered."""
    line = {"key": to_hex(key), **labels}
    if isinstance(outcome, Reply):
        line["reply"] = outcome.text
        line["finish"] = outcome.finish
        if outcome.reasoning:
            line["reasoning"] = outcome.reasoning
        if outcome.value is not None:
            line["value"] = outcome.value
        if outcome.tool_calls:
            line["tool_calls"] = outcome.tool_calls
        if outcome.native is not None:
            line["native"] = outcome.native
        if outcome.logprobs is not None:
            line["logprobs"] = outcome.logprobs
        line["version"] = outcome.version
    else:
        line["error"] = {
            "cause": outcome.cause.value,
            "message": outcome.message,
            "status": outcome.status,
            "final": outcome.cause.action is Action.FAIL
            if outcome.is_final is None
            else outcome.is_final,
        }
    if (usage := outcome.usage) is not None:
        line["usage"] = counts = {"input": usage.input, "output": usage.output}
        if usage.cached or usage.cache_written or usage.reasoning:
            counts["cached"] = usage.cached
            counts["cache_written"] = usage.cache_written
            counts["reasoning"] = usage.reasoning
        line["cost_usd"] = cost_usd
        if basis:
            # Release 0.1 refuses a basis that it does not know, and ignores other fields.
            line["tier" if basis >= Basis.FLEX else "cost_basis"] = basis.name.lower()
    # Whole milliseconds: `round` with digits is slow enough to show at full speed.
    line["latency"] = None if latency is None else int(latency * 1000 + 0.5) / 1000
    line["time"] = int(time.time() * 1000) / 1000
    return line


def reused_line(line: Line, source: str, endpoint: str | None) -> Line:
    """Mark a copy of another run's line. Its own cost is a stated 0, also to release 0.1."""
    made = line.get("reused") or {name: line[name] for name in _COST_FIELDS if name in line}
    mark = made | {"from": source} | ({"endpoint": endpoint} if endpoint else {})
    return line | {"cost_usd": 0.0, "cost_basis": "stated", "reused": mark}


def is_same_reply(a: Line, b: Line) -> bool:
    """Whether two lines hold a reply that was made once, down to the millisecond of its arrival."""
    return all(a.get(name) == b.get(name) for name in ("key", "time", "latency", "reply"))


def read_outcome(line: Line) -> Outcome:
    if "reply" not in line:
        error = line["error"]
        return Failure(Cause(error["cause"]), error["message"], error["status"])
    text, usage, value = line["reply"], Usage(**line["usage"]), line.get("value")
    if value is None and text and "scorer" in line:  # release 0.1 wrote a score only as text
        value = float(text)
    return Reply(
        text,
        line["finish"],
        usage,
        line.get("reasoning", ""),
        line["version"],
        value,
        line.get("tool_calls", ()),
        line.get("native"),
        line.get("logprobs"),
    )


def index_entry(key: int, line: Line, offset: int, length: int) -> bytes:
    kind = Kind.REPLY
    if "reply" not in line:
        kind = Kind.FINAL_FAILURE if line["error"]["final"] else Kind.TRANSIENT_FAILURE
    made = line.get("reused", line)  # the index has what a reply cost to make
    usage, cost = line.get("usage", _NO_USAGE), made.get("cost_usd", 0.0)
    basis = _BASES[made.get("cost_basis") or made.get("tier", "priced")]
    input_tokens, output_tokens = usage["input"], usage["output"]
    latency = line["latency"]
    return pack_entry(
        *halves(key),
        offset,
        length,
        kind,
        basis if made is line else basis | REUSED,
        model_code(line["model"], line.get("revision")),
        UNKNOWN_TOKENS if input_tokens is None else input_tokens,
        UNKNOWN_TOKENS if output_tokens is None else output_tokens,
        usage.get("cached", 0),
        usage.get("cache_written", 0),
        usage.get("reasoning", 0),
        math.nan if cost is None else cost,
        math.nan if latency is None else latency,
    )
