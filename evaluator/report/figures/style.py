"""The colours, fonts and file settings of all figures.

The same figure gives the same bytes, whatever the user's Matplotlib settings. Names are never read
as mathematics.
"""

import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

from matplotlib import font_manager, style
from matplotlib.figure import Figure

from evaluator.core.layout import wrapped

Format: TypeAlias = Literal["svg", "png"]

_log = logging.getLogger("evaluator")
INK, MUTED, _RULE, SHADE = "#1c2430", "#5b6675", "#dfe3e8", "#f1f3f5"
BETTER, WORSE, FAINT = "#1f5fae", "#c2570c", "#8793a3"
# Okabe and Ito's colours, which colour-blind readers can tell apart, without their yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "osD^vPX<>*"
_FONTS = (
    *("Arial", "Liberation Sans", "DejaVu Sans"),
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans GB"),
    *("Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS", "WenQuanYi Zen Hei"),
)
_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # text stays text, in the viewer's fonts
    "svg.hashsalt": "evaluator",
    "font.size": 9.5,
    "font.sans-serif": ["Helvetica", "DejaVu Sans"],
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": FAINT,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": _RULE,
    "xtick.color": MUTED,
    "ytick.color": INK,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
}


@contextmanager
def styled(format: Format, title: str) -> Iterator[None]:
    """Apply our style, and warn once if a PNG lacks characters. `title` names it there."""
    installed = set(font_manager.get_font_names())
    fonts = {"font.family": [*(name for name in _FONTS if name in installed), "sans-serif"]}
    with style.context(["default", _STYLE, fonts]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    if format == "png" and any("missing from font" in str(each.message) for each in caught):
        _log.warning(f'no installed font has all the characters of "{fitted(title)}". Use SVG.')


def to_bytes(figure: Figure, format: Format, **options: Any) -> bytes:
    """Render a figure, without the date that Matplotlib would put into it."""
    stream, undated = io.BytesIO(), dict.fromkeys(["Date", "Creator", "Type", "Format"])
    figure.savefig(stream, format=format, metadata=undated if format == "svg" else {}, **options)
    return stream.getvalue()


def fitted(text: str, width: int = 44, longest: int = 84) -> str:
    """Wrap a label, and cut the middle out of a long one, since names differ at their ends."""
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-longest // 2 :]}"
    return wrapped(re.sub("[\n\t\ufffe\uffff]", " ", text), width=width)


def legend_label(name: str) -> str:
    # Without the space, Matplotlib would hide a label that starts with an underscore.
    return f" {fitted(name, 24)}"
