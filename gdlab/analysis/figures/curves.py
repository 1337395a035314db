"""Settings over the epochs: a median line for each, in a band over its seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from gdlab.analysis.figures.canvas import GREY, INK, MUTED, Key, Plate, key, legend, panels, styled
from gdlab.analysis.figures.cast import Entrant
from gdlab.analysis.figures.scales import HUGE, TINY, epoch_axis, span, thinned
from gdlab.core.history import History
from gdlab.core.types import Floats

_THEORY_STYLE = {"linestyle": (0, (1, 2.5)), "linewidth": 1.1}


@dataclass(frozen=True)
class Trajectory:
    entrant: Entrant
    histories: Sequence[History]
    """One for each seed."""
    theory: Callable[[Floats], Floats] | None = None
    """The gap that theory predicts at these epochs."""


@dataclass(frozen=True)
class Band:
    entrant: Entrant
    epoch: Floats
    low: Floats
    median: Floats
    high: Floats


@styled()
def gap_plate(trajectories: Sequence[Trajectory], tol: float | None) -> Plate:
    figure, (axes,) = panels(height=4.2)
    name = "gap" if trajectories[0].histories[0].has_gap else "gradient norm"
    bands = [band(item, lambda history: history.distance) for item in trajectories]
    keys = draw_bands(axes, bands, name, goal=tol)
    caption = ["The gap is how far J still is from its optimum."] if name == "gap" else []
    if any(len(item.histories) > 1 for item in trajectories):
        caption += ["A line is the median over seeds, and its band their range."]

    predicted = [(drawn.epoch, item.theory) for item, drawn in zip(trajectories, bands, strict=True)]
    for epoch, theory in predicted:
        if theory:
            axes.plot(epoch, _drawable(theory(epoch)), zorder=4, color=INK, gid="theory", **_THEORY_STYLE)  # type: ignore[arg-type]
    if any(theory for _, theory in predicted):
        keys.append(key("theory", INK, **_THEORY_STYLE))
        caption += ["Theory is exact for batch descent; what a smaller batch adds to it is noise."]

    if tol:
        axes.axhline(tol, color=MUTED, linewidth=0.8, linestyle="--")
        keys.append(key(f"tol = {tol:g}", MUTED, linewidth=0.8, linestyle="--"))
        arrivals = [(item.entrant, item.entrant.standing.spread("epochs")) for item in trajectories]
        for entrant, epochs in reversed(arrivals):
            if entrant.featured and epochs and entrant.words:
                entrant.badge(axes, epochs.median, tol)
        if any(entrant.words and epochs for entrant, epochs in arrivals):
            caption += ["A numbered disc marks where a setting converged."]
    legend(axes, keys)
    return Plate("gap", f"{name.capitalize()} by epoch", " ".join(caption), figure)


def band(trajectory: Trajectory, column: Callable[[History], Floats]) -> Band:
    """It ends once most seeds have ended."""
    histories = sorted(trajectory.histories, key=lambda history: history.epoch[-1])
    epoch = histories[len(histories) // 2].epoch
    epoch = epoch[thinned(len(epoch), 600)]
    values = [np.interp(epoch, each.epoch, _drawable(column(each)), right=np.nan) for each in histories]
    table = np.sort(values, axis=0)  # The seeds that have ended go last.
    count, columns = np.isfinite(table).sum(axis=0), np.arange(len(epoch))
    median = (table[(count - 1) // 2, columns] + table[count // 2, columns]) / 2
    return Band(trajectory.entrant, epoch, table[0], median, table[count - 1, columns])


def draw_bands(axes: Axes, bands: Sequence[Band], label: str, goal: float | None = None) -> list[Key]:
    """What explodes, or falls far below the goal, leaves the frame instead of stretching it."""
    featured = [item for item in bands if item.entrant.featured] or bands
    for item in reversed(bands):
        color, marker = item.entrant.color, "." if len(item.epoch) <= 20 else ""
        if item.entrant.featured:
            axes.plot(item.epoch, item.median, color=color, marker=marker, zorder=3)
            if (item.low < item.high).any():
                axes.fill_between(item.epoch, item.low, item.high, color=color, alpha=0.2, lw=0, zorder=2)
        else:
            axes.plot(item.epoch, item.median, color=color, linewidth=0.6, alpha=0.7, zorder=1)

    values = np.concatenate([edge for item in featured for edge in (item.low, item.high)])
    start = max(item.high[0] for item in featured)
    positive = values[values > TINY]
    bottom = positive.min(initial=start)
    if goal:
        bottom = goal / 300 if len(positive) < len(values) else np.clip(bottom, goal / 300, goal / 2)
    top = min(values.max(), 30 * start) if len(bands) > 1 else values.max()
    span(axes, "y", label, [bottom, max(top, goal or 0)], log=True)

    first = min((item.epoch[1] for item in featured if len(item.epoch) > 1), default=0)
    epoch_axis(axes, first, max(item.epoch[-1] for item in featured), log=len(bands) > 1)
    keys = [key(item.entrant.label, item.entrant.color) for item in bands if item.entrant.featured]
    return [*keys, key("other settings", GREY, linewidth=0.8)] if len(keys) < len(bands) else keys


def _drawable(values: Floats) -> Floats:
    return np.clip(np.nan_to_num(values, nan=HUGE), TINY, HUGE)
