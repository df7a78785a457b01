"""A preview for the terminal: the prompts first, and the figures last, where the eye lands."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from evaluator.core.layout import bullets, columns, shortened, wrapped
from evaluator.core.media import readable_text
from evaluator.core.wording import counted, duration, money

# Without --detail: the characters of all prompts together, and the least of each.
_MAX_CHARACTERS, _MIN_CHARACTERS = 3200, 140
_MAX_NAMES = 4


@dataclass(frozen=True, repr=False)
class Preview:
    """What a run would take. Print it, or read `to_json()`. An unknown figure is None."""

    _fields: dict[str, Any]

    @property
    def calls(self) -> int:
        """The new ones, judges included. For agents, the most that they can take."""
        return int(self._fields["calls"])

    @property
    def stored(self) -> int:
        return int(self._fields["stored"])

    @property
    def reused(self) -> int:
        """The replies that would be taken from other runs."""
        return int(self._fields["reused"])

    @property
    def cost_usd(self) -> tuple[float | None, float | None]:
        """Of the new calls. At the high end, every reply reaches its cap."""
        low, high = self._fields["cost_usd"]
        return low, high

    def to_json(self) -> dict[str, Any]:
        return self._fields

    def to_text(self, *, detail: bool = False) -> str:
        """Return the text. With `detail`, no prompt is shortened."""
        fields = self._fields
        variants = [(t["task"], *each) for t in fields["tasks"] for each in _variants(t).items()]
        room = None if detail else max(_MAX_CHARACTERS // max(len(variants), 1), _MIN_CHARACTERS)
        blocks = [
            *(_prompt(*variant, room) for variant in variants),
            wrapped("\n".join(map(_design, fields["tasks"]))),
            fields["models"] and _table(fields["models"]),
            wrapped("\n".join(_totals(fields))),
            bullets(_notes(fields)),
        ]
        return "\n\n".join(filter(None, blocks))

    def __repr__(self) -> str:
        return self.to_text()


def _variants(task: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """Group the cells that send the same prompt, and differ only in model or parameters."""
    variants: dict[str, list[dict[str, Any]]] = {}
    for cell in task["cells"]:
        if cell["messages"]:
            chosen = [f"{name}={value}" for name, value in cell["vars"].items()]
            variants.setdefault(", ".join([cell["prompt"], *chosen]), []).append(cell)
    return variants


def _prompt(task: str, name: str, cells: list[dict[str, Any]], room: int | None) -> str:
    models = list(dict.fromkeys(cell["model"] for cell in cells))
    asked = ", ".join(models) if len(models) <= _MAX_NAMES else counted(len(models), "model")
    step = f", step 1 of {cells[0]['steps']}" if cells[0]["steps"] > 1 else ""
    text = "\n".join(f"{each['role']}: {readable_text(each)}" for each in cells[0]["messages"])
    title = f"{task}, prompt {name}{step}, to {asked}"
    if room is not None and (short := shortened(text, room)) != text:
        title += " (--detail prints it whole)"
        text = " ".join(short.split()) if room == _MIN_CHARACTERS else short
    return wrapped(f"{title}:") + "\n" + wrapped(text, margin="  | ")


def _design(task: dict[str, Any]) -> str:
    items = counted(task["items"], "item")
    if task["items"] < task["of"]:
        items = f"a sample of {items} of {task['of']:,}"
    if task["clusters"] < task["items"]:
        items += f" in {counted(task['clusters'], 'cluster')}"
    repeats = f", {task['repeats']} repeats" if task["repeats"] > 1 else ""
    text = f"{task['task']}: {items}, {counted(len(task['cells']), 'cell')}{repeats}."
    if task["detectable_gap"] is not None:
        text += f" It could detect a gap of {task['detectable_gap'] * 100:.1f} points."
    return text


def _table(models: list[dict[str, Any]]) -> str:
    found = ["stored", "reused"] if any(each["reused"] for each in models) else ["stored"]
    rows = [["model", "new", *found, "tokens in", "tokens out", "cost"]]
    for each in models:
        calls, tokens = [_calls(each), *(f"{each[name]:,}" for name in found)], each["tokens"]
        amounts = [_short(tokens["input"]), _range(_short, tokens["output"], more="+")]
        rows.append([each["model"], *calls, *amounts, _range(money, each["cost_usd"])])
    return columns(rows)


def _short(tokens: float | None) -> str:
    if tokens is None:
        return "unknown"
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if tokens >= size * 0.9995:
            return f"{tokens / size:.3g}{suffix}"
    return f"{tokens:.0f}"


def _range(write: Callable[[Any], str], ends: list[float | None], more: str = " or more") -> str:
    """Write a forecast's low and high end. The high one may be unknown."""
    low, high = ends
    if low is not None and high is None:
        return write(low).replace("<$0.0001", "$0.00") + more
    return " to ".join(dict.fromkeys([write(low), write(high)]))


