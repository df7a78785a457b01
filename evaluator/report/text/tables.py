"""The tables of a report. Every score in them stands beside its interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import TypeAlias

from evaluator.core.wording import money
from evaluator.report.text import phrases
from evaluator.report.text.blocks import Grid, ScoreGrid, Square
from evaluator.report.text.models import Models
from evaluator.report.text.phrases import PERCENT, PLAIN, Units, differs, name_of, slice_name
from evaluator.results.analysis.confusion import confusion
from evaluator.results.analysis.section import Section
from evaluator.results.contrasts import Arm, coordinates
from evaluator.results.measure import Entry
from evaluator.runs.results import is_higher_better

_MAX_SIDE_BY_SIDE = 4  # columns of slices or of answers
_MAX_HEADING_LENGTH = 30
_MAX_ROWS_TWICE = 16
_COUNTS = Units(False)
_USAGE = ("Tokens", "Cost", "Latency")

_Line: TypeAlias = tuple[str, str, Entry]  # its group's heading, its own name, and its figures


@dataclass(frozen=True, kw_only=True)
class Intervals(Grid):
    """A table that can also be drawn. A figure and its interval follow each row's labels."""

    marks: Sequence[Entry]  # each row's `estimate`, `low` and `high`, and whether it is `faint`
    units: Units
    ranked: bool = False
    from_zero: bool = False


