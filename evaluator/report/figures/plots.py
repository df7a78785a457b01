"""What each plot shows, apart from how it is drawn, so that the page and the files agree.

Every score in a plot comes with its interval, or with the word that it has none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

from matplotlib.ticker import MaxNLocator

from evaluator.report.text.phrases import Units, level_text, name_of, sentence, turned
from evaluator.report.text.tables import Intervals, Mark, Tables, identity
from evaluator.results.analysis.section import Section
from evaluator.results.measure import Entry

MAX_LINES = 300  # of a plot of intervals
MAX_COMPARED = 60  # lines of a matrix
_MAX_WITH_FIGURES = 12  # a larger matrix has no room for intervals, so it gives no numbers
RANKING_KEY = (
    "Blue marks the leader, and any that a paired test cannot tell apart from it. "
    "Two scores can differ detectably although their intervals overlap."
)


@dataclass(frozen=True)
class Axis:
    ticks: dict[float, str]  # the first and the last are its ends

    @classmethod
    def of(cls, plot: Intervals) -> "Axis":
        values = [value for mark in plot.marks[: len(plot.rows)] for value in mark[:3]]
        return cls.around(values + [0.0] * plot.from_zero, plot.units, plot.span)

    @classmethod
    def around(
        cls, values: Sequence[float | None], units: Units, span: Sequence[float] | None = None
    ) -> "Axis":
        """Round ticks that enclose the values, and stay within the scorer's range."""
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


class Square(NamedTuple):
    sign: int  # 1 if the line's side is detectably better, -1 if the column's is
    weight: float  # from 0 to 1, by the size of a detectable gap
    figures: tuple[str, str] | None  # the difference and its interval, where there is room
    sentence: str


class Matrix(NamedTuple):
    names: list[str]  # best first
    squares: dict[tuple[int, int], Square]  # only for the pairs that were tested
    has_figures: bool
    caption: str


class Point(NamedTuple):
    spent: float
    mark: Mark
    rank: int
    model: str
    variant: str  # the rest of its name


class Scatter(NamedTuple):
    kind: str
    spent: str
    score: str
    points: list[Point]
    axis: Axis
    caption: str


def scored(section: Section) -> list[Entry]:
    return [entry for entry in section.ranking if entry["estimate"] is not None]


def score_title(section: Section) -> str:
    unit, level = " (%)" * Tables(section).units.percent, section.measure.settings.level
    return f"{section.measure.scorer}{unit}, with {level_text(level)} interval"


def matrix(section: Section, size: int = MAX_COMPARED) -> Matrix | None:
    """Each line minus each column, among the best `size`. None if none of them was compared."""
    tables, entries = Tables(section), scored(section)[:size]
    units, axes = tables.units, tables.axes
    ranks = {identity(entry): rank for rank, entry in enumerate(entries)}
    tested = {
        (ranks[a], ranks[b]): entry
        for entry in section.overall.comparisons
        if (a := identity(entry["a"])) in ranks and (b := identity(entry["b"])) in ranks
        if entry["difference"] is not None
    }
    if not tested:
        return None
    widest = max(abs(entry["difference"]) for entry in tested.values()) or 1
    has_figures, squares = len(entries) <= _MAX_WITH_FIGURES, {}
    for (row, column), entry in tested.items():
        said = sentence(entry, units, axes)
        for at, each in (((row, column), entry), ((column, row), turned(entry))):
            sign = {"a": 1, "b": -1}.get(each["verdict"], 0)
            figures = (units.number(each["difference"], "+"), units.interval(each))
            weight = abs(sign * each["difference"]) / widest
            squares[at] = Square(sign, weight, figures if has_figures else None, said)
    caption = "Blue: the row is better. Orange: it is worse. Grey: no detectable difference."
    if has_figures:
        unit, level = ", in points" * units.percent, level_text(section.measure.settings.level)
        caption = f"Row minus column{unit}, with {level} interval. {caption}"
    if len(tested) < comb(len(entries), 2):
        caption += " Blank: not tested, since they differ in several ways or share no item."
    return Matrix([name_of(entry, axes) for entry in entries], squares, has_figures, caption)


def scatters(section: Section) -> list[Scatter]:
    """Score against tokens and against cost, each if it is known for two lines or more."""
    tables, entries = Tables(section), scored(section)[:MAX_LINES]
    others = [axis for axis in tables.axes if axis != "model"]
    found = []
    for kind, title, amount in (
        ("tokens", "Tokens a reply, in and out", _tokens),
        ("cost", "Cost of 1,000 replies (USD)", _cost),
    ):
        points = [
            Point(spent / e["replies"], Mark.of(e), e["rank"], e["model"], name_of(e, others))
            for e in entries
            if e["replies"] and (spent := amount(e)) is not None
        ]
        if len(points) > 1 and any(point.spent for point in points):
            values = [value for point in points for value in point.mark[:3]]
            axis = Axis.around(values, tables.units, section.measure.scale.range)
            unknown = len(entries) - len(points)
            caption = f"Not shown: {unknown} of unknown {kind}. " if unknown else ""
            if any(point.mark.low is None for point in points):
                caption += "A hollow point's interval is undefined."
            found.append(Scatter(kind, title, score_title(section), points, axis, caption))
    return found


def _tokens(entry: Entry) -> float | None:
    counts = entry["tokens"].values()
    return None if None in counts else float(sum(counts))


def _cost(entry: Entry) -> float | None:
    return None if entry["cost_usd"] is None else float(entry["cost_usd"]) * 1000
