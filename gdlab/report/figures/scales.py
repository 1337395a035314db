"""Limits, ticks and numbers, in plain text: typesetting formulas would double a figure's time."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from gdlab.core.types import Integers
from gdlab.report.figures.layout import size_of, text_width, wrapped

TINY, HUGE = 1e-100, 1e100
"""Values are drawn no further out than this, since matplotlib's own arithmetic overflows."""

_TICK_SPACE = 0.08
"""Between the numbers on an axis, in inches."""
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def span(axes: Axes, side: Literal["x", "y"], label: str, values: ArrayLike, *, log: bool = False) -> None:
    """Fit an axis to the values. A logarithmic one leaves out zeros, and needs a wide range to be used."""
    shown = np.clip(values, -HUGE, HUGE)
    positive = shown[shown > TINY]
    log = log and len(positive) > 0 and positive.max() > 8 * positive.min()
    low, high = np.log10([positive.min(), positive.max()]) if log else (shown.min(), shown.max())
    margin = 0.05 * (high - low if high - low > 1e-9 * abs(high) else abs(high) or 1)
    limits = np.array([low - margin, high + margin])
    axes.set(**{f"{side}scale": "log" if log else "linear", f"{side}lim": 10**limits if log else limits})
    ticks(getattr(axes, f"{side}axis"), label, log_locator(10**low, 10**high) if log else None)


def log_locator(low: float, high: float) -> LogLocator:
    return LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,), numticks=8)


def epoch_axis(axes: Axes, first: float, last: float, label: str = "epoch", *, log: bool) -> None:
    """From 0 to `last`. A logarithmic axis is linear up to `first`, so that the start is on it."""
    log = log and last > 30 * first > 0
    if log:
        lowest = math.floor(math.log10(first))
        axes.set_xscale("symlog", linthresh=10.0**lowest, linscale=0.3)
        axes.set_xticks([0, *10.0 ** np.arange(lowest, math.log10(last) + 1)])
    axes.set_xlim((0, 1.15 * last) if log else (-0.02 * (last or 1), 1.02 * (last or 1)))
    ticks(axes.xaxis, label, axes.xaxis.get_major_locator() if log else None)


def ticks(axis: Any, label: str, locator: Any = None) -> None:
    """For an axis whose limits are set."""
    (width, height), flat = size_of(axis.axes), axis.axes.name != "3d"
    length = (width if axis.axis_name == "x" else height) + 0.2 if flat else 0.7 * width
    axis.set_label_text(wrapped(label, length, axis.label.get_size(), lines=2 if flat else 1))
    axis.set_major_locator(locator or MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: _tick_text(value, axis))
    if flat and axis.axis_name == "x":
        _space_out(axis)


def _tick_text(value: float, axis: Any) -> str:
    """Beside 2×10⁶ on a linear axis, 10⁶ would suggest a logarithmic one."""
    text = number(value, 10)
    bare_power = "×" not in text and not text[-1].isascii()
    return f"1×{text}" if bare_power and axis.get_scale() == "linear" else text


def _space_out(axis: Any) -> None:
    """Keep every tick, or every second or third, so that their numbers do not touch. 0 always stays."""
    (low, high), size = axis.get_view_interval(), axis.label.get_size()
    values = np.array([value for value in axis.get_majorticklocs() if low <= value <= high])
    place = axis.axes.get_xaxis_transform().transform
    middles = np.array([place((value, 0))[0] for value in values]) / axis.figure.dpi
    halves = np.array([text_width(_tick_text(value, axis), size) + _TICK_SPACE for value in values]) / 2
    for step in range(1, len(values) + 1):
        kept = slice(np.abs(values).argmin() % step, None, step)
        if ((middles - halves)[kept][1:] >= (middles + halves)[kept][:-1]).all():
            axis.set_ticks(values[kept])
            return


def name_places(axis: Any, labels: Sequence[str]) -> None:
    """Label the places 0, 1, 2, … of an axis, leaving out those for which there is no room."""
    (width, height), size = size_of(axis.axes), axis.label.get_size()
    if axis.axis_name == "x":
        most = width // (text_width(max(labels, key=len), size) + _TICK_SPACE)
    else:
        most = height // (2 * size / 72)
    step = math.ceil(len(labels) / max(most, 1))
    axis.set_ticks(range(0, len(labels), step), labels[::step])


def number(value: float, digits: int = 3) -> str:
    """As in 0.02, 1,532 and 3×10⁻⁶."""
    size = abs(value)
    if size == 0 or 1e-3 <= size < 1e6:
        rounded = round(value) if size >= 10**digits else float(f"{value:.{digits}g}")
        return f"{rounded + 0.0:,.12g}".replace("-", "−")
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    factor = "" if float(mantissa) == 1 else f"{float(mantissa):.10g}×".replace("-", "−")
    return f"{factor}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def theta_labels(features: Sequence[str], intercept: bool | None) -> list[str]:
    """θ₀ is the intercept, if any. None stands for a plain function, whose θ needs no names."""
    names = ["intercept"] * bool(intercept) + [clipped(feature, 24) for feature in features]
    symbols = (f"θ{str(j + (intercept is False)).translate(_SUBSCRIPTS)}" for j in range(len(names)))
    return list(symbols if intercept is None else map(" ".join, zip(symbols, names, strict=True)))


def clipped(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def thinned(count: int, most: int = 1500) -> Integers:
    """Which of that many points to draw: all the early ones, and then ever fewer."""
    if count <= most:
        return np.arange(count)
    return np.unique(np.round(np.linspace(0, 1, most) ** 3 * (count - 1)).astype(np.int64))
