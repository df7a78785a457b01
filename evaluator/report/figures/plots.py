"""What each plot shows, apart from how it is drawn, so that the page and the files agree.

Every score in a plot comes with its interval, or with the word that it has none.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Any, NamedTuple

from matplotlib.ticker import MaxNLocator

from evaluator.report.text.findings import top_two
from evaluator.report.text.models import Models
from evaluator.report.text.phrases import PERCENT, Units, interval_name, name_of, swapped
from evaluator.report.text.tables import Intervals, Tables
from evaluator.results.analysis.section import Section
from evaluator.results.measure import Entry

MAX_LINES = 300  # of a plot of intervals
MAX_COMPARED = 60  # lines of a matrix
_MAX_CURVES, _MAX_BASELINES = 7, 3
_MAX_WITH_FIGURES = 12  # a larger matrix has no room for intervals, so it gives no numbers
RANKING_KEY = (
    "Blue marks the leader, and any that a paired test cannot tell apart from it. "
    "Two scores can differ detectably although their intervals overlap."
)
_SPENDING: dict[str, tuple[str, Callable[[Entry], list[Any]]]] = {  # a title, and what to add up
    "tokens": ("Tokens per reply, in and out", lambda e: list(e["tokens"].values())),
    "cost": ("Cost of 1,000 replies (USD)", lambda e: [e["cost_usd"] and e["cost_usd"] * 1000]),
}


@dataclass(frozen=True)
class Axis:
    """The scale along which scores or differences are drawn."""

    ticks: dict[float, str]  # the first and the last are its ends

    @classmethod
    def of(cls, plot: Intervals) -> "Axis":
        marks = plot.marks[: len(plot.rows)]
        if plot.from_zero:
            return cls.around([*marks, {"estimate": 0.0}], replace(plot.units, range=None))
        return cls.around(marks, plot.units)

    @classmethod
    def around(cls, entries: Sequence[Entry], units: Units) -> "Axis":
        """Round ticks that enclose the entries' intervals, and stay within the scorer's range."""
        span = units.range
        values = [each.get(name) for each in entries for name in ("estimate", "low", "high")]
        known = [value for value in values if value is not None] or [*(span or (0, 1))]
        low, high = min(known), max(known)
        if low == high:
            low, high = span or (low - 1, high + 1)
        found = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        ends = (min(low, span[0]), max(high, span[1])) if span else (found[0], found[-1])
        ticks = [round(float(min(max(tick, ends[0]), ends[1])), 12) for tick in found]
        return cls({tick: f"{tick * (100 if units.percent else 1):z,.10g}" for tick in ticks})

    @property
    def ends(self) -> tuple[float, float]:
        return min(self.ticks), max(self.ticks)

    def share(self, value: float) -> float:
        low, high = self.ends
        return (value - low) / (high - low)


class MatrixSquare(NamedTuple):
    sign: int  # 1 if the line's side is detectably better, -1 if the column's is
    weight: float  # from 0 to 1, by the size of a detectable gap
    figures: tuple[str, str] | None  # the difference and its interval, where there is room
    sentence: str


class Matrix(NamedTuple):
    """The differences between every two arms."""

    names: list[str]  # best first
    squares: dict[tuple[int, int], MatrixSquare]  # only for the pairs that were tested
    has_figures: bool
    caption: str


class Scatter(NamedTuple):
    """Scores against what they took, in tokens or money."""

    kind: str
    spent: str
    score: str
    points: list[Entry]  # of the ranking, with `spent` and `variant`, the name without the model
    axis: Axis
    caption: str


class Curve(NamedTuple):
    """Scores against training steps."""

    lines: dict[str, list[Entry]]  # by name, in step order, each entry with its `step`
    baselines: dict[str, Entry]  # the best of the models that have no step
    score: str
    axis: Axis
    caption: str


def scored(section: Section) -> list[Entry]:
    return [entry for entry in section.ranking if entry["estimate"] is not None]


def score_title(tables: Tables) -> str:
    return f"{tables.section.measure.scorer}{' (%)' * tables.units.percent}, with {tables.interval}"


def matrix(section: Section, size: int = MAX_COMPARED) -> Matrix | None:
    """Each line minus each column, among the best `size`. None if none of them was compared."""
    tables, entries = Tables(section), scored(section)[:size]
    units, axes = tables.units, tables.axes
    known = {at: section.by_ranks[at] for at in section.by_ranks if max(at) < len(entries)}
    if (top := top_two(section)) and top["axis"] is None:
        known[0, 1] = top
    tested = {at: entry for at, entry in known.items() if entry["difference"] is not None}
    if not tested:
        return None
    widest = max(abs(entry["difference"]) for entry in tested.values()) or 1
    has_figures, squares = len(entries) <= _MAX_WITH_FIGURES, {}
    for (row, column), entry in tested.items():
        said = tables.sentence(entry)
        for at, each in (((row, column), entry), ((column, row), swapped(entry))):
            sign = {"a": 1, "b": -1}.get(each["verdict"], 0)
            figures = (units.number(each["difference"], "+"), units.interval(each))
            weight = abs(sign * each["difference"]) / widest
            squares[at] = MatrixSquare(sign, weight, figures if has_figures else None, said)
    caption = "Blue: the row is better. Orange: it is worse. Grey: no detectable difference."
    if has_figures:
        unit = ", in points" * units.percent
        caption = f"Row minus column{unit}, with {tables.interval}. {caption}"
    if len(tested) < comb(len(entries), 2):
        caption += " Blank: the two differ in several ways, or share no item."
    return Matrix([name_of(entry, axes) for entry in entries], squares, has_figures, caption)


def curve(section: Section, models: Models) -> Curve | None:
    """A line for each prompt and setting. None unless two models with a step have a score."""
    tables = Tables(section)
    return _curve(scored(section), tables.axes, models, tables.units, score_title(tables))


def mean_curve(means: Sequence[Entry], models: Models, level: float) -> Curve | None:
    ranked = sorted((each for each in means if each["rank"]), key=lambda each: each["rank"])
    entries: list[Entry] = [each | {"prompt": None, "params": {}, "vars": {}} for each in ranked]
    return _curve(entries, ["model"], models, PERCENT, f"Mean (%), with {interval_name(level)}")


def _curve(
    best_first: Sequence[Entry], axes: Sequence[str], models: Models, units: Units, score: str
) -> Curve | None:
    stepped = [entry for entry in best_first if entry["model"] in models.steps]
    if len({entry["model"] for entry in stepped}) < 2:
        return None
    lines: dict[str, list[Entry]] = {}
    for entry in stepped:
        words = [models.curves[entry["model"]], name_of(entry, [a for a in axes if a != "model"])]
        point = entry | {"step": models.steps[entry["model"]]}
        lines.setdefault(" + ".join(filter(None, words)), []).append(point)
    others = [entry for entry in best_first if entry["model"] not in models.steps]
    caption = "A band joins the intervals of single steps."
    caption += " Dashed: models without a step." * bool(others)
    if len(lines) > _MAX_CURVES or len(others) > _MAX_BASELINES:
        caption += f" At most the best {_MAX_CURVES} curves and {_MAX_BASELINES} others are drawn."
    best = list(lines)[:_MAX_CURVES]
    lines = {name: sorted(lines[name], key=lambda e: e["step"]) for name in sorted(best)}
    baselines = {name_of(entry, axes): entry for entry in others[:_MAX_BASELINES]}
    drawn = [*(entry for line in lines.values() for entry in line), *baselines.values()]
    if any(entry["low"] is None for entry in drawn):
        caption += " Where there is no band, the interval is undefined."
    return Curve(lines, baselines, score, Axis.around(drawn, units), caption)


def scatters(section: Section) -> list[Scatter]:
    """Score against tokens and against cost, each if it is known for two lines or more."""
    tables, entries = Tables(section), scored(section)[:MAX_LINES]
    others = [axis for axis in tables.axes if axis != "model"]
    found = []
    for kind, (title, amounts) in _SPENDING.items():
        points = [
            entry | {"spent": sum(own) / entry["replies"], "variant": name_of(entry, others)}
            for entry in entries
            if entry["replies"] and None not in (own := amounts(entry))
        ]
        if len(points) > 1 and any(point["spent"] for point in points):
            axis, unknown = Axis.around(points, tables.units), len(entries) - len(points)
            caption = f"Not shown: {unknown} of unknown {kind}. " if unknown else ""
            if any(point["low"] is None for point in points):
                caption += "A hollow point's interval is undefined."
            found.append(Scatter(kind, title, score_title(tables), points, axis, caption))
    return found
