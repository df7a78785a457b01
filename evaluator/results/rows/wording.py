"""How a row's details are worded, the same in the terminal and on a page."""

from evaluator.core.wording import money
from evaluator.results.rows.reading import ResultRow

_FINISHES = {"length": "cut by the token cap", "refusal": "declined", "max_turns": "out of turns"}


def finish_text(row: ResultRow) -> str | None:
    """Say why the reply ended, unless it ended normally."""
    return _FINISHES.get(row["finish"])


def spending_text(row: ResultRow) -> str:
    """List what is known of the row's tokens, cost and latency, and where it was reused from."""
    tokens, cost, latency = row["tokens"], row["cost_usd"], row["latency"]
    texts = [f"{count:,} tokens {way[:-3]}" for way, count in tokens.items() if count is not None]
    texts += [] if cost is None else [money(cost)]
    texts += [] if latency is None else [f"{latency:.2f} s"]
    texts += [f"reused from {row['reused_from']}"] if "reused_from" in row else []
    return " · ".join(texts)
