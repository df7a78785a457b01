"""Draws a report's plots as SVG or PNG.

The axes have a fixed size and the picture grows around them, so long names do not shrink a plot.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import nan
from typing import Any, TypeAlias

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from evaluator.report.figures.plots import MAX_LINES, Axis, Curve, Matrix, Scatter
from evaluator.report.figures.style import (
    BETTER,
    COLOURS,
    FAINT,
    INK,
    MARKERS,
    MUTED,
    SHADE,
    WORSE,
    Format,
    fitted,
    legend_label,
    styled,
    to_bytes,
)
from evaluator.report.text.tables import Intervals

Plot: TypeAlias = Intervals | Matrix | Scatter | Curve

_BESIDE_AXES = {"xycoords": "axes fraction", "textcoords": "offset points"}
_TITLE: dict[str, Any] = _BESIDE_AXES | {"size": 11, "weight": "bold", "va": "bottom"}
_CAPTION: dict[str, Any] = _BESIDE_AXES | {"size": 8.5, "color": MUTED, "va": "top"}
_CHARACTERS_PER_INCH = 15
_LOG_SCALE_RATIO = 20
_MAX_IN_SMALL_PLOT = 24


def draw(plot: Plot, format: Format, title: str = "") -> bytes:
    """Draw a plot. One with a title stands alone, so its caption is drawn too."""
    with styled(format, title):
        figure = Figure()
        axes = figure.add_axes((0, 0, 1, 1))
        if isinstance(plot, Intervals):
            _intervals(figure, axes, plot)
        elif isinstance(plot, Matrix):
            _matrix(figure, axes, plot)
        elif isinstance(plot, Curve):
            _curve(figure, axes, plot)
        else:
            _scatter(figure, axes, plot)
        _frame(axes, title, plot.caption)
        return to_bytes(figure, format, dpi=200, bbox_inches="tight")


def _frame(axes: Axes, title: str, caption: str) -> None:
    """Write the title above the plot and its labels, and the caption below them."""
    if not title or (box := axes.get_tightbbox()) is None:
        return
    width = max(64, int(box.width / axes.figure.dpi * _CHARACTERS_PER_INCH))
    box = box.transformed(axes.transAxes.inverted())
    axes.annotate(fitted(title, width, 1000), (box.x0, box.y1), (0, 10), **_TITLE)
    axes.annotate(fitted(caption, width, 1000), (box.x0, box.y0), (0, -10), **_CAPTION)


def _intervals(figure: Figure, axes: Axes, plot: Intervals) -> None:
    rows, start, axis = plot.rows[:MAX_LINES], plot.labels, Axis.of(plot)
    names = [fitted(" + ".join(row[:start])) for row in rows]
    if plot.ranked:
        names = [f"{name}  ({plot.marks[n]['rank'] or '-'})" for n, name in enumerate(names)]
    edges = [0, *accumulate(0.27 + 0.16 * name.count("\n") for name in names)]  # in inches
    middles = [(top + bottom) / 2 for top, bottom in pairwise(edges)]
    figure.set_size_inches(3.6, edges[-1] + 0.05)
    for y, row, mark in zip(middles, rows, plot.marks, strict=False):
        colour = FAINT if mark.get("faint") else BETTER
        fill = "white" if mark["low"] is None else colour
        # Matplotlib draws nothing for None.
        axes.plot([mark["low"], mark["high"]], [y, y], color=colour, linewidth=2, clip_on=False)
        axes.plot([mark["estimate"]], [y], "o", color=colour, markerfacecolor=fill, clip_on=False)
        figures = f"{row[start]}  ({row[start + 1]})" if row[start + 1] else row[start]
        axes.text(1.05, y, figures, transform=axes.get_yaxis_transform(), va="center")
    axes.set_xticks(list(axis.ticks), list(axis.ticks.values()))
    axes.set_yticks(middles, names)
    axes.set(xlim=axis.ends, ylim=(edges[-1] + 0.05, 0))
    axes.tick_params(axis="y", pad=10)
    axes.grid(axis="x")


def _matrix(figure: Figure, axes: Axes, plot: Matrix) -> None:
    count = len(plot.names)
    longest = 84 if plot.has_figures else 42
    names = [fitted(f"{name}  ({n})", 90, longest) for n, name in enumerate(plot.names, 1)]
    width, height = (0.9, 0.42) if plot.has_figures else (0.2, 0.2)
    figure.set_size_inches(width * count, height * count)
    for (y, x), square in plot.squares.items():
        hue = BETTER if square.sign > 0 else WORSE
        fill = to_rgba(hue, 0.18 + 0.32 * square.weight) if square.sign else SHADE
        axes.add_artist(
            Rectangle((x - 0.47, y - 0.45), 0.94, 0.9, color=fill, lw=0, in_layout=False)
        )
        if square.figures:
            weight = "bold" if square.sign else "normal"
            axes.text(x, y, square.figures[0], ha="center", va="bottom", weight=weight)
            axes.text(x, y + 0.07, square.figures[1], ha="center", va="top", size=7.5)
    for sign, marker in ((1, "^"), (-1, "v")) if not plot.has_figures else ():
        found = [at for at, square in plot.squares.items() if square.sign == sign]
        axes.plot([x for _, x in found], [y for y, _ in found], marker, color=INK, markersize=2)
    axes.set_xticks(range(count), [str(n + 1) for n in range(count)])
    axes.set_yticks(range(count), names)
    axes.set(xlim=(-0.5, count - 0.5), ylim=(count - 0.5, -0.5))
    axes.tick_params(labeltop=True, labelbottom=False, labelsize=9.5 if plot.has_figures else 8)
    axes.spines["bottom"].set_visible(False)


def _scatter(figure: Figure, axes: Axes, plot: Scatter) -> None:
    """Draw points with a colour per model and a shape per variant, or numbers if there are many."""
    figure.set_size_inches((3.9, 2.9) if len(plot.points) <= _MAX_IN_SMALL_PLOT else (7.5, 4.5))
    colours = _keys([point["model"] for point in plot.points], COLOURS)
    markers = _keys([point["variant"] for point in plot.points], MARKERS)
    looks = {(colours.get(point["model"]), markers.get(point["variant"])) for point in plot.points}
    numbered = len(looks) < len(plot.points)
    for point in plot.points:
        x, y, low = point["spent"], point["estimate"], point["low"]
        colour, marker = colours.get(point["model"], BETTER), markers.get(point["variant"], "o")
        axes.plot([x, x], [low, point["high"]], color=colour, linewidth=1.2, alpha=0.55)
        fill, edge = ("white", colour) if low is None else (colour, "white")
        axes.plot(x, y, marker, mfc=fill, mec=edge, mew=0.7, ms=7, zorder=3, clip_on=False)
        if numbered:
            axes.annotate(str(point["rank"]), (x, y), (4, 2), textcoords="offset points", size=7)
    spent = [point["spent"] for point in plot.points]
    if min(spent) > 0 and max(spent) > _LOG_SCALE_RATIO * min(spent):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.set_xlim(0, 1.08 * max(spent))  # from 0, so that a small difference looks small
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.set_yticks(list(plot.axis.ticks), list(plot.axis.ticks.values()))
    axes.set(xlabel=plot.spent, ylabel=fitted(plot.score, 50), ylim=plot.axis.ends)
    axes.tick_params(colors=MUTED, pad=5)
    axes.grid(axis="y")
    for name, colour in colours.items():
        axes.plot([], [], color=colour, linewidth=4, label=legend_label(name))
    for name, marker in markers.items():
        axes.plot([], [], marker, color=MUTED, label=legend_label(name))
    note = "Numbers are ranks." if numbered else None
    axes.legend(
        title=note, alignment="left", loc="upper left", bbox_to_anchor=(1, 1), handlelength=1
    )


def _curve(figure: Figure, axes: Axes, plot: Curve) -> None:
    figure.set_size_inches(5.6, 3)
    for (name, line), colour in zip(plot.lines.items(), COLOURS, strict=False):
        steps, scores, lows, highs = (
            [nan if entry[field] is None else entry[field] for entry in line]
            for field in ("step", "estimate", "low", "high")
        )
        axes.fill_between(steps, lows, highs, color=colour, alpha=0.16, linewidth=0)
        if len(line) == 1:  # a band needs two points
            axes.vlines(steps, lows, highs, color=colour, alpha=0.5)
        label = legend_label(name) if name else None
        axes.plot(steps, scores, "o-", color=colour, markersize=4, label=label, clip_on=False)
    for (name, entry), dashes in zip(plot.baselines.items(), ("--", ":", "-."), strict=False):
        label = legend_label(name)
        axes.axhline(entry["estimate"], color=MUTED, linestyle=dashes, linewidth=1, label=label)
        if entry["low"] is not None:
            axes.axhspan(entry["low"], entry["high"], color=FAINT, alpha=0.12, linewidth=0)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.12g}"))
    axes.locator_params(axis="x", nbins=6)
    axes.set_yticks(list(plot.axis.ticks), list(plot.axis.ticks.values()))
    axes.set(xlabel="Step", ylabel=fitted(plot.score, 50), ylim=plot.axis.ends)
    axes.tick_params(colors=MUTED, pad=5)
    axes.grid(axis="y")
    if plot.baselines or any(plot.lines):
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _keys(names: Sequence[str], choices: Sequence[str]) -> dict[str, str]:
    """Give each name a colour or marker, in alphabetical order so that all plots agree."""
    distinct = sorted(set(names))
    return dict(zip(distinct, choices, strict=False)) if 1 < len(distinct) <= len(choices) else {}
