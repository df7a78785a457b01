"""A line of the log. Each stands alone: a key, who asked, and the reply or the failure."""

import math
import time
from typing import Any

from evaluator.core.calls import Action, Cause, Failure, Outcome, Reply, Usage
from evaluator.core.key import to_hex
from evaluator.store.index import UNKNOWN_TOKENS, Basis, Kind, halves, model_code, pack_entry

Line = dict[str, Any]
_BASES = {basis.name.lower(): basis for basis in Basis}


def make_line(
    key: int,
    labels: Line,
    outcome: Outcome,
    latency: float | None = None,
    cost_usd: float | None = None,
    basis: Basis = Basis.PRICED,
) -> Line:
    """`asker` names the task, item, model and prompt that first asked."""
    line = {"key": to_hex(key), **labels}
    if isinstance(outcome, Reply):
        usage = outcome.usage
        line["reply"] = outcome.text
        line["finish"] = outcome.finish
        if outcome.reasoning:
            line["reasoning"] = outcome.reasoning
        line["version"] = outcome.version
        line["usage"] = counts = {"input": usage.input, "output": usage.output}
        if usage.cached or usage.cache_written or usage.reasoning:
            counts["cached"] = usage.cached
            counts["cache_written"] = usage.cache_written
            counts["reasoning"] = usage.reasoning
        line["cost_usd"] = cost_usd
        if basis:
            line["cost_basis"] = basis.name.lower()
    else:
        line["error"] = {
            "cause": outcome.cause.value,
            "message": outcome.message,
            "status": outcome.status,
            "final": outcome.cause.action is Action.FAIL,
        }
    # Whole milliseconds: `round` with digits is slow enough to show at full speed.
    line["latency"] = None if latency is None else int(latency * 1000 + 0.5) / 1000
    line["time"] = int(time.time() * 1000) / 1000
    return line


def read_outcome(line: Line) -> Outcome:
    if "reply" not in line:
        error = line["error"]
        return Failure(Cause(error["cause"]), error["message"], error["status"])
    reasoning = line.get("reasoning", "")
    return Reply(line["reply"], line["finish"], Usage(**line["usage"]), reasoning, line["version"])


def index_entry(key: int, line: Line, offset: int, length: int) -> bytes:
    if "reply" in line:
        kind, usage = Kind.REPLY, line["usage"]
        input_tokens, output_tokens, cost = usage["input"], usage["output"], line["cost_usd"]
    else:
        kind = Kind.FINAL_FAILURE if line["error"]["final"] else Kind.TRANSIENT_FAILURE
        usage, input_tokens, output_tokens, cost = {}, 0, 0, 0.0
    latency = line["latency"]
    return pack_entry(
        *halves(key),
        offset,
        length,
        kind,
        _BASES[line.get("cost_basis", "priced")],
        model_code(line["model"], line.get("revision")),
        UNKNOWN_TOKENS if input_tokens is None else input_tokens,
        UNKNOWN_TOKENS if output_tokens is None else output_tokens,
        usage.get("cached", 0),
        usage.get("cache_written", 0),
        usage.get("reasoning", 0),
        math.nan if cost is None else cost,
        math.nan if latency is None else latency,
    )
