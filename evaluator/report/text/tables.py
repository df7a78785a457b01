"""The tables of a report. Every score in them stands beside its interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from evaluator.core.wording import money
from evaluator.report.text import phrases
from evaluator.report.text.document import Grid
from evaluator.report.text.phrases import (
    PERCENT,
    PLAIN,
    Units,
    differs,
    name_of,
    slice_name,
    trails,
    turned,
    value_text,
)
from evaluator.results.analysis.section import Section
from evaluator.results.contrasts import coordinates
from evaluator.results.measure import Entry

_MAX_ANSWER_COLUMNS = 4
_MAX_ROWS_TWICE = 16
_USAGE = ("Tokens", "Cost", "Latency")

_Line: TypeAlias = tuple[str, str, Entry]  # its group's heading, its own name, and its figures


class Mark(NamedTuple):
    """A figure and its interval, for drawing."""

    value: float | None
    low: float | None
    high: float | None
    strong: bool = True

    @classmethod
    def of(cls, entry: Entry, strong: bool = True) -> "Mark":
        value = entry["estimate" if "estimate" in entry else "difference"]
        return cls(value, entry["low"], entry["high"], strong)


@dataclass(frozen=True, kw_only=True)
class Intervals(Grid):
    """A table that can also be drawn. A figure and its interval follow each row's labels."""

    marks: Sequence[Mark]
    units: Units
    span: Sequence[float] | None = None
    ranked: bool = False
    from_zero: bool = False


class Tables:
    """The tables of one scorer, the same in every format. One that would be empty is None."""

    def __init__(self, section: Section) -> None:
        self.section, self._span = section, section.measure.scale.range
        self.units = Units.of(self._span, section.overall.cells)
        self.axes = phrases.varying_axes(section.overall.cells)
        self._interval = f"{phrases.level_text(section.measure.settings.level)} interval"

    def ranking(self, latency: Sequence[Entry] = ()) -> Intervals:
        """With `latency`, usage stands beside the scores."""
        ranking, cells = self.section.ranking, self.section.overall.cells
        uneven = len({cell["items"] for cell in cells}) > 1
        seconds = {identity(entry): entry for entry in latency}
        priced = any(cell["cost_usd"] for cell in cells)  # else the total says enough
        rows = [
            [
                *_labels(entry, self.axes),
                *self._score(entry),
                phrases.group_letters(entry["groups"]) if len(ranking) > 1 else "",
                f"{entry['items']:,}" if uneven else "",
                *_usage(entry, seconds.get(identity(entry)), priced),
                self.units.span(spread["lowest"], spread["highest"]) if spread else "",
            ]
            for entry in ranking
            for spread in [entry.get("spread")]
        ]
        figures = ["Score", self._interval, "Group", "Items", *_USAGE, "Wordings"]
        minor = figures if len(rows) > _MAX_ROWS_TWICE else ["Latency"]
        return Intervals(
            [*_header(self.axes), *figures],
            rows,
            len(self.axes),
            together=2 + (len(ranking) > 1) + uneven,
            minor=() if self.section.measure.settings.detail else minor,
            marks=[Mark.of(entry, 0 in entry["groups"]) for entry in ranking],
            units=self.units,
            span=self._span,
            ranked=len(ranking) > 1,
        )

    def wordings(self) -> Intervals | None:
        cells = {identity(cell): cell for cell in self.section.overall.cells}
        lines = [
            (name_of(family, self.axes), prompt, cells[identity(family | {"prompt": prompt})])
            for family in self.section.ranking
            if family.get("spread")
            for prompt in family["wordings"]
        ]
        return self._scores("Each family's wordings", lines) if lines else None

    def slices(self, column: str) -> Intervals:
        order = self.section.order
        entries = [part.arms[number] for part in self.section.sliced(column) for number in order]
        if len(order) > 1:
            lines = [(slice_name(e["slice"]), name_of(e, self.axes), e) for e in entries]
        else:
            lines = [("", slice_name(e["slice"]), e) for e in entries]
        return self._scores(f"Scores by {column}", lines)

    def comparisons(self) -> Intervals | None:
        groups: dict[str, list[_Line]] = {}
        for entry in self.section.overall.comparisons:
            entry = turned(entry) if trails(entry) else entry
            group = f"By {phrases.axis_name(entry['axis'])}{self._setting(entry)}"
            groups.setdefault(group, []).append((group, _versus(entry), entry))
        return self._differences("Comparisons", [line for own in groups.values() for line in own])

    def slice_comparisons(self, column: str) -> Intervals | None:
        """Each comparison's sides are in the same order as over all items."""
        lines = []
        for number, overall in enumerate(self.section.overall.comparisons):
            turn = turned if trails(overall) else dict
            own = [turn(part.comparisons[number]) for part in self.section.sliced(column)]
            lines += [(_versus(e) + self._setting(e), slice_name(e["slice"]), e) for e in own]
        return self._differences(f"Comparisons by {column}", lines)

    def statuses(self, entries: Sequence[Entry]) -> Grid | None:
        """What became of the rows, and what the left-out ones could change."""
        if not entries:
            return None
        shown = [kind for kind in entries[0]["counts"] if any(e["counts"][kind] for e in entries)]
        rows = [
            _labels(entry, self.axes)
            + [f"{entry['counts'][kind]:,}" for kind in shown]
            + [self.units.span(*bounds) if bounds and bounds[0] != bounds[1] else ""]
            for entry in entries
            for bounds in [entry["bounds"]]
        ]
        header = [*_header(self.axes), *map(str.capitalize, shown), "Bounds"]
        return Grid(header, rows, len(self.axes), "What became of the rows")

    def judges(self) -> Grid | None:
        rows = [
            [
                *_labels(entry, self.axes),
                *_spending(entry["judge"], entry["replies"]),
                PERCENT.with_interval(flips) if (flips := entry["judge"]["flip_rate"]) else "",
            ]
            for entry in self.section.ranking
            if entry["judge"]
        ]
        header = [*_header(self.axes), *_USAGE[:2], "Order flips"]
        return Grid(header, rows, len(self.axes), "The judge's own calls") if rows else None

    def confusions(self) -> Iterator[Grid]:
        for entry in self.section.confusions:
            rows = [
                [target, *(f"{count:,}" for count in counts)]
                for target, counts in zip(entry["gold"], entry["table"], strict=True)
                if any(counts)
            ]
            caption = f"Answers of {name_of(entry, self.axes)}. {class_figures(entry)}"
            yield Grid(["Target", *entry["answers"]], rows, 1, caption, _MAX_ANSWER_COLUMNS)

    def _setting(self, compared: Entry) -> str:
        """What the two sides of a comparison have in common."""
        shared = name_of(compared["a"], [axis for axis in self.axes if axis != compared["axis"]])
        return f", with {shared}" if shared else ""

    def _score(self, entry: Entry) -> list[str]:
        interval = self.units.interval(entry) if entry["items"] else ""
        return [self.units.score(entry["estimate"]), interval]

    def _scores(self, caption: str, lines: Sequence[_Line]) -> Intervals:
        return Intervals(
            ["", "Score", self._interval, "Items"],
            [[name, *self._score(entry), f"{entry['items']:,}"] for _, name, entry in lines],
            caption=caption,
            together=3,
            groups=[group for group, _, _ in lines],
            marks=[Mark.of(entry) for _, _, entry in lines],
            units=self.units,
            span=self._span,
        )

    def _differences(self, caption: str, lines: Sequence[_Line]) -> Intervals | None:
        if not lines:
            return None
        return Intervals(
            ["A vs B", "A - B", self._interval, "p", "W-L", "Lost", "Tokens A/B"],
            [[name, *self._difference(entry)] for _, name, entry in lines],
            caption=caption,
            together=6,
            groups=[group for group, _, _ in lines],
            marks=[Mark.of(entry, differs(entry)) for _, _, entry in lines],
            units=self.units,
            from_zero=True,
        )

    def _difference(self, entry: Entry) -> list[str]:
        if entry["difference"] is None:
            return [phrases.UNDEFINED, "", "", "", f"{entry['pairs_lost']:,}", ""]
        ratio, p = entry["token_ratio"], entry["p_adjusted"]
        return [
            self.units.number(entry["difference"], "+"),
            self.units.interval(entry),
            ("" if p is None else phrases.p_text(p)) + ("*" if differs(entry) else " "),
            "" if entry["wins"] is None else f"{entry['wins']}-{entry['losses']}",
            f"{entry['pairs_lost']:,}" if entry["pairs_lost"] else "",
            PLAIN.with_interval(ratio).replace(" to ", "-") if ratio else "",
        ]


