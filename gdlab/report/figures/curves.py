"""Settings over time: a median line for each, in a band over its seeds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import matplotlib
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
    epoch_seconds: Sequence[float] = ()
    """The time of one epoch, for each history."""


@dataclass(frozen=True)
class View:
    """What is drawn against what."""

    y: Literal["gap", "cost", "val_cost"] = "gap"
    x: Literal["epochs", "updates", "seconds"] = "epochs"
    linear: bool = False
    """Otherwise an axis is logarithmic if its range is wide."""
    until: float | None = None
    """Where the x axis ends."""
    theory: bool = True
    """Whether the gap has theory's line beside it, where there is one."""

    @property
    def x_label(self) -> str:
        return self.x if self.x == "seconds" else self.x.removesuffix("s")

    def values(self, history: History) -> Floats:
        if self.y == "gap":
            return _drawable(history.distance)
        return _drawable(cast(Floats, getattr(history, self.y)), -HUGE)

    def times(self, curves: SettingHistories, seed: int) -> Floats:
        history = curves.histories[seed]
        if self.x == "updates":
            return history.update.astype(np.float64)
        return history.epoch * (curves.epoch_seconds[seed] if self.x == "seconds" else 1)


BY_EPOCH = View()


@dataclass(frozen=True)
class Band:
    series: Series
    time: Floats
    """In the view's unit."""
    epoch: Floats
    low: Floats
    median: Floats
    high: Floats
    waits: bool
    """Whether θ stands still until the first check."""


def gap_chart(all_curves: Sequence[SettingHistories], tol: float | None, view: View = BY_EPOCH) -> Chart:
    """It shows the cost instead, if the view asks for that."""
    name = "gap" if all_curves[0].histories[0].has_gap else "gradient norm"
    if view.y != "gap":
        name, tol = "cost J", None
    bands = bands_of(all_curves, view)
    theories = [
        (band, _drawable(item.theory(band.epoch[1:])))
        for item, band in zip(all_curves, bands, strict=True)
        if item.theory
    ]
    compared = [item.series for item in all_curves if item.series.featured] if len(all_curves) > 1 else []
    arrivals = {series: spread.median for series in compared if (spread := series.standing.spread(view.x))}

    def draw(layout: Layout) -> Figure:
        figure, (axes,) = panels(layout, height=4.2)
        keys = draw_bands(axes, bands, name, view, goal=tol)
        for band, gaps in theories:
            darker = 0.55 * np.array(to_rgb(band.series.color))
            axes.plot(band.time[1:], gaps, color=darker, zorder=4, gid="theory", **_THEORY_STYLE)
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
        repeats = "folds" if all_curves[0].series.standing.folds else "seeds"
        caption += [f"A line is the median over {repeats}, and its band their range."]
    if _is_logarithmic(bands, view) and any((item.median <= TINY).any() for item in bands):
        caption += ["An exact 0 is drawn at the bottom."]
    if theories:
        caption += ["Theory is exact for batch descent; for smaller batches it leaves out their noise."]
    if tol and arrivals:
        caption += [f"A {'numbered ' * bool(compared[0].place)}disc marks where a setting converged."]
    return Chart("gap", f"{name[0].upper()}{name[1:]} by {view.x_label}", " ".join(caption), draw)


def bands_of(all_curves: Sequence[SettingHistories], view: View) -> list[Band]:
    """Several curves are thinned more than one, so that they do not blur into each other."""
    if len(all_curves) == 1:
        return [_band(all_curves[0], view, 20_000)]
    return [_band(item, view, 300 if item.series.featured else 80) for item in all_curves]


