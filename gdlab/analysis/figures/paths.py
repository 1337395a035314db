"""θ's paths on the contours of J and on its bowl."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gdlab.analysis.figures.canvas import GREY, INK, WIDTH, Key, Plate, key, legend, panels, styled
from gdlab.analysis.figures.plane import Plane, plane_for
from gdlab.analysis.figures.scales import HUGE, span, ticks
from gdlab.core.plan import Problem
from gdlab.core.types import Floats

_TERRAIN = LinearSegmentedColormap.from_list("terrain", ["#ffffff", "#d3dae2"])
_START: dict[str, Any] = {"marker": "o", "markerfacecolor": "white", "markersize": 6, "linestyle": ""}
_OPTIMUM: dict[str, Any] = {"marker": "*", "markersize": 12, "markeredgecolor": "white", "mew": 0.6, "ls": ""}


@dataclass(frozen=True)
class Route:
    label: str
    color: str
    thetas: Floats
    """In the coordinates being optimized."""
    noisy: bool = False
    diverged: bool = False


@styled()
def paths_plate(problem: Problem, routes: Sequence[Route], title: str, remark: str = "") -> Plate:
    plane = plane_for(problem, routes[0].thetas[: 1 if routes[0].diverged else None])
    paths = [plane.project(np.clip(route.thetas, -HUGE, HUGE)) for route in routes]
    optimum = None if problem.optimum is None else plane.project(problem.optimum)
    frame = _frame(routes, paths, optimum)
    keys = [key(route.label, route.color) for route in routes] + [key("start", INK, **_START)]
    keys += [] if optimum is None else [key("θ*", INK, **_OPTIMUM)]
    draw = _on_a_curve if problem.size == 1 else _on_a_surface
    figure = draw(plane, frame, routes, paths, optimum, keys)
    subject = (
        "Each step on the curve of J." if problem.size == 1 else "On the contours of J, and on its bowl."
    )
    return Plate("paths", title, " ".join(filter(None, [subject, plane.statement, remark])), figure)


def _frame(routes: Sequence[Route], paths: Sequence[Floats], optimum: Floats | None) -> Floats:
    """The lowest and highest corner. Of a diverged path it holds the start, and a few steps if it is alone."""
    alone = all(route.diverged for route in routes)
    parts = [
        path[: 4 if alone else 1] if route.diverged else path
        for route, path in zip(routes, paths, strict=True)
    ]
    points = np.vstack(parts if optimum is None else [*parts, optimum])
    low, high = points.min(axis=0), points.max(axis=0)
    extent = np.maximum(high - low, 1e-9 * np.abs(high))
    widest = extent.max() or 1.0
    # A like scale on both axes keeps right angles right, unless it would flatten the path.
    extent = np.where((extent > widest / 3) | (extent <= 1e-9 * widest), widest, 1.5 * extent)
    return np.asarray((low + high) / 2 + np.outer([-0.65, 0.65], extent))


def _on_a_curve(
    plane: Plane,
    frame: Floats,
    routes: Sequence[Route],
    paths: Sequence[Floats],
    optimum: Floats | None,
    keys: list[Key],
) -> Figure:
    figure, (axes,) = panels()
    grid = np.linspace(frame[0], frame[1], 200)
    costs = plane.cost(grid)
    axes.plot(grid[:, 0], costs, color=GREY, linewidth=2.5, gid="cost")
    _draw_routes(axes, routes, [_lifted(plane, path) for path in paths], _lifted(plane, optimum))
    span(axes, "x", plane.labels[0], frame)
    span(axes, "y", "cost J", costs[np.isfinite(costs)])
    legend(axes, keys)
    return figure


def _on_a_surface(
    plane: Plane,
    frame: Floats,
    routes: Sequence[Route],
    paths: Sequence[Floats],
    optimum: Floats | None,
    keys: list[Key],
) -> Figure:
    rows = -(-len(keys) // 3)
    height = 4.6 + 0.24 * rows
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((0.085, 1 - 4.0 / height, 0.42, 3.85 / height), xlim=frame[:, 0], ylim=frame[:, 1])
    _draw_contours(axes, plane, frame)
    _draw_routes(axes, routes, paths, optimum)
    legend(axes, keys, letters=42, below=True)

    if optimum is not None:  # A bowl looks like one only from all sides.
        frame = optimum + np.outer([-1, 1], np.abs(frame - optimum).max(axis=0))
    bowl = figure.add_axes(
        (0.52, 1 - 4.4 / height, 0.44, 4.5 / height), projection="3d", computed_zorder=False
    )
    _draw_bowl(bowl, plane, frame)
    inside = [
        np.where(((frame[0] <= path) & (path <= frame[1])).all(axis=1)[:, None], path, np.nan)
        for path in paths
    ]
    _draw_routes(bowl, routes, [_lifted(plane, path) for path in inside], _lifted(plane, optimum))
    return figure


def _draw_contours(axes: Axes, plane: Plane, frame: Floats) -> None:
    x, y, costs = _surface(plane, frame, 90)
    # Levels by the area that they enclose suit any function, and space a quadratic's rings evenly.
    levels = np.unique(np.nanquantile(costs, np.linspace(0, 1, 15) ** 2))
    if len(levels) > 2:
        axes.contourf(x, y, costs, levels, cmap=_TERRAIN, norm=BoundaryNorm(levels, _TERRAIN.N), zorder=0)
        axes.contour(x, y, costs, levels[1:-1], colors=GREY, linewidths=0.5, linestyles="-", zorder=1)
    axes.grid(False)
    axes.spines[:].set_visible(True)
    for axis, label in zip((axes.xaxis, axes.yaxis), plane.labels, strict=True):
        ticks(axis, label)


def _draw_bowl(axes: Any, plane: Plane, frame: Floats) -> None:
    x, y, costs = _surface(plane, frame, 25)
    axes.plot_surface(x, y, costs, cmap=_TERRAIN, edgecolor=GREY, linewidth=0.25, alpha=0.75, zorder=0)
    axes.view_init(elev=32, azim=-62)
    axes.set(xlim=frame[:, 0], ylim=frame[:, 1], facecolor="none")
    axes.set_autoscalez_on(False)
    axes.grid(False)
    labels = [label.removeprefix("θ − θ* along the ").removesuffix(", normalised") for label in plane.labels]
    for axis, label in zip((axes.xaxis, axes.yaxis, axes.zaxis), [*labels, "J"], strict=True):
        ticks(axis, label, MaxNLocator(3))
        axis.set_tick_params(labelsize=7.5, pad=2 if axis is axes.zaxis else -1)
        axis.line.set_color(GREY)
        axis.pane.set_visible(False)


def _draw_routes(
    axes: Axes, routes: Sequence[Route], paths: Sequence[Floats], optimum: Floats | None
) -> None:
    """Smooth paths lie on top of noisy ones, with a dot for each of their first steps."""
    for route, path in reversed(list(zip(routes, paths, strict=True))):
        rough = route.noisy or route.diverged
        style: dict[str, Any] = {"color": route.color, "zorder": 2 if rough else 3}
        axes.plot(*path.T, linewidth=0.7 if rough else 1.4, gid=route.label, **style)
        if not route.noisy:
            axes.plot(*path[:30].T, ".", markersize=4.5, **style)
        axes.plot(*path[:1].T, color=INK, zorder=5, **_START)
        if not route.diverged:
            axes.plot(*path[-1:].T, "o", color=route.color, markersize=7, markeredgecolor="white", zorder=4)
    if optimum is not None:
        axes.plot(*optimum[:, None], color=INK, zorder=6, gid="optimum", **_OPTIMUM)


def _surface(plane: Plane, frame: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    x, y = np.meshgrid(*np.linspace(frame[0], frame[1], count).T)
    return x, y, np.clip(plane.cost(np.stack([x, y], axis=-1)), -HUGE, HUGE)


def _lifted(plane: Plane, points: Any) -> Any:
    """The points with J as a further coordinate."""
    return None if points is None else np.concatenate([points, plane.cost(points)[..., None]], axis=-1)