class Tables:
    """The tables of one scorer, the same in every format. One without rows is not shown."""

    def __init__(self, section: Section, models: Models | None = None) -> None:
        """With `models`, those that have a step are listed in step order."""
        self.section, self.models = section, models or Models()
        self.units = Units.of(section.measure.scale.range, section.overall.cells)
        self.axes = phrases.varying_axes(section.overall.cells)
        self.interval = phrases.interval_name(section.measure.settings.level)

    def sentence(self, compared: Entry) -> str:
        return phrases.sentence(
            compared, self.units, self.axes, self.section.measure.settings.level
        )

    def ranking(self, latency: Sequence[Entry] = ()) -> Intervals:
        """List the arms with their scores. With `latency`, their usage is listed too."""
        cells = self.section.overall.cells
        order, priority = self.models.arranged([entry["model"] for entry in self.section.ranking])
        ranking, steps = [self.section.ranking[n] for n in order], ["Step"] * bool(priority)
        uneven = len({cell["items"] for cell in cells}) > 1
        seconds = {_identity(entry): entry for entry in latency}
        priced = any(cell["cost_usd"] for cell in cells)  # else the total says enough
        has_tokens = any(None not in cell["tokens"].values() for cell in cells)
        rows = [
            [
                *_labels(entry, self.axes),
                *(self.models.step(entry["model"]) for _ in steps),
                *self.units.columns(entry),
                phrases.group_letters(entry["groups"]) if len(ranking) > 1 else "",
                f"{entry['items']:,}" if uneven else "",
                *_usage(entry, seconds.get(_identity(entry)), priced, has_tokens),
                self.units.span(spread["lowest"], spread["highest"]) if spread else "",
            ]
            for entry in ranking
            for spread in [entry.get("spread")]
        ]
        figures = ["Score", self.interval, "Group", "Items", *_USAGE, "Wordings"]
        minor = figures if len(rows) > _MAX_ROWS_TWICE else ["Latency"]
        return Intervals(
            [*_header(self.axes), *steps, *figures],
            rows,
            len(self.axes) + len(steps),
            priority=priority,
            together=2 + (len(ranking) > 1) + uneven,
            minor=() if self.section.measure.settings.detail else minor,
            marks=[entry | {"faint": 0 not in entry["groups"]} for entry in ranking],
            units=self.units,
            ranked=len(ranking) > 1,
        )

    def by_prompts(self) -> ScoreGrid | None:
        """Models by prompts, each with the best first. None unless there are several of both."""
        entries = self.section.ranking
        if len({entry["prompt"] for entry in entries}) == 1:  # the wordings of a single family
            entries = self.section.overall.cells
        others = [axis for axis in self.axes if axis != "prompt"]
        prompts = list(dict.fromkeys(entry["prompt"] for entry in entries))
        if len(prompts) < 2 or not others:
            return None
        lines: dict[str, dict[str, Entry]] = {}
        for entry in entries:
            name = self.models.with_step(entry["model"], name_of(entry, others))
            lines.setdefault(name, {})[entry["prompt"]] = entry
        found = list(lines.items())
        order, priority = self.models.arranged([next(iter(o.values()))["model"] for _, o in found])
        return ScoreGrid(
            " + ".join(_header(others)),
            prompts,
            [found[n][0] for n in order],
            [[self.square(found[n][1].get(prompt)) for prompt in prompts] for n in order],
            f"Scores by prompt{', in %' * self.units.percent}, with {self.interval}s.",
            "the best of all, and any that a paired test cannot tell from it",
            priority=priority,
        )

    def square(self, entry: Entry | None) -> Square:
        leads = entry is not None and len(self.section.arms) > 1 and 0 in entry.get("groups", ())
        leads = leads and is_higher_better(self.section.measure.scorer)
        square = self.units.square(entry, leads, entry is not None and lacks_rows(entry))
        return square._replace(about=entry)

    def wordings(self) -> Intervals:
        cells, arms, _ = self.section.overall
        lines = [
            (name_of(arms[number], self.axes), cells[cell]["prompt"], cells[cell])
            for number in self.section.order
            if arms[number].get("spread")
            for cell in self.section.arms[number].cells
        ]
        return self._scores("Each family's wordings", lines)

    def slices(self, column: str, *, compact: bool = False) -> Grid:
        """List the scores in a column's slices. With `compact`, a few stand side by side."""
        order, parts = self.section.order, self.section.sliced(column)
        figures = {slice_name(part.arms[0]["slice"]): part.arms for part in parts}
        fits = len(parts) <= _MAX_SIDE_BY_SIDE and max(map(len, figures)) <= _MAX_HEADING_LENGTH
        if compact and fits and len(order) > 1:
            rows = [[self.units.with_interval(own[n]) for own in figures.values()] for n in order]
            return _by_arm(self.section.ranking, self.axes, [*figures], rows, f"Scores by {column}")
        return self.slice_scores(column, [part.arms[n] for part in parts for n in order])

    def slice_scores(self, column: str, entries: Sequence[Entry]) -> Intervals:
        if len(self.section.order) > 1:
            lines = [(slice_name(e["slice"]), name_of(e, self.axes), e) for e in entries]
        else:
            lines = [("", slice_name(e["slice"]), e) for e in entries]
        return self._scores(f"Scores by {column}", lines)

    def comparisons(self, limit: int | None = None) -> Intervals:
        """List the comparisons by axis and setting. Only the first `limit` are worked out."""
        contrasts, compared = self.section.contrasts, self.section.overall.comparisons

        @cache
        def heading(axis_number: int, arm: int) -> str:
            axis = contrasts.axes[axis_number]
            setting = phrases.setting_of({"axis": axis, "a": contrasts.arms[arm].label}, self.axes)
            return ", ".join([f"By {phrases.axis_name(axis)}", *setting])

        groups: dict[str, list[int]] = {}
        for number, group in enumerate(
            map(heading, contrasts.axis.tolist(), contrasts.first.tolist())
        ):
            groups.setdefault(group, []).append(number)
        lines = []
        for group, number in islice(((g, n) for g, own in groups.items() for n in own), limit):
            entry = phrases.leader_first(compared[number])
            lines.append((group, versus(entry), entry))
        return differences("Comparisons", lines, self.units, self.interval)

    def slice_comparisons(self, column: str) -> Intervals:
        """List the comparisons within slices, with their sides in the overall order."""
        lines = []
        for number, overall in enumerate(self.section.overall.comparisons):
            turn = phrases.swapped if phrases.b_leads(overall) else dict
            own = [turn(part.comparisons[number]) for part in self.section.sliced(column)]
            group = ", ".join([versus(turn(overall)), *phrases.setting_of(overall, self.axes)])
            lines += [(group, slice_name(e["slice"]), e) for e in own]
        return differences(f"Comparisons by {column}", lines, self.units, self.interval)

    def statuses(self, entries: Sequence[Entry]) -> Grid:
        """What became of the rows, and what the left-out ones could change."""
        kinds = self.section.ranking[0]["counts"]
        shown = [kind for kind in kinds if any(entry["counts"][kind] for entry in entries)]
        rows = [
            [f"{entry['counts'][kind]:,}" for kind in shown]
            + [self.units.span(*bounds) if bounds and bounds[0] != bounds[1] else ""]
            for entry in entries
            for bounds in [entry["bounds"]]
        ]
        header = [*map(str.capitalize, shown), "Bounds"]
        return _by_arm(entries, self.axes, header, rows, "What became of the rows")

    def judges(self) -> Grid:
        judged = [entry for entry in self.section.ranking if entry["judge"]]
        rows = [
            [*_spending(judge, entry["replies"]), PERCENT.with_interval(judge["flip_rate"], "")]
            for entry in judged
            for judge in [entry["judge"]]
        ]
        header = [*_USAGE[:2], "Order flips"]
        return _by_arm(judged, self.axes, header, rows, "The judge's own calls")

    def confusion(self, arm: Arm) -> Grid | None:
        entry = confusion(self.section.measure, arm)
        if not (entry and entry["table"]):
            return None
        lines = zip(entry["gold"], entry["table"], strict=True)
        rows = [[target, *map(str, counts)] for target, counts in lines if any(counts)]
        f1, kappa = (PLAIN.with_interval(entry[name]) for name in ("macro_f1", "kappa"))
        caption = f"Answers of {name_of(entry, self.axes)}. Macro-F1 {f1}; kappa {kappa}"
        caption += " over the rows that gave an answer."
        about = [entry] * len(rows)
        return Grid(["Target", *entry["answers"]], rows, 1, caption, _MAX_SIDE_BY_SIDE, about=about)

    def _scores(self, caption: str, lines: Sequence[_Line]) -> Intervals:
        return Intervals(
            ["", "Score", self.interval, "Items"],
            [[name, *self.units.columns(e), f"{e['items']:,}"] for _, name, e in lines],
            caption=caption,
            together=3,
            groups=[group for group, _, _ in lines],
            marks=[entry for _, _, entry in lines],
            units=self.units,
        )