def _band(curves: SettingHistories, view: View, points: int) -> Band:
    """It ends once most seeds have ended."""
    seeds = [(view.times(curves, seed), history) for seed, history in enumerate(curves.histories)]
    seeds.sort(key=lambda seed: seed[0][-1])
    time, middle = seeds[len(seeds) // 2]
    rows = np.unique(time, return_index=True)[1]  # Several checks may pass without an update.
    rows = rows[: 1 + np.searchsorted(time[rows], view.until or np.inf)]
    rows = rows[thinned(len(rows), points)]
    # Folds settle at costs of their own, so one that has ended keeps its last: the median would jump.
    ended = None if curves.series.standing.folds and view.y != "gap" else np.nan
    values = [np.interp(time[rows], own, view.values(history), right=ended) for own, history in seeds]
    table = np.sort(values, axis=0)  # The seeds that have ended go last.
    count, columns = np.isfinite(table).sum(axis=0), np.arange(len(rows))
    median = (table[(count - 1) // 2, columns] + table[count // 2, columns]) / 2
    waits = bool((seeds[-1][1].update[1:2] == 1).any())
    return Band(
        curves.series, time[rows], middle.epoch[rows], table[0], median, table[count - 1, columns], waits
    )


def draw_bands(
    axes: Axes, bands: Sequence[Band], label: str, view: View, goal: float | None = None
) -> list[Key]:
    featured, log = [item for item in bands if item.series.featured] or bands, _is_logarithmic(bands, view)
    bottom, top = _log_height(featured, goal) if log else _linear_height(featured)
    span(axes, "y", label, [bottom, top], log=log)
    first = min((item.time[1] for item in featured if len(item.time) > 1), default=0)
    for item in reversed(bands):
        lines = np.array([item.low, item.median, item.high])
        if log:  # A curve that has left the frame must not come back into it on reaching 0.
            lines = np.where(lines > TINY, lines, lines[lines > TINY].min(initial=bottom))
        if axes.get_yscale() == "linear":  # Far enough to look vertical, and near enough for a PDF
            reach = 1000 * np.ptp(axes.get_ylim())
            lines = np.clip(lines, bottom - reach, top + reach)
        _draw_band(axes, item, lines, first)
    last = view.until or max(item.time[-1] for item in featured)
    epoch_axis(axes, first, last, view.x_label, log=len(bands) > 1 and not view.linear)
    if view.until:
        axes.set_xlim(right=view.until)
    shown = [item.series for item in bands if item.series.featured]
    keys = [key(series.label, series.color, linestyle=series.dashes) for series in shown]
    return [*keys, key("other settings", GREY, linewidth=0.8)] if len(keys) < len(bands) else keys


def _is_logarithmic(bands: Sequence[Band], view: View) -> bool:
    """A plain function's cost may be negative."""
    return not view.linear and all(item.low.min() >= 0 for item in bands)


def _log_height(bands: Sequence[Band], goal: float | None) -> tuple[float, float]:
    """Beside other curves, one that explodes or falls far below the goal leaves the frame."""
    values = np.concatenate([edge for item in bands for edge in (item.low, item.high)])
    positive, start = values[values > TINY], max(item.high[0] for item in bands)
    bottom, top = positive.min(initial=goal or start), values.max(initial=goal or 0)
    if len(positive) < len(values):
        bottom /= 100
    if len(bands) > 1 and _descending(bands):
        bottom, top = max(bottom, (goal or 0) / 300), min(top, 30 * max(start, goal or 0))
    return bottom, top


def _linear_height(bands: Sequence[Band]) -> tuple[float, float]:
    """Beside curves that descend, one that rises leaves the frame a little above the start."""
    bottom, top = min(item.low.min() for item in bands), max(item.high.max() for item in bands)
    start = max(item.high[0] for item in bands)
    if _descending(bands) and bottom < start:
        top = min(top, start + (start - bottom) / 4)
    return 0 if 0 < bottom < top / 3 else bottom, top


def _descending(bands: Sequence[Band]) -> bool:
    """Whether some curve ends no higher than they start."""
    start = max(item.high[0] for item in bands)
    return any(item.median[-1] <= start for item in bands if len(item.time) > 1)


def _draw_band(axes: Axes, band: Band, lines: Floats, first: float) -> None:
    time, series, (low, median, high) = band.time, band.series, lines
    if series.featured and (low < high).any():
        axes.fill_between(time, low, high, color=series.color, alpha=0.2, linewidth=0, zorder=2)
    if band.waits and len(time) > 1 and time[1] > 2 * first:
        # Beside runs that are checked more often, a slope would show progress before the first update.
        time, median = np.insert(time, 1, time[1]), np.insert(median, 1, median[0])
    if series.featured:
        width, marker = 0.875 * matplotlib.rcParams["lines.linewidth"], "." if len(time) <= 12 else ""
        style: dict[str, Any] = {"linewidth": width, "linestyle": series.dashes, "marker": marker}
        axes.plot(time, median, color=series.color, zorder=3, gid=series.label, **style)
    else:
        axes.plot(time, median, color=series.color, linewidth=0.6, alpha=0.6, zorder=1)


def _mark_arrivals(axes: Axes, arrivals: Mapping[Series, float], tol: float) -> None:
    """Badges that would hide each other are stacked, towards the side with more room."""
    upwards = axes.transData.transform((0, tol))[1] < axes.bbox.y0 + axes.bbox.height / 2
    taken: list[tuple[float, int]] = []
    for series, time in arrivals.items():
        x = axes.transData.transform((time, tol))[0] / axes.figure.dpi
        blocked = {level for other, level in taken if abs(other - x) < _BADGE_WIDTH}
        level = min(set(range(len(arrivals))) - blocked)
        series.badge(axes, time, tol, level if upwards else -level)
        taken.append((x, level))


def _drawable(values: Floats, lowest: float = TINY) -> Floats:
    return np.clip(np.nan_to_num(values, nan=HUGE), lowest, HUGE)
