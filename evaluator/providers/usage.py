"""Reads what a reply says it used and cost. A count that cannot be true is unknown."""

from typing import Any

from evaluator.core.calls import Usage
from evaluator.providers.documents import Json, section

_TICKS_PER_USD = 10**10  # xAI's unit


def checked(usage: Usage, total: int | None, *, has_text: bool) -> Usage:
    """Make the counts agree with each other and with the reply's `total`, never by lowering one."""
    prompt, output, cached, written, reasoning, cost, tier = usage
    if (
        prompt
        and output
        and cached + written <= prompt
        and reasoning <= output
        and (total is None or total <= prompt + output)
    ):
        return usage
    # Not their sum: a token can be both written and read in one call.
    if max(cached, written) > (prompt or 0):  # counted beside the input, not inside it
        prompt = (prompt or 0) + cached + written
    if prompt and total and (hidden := total - prompt - (output or 0)) > 0:
        # Reasoning is billed whether or not it is listed.
        reasoning, output = reasoning if output is None else max(reasoning, hidden), total - prompt
    if output is not None and reasoning > output:
        output = reasoning if total else output + reasoning
    if not (prompt or output):  # a gateway that does not count fills in zeros
        return Usage(cost_usd=cost or None, tier=tier)
    if has_text and not output:
        output = None
    return Usage(prompt or None, output, cached, written, reasoning, cost, tier)


def stated_cost(usage: Json) -> float | None:
    """Return the US dollars that an OpenAI-style usage object states, if it states all of them."""
    if "cost_in_usd_ticks" in usage:
        return _dollars(usage["cost_in_usd_ticks"], _TICKS_PER_USD)
    if "cost" not in usage:
        return None
    cost = _dollars(usage["cost"])
    if usage.get("is_byok"):
        # With the user's own key, `cost` is only OpenRouter's fee, and the host bills the rest.
        upstream = _dollars(section(usage, "cost_details").get("upstream_inference_cost"))
        return upstream + (cost or 0) if upstream else None
    return cost


def _dollars(value: Any, per_usd: int = 1) -> float | None:
    is_amount = type(value) in (int, float) and 0 <= value < 1e9 * per_usd
    return value / per_usd if is_amount else None