def _calls(fields: dict[str, Any]) -> str:
    return _range("{:,}".format, [fields["calls_at_least"], fields["calls"]])


def _totals(fields: dict[str, Any]) -> Iterator[str]:
    judges = f" ({fields['judge_calls']:,} to judges)" if fields["judge_calls"] else ""
    reused = f", {fields['reused']:,} reused" if fields["reused"] else ""
    stored = f"{fields['stored']:,} stored in {fields['out']}"
    yield f"Calls: {_calls(fields)} new{judges}{reused}, {stored}."
    if not fields["calls"]:
        return
    yield f"Cost: {_range(money, fields['cost_usd'])}."
    if read := fields["prompt_cache"]["read_tokens"]:
        saved = fields["prompt_cache"]["saved_usd"]
        saving = f", which takes {money(saved)} off the low end" if saved else ""
        yield f"Prompt caches: about {_short(read)} of the tokens in will be cached{saving}."
    if fields["budget_usd"] is not None:
        left = max(fields["budget_usd"] - fields["spent_usd"], 0)
        low, high = fields["cost_usd"]
        verdict = "may not be" if high is None or high > left else "is"
        verdict = "is not" if low is not None and low > left else verdict
        budget = money(fields["budget_usd"])
        yield f"Budget: {money(left)} left of {budget}, which {verdict} enough."
    if any(each["batch"] for each in fields["models"]):
        yield "Time: up to a day for each stage of batches."
    elif fields["seconds"] is None:
        yield "Time: unknown, since the sweep states no rpm or tpm. The run finds the limits."
    else:
        slowest = max(fields["models"], key=lambda each: each["seconds"] or 0)["model"]
        yield f"Time: at least {duration(fields['seconds'])}, at the known limits of {slowest}."


def _notes(fields: dict[str, Any]) -> Iterator[str]:
    # A judge of an application's replies has no high end, since those have no cap.
    has_applications = any("application" in each for each in fields["models"])
    asks_models = any(each["calls"] for each in fields["models"] if "application" not in each)
    for each in fields["models"]:
        low, high = each["cost_usd"]
        if low is None and "application" in each:
            yield f"{each['model']} has no price. Give it a `cost_usd`: what one call costs."
        elif low is None:
            entry = f"{{{each['model']}: {{input: X, output: Y}}}}"
            yield f"{each['model']} has no price. Add `prices: {entry}`, in USD per million tokens."
        elif high is None and not (
            has_applications and each["judge_calls"] and each["tokens"]["output"][1]
        ):
            yield f"Set max_tokens to give the cost of {each['model']} a high end."
        if low is not None and each["prompt_cache"]["saved_usd"] is None:
            yield (
                f"The cost of {each['model']} leaves out its prompt cache. Add `cached` and "
                "`cache_written` to its price."
            )
    yield from dict.fromkeys(each["missing"] for each in fields["models"] if each["missing"])
    if asks_models and fields["measured"]:
        yield "Low ends have replies as long as the stored ones; high ends have them reach the cap."
    elif asks_models:
        yield (
            "Low ends have replies of one token; high ends have them reach the cap. After a trial "
            "with `run --limit 20`, the low ends use its measured lengths."
        )
    if fields["calls_at_least"] < fields["calls"]:
        yield (
            "Low ends have agents answer at once. High ends have them take max_turns, with each "
            "tool result as long as a reply."
        )
    if fields["calls"] and fields["early_stop"]:
        yield "Early stopping may save some of these calls."
    if fields["set_aside"]:
        yield f"{fields['set_aside']:,} of the new calls are already in open batches."
    if fields["failed"]:
        yield f"{counted(fields['failed'], 'call')} failed permanently. See --retry-failed."
    if any(task["detectable_gap"] for task in fields["tasks"]):
        yield "A detectable gap shows in 4 runs of 5, if two cells disagree on 20% of the items."