def class_figures(confusion: Entry) -> str:
    f1, kappa = (PLAIN.with_interval(confusion[name]) for name in ("macro_f1", "kappa"))
    return f"Macro-F1 {f1}, kappa {kappa}, over the rows that gave an answer."


def _versus(compared: Entry) -> str:
    return " vs ".join(phrases.sides_of(compared))


def unscored(results: Sequence[Entry], latency: Sequence[Entry]) -> Grid:
    axes = phrases.varying_axes(results)
    seconds = {identity(entry): entry for entry in latency}
    rows = [
        [*_labels(entry, axes), f"{entry['replies']:,}", *_usage(entry, seconds[identity(entry)])]
        for entry in results
    ]
    return Grid([*_header(axes), "Replies", *_USAGE], rows, len(axes))


def model_means(models: Sequence[Entry], level: float) -> Intervals:
    ranked = sorted(models, key=lambda e: 1 if e["estimate"] is None else -e["estimate"])
    rows = [[e["model"], PERCENT.score(e["estimate"]), PERCENT.interval(e)] for e in ranked]
    header, marks = ["Model", "Mean", f"{phrases.level_text(level)} interval"], map(Mark.of, ranked)
    return Intervals(header, rows, together=2, marks=list(marks), units=PERCENT, span=(0, 1))


def identity(label: Entry) -> str:
    return repr(coordinates(label))


def _header(axes: Sequence[str]) -> list[str]:
    return [phrases.axis_name(axis) if "." in axis else axis.capitalize() for axis in axes]


def _labels(entry: Entry, axes: Sequence[str]) -> list[str]:
    at = coordinates(entry)
    return [value_text(at[axis]) for axis in axes]


def _usage(entry: Entry, latency: Entry | None, priced: bool = True) -> list[str]:
    if latency is None or not entry["replies"]:
        return [""] * len(_USAGE)
    seconds = latency["median"]  # None for replies from a batch
    waited = "" if seconds is None else f"{seconds:.{1 if seconds >= 1 else 2}f} s"
    tokens, cost = _spending(entry, entry["replies"])
    is_recorded = seconds is None and tokens == cost == "unknown"
    return [""] * len(_USAGE) if is_recorded else [tokens, cost if priced else "", waited]


def _spending(spent: Entry, replies: int) -> list[str]:
    tokens = spent["tokens"].values()
    each = "unknown" if None in tokens else f"{sum(tokens) / max(replies, 1):,.0f}"
    return [each, money(spent["cost_usd"])]
