"""One run over its epochs: its cost, α and θ."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdlab.core.descent.history import History
from gdlab.core.types import Floats
from gdlab.records.record import MOST_THETAS, Record
from gdlab.report.figures.canvas import CYCLE, GREY, INK, Chart, encode
from gdlab.report.figures.fonts import missing_notes
from gdlab.report.figures.layout import WIDE, Key, Layout, key, legend, panels, wrapped
from gdlab.report.figures.scales import HUGE, TINY, epoch_axis, span, theta_labels, thinned

_RUN_COLOR, *_THETA_COLORS = CYCLE


def run_figure(
    name: str, record: Record, history: History, notice: Callable[[str], None] = lambda _: None
) -> bytes:
    """A PNG of the cost and of θ over the epochs. `notice` hears of characters that no font has."""
    figure = run_chart(name, record, history).figure(WIDE)
    for note in missing_notes([figure]):
        notice(note)
    return encode(figure, WIDE)


def run_chart(name: str, record: Record, history: History) -> Chart:
    def draw(layout: Layout) -> Figure:
        figure = _progress(record, history, layout, with_alpha=False)
        title = f"{wrapped(name, layout.width / 2, 10.5, lines=1)}: {record.verdict}"
        figure.suptitle(title, x=0.02, y=0.97, ha="left", size=10.5, weight="bold")
        return figure

    return Chart("run", name, record.verdict, draw)


def progress_chart(record: Record, history: History) -> Chart:
    caption = "The cost J, the α of each update, and θ"
    caption += " on normalised features, where its values can be compared." if record.preprocessing else "."
    if record.wide or (record.theta is not None and len(record.theta) > history.theta.shape[1]):
        caption += f" The history holds only θ's first {MOST_THETAS} values."
    return Chart("progress", "Cost, α and θ", caption, partial(_progress, record, history, with_alpha=True))


def _progress(record: Record, history: History, layout: Layout, with_alpha: bool) -> Figure:
    figure, row = panels(layout, 2 + with_alpha, height=3.5, right=1.6, top=0.4 if with_alpha else 0.75)
    keys = _draw_cost(row[0], record, history)
    if with_alpha:
        _curve(row[1], history, history.alpha, color=_RUN_COLOR)
        span(row[1], "y", "α", [0, history.alpha.max()])
    keys += _draw_theta(row[-1], record, history)

    excess = history.cost - history.cost.min()
    nearly_there = history.epoch[np.argmax(excess <= 0.1 * excess[0])]
    first, last = history.epoch[min(1, len(history) - 1)], history.epoch[-1]
    for axes in row:
        axes.set(title=axes.get_ylabel(), ylabel="")  # Beside long numbers there is no room for it.
        epoch_axis(axes, first, last, log=0 < nearly_there < last / 40)
    legend(figure, keys, below=layout.narrow)
    return figure


def _draw_cost(axes: Axes, record: Record, history: History) -> list[Key]:
    keys, shown = [key("cost J", _RUN_COLOR)], [history.cost]
    log = history.cost.min() >= 0
    lowest = TINY / 10 if log else -HUGE  # A cost of 0 leaves a logarithmic axis at the bottom.
    _curve(axes, history, np.clip(history.cost, lowest, HUGE), color=_RUN_COLOR)
    if history.val_cost is not None:
        shown.append(np.clip(np.nan_to_num(history.val_cost, nan=HUGE), lowest, HUGE))
        _curve(axes, history, shown[-1], color=_RUN_COLOR, linestyle="--")
        keys.append(key("held-out cost", _RUN_COLOR, linestyle="--"))
    values = np.concatenate(shown)
    span(axes, "y", "cost J", values, log=log)
    # An exact fit's J* is rounding, and would stretch the axis over thirty decades.
    if record.optimum_cost is not None and record.optimum_cost > 1e-3 * values.min():
        span(axes, "y", "cost J", np.append(values, record.optimum_cost), log=log)
        axes.axhline(record.optimum_cost, color=INK, linestyle=":", linewidth=1)
        keys.append(key("optimum J*", INK, linestyle=":", linewidth=1))
    return keys


def _draw_theta(axes: Axes, record: Record, history: History) -> list[Key]:
    """The values that end up largest get a colour and a name."""
    theta, labels = _comparable_theta(record, history)
    theta = np.clip(theta, -HUGE, HUGE)
    named = np.sort(np.argsort(-np.abs(theta[-1]), kind="stable")[: len(_THETA_COLORS)])
    _curve(axes, history, np.delete(theta, named, axis=1), color=GREY, linewidth=0.8)
    keys = []
    for index, color in zip(named, _THETA_COLORS, strict=False):
        _curve(axes, history, theta[:, index], color=color)
        keys.append(key(labels[index], color))
    name = f"θ's first {MOST_THETAS}" if record.wide else "θ"
    span(axes, "y", f"{name}, normalised" if record.preprocessing else name, theta)
    others = theta.shape[1] - len(named)
    return [*keys, key(f"{others} more", GREY, linewidth=0.8)] if others else keys


def _comparable_theta(record: Record, history: History) -> tuple[Floats, list[str]]:
    theta, steps = history.theta[:, :MOST_THETAS], record.preprocessing
    if steps is None:
        return theta, theta_labels(record.features, None)
    first, labels = int(steps["intercept"]), theta_labels(record.features, steps["intercept"])
    slopes = theta[:, first:]
    scaled = slopes * steps["std"][: slopes.shape[1]]
    if first and theta.shape[1] == len(labels):  # The normalised intercept depends on every slope.
        return np.column_stack([theta[:, 0] + slopes @ steps["mean"], scaled]), labels
    return scaled, labels[first:]


def _curve(axes: Axes, history: History, values: Floats, **style: Any) -> None:
    rows = thinned(len(history), 8000)
    if values.size:
        axes.plot(history.epoch[rows], values[rows], marker="o" if len(rows) == 1 else "", **style)
