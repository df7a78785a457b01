"""The names, numbers and sentences of a report, the same in every format.

All of it is plain text that may hold the user's own words: each format escapes it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from string import ascii_letters
from typing import Any

from evaluator.core.wording import counted
from evaluator.report.text.blocks import Square
from evaluator.results.contrasts import coordinates
from evaluator.results.measure import Entry
from evaluator.results.rows.sides import spelled
from evaluator.runs.results import is_higher_better

UNDEFINED = "undefined"
_MAX_DECIMALS = 6
_MANY_CLUSTERS = 50_000  # from here on, gaps of a tenth of a point can show


@dataclass(frozen=True)
class Units:
    """Scores from 0 to 1 are given in percent and their gaps in points; others as they are."""

    percent: bool
    decimals: int = 1
    range: Sequence[float] | None = None  # of the scores

    @classmethod
    def of(cls, span: Sequence[float] | None, entries: Iterable[Entry] = ()) -> "Units":
        """Choose the units for a range.

        A large run gets a further decimal. Without a range, the estimates set the precision.
        """
        if span and tuple(span) == (0, 1):
            return cls(True, 1 + any(e.get("clusters", 0) >= _MANY_CLUSTERS for e in entries), span)
        sizes = [span[1] - span[0]] if span else [abs(e.get("estimate") or 0) for e in entries]
        return cls(False, max(0, 2 - math.floor(math.log10(max(sizes, default=0) or 1))), span)

    def number(self, value: float, sign: str = "") -> str:
        value *= 100 if self.percent else 1
        return f"{value:{sign}z,.{self.decimals}f}"

    def score(self, value: float | None) -> str:
        return UNDEFINED if value is None else self.number(value) + "%" * self.percent

    def gap(self, value: float) -> str:
        return self.number(value) + " points" * self.percent

    def span(self, low: float | None, high: float | None) -> str:
        if low is None or high is None:
            return UNDEFINED
        # Rounding must not make an interval look like a point.
        if low != high and self.number(low) == self.number(high) and self.decimals < _MAX_DECIMALS:
            return replace(self, decimals=self.decimals + 1).span(low, high)
        return f"{self.number(low)} to {self.number(high)}"

    def interval(self, entry: Entry) -> str:
        """Write an entry's interval, with its `level` if that is not the report's."""
        own = f" at {entry['level'] * 100:g}%" if "level" in entry else ""
        # Rounding must not hide which side of 0 a difference's interval ends on.
        ends = [entry["low"], entry["high"]] if "difference" in entry else []
        hidden = any(abs(end or 0) > 1e-6 and self.number(end) == self.number(0) for end in ends)
        if hidden and self.decimals < _MAX_DECIMALS:
            return replace(self, decimals=self.decimals + 1).interval(entry)
        return self.span(entry["low"], entry["high"]) + own

    def square(self, entry: Entry | None, leads: bool = False, lacks_rows: bool = False) -> Square:
        """A score and its interval, for a grid."""
        if entry is None or entry["estimate"] is None:
            return Square("none")
        ends = self.span(entry["low"], entry["high"]).split(" to ")
        return Square(self.number(entry["estimate"]), tuple(ends), leads, lacks_rows)

    def columns(self, entry: Entry) -> list[str]:
        """A score and its interval, for a table."""
        known = entry["estimate"] is not None
        return [self.score(entry["estimate"]), self.interval(entry) if known else ""]

    def with_interval(self, entry: Entry | None, unknown: str = UNDEFINED) -> str:
        if entry is None or entry["estimate"] is None:
            return unknown
        return f"{self.score(entry['estimate'])} ({self.interval(entry)})"


PERCENT, PLAIN = Units(True, range=(0, 1)), Units(False, 2)


def varying_axes(labels: Iterable[Entry]) -> list[str]:
    """The axes that tell these cells apart; the model if nothing does."""
    located = [coordinates(label) for label in labels]
    axes = dict.fromkeys(axis for each in located for axis in each)
    return [a for a in axes if any(each.get(a) != located[0].get(a) for each in located)] or [
        "model"
    ]


def axis_name(axis: str) -> str:
    return axis.partition(".")[2] or axis


def value_text(value: Any) -> str:
    return spelled(value) or '""'


def name_of(label: Entry, axes: Iterable[str] | None = None) -> str:
    """Name a cell by these axes, by default all, as in `lab/llama + terse + temperature=0.5`."""
    at = coordinates(label)
    return " + ".join(
        f"{axis_name(axis)}={value_text(at[axis])}" if "." in axis else at[axis]
        for axis in (at if axes is None else axes)
        if axis in at
    )


def slice_name(chosen: dict[str, str]) -> str:
    return ", ".join(f"{column}={value_text(value)}" for column, value in chosen.items())


def group_letters(groups: Sequence[int]) -> str:
    """Write a row's groups as letters. Rows that share a letter cannot be told apart."""
    size = len(ascii_letters)
    letters = [ascii_letters[n % size] + "'" * (n // size) for n in groups]
    return "".join(letters) if len(letters) <= 3 else f"{letters[0]}-{letters[-1]}"


def interval_name(level: float) -> str:
    return f"{level * 100:g}% interval"


def p_text(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_clause(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_text(p)}"


def series(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def swapped(entry: Entry) -> Entry:
    """A comparison with its sides exchanged."""
    exchanged = {"a": entry["b"], "b": entry["a"], "wins": entry["losses"], "losses": entry["wins"]}
    ratio = entry.get("token_ratio")
    return _mirrored(entry, "difference", lambda value: -value) | {
        **exchanged,
        "verdict": {"a": "b", "b": "a"}.get(entry["verdict"], entry["verdict"]),
        "token_ratio": ratio and _mirrored(ratio, "estimate", lambda x: 1 / x if x else None),
    }


def _mirrored(entry: Entry, figure: str, mirror: Callable[[float], float | None]) -> Entry:
    """A figure and its interval under a decreasing function, which exchanges the ends."""
    values = {figure: entry[figure], "low": entry["high"], "high": entry["low"]}
    return entry | {name: None if x is None else mirror(x) for name, x in values.items()}


def b_leads(entry: Entry) -> bool:
    """Whether `b` is the side to name first."""
    return entry["verdict"] == "b" or (entry["verdict"] != "a" and (entry["difference"] or 0) < 0)


def leader_first(entry: Entry) -> Entry:
    return swapped(entry) if b_leads(entry) else entry


def differs(entry: Entry) -> bool:
    return entry["verdict"] in ("a", "b")


def beats(entry: Entry) -> str:
    """The verb for a comparison's higher side."""
    return "beats" if is_higher_better(entry.get("scorer") or "") else "is higher than"


def is_tested(entry: Entry) -> bool:
    """Say whether a comparison had enough pairs for a test or an interval."""
    return entry["p"] is not None or entry["low"] is not None


def sides_of(entry: Entry) -> tuple[str, str]:
    return name_of(entry["a"], [entry["axis"]]), name_of(entry["b"], [entry["axis"]])


def setting_of(entry: Entry, axes: Sequence[str]) -> list[str]:
    """What the two sides of a comparison have in common: one phrase, or none."""
    shared = name_of(entry["a"], [axis for axis in axes if axis != entry["axis"]])
    return [f"with {shared}"] if shared else []


def sentence(entry: Entry, units: Units, axes: Sequence[str], level: float) -> str:
    """One of a report's comparisons in words. `axes` are those that vary in its task."""
    if entry["axis"] is None:  # the sides differ on several
        a, b = name_of(entry["a"], axes), name_of(entry["b"], axes)
        return verdict_sentence(entry, units, a, b, level)
    where = setting_of(entry, axes)
    where += [f"on {slice_name(entry['slice'])}"] if entry["slice"] else []
    said = verdict_sentence(entry, units, *sides_of(entry), level=level)
    opening = ", ".join(where)
    return f"{opening[0].upper()}{opening[1:]}: {said}" if opening else said


def verdict_sentence(entry: Entry, units: Units, a: str, b: str, level: float | None = None) -> str:
    """Put a comparison of A and B into a sentence.

    Without the `level`, the interval says whether the test would be significant alone.
    """
    if entry["difference"] is None:
        return f"{a} and {b} cannot be compared: no item has a score on both sides."
    if b_leads(entry):
        entry, a, b = swapped(entry), b, a
    gap, interval = units.gap(entry["difference"]), units.interval(entry)
    if entry["low"] is None:
        interval = "interval undefined"
    p = "" if entry["p_adjusted"] is None else f" ({p_clause(entry['p_adjusted'])})"
    above_zero = entry["low"] is not None and entry["low"] > 0
    is_corrected = entry["p"] is not None and entry["p_adjusted"] > entry["p"]
    # The sign test asks who wins more often, and the interval is of the means.
    by_wins = entry["test"] == "sign"
    if entry["verdict"] == "a":
        said = f"{a} {beats(entry)} {b} by {gap}, {interval}{p}."
        if by_wins and (entry["difference"] <= 0 or (entry["low"] or 0) < 0):
            said = f"{a} wins more often than {b}{p}, but its mean differs by {gap}, {interval}."
    elif entry["verdict"] == "within":
        said = f"{a} and {b} are within the margin of each other: {gap}, {interval}."
    elif not is_tested(entry):
        said = f"{a} and {b} differ by {gap}, on too few pairs for a test or an interval."
    elif is_corrected and (entry["p"] <= 1 - level if level else above_zero):
        said = (
            f"{a} leads {b} by {gap}, {interval}. That would count alone ({p_clause(entry['p'])}), "
            f"but not after the correction for many comparisons{p}."
        )
    elif above_zero and p:  # only with a test that the user chose
        why = (
            "it does not win detectably more often"
            if by_wins
            else "the chosen test shows no difference"
        )
        said = f"{a} has a higher mean than {b} by {gap}, {interval}, but {why}{p}."
    else:
        signed = "+" * (entry["difference"] > 0) + gap
        tested = f", {p_clause(entry['p'])}" if p else ""  # uncorrected, as the interval is
        said = f"{a} and {b} show no detectable difference ({signed}, {interval}{tested})"
        if entry["detectable"] is not None:
            said += f": gaps under {units.gap(entry['detectable'])} would not show reliably"
        said += "."
    if lost := entry["pairs_lost"]:
        said += f" {lost:,} of {counted(lost + entry['pairs'], 'pair')} lost."
    return said
