"""What all figures share: one look, fixed layouts, and text that is never taken for a formula."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

Format = Literal["png", "svg"]

INK, MUTED, FAINT = "#1f2933", "#66727f", "#e6e9ed"
WIDTH = 9.6
"""Of every figure, in inches."""

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "text.color": INK,
    "font.size": 9,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.dpi": 150,
    "savefig.dpi": "figure",
    "savefig.bbox": None,
    "svg.hashsalt": "gdlab",
    "axes.edgecolor": "#b8c0c9",
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titley": 1.01,
    "grid.color": FAINT,
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 5,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@contextmanager
def styled() -> Iterator[None]:
    """Needed both to build a figure and to draw it, since matplotlib makes ticks at the last moment."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(count: int = 1, *, height: float = 3.8, right: float = 0.25) -> tuple[Figure, list[Axes]]:
    """Panels in a row. Margins are fixed, in inches: fitting them would take as long as the drawing."""
    figure = Figure((WIDTH, height))
    left, between, bottom, top = 0.8, 0.85, 0.55, 0.4
    width = (WIDTH - left - right - (count - 1) * between) / count
    starts = [left + index * (width + between) for index in range(count)]
    return figure, [
        figure.add_axes((x / WIDTH, bottom / height, width / WIDTH, 1 - (bottom + top) / height))
        for x in starts
    ]


def legend(axes: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> None:
    """To the right of the axes."""
    handles, labels = zip(*entries, strict=True)
    box = axes.legend(handles, [""] * len(labels), loc="upper left", bbox_to_anchor=(1.01, 1), **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)  # Passed to `legend`, a label that starts with "_" may be dropped.


def scale(axis: Axis, *, log: bool, whole: bool = False) -> None:
    """A few ticks in plain text. Call it once the limits are final."""
    if log:
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
        low, high = sorted(axis.get_view_interval())
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,), numticks=8))
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10][:: 1], integer=whole))
    axis.set_major_formatter(lambda value, _: number(value, 10))


def number(value: float, digits: int = 3) -> str:
    """As in 0.02, 1,500 and 3×10⁻⁶."""
    if value == 0 or not math.isfinite(value) or 1e-3 <= abs(value) < 1e6:
        return f"{float(f'{value:.{digits}g}') + 0.0:,.12g}".replace("-", "−")
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    factor = "" if float(mantissa) == 1 else f"{float(mantissa):.10g}×".replace("-", "−")
    return f"{factor}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def theta_name(index: int) -> str:
    return f"θ{str(index).translate(_SUBSCRIPTS)}"


def clipped(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


@styled()
def encode(figure: Figure, format: Format = "png") -> bytes:
    content = io.BytesIO()
    options: dict[str, Any] = (
        {"pil_kwargs": {"compress_level": 3}} if format == "png" else {"metadata": {"Date": None}}
    )
    figure.savefig(content, format=format, **options)
    return content.getvalue()
