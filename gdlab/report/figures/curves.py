"""Settings over the epochs: a median line for each, in a band over its seeds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from gdlab.core.descent.history import History
from gdlab.core.types import Floats
from gdlab.report.figures.canvas import GREY, INK, MUTED, Chart
from gdlab.report.figures.layout import Key, Layout, key, legend, panels
from gdlab.report.figures.scales import HUGE, TINY, epoch_axis, span, thinned
from gdlab.report.figures.series import Series

_THEORY_STYLE: dict[str, Any] = {"linestyle": (0, (1, 2)), "linewidth": 1.2}
_BADGE_WIDTH = 0.145
"""In inches."""


@dataclass(frozen=True)
class SettingHistories:
    series: Series
    histories: Sequence[History]
    """One for each seed."""
    theory: Callable[[Floats], Floats] | None = None
    """The gap that theory predicts at these epochs."""


@dataclass(frozen=True)
class Band:
    series: Series
    epoch: Floats
    low: Floats
    median: Floats
    high: Floats
    waits: bool
    """Whether θ stands still until the first check."""


def gap_chart(all_curves: Sequence[SettingHistories], tol: float | None) -> Chart:
    name = "gap" if all_curves[0].histories[0].has_gap else "gradient norm"
    bands = bands_of(all_curves, lambda history: history.distance)
    theories = [
        (band, _drawable(item.theory(band.epoch[1:])))
        for item, band in zip(all_curves, bands, strict=True)
        if item.theory
    ]
    compared = [item.series for item in all_curves if item.series.featured] if len(all_curves) > 1 else []
    arrivals = {series: spread.median for series in compared if (spread := series.standing.spread("epochs"))}

    def draw(layout: Layout) -> Figure:
        figure, (axes,) = panels(layout, height=4.2)
        keys = draw_bands(axes, bands, name, goal=tol)
        for band, gaps in theories:
            darker = 0.55 * np.array(to_rgb(band.series.color))
            axes.plot(band.epoch[1:], gaps, color=darker, zorder=4, gid="theory", **_THEORY_STYLE)
        if theories:
            keys.append(key("theory", INK, **_THEORY_STYLE))
        if tol:
            axes.axhline(tol, color=MUTED, linewidth=0.8, linestyle="--")
            keys.append(key(f"tol = {tol:g}", MUTED, linewidth=0.8, linestyle="--"))
            _mark_arrivals(axes, arrivals, tol)
        legend(figure, keys, below=layout.narrow)
        return figure

    caption = ["The gap is how far J still is from its optimum."] if name == "gap" else []
    if any(len(item.histories) > 1 for item in all_curves):
        caption += ["A line is the median over seeds, and its band their range."]
    if any((item.median <= TINY).any() for item in bands):
        caption += ["An exact 0 is drawn at the bottom."]
    if theories:
        caption += ["Theory is exact for batch descent; for smaller batches it leaves out their noise."]
    if tol and arrivals:
        caption += ["A numbered disc marks where a setting converged."]
    return Chart("gap", f"{name.capitalize()} by epoch", " ".join(caption), draw)


def bands_of(all_curves: Sequence[SettingHistories], column: Callable[[History], Floats]) -> list[Band]:
    """Several curves are thinned more than one, so that they do not blur into each other."""
    if len(all_curves) == 1:
        return [_band(all_curves[0], column, 20_000)]
    return [_band(item, column, 300 if item.series.featured else 80) for item in all_curves]


def _band(curves: SettingHistories, column: Callable[[History], Floats], points: int) -> Band:
    """It ends once most seeds have ended."""
    histories = sorted(curves.histories, key=lambda history: history.epoch[-1])
    epoch = histories[len(histories) // 2].epoch
    epoch = epoch[thinned(len(epoch), points)]
    values = [np.interp(epoch, each.epoch, _drawable(column(each)), right=np.nan) for each in histories]
    table = np.sort(values, axis=0)  # The seeds that have ended go last.
    count, columns = np.isfinite(table).sum(axis=0), np.arange(len(epoch))
    median = (table[(count - 1) // 2, columns] + table[count // 2, columns]) / 2
    waits = bool((histories[-1].update[1:2] == 1).any())
    return Band(curves.series, epoch, table[0], median, table[count - 1, columns], waits)


def draw_bands(axes: Axes, bands: Sequence[Band], label: str, goal: float | None = None) -> list[Key]:
    featured = [item for item in bands if item.series.featured] or bands
    bottom, top = _height(featured, goal)
    first = min((item.epoch[1] for item in featured if len(item.epoch) > 1), default=0)
    for item in reversed(bands):
        _draw_band(axes, item, first, bottom)
    span(axes, "y", label, [bottom, top], log=True)
    epoch_axis(axes, first, max(item.epoch[-1] for item in featured), log=len(bands) > 1)
    keys = [key(item.series.label, item.series.color) for item in bands if item.series.featured]
    return [*keys, key("other settings", GREY, linewidth=0.8)] if len(keys) < len(bands) else keys


def _height(bands: Sequence[Band], goal: float | None) -> tuple[float, float]:
    """Beside other curves, one that explodes or falls far below the goal leaves the frame."""
    values = np.concatenate([edge for item in bands for edge in (item.low, item.high)])
    positive, start = values[values > TINY], max(item.high[0] for item in bands)
    bottom, top = positive.min(initial=goal or start), values.max(initial=goal or 0)
    if len(positive) < len(values):
        bottom /= 100
    if len(bands) > 1 and any(item.median[-1] <= start for item in bands if len(item.epoch) > 1):
        bottom, top = max(bottom, (goal or 0) / 300), min(top, 30 * max(start, goal or 0))
    return bottom, top


def _draw_band(axes: Axes, band: Band, first: float, bottom: float) -> None:
    epoch, color = band.epoch, band.series.color
    lines = np.array([band.low, band.median, band.high])
    # A curve that has left the frame must not come back into it on reaching 0.
    low, median, high = np.where(lines > TINY, lines, lines[lines > TINY].min(initial=bottom))
    if band.series.featured and (low < high).any():
        axes.fill_between(epoch, low, high, color=color, alpha=0.2, linewidth=0, zorder=2)
    if band.waits and len(epoch) > 1 and epoch[1] > 2 * first:
        # Beside runs that are checked more often, a slope would show progress before the first update.
        epoch, median = np.insert(epoch, 1, epoch[1]), np.insert(median, 1, median[0])
    if band.series.featured:
        marker = "." if len(epoch) <= 12 else ""
        axes.plot(epoch, median, color=color, linewidth=1.4, marker=marker, zorder=3, gid=band.series.label)
    else:
        axes.plot(epoch, median, color=color, linewidth=0.6, alpha=0.6, zorder=1)


def _mark_arrivals(axes: Axes, arrivals: Mapping[Series, float], tol: float) -> None:
    """Badges that would hide each other are stacked, towards the side with more room."""
    upwards = axes.transData.transform((0, tol))[1] < axes.bbox.y0 + axes.bbox.height / 2
    taken: list[tuple[float, int]] = []
    for series, epochs in arrivals.items():
        x = axes.transData.transform((epochs, tol))[0] / axes.figure.dpi
        blocked = {level for other, level in taken if abs(other - x) < _BADGE_WIDTH}
        level = min(set(range(len(arrivals))) - blocked)
        series.badge(axes, epochs, tol, level if upwards else -level)
        taken.append((x, level))


def _drawable(values: Floats) -> Floats:
    return np.clip(np.nan_to_num(values, nan=HUGE), TINY, HUGE)
