"""A run's hypothesis beside the data."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdlab.core.hypothesis import predict
from gdlab.core.types import Floats
from gdlab.data import Dataset
from gdlab.report.figures.canvas import INK, Chart
from gdlab.report.figures.layout import Key, Layout, key, legend, panels
from gdlab.report.figures.scales import span
from gdlab.report.figures.series import HUES

MOST_POINTS = 2000
_OPTIMUM_STYLE: dict[str, Any] = {"linestyle": ":", "linewidth": 1.2}


def fit_chart(data: Dataset, theta: Floats, optimum: Floats) -> Chart:
    """The fitted line for one column, or else predicted against actual. Both θ are in the data's units."""
    inputs = data.encoding.inputs
    one_column = len(inputs) == 1 and not inputs[0].levels
    if one_column:
        title, caption = "The fitted line", "The run's hypothesis, with the optimum's for comparison."
    else:
        title, caption = "Predicted against actual", "A row on the diagonal is predicted exactly."
    if len(data.y) > MOST_POINTS:
        caption += f" A random {MOST_POINTS:,} of the {len(data.y):,} training rows are drawn."
    return Chart("fit", title, caption, partial(_draw, data, theta, optimum, one_column))


def _draw(data: Dataset, theta: Floats, optimum: Floats, one_column: bool, layout: Layout) -> Figure:
    parts = {"training rows": _sample(data.X, data.y)}
    if data.X_val is not None and data.y_val is not None:
        parts["held-out rows"] = _sample(data.X_val, data.y_val)
    figure, (axes,) = panels(layout)
    if one_column:
        points = {name: (X[:, 0], y) for name, (X, y) in parts.items()}
        keys = _draw_lines(axes, np.concatenate([x for x, _ in points.values()]), theta, optimum, data)
        labels = data.features[0], data.target
    else:
        points = {name: (y, predict(theta, X)) for name, (X, y) in parts.items()}
        axes.axline((0, 0), slope=1, color=INK, **_OPTIMUM_STYLE)
        keys = [key("predicted = actual", INK, **_OPTIMUM_STYLE)]
        labels = f"actual {data.target}", "predicted"

    size, opacity = (3.5, 0.5) if len(data.y) > 300 else (6, 0.85)
    for (name, (x, y)), color, marker in zip(points.items(), HUES, "o^", strict=False):
        style: dict[str, Any] = {"marker": marker, "markeredgewidth": 0, "linestyle": ""}
        axes.plot(x, y, color=color, markersize=size, alpha=opacity, gid=name, **style)
        keys.append(key(name, color, **style))
    xs, ys = map(np.concatenate, zip(*points.values(), strict=True))
    fitted = [line.get_ydata() for line in axes.lines if line.get_gid() == "fit"]
    span(axes, "x", labels[0], xs)
    span(axes, "y", labels[1], np.concatenate([ys, *(fitted or [xs])]))
    legend(figure, keys, below=layout.narrow)
    return figure


def _draw_lines(axes: Axes, x: Floats, theta: Floats, optimum: Floats, data: Dataset) -> list[Key]:
    grid = np.linspace(x.min(), x.max(), 200)
    powers = grid[:, None] ** np.arange(1.0, len(data.features) + 1)
    axes.plot(grid, predict(theta, powers), color=HUES[0], zorder=3, gid="fit")
    axes.plot(grid, predict(optimum, powers), color=INK, zorder=4, **_OPTIMUM_STYLE)
    return [key("hθ(x)", HUES[0]), key("the optimum", INK, **_OPTIMUM_STYLE)]


def _sample(X: Floats, y: Floats) -> tuple[Floats, Floats]:
    rows = np.sort(np.random.default_rng(0).choice(len(y), min(len(y), MOST_POINTS), replace=False))
    return X[rows], y[rows]
