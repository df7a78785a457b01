"""A folder's headline scores from version to version, with one panel for each task."""

import time
from itertools import cycle
from math import ceil, nan

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evaluator.core.errors import InputError
from evaluator.report.figures.plots import Axis
from evaluator.report.figures.style import (
    COLOURS,
    MARKERS,
    MUTED,
    Format,
    fitted,
    legend_label,
    styled,
    to_bytes,
)
from evaluator.report.text.phrases import Units, interval_name, name_of, varying_axes
from evaluator.results.measure import Entry

_MAX_TICKS = 16
_MAX_COLUMNS, _PANELS_IN_ONE_COLUMN = 3, 3
_SPREAD = 0.25  # of the distance between versions, so that intervals do not hide each other


def draw_history(versions: list[Entry], panels: list[list[Entry]], format: Format) -> bytes:
    """Draw a panel for each list of scores. Each score has the number of its `version`."""
    panels = [own for each in panels if (own := [e for e in each if e["estimate"] is not None])]
    if not panels:
        raise InputError("No version has a score, so there is no figure to draw. Add a scorer.")
    columns = min(ceil(len(panels) / _PANELS_IN_ONE_COLUMN), _MAX_COLUMNS)
    rows = ceil(len(panels) / columns)
    partial = {each["version"] for each in versions if not each["complete"]}
    with styled(format, "the history"):
        figure = Figure((8 * columns, 3.6 * rows), layout="constrained")
        for number, entries in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, number)
            _scores(axes, entries, partial)
            _versions(axes, versions)
        return to_bytes(figure, format, dpi=200 / columns)


def _scores(axes: Axes, entries: list[Entry], partial: set[int]) -> None:
    first, varying = entries[0], varying_axes(entries)
    lines: dict[str, list[Entry]] = {}
    for entry in entries:
        lines.setdefault(name_of(entry, varying), []).append(entry)
    looks = zip(lines.items(), cycle(COLOURS), cycle(MARKERS))
    for number, ((name, points), colour, marker) in enumerate(looks):
        shift = _SPREAD * ((number + 0.5) / len(lines) - 0.5)
        x, y = [each["version"] + shift for each in points], [each["estimate"] for each in points]
        axes.plot(x, y, color=colour, marker=marker, lw=1.4, ms=5, label=legend_label(name))
        for at, point in zip(x, points, strict=True):
            ends = [nan if point[end] is None else point[end] for end in ("low", "high")]
            axes.plot([at, at], ends, color=colour, linewidth=1.2, alpha=0.5)
            fill = "white" if point["sample"] or point["version"] in partial else colour
            axes.plot(at, point["estimate"], marker, color=colour, mfc=fill, ms=5, clip_on=False)
    spans = {each["range"] and tuple(each["range"]) for each in entries}
    units = Units.of(first["range"] if len(spans) == 1 else None, entries)
    axis, levels = Axis.around(entries, units), {each["interval_level"] for each in entries}
    interval = interval_name(*levels) if len(levels) == 1 else "interval"
    axes.set_yticks(list(axis.ticks), list(axis.ticks.values()))
    axes.set(ylim=axis.ends, ylabel=f"Score{' (%)' * units.percent}, with {interval}")
    title = fitted(f"{first['task']}: {first['scorer']}", 70)
    axes.set_title(title, loc="left", weight="bold", size=11, pad=10)
    axes.grid(axis="y")
    is_hollow = any(each["sample"] or each["version"] in partial for each in entries)
    axes.set_xlabel("Version" + ". Hollow points are samples or incomplete." * is_hollow)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _versions(axes: Axes, versions: list[Entry]) -> None:
    """Name the versions by their revisions if those change, or else by their days if those do."""
    revisions = [", ".join(dict.fromkeys(_revisions(each))) for each in versions]
    days = [
        time.strftime("%Y-%m-%d", time.localtime(each["started"])) if each["started"] else ""
        for each in versions
    ]
    names = next((own for own in (revisions, days) if len(set(own)) > 1), [""] * len(versions))
    numbers, step = [each["version"] for each in versions], ceil(len(versions) / _MAX_TICKS)
    labels = [
        f"{number}: {fitted(name, 30, 24)}" if name else str(number)
        for number, name in zip(numbers, names, strict=True)
    ]
    angle, side = (35, "right") if any(names) else (0, "center")
    axes.set_xticks(
        numbers[::-step], labels[::-step], rotation=angle, ha=side, rotation_mode="anchor"
    )
    axes.set_xlim(numbers[0] - 0.5, numbers[-1] + 0.5)
    axes.tick_params(colors=MUTED, pad=5)


def _revisions(version: Entry) -> list[str]:
    return [each["revision"] for each in version["results"] if each["revision"]]