def differences(caption: str, lines: Sequence[_Line], units: Units, interval: str) -> Intervals:
    entries = [entry for _, _, entry in lines]
    return Intervals(
        ["A vs B", "A - B", interval, "p", "W-L", "Lost", "Tokens A/B"],
        [[name, *_difference(entry, units)] for _, name, entry in lines],
        caption=caption,
        together=6,
        groups=[group for group, _, _ in lines],
        marks=[e | {"estimate": e["difference"], "faint": not differs(e)} for e in entries],
        units=units,
        from_zero=True,
    )


def _difference(entry: Entry, units: Units) -> list[str]:
    if entry["difference"] is None:
        return [phrases.UNDEFINED, "", "", "", f"{entry['pairs_lost']:,}", ""]
    p = entry["p_adjusted"]
    return [
        units.number(entry["difference"], "+"),
        units.interval(entry),
        ("" if p is None else phrases.p_text(p)) + ("*" if differs(entry) else " "),
        "" if entry["wins"] is None else f"{entry['wins']}-{entry['losses']}",
        f"{entry['pairs_lost']:,}" if entry["pairs_lost"] else "",
        PLAIN.with_interval(entry["token_ratio"], "").replace(" to ", "-"),
    ]


def versus(compared: Entry) -> str:
    return " vs ".join(phrases.sides_of(compared))


def _by_arm(
    arms: Sequence[Entry], axes: list[str], header: list[str], rows: list[list[str]], caption: str
) -> Grid:
    """A table whose rows start with the arms' values on these axes."""
    named = [_labels(arm, axes) + row for arm, row in zip(arms, rows, strict=True)]
    return Grid(_header(axes) + header, named, len(axes), caption, about=arms)


def unscored(results: Sequence[Entry], latency: Sequence[Entry]) -> Grid:
    seconds = {_identity(entry): entry for entry in latency}
    rows = [[f"{e['replies']:,}", *_usage(e, seconds[_identity(e)])] for e in results]
    return _by_arm(results, phrases.varying_axes(results), ["Replies", *_USAGE], rows, "")


