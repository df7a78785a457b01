"""A panel for each figure and a bar for each client, from zero, with the range of the repeats."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.clients import OURS
from bench.harness import Spread

_TITLES = {
    "calls/s": "Calls a second\n(more is better)",
    "CPU ms a call": "CPU a call, ms\n(less is better)",
    "peak MB": "Peak memory, MB\n(less is better)",
    "quota used, %": "Untold quota used, %\n(more is better)",
    "of them answered": "Replies lost to a kill\n(less is better)",
}
_OURS, _OTHERS, _INK = "#1f6fb5", "#b4bac2", "#22262b"


def draw(results: Mapping[str, Mapping[str, Spread]], caption: str, file: Path) -> None:
    """`results` has the figures by client."""
    figure = Figure(figsize=(11, 1.5 + 0.36 * len(results)), layout="constrained")
    panels = figure.subplots(1, len(_TITLES), sharey=True)
    for panel, (name, title) in zip(panels, _TITLES.items(), strict=True):
        panel.set_title(title, fontsize=10, loc="left", color=_INK)
        _bars(panel, {client: figures.get(name) for client, figures in results.items()})
    panels[0].set_yticks(range(len(results)), list(results))
    panels[0].set_ylim(len(results) - 0.5, -0.5)
    figure.supxlabel(caption, fontsize=8, color=_INK)
    file.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"svg.hashsalt": "peers"}):  # the same figures give the same file
        figure.savefig(file, metadata={"Date": None} if file.suffix == ".svg" else None)


def _bars(panel: Axes, spreads: Mapping[str, Spread | None]) -> None:
    for place, (client, spread) in enumerate(spreads.items()):
        label, end = "no figure", 0.0
        if spread is not None:
            value, end = spread.median, spread.high
            label = f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
            panel.barh(place, value, 0.62, color=_OURS if client == OURS else _OTHERS)
            panel.hlines(place, spread.low, spread.high, color=_INK, linewidth=1)
        panel.annotate(
            label, (end, place), (4, 0), textcoords="offset points", va="center", fontsize=9
        )
    longest = max((spread.high for spread in spreads.values() if spread), default=0)
    panel.set(xlim=(0, max(longest * 1.3, 1e-3)), xticks=[])
    panel.tick_params(left=False)
    panel.spines[["top", "right", "bottom"]].set_visible(False)
