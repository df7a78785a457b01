"""The tables of a report. Every score in them stands beside its interval."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from evaluator.core.wording import money
from evaluator.report.text import phrases
from evaluator.report.text.document import Grid
from evaluator.report.text.phrases import PERCENT, PLAIN, Units, name_of, value_text
from evaluator.results.analysis.section import Findings, Section
from evaluator.results.contrasts import coordinates
from evaluator.results.measure import Entry

_MAX_SLICE_COLUMNS = 3
_MAX_ANSWER_COLUMNS = 4
_MAX_ROWS_TWICE = 16


@dataclass(frozen=True)
class Tables:
    section: Section

    @cached_property
    def units(self) -> Units:
        return Units.of(self.section.measure.scale.range, self.section.overall.cells)

    @cached_property
    def axes(self) -> list[str]:
        return phrases.varying_axes(self.section.overall.cells)

    @property
    def _interval(self) -> str:
        return f"{phrases.level_text(self.section.measure.settings.level)} interval"

    @property
    def compared_header(self) -> list[str]:
        return ["A vs B", "A - B", self._interval, "p", "W-L", "Lost", "Tokens A/B"]

    def ranking(self, latency: Sequence[Entry] | None, *, wordings: bool) -> Grid:
        """With `latency`, usage stands beside the scores. `wordings` lists a family's cells."""
        ranking, units = self.section.ranking, self.units
        uneven = len({entry["items"] for entry in self.section.overall.cells}) > 1
        cells = {identity(cell): cell for cell in self.section.overall.cells}
        seconds = {identity(entry): entry for entry in latency or ()}
        priced = any(cell["cost_usd"] for cell in cells.values())  # else the total says enough

        def row(entry: Entry, labels: list[str]) -> list[str]:
            spread = None if wordings else entry.get("spread")
            return [
                *labels,
                units.score(entry["estimate"]),
                units.interval(entry) if entry["items"] else "",
                phrases.group_letters(entry.get("groups", [])) if len(ranking) > 1 else "",
                f"{entry['items']:,}" if uneven else "",
                *(_usage(entry, seconds.get(identity(entry)), priced)),
                units.span(spread["lowest"], spread["highest"]) if spread else "",
            ]

        rows = []
        for entry in ranking:
            rows.append(row(entry, _labels(entry, self.axes)))
            for prompt in entry["wordings"] if wordings and entry.get("spread") else ():
                labels = [f"  {prompt}" if axis == "prompt" else "" for axis in self.axes]
                rows.append(row(cells[identity(entry | {"prompt": prompt})], labels))
        scores = ["Score", self._interval, "Group", "Items"]
        start = len(self.axes)
        together = sum(any(each[start + n] for each in rows) for n in range(len(scores)))
        header = [*_header(self.axes), *scores, *_USAGE, "Wordings"]
        minor = header[start:] if len(rows) > _MAX_ROWS_TWICE else ["Latency"]
        detail = self.section.measure.settings.detail
        return Grid(header, rows, start, together=together, minor=() if detail else minor)

    def slices(self, column: str) -> Grid:
        parts = self.section.sliced(column)
        places = {identity(arm.label): n for n, arm in enumerate(self.section.arms)}
        order = [places[identity(entry)] for entry in self.section.ranking]
        values = [value_text(part.arms[0]["slice"][column]) for part in parts]
        if len(parts) <= _MAX_SLICE_COLUMNS and len(order) > 1:
            rows = [
                _labels(parts[0].arms[n], self.axes)
                + [self.units.with_interval(part.arms[n]) for part in parts]
                for n in order
            ]
            return Grid([*_header(self.axes), *values], rows, len(self.axes), f"By {column}:")
        axes = self.axes if len(order) > 1 else []
        rows = [
            [value, *_labels(entry, axes), *self._score(entry), f"{entry['items']:,}"]
            for value, part in zip(values, parts, strict=True)
            for entry in (part.arms[n] for n in order)
        ]
        header = [column, *_header(axes), "Score", self._interval, "Items"]
        return Grid(header, rows, 1 + len(axes), f"By {column}:", together=3)

    def statuses(self, entries: Sequence[Entry]) -> Grid:
        """What became of the rows, and what the left-out ones could change."""
        shown = [kind for kind in entries[0]["counts"] if any(e["counts"][kind] for e in entries)]
        rows = [
            _labels(entry, self.axes)
            + [f"{entry['counts'][kind]:,}" for kind in shown]
            + [self.units.span(*bounds) if bounds and bounds[0] != bounds[1] else ""]
            for entry in entries
            for bounds in [entry["bounds"]]
        ]
        header = [*_header(self.axes), *map(str.capitalize, shown), "Bounds"]
        return Grid(header, rows, len(self.axes))

    def judges(self) -> Grid:
        rows = [
            [
                *_labels(entry, self.axes),
                *_spending(entry["judge"], entry["replies"]),
                PERCENT.with_interval(flips) if (flips := entry["judge"]["flip_rate"]) else "",
            ]
            for entry in self.section.ranking
        ]
        header = [*_header(self.axes), *_USAGE[:2], "Order flips"]
        return Grid(header, rows, len(self.axes), "The judge's own calls:")

    def comparisons(self) -> Iterator[Grid]:
        """A table for each axis, with each comparison's slices under it."""
        parts: list[Findings] = [self.section.overall, *self.section.slices]
        by_axis = defaultdict(list)
        for overall, *within in zip(*(part.comparisons for part in parts), strict=True):
            shared = name_of(overall["a"], [a for a in self.axes if a != overall["axis"]])
            by_axis[overall["axis"]].append((shared, overall, within))
        for axis, compared in by_axis.items():
            rows: list[list[str]] = []
            order = list(dict.fromkeys(shared for shared, _, _ in compared))
            for shared in order:
                rows += [[f"With {shared}:", *[""] * 6]] if shared else []
                for _, overall, within in (each for each in compared if each[0] == shared):
                    turn = phrases.turned if phrases.trails(overall) else dict
                    first = turn(overall)
                    name = " vs ".join(name_of(first[side], [axis]) for side in "ab")
                    rows.append(self.compared(name, first))
                    rows += [self.compared(self._within(each), turn(each)) for each in within]
            header = self.compared_header
            caption = f"Comparisons by {phrases.axis_name(axis)}:"
            yield Grid(header, rows, caption=caption, together=len(header))

    def confusions(self) -> Iterator[Grid]:
        if not (entries := self.section.confusions):
            return
        answers, blank = entries[0]["answers"], [""] * len(entries[0]["answers"])
        used = [any(row[n] for e in entries for row in e["table"]) for n in range(len(answers))]
        rows = []
        for entry in entries:
            rows.append([name_of(entry, self.axes), *blank])
            rows += [
                [f"  {gold}", *(f"{n:,}" * shown for n, shown in zip(counts, used, strict=True))]
                for gold, counts in zip(entry["gold"], entry["table"], strict=True)
                if any(counts)
            ]
        caption = "Rows by target, and by the answer given:"
        yield Grid(["Target", *answers], rows, caption=caption, together=_MAX_ANSWER_COLUMNS)
        rows = [
            _labels(entry, self.axes)
            + [PLAIN.with_interval(entry[n]) for n in ("macro_f1", "kappa")]
            for entry in entries
        ]
        header = [*_header(self.axes), "Macro-F1", "Kappa"]
        yield Grid(header, rows, len(self.axes), "Over the answers given, and their classes:")

    def _within(self, entry: Entry) -> str:
        [value] = entry["slice"].values()
        several = len(self.section.measure.task.slices) > 1
        return f"  {phrases.slice_name(entry['slice']) if several else value_text(value)}"

    def _score(self, entry: Entry) -> list[str]:
        return [self.units.score(entry["estimate"]), self.units.interval(entry)]

    def compared(self, name: str, entry: Entry) -> list[str]:
        if entry["difference"] is None:
            return [name, phrases.UNDEFINED, "", "", "", f"{entry['pairs_lost']:,}", ""]
        ratio = entry["token_ratio"]
        return [
            name,
            self.units.number(entry["difference"], "+"),
            self.units.interval(entry),
            phrases.p_text(entry["p_adjusted"]) + ("*" if entry["verdict"] in ("a", "b") else " "),
            "" if entry["wins"] is None else f"{entry['wins']}-{entry['losses']}",
            f"{entry['pairs_lost']:,}" if entry["pairs_lost"] else "",
            PLAIN.with_interval(ratio).replace(" to ", "-") if ratio else "",
        ]


def unscored(results: Sequence[Entry], latency: Sequence[Entry]) -> Grid:
    axes = phrases.varying_axes(results)
    seconds = {identity(entry): entry for entry in latency}
    rows = [
        [*_labels(entry, axes), f"{entry['replies']:,}", *_usage(entry, seconds[identity(entry)])]
        for entry in results
    ]
    return Grid([*_header(axes), "Replies", *_USAGE], rows, len(axes))


def model_means(models: Sequence[Entry], level: float) -> Grid:
    rows = [
        [entry["model"], PERCENT.score(entry["estimate"]), PERCENT.interval(entry)]
        for entry in sorted(models, key=lambda e: 1 if e["estimate"] is None else -e["estimate"])
    ]
    return Grid(["Model", "Mean", f"{phrases.level_text(level)} interval"], rows, together=2)


def identity(label: Entry) -> str:
    return repr(coordinates(label))


def _header(axes: Sequence[str]) -> list[str]:
    return [phrases.axis_name(axis) if "." in axis else axis.capitalize() for axis in axes]


def _labels(entry: Entry, axes: Sequence[str]) -> list[str]:
    at = coordinates(entry)
    return [value_text(at[axis]) for axis in axes]


_USAGE = ("Tokens", "Cost", "Latency")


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