def lacks_rows(entry: Entry) -> bool:
    return bool(entry["counts"]["failed"] or entry["counts"]["pending"])


def result_heading(name: str, units: Units) -> str:
    """Name a column of scores, with their range unless they are in percent."""
    if units.percent:
        return name
    return f"{name} ({'{:g} to {:g}'.format(*units.range) if units.range else 'no range'})"


def by_results(tables: Sequence[Tables]) -> ScoreGrid:
    """A task's arms by its results. The first is the headline: it orders the rows, and no more."""
    first, *others = tables
    order, priority = first.models.arranged([entry["model"] for entry in first.section.ranking])
    arms = [first.section.ranking[n] for n in order]
    found = [{_identity(entry): entry for entry in each.section.ranking} for each in others]
    return ScoreGrid(
        " + ".join(_header(first.axes)),
        [result_heading(each.section.measure.scorer, each.units) for each in others],
        [name_of(arm, first.axes) for arm in arms],
        [[t.square(own[_identity(a)]) for t, own in zip(others, found, strict=True)] for a in arms],
        f"The task's other scores, in % unless a range is given, with {first.interval}s.",
        "the highest, and any that a paired test cannot tell from it",
        priority=priority,
    )


def per_row(sections: Sequence[Section]) -> Grid:
    """What agents did in a row, for each of these sections that has counts of it."""
    entries = [entry for each in sections for entry in each.ranking if entry.get("per_row")]
    kinds = list(dict.fromkeys(kind for entry in entries for kind in entry["per_row"]))
    axes, tasks = phrases.varying_axes(entries), len(sections) > 1
    rows = [
        [entry["task"]] * tasks
        + _labels(entry, axes)
        + [_mean_count(entry["per_row"].get(kind)) for kind in kinds]
        for entry in entries
    ]
    header = ["Task"] * tasks + _header(axes) + [k.replace("_", " ").capitalize() for k in kinds]
    caption = "Means per row, with their intervals"
    return Grid(header, rows, tasks + len(axes), caption, len(kinds), about=entries)


def _mean_count(figure: Entry | None) -> str:
    if figure and figure["estimate"] is not None and figure["low"] is None:
        return f"{_COUNTS.score(figure['estimate'])} (no spread)"
    return _COUNTS.with_interval(figure)


def model_means(models: Sequence[Entry], level: float) -> Intervals:
    ranked = sorted(models, key=lambda e: 1 if e["estimate"] is None else -e["estimate"])
    rows = [[entry["model"], *PERCENT.columns(entry)] for entry in ranked]
    header = ["Model", "Mean", phrases.interval_name(level)]
    return Intervals(header, rows, together=2, marks=ranked, units=PERCENT)


def _identity(label: Entry) -> str:
    return repr(coordinates(label))


def _header(axes: Sequence[str]) -> list[str]:
    return [phrases.axis_name(axis) if "." in axis else axis.capitalize() for axis in axes]


def _labels(entry: Entry, axes: Sequence[str]) -> list[str]:
    at = coordinates(entry)
    return [phrases.value_text(at[axis]) if axis in at else "" for axis in axes]


def _usage(
    entry: Entry, latency: Entry | None, priced: bool = True, has_tokens: bool = True
) -> list[str]:
    if latency is None or not entry["replies"]:
        return [""] * len(_USAGE)
    seconds = latency["median"]  # None for replies from a batch
    waited = "" if seconds is None else f"{seconds:.{1 if seconds >= 1 else 2}f} s"
    tokens, cost = _spending(entry, entry["replies"])
    is_recorded = seconds is None and tokens == cost == "unknown"
    return [""] * len(_USAGE) if is_recorded else [tokens * has_tokens, cost * priced, waited]


def _spending(spent: Entry, replies: int) -> list[str]:
    tokens = spent["tokens"].values()
    each = "unknown" if None in tokens else f"{sum(tokens) / max(replies, 1):,.0f}"
    return [each, money(spent["cost_usd"])]
