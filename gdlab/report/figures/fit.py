"""A run's hypothesis beside the data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdlab.core.hypothesis import LINKS, predict
from gdlab.core.types import Floats
from gdlab.data import Dataset
from gdlab.report.figures.canvas import CYCLE, INK, Chart
from gdlab.report.figures.layout import Key, Layout, key, legend, panels
from gdlab.report.figures.scales import span

MOST_POINTS = 2000
OPTIMUM_STYLE: dict[str, Any] = {"linestyle": ":", "linewidth": 1.2}


@dataclass(frozen=True)
class Fit:
    """How to draw any θ beside the data."""

    title: str
    caption: str
    draw: Callable[..., list[Key]]
    """θ is in the data's units."""

    def chart(self, theta: Floats) -> Chart:
        def draw(layout: Layout) -> Figure:
            figure, (axes,) = panels(layout)
            legend(figure, self.draw(axes, theta), below=layout.narrow)
            return figure

        return Chart("fit", self.title, self.caption, draw)


def regression_fit(data: Dataset, link: str, optimum: Floats | None) -> Fit:
    """The fitted line for one column, or else predicted against actual."""
    if has_one_column(data):
        title = "The fitted line"
        caption = "The run's hypothesis" + (
            "." if optimum is None else ", with the optimum's for comparison."
        )
    else:
        title, caption = "Predicted against actual", "A row on the diagonal is predicted exactly."
    return Fit(title, caption + sampling_remark(data), partial(_draw, data, link, optimum))


def has_one_column(data: Dataset) -> bool:
    return [raw.levels for raw in data.encoding.inputs] == [()]


def samples(data: Dataset) -> dict[str, tuple[Floats, Floats]]:
    parts = {"training rows": _sample(data.X, data.y)}
    if data.X_val is not None and data.y_val is not None:
        parts["held-out rows"] = _sample(data.X_val, data.y_val)
    if data.encoding.sparse and len(data.features) <= 2 * data.encoding.degree:  # Its columns are the axes.
        return {name: (X.toarray(), y) for name, (X, y) in parts.items()}  # type: ignore[attr-defined]
    return parts


def sampling_remark(data: Dataset) -> str:
    many = len(data.y) > MOST_POINTS
    return f" A random {MOST_POINTS:,} of the {len(data.y):,} training rows are drawn." if many else ""


def powers(values: Floats, data: Dataset) -> Floats:
    """The features that one numeric column gives."""
    return values[:, None] ** np.arange(1.0, data.encoding.degree + 1)


def _draw(
    data: Dataset, link: str, optimum: Floats | None, axes: Axes, theta: Floats, line: str = CYCLE[0]
) -> list[Key]:
    parts = samples(data)
    if has_one_column(data):
        points = {name: (X[:, 0], y) for name, (X, y) in parts.items()}
        keys = _draw_lines(
            axes, np.concatenate([x for x, _ in points.values()]), link, theta, optimum, data, line
        )
        labels = data.features[0], data.target
    else:
        points = {name: (y, _predictions(link, theta, X)) for name, (X, y) in parts.items()}
        axes.axline((0, 0), slope=1, color=INK, **OPTIMUM_STYLE)
        keys = [key("predicted = actual", INK, **OPTIMUM_STYLE)]
        labels = f"actual {data.target}", "predicted"

    size, opacity = (3.5, 0.5) if len(data.y) > 300 else (6, 0.85)
    for (name, (x, y)), color, marker in zip(points.items(), CYCLE, "o^", strict=False):
        style: dict[str, Any] = {"marker": marker, "markeredgewidth": 0, "linestyle": ""}
        axes.plot(x, y, color=color, markersize=size, alpha=opacity, gid=name, **style)
        keys.append(key(name, color, **style))
    xs, ys = map(np.concatenate, zip(*points.values(), strict=True))
    fitted = [line.get_ydata() for line in axes.lines if line.get_gid() == "fit"]
    span(axes, "x", labels[0], xs)
    span(axes, "y", labels[1], np.concatenate([ys, *(fitted or [xs])]))
    return keys


def _draw_lines(
    axes: Axes, x: Floats, link: str, theta: Floats, optimum: Floats | None, data: Dataset, color: str
) -> list[Key]:
    grid = np.linspace(x.min(), x.max(), 200)
    axes.plot(grid, _predictions(link, theta, powers(grid, data)), color=color, zorder=3, gid="fit")
    if optimum is None:
        return [key("hθ(x)", color)]
    axes.plot(grid, _predictions(link, optimum, powers(grid, data)), color=INK, zorder=4, **OPTIMUM_STYLE)
    return [key("hθ(x)", color), key("the optimum", INK, **OPTIMUM_STYLE)]


def _predictions(link: str, theta: Floats, X: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return LINKS[link](predict(theta, X))


def _sample(X: Floats, y: Floats) -> tuple[Floats, Floats]:
    rows = np.sort(np.random.default_rng(0).choice(len(y), min(len(y), MOST_POINTS), replace=False))
    return X[rows], y[rows]
