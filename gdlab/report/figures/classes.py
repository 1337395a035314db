"""A classifier beside the data: its decision boundary, or how far apart it puts the classes."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gdlab.core.hypothesis import LINKS, predict
from gdlab.core.types import Floats
from gdlab.data import Dataset
from gdlab.report.figures.canvas import CYCLE, INK, MUTED
from gdlab.report.figures.fit import OPTIMUM_STYLE, Fit, powers, samples, sampling_remark
from gdlab.report.figures.layout import Key, key
from gdlab.report.figures.scales import span


def classes_fit(data: Dataset, link: str, optimum: Floats | None) -> Fit:
    if [raw.levels for raw in data.encoding.inputs] == [(), ()]:
        caption = "The run predicts one class on each side of its line." + sampling_remark(data)
        return Fit("The decision boundary", caption, partial(_draw_boundary, data, optimum))
    caption = "The less the two overlap, the better the run tells the classes apart."
    return Fit("Predictions by class", caption, partial(_draw_histogram, data, link))


def _draw_boundary(data: Dataset, optimum: Floats | None, axes: Axes, theta: Floats) -> list[Key]:
    columns, keys, parts = [0, data.encoding.degree], [], samples(data)
    size, opacity = (3.5, 0.6) if len(data.y) > 300 else (6, 0.85)
    for held_out, (X, y) in enumerate(parts.values()):
        for value, (label, marker) in enumerate(zip(_names(data), "o^", strict=True)):
            style: dict[str, Any] = {"marker": marker, "linestyle": "", "markeredgewidth": 0.8 * held_out}
            style |= {"markerfacecolor": "none"} if held_out else {}
            name = f"{label}, held out" if held_out else label
            points = X[y == value][:, columns]
            axes.plot(*points.T, color=CYCLE[value], markersize=size, alpha=opacity, gid=name, **style)
            keys.append(key(name, CYCLE[value], **style))
    for side, column in zip("xy", columns, strict=True):
        values = np.concatenate([X[:, column] for X, _ in parts.values()])
        span(axes, side, data.features[column], values)  # type: ignore[arg-type]
    x, y = np.meshgrid(np.linspace(*axes.get_xlim(), 150), np.linspace(*axes.get_ylim(), 150))
    grid = np.hstack([powers(each.ravel(), data) for each in (x, y)])
    for name, own, color, dashes in (("boundary", theta, MUTED, "-"), ("the optimum's", optimum, INK, ":")):
        if own is not None and (z := predict(own, grid).reshape(x.shape)).min() < 0 < z.max():
            width = 1.8 if own is theta else OPTIMUM_STYLE["linewidth"]
            axes.contour(x, y, z, [0], colors=color, linestyles=dashes, linewidths=width).set_gid(name)
            keys.append(key(name, color, linestyle=dashes, linewidth=width))
    return keys


def _draw_histogram(data: Dataset, link: str, axes: Axes, theta: Floats) -> list[Key]:
    names, keys, heights = _names(data), [], [0.0]
    parts = [(data.X, data.y), *([] if data.X_val is None else [(data.X_val, data.y_val)])]
    predictions = [LINKS[link](predict(theta, X)) for X, _ in parts]
    edges = np.histogram_bin_edges(np.concatenate(predictions), 25, (0, 1) if link == "logit" else None)
    for held_out, (values, (_, y)) in enumerate(zip(predictions, parts, strict=True)):
        for value, label in enumerate(names):
            if len(own := values[y == value]):
                shares = np.histogram(own, edges)[0] / len(own)
                name, dashes = (f"{label}, held out", "--") if held_out else (label, "-")
                axes.stairs(shares, edges, color=CYCLE[value], linestyle=dashes, linewidth=1.4, gid=name)
                keys.append(key(name, CYCLE[value], linestyle=dashes))
                heights.append(shares.max())
    span(axes, "x", f"probability of {names[1]}" if link == "logit" else "θᵀx", edges)
    span(axes, "y", "share of the class", heights)
    return keys


def _names(data: Dataset) -> list[str]:
    return [
        label if isinstance(label, str) else f"{data.target} = {label}" for label in data.classes or (0, 1)
    ]
