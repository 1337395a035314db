"""θ's paths on the contours of J and on its bowl."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gdlab.core.problems.problem import Problem
from gdlab.core.types import Floats
from gdlab.report.figures.canvas import GREY, INK, Chart
from gdlab.report.figures.layout import (
    NARROW,
    WIDE,
    Key,
    Layout,
    add_axes,
    key,
    legend,
    new_figure,
    panels,
    size_of,
)
from gdlab.report.figures.plane import Plane, plane_for
from gdlab.report.figures.scales import HUGE, span, ticks

_TERRAIN = LinearSegmentedColormap.from_list("terrain", ["#ffffff", "#d3dae2"])
_START: dict[str, Any] = {"marker": "o", "markerfacecolor": "white", "markersize": 6, "linestyle": ""}
_OPTIMUM: dict[str, Any] = {"marker": "*", "markersize": 12, "markeredgecolor": "white", "mew": 0.6, "ls": ""}


@dataclass(frozen=True)
class ThetaPath:
    label: str
    color: str
    thetas: Floats
    """In the coordinates being optimized."""
    noisy: bool = False
    diverged: bool = False
    epochs: Floats | None = None
    """At each θ."""


@dataclass(frozen=True)
class Scene:
    """The paths as points of a plane."""

    plane: Plane
    theta_paths: Sequence[ThetaPath]
    paths: Sequence[Floats]
    optimum: Floats
    """One row, or none where θ* is unknown."""
    frame: Floats
    """The lowest and the highest corner."""

    @property
    def keys(self) -> list[Key]:
        keys = [
            *(key(theta_path.label, theta_path.color) for theta_path in self.theta_paths),
            key("start", INK, **_START),
        ]
        return [*keys, key("θ*", INK, **_OPTIMUM)] if len(self.optimum) else keys

    @cached_property
    def terrain(self) -> tuple[Floats, Floats, Floats]:
        """Kept for both layouts, since a plain function is called for each point."""
        return _surface(self, 90)

    def holds(self, path: Floats) -> Any:
        return ((self.frame[0] <= path) & (path <= self.frame[1])).all(axis=1)


def scene_of(problem: Problem, theta_paths: Sequence[ThetaPath]) -> Scene:
    plane = plane_for(problem, theta_paths[0].thetas[: 1 if theta_paths[0].diverged else None])
    paths = [plane.project(np.clip(theta_path.thetas, -HUGE, HUGE)) for theta_path in theta_paths]
    optimum = paths[0][:0] if problem.optimum is None else plane.project(problem.optimum[None])
    return Scene(plane, theta_paths, paths, optimum, _frame(theta_paths, paths, optimum))


def paths_chart(problem: Problem, theta_paths: Sequence[ThetaPath], title: str, remark: str = "") -> Chart:
    scene = scene_of(problem, theta_paths)
    if problem.size == 1:
        draw, caption = _on_a_curve, "Each step on the curve of J."
    else:
        draw, caption = _on_a_surface, "On the contours of J, and on its surface."
    caption = " ".join(filter(None, [caption, scene.plane.statement, remark]))
    return Chart("paths", title, caption, partial(draw, scene))


def _frame(theta_paths: Sequence[ThetaPath], paths: Sequence[Floats], optimum: Floats) -> Floats:
    """Of a diverged path it holds the start, and a few steps if no other path is to be seen."""
    steps = 4 if all(theta_path.diverged for theta_path in theta_paths) else 1
    parts = (
        path[:steps] if theta_path.diverged else path
        for theta_path, path in zip(theta_paths, paths, strict=True)
    )
    points = np.vstack([*parts, optimum])
    low, high = points.min(axis=0), points.max(axis=0)
    extent = np.where(high - low > 1e-9 * np.abs(high), high - low, 0)
    widest = extent.max() or np.abs(high).max() or 1.0
    # A like scale on both axes keeps right angles right, unless it would flatten the path.
    extent = np.where((extent > widest / 2) | (extent <= 1e-12 * widest), widest, 1.3 * extent)
    return np.asarray((low + high) / 2 + np.outer([-0.65, 0.65], extent))


def draw_landscape(axes: Axes, scene: Scene) -> None:
    """J's contours, or its curve if θ is one number."""
    if scene.plane.problem.size > 1:
        return _draw_contours(axes, scene)
    grid = np.linspace(scene.frame[0], scene.frame[1], 200)
    costs = scene.plane.cost(grid)
    axes.plot(grid[:, 0], costs, color=GREY, linewidth=2.5, gid="cost")
    span(axes, "x", scene.plane.labels[0], scene.frame)
    return span(axes, "y", "cost J", costs[np.isfinite(costs)])


def draw_on_landscape(axes: Axes, scene: Scene) -> None:
    _draw_paths(axes, scene, partial(_lifted, scene.plane) if scene.plane.problem.size == 1 else np.asarray)


def _on_a_curve(scene: Scene, layout: Layout) -> Figure:
    figure, (axes,) = panels(layout)
    draw_landscape(axes, scene)
    draw_on_landscape(axes, scene)
    legend(figure, scene.keys, below=layout.narrow)
    return figure


def _on_a_surface(scene: Scene, layout: Layout) -> Figure:
    if layout.narrow:
        scale, height, boxes = (
            layout.width / NARROW.width,
            5.6,
            [(0.66, 0.1, 2.2, 2.2), (0.1, 2.75, 2.35, 2.35)],
        )
    else:
        scale, height, boxes = (
            layout.width / WIDE.width,
            4.55,
            [(0.9, 0.15, 3.95, 3.85), (5.0, 0.05, 4.1, 4.1)],
        )
    figure = new_figure(layout, height * scale * layout.stretch)
    contours, bowl = scale * np.array(boxes) * [1, layout.stretch, 1, layout.stretch]
    axes = add_axes(figure, *contours)
    draw_landscape(axes, scene)
    draw_on_landscape(axes, scene)
    _draw_bowl(add_axes(figure, *bowl, projection="3d", computed_zorder=False), scene)
    legend(figure, scene.keys, below=True)
    return figure


def _draw_contours(axes: Axes, scene: Scene) -> None:
    x, y, costs = scene.terrain
    # Levels by the area that they enclose suit any function, and space a quadratic's rings evenly.
    levels = np.unique(np.nanquantile(costs, np.linspace(0, 1, 15) ** 2))
    if len(levels) > 2:
        axes.contourf(x, y, costs, levels, cmap=_TERRAIN, norm=BoundaryNorm(levels, _TERRAIN.N), zorder=0)
        axes.contour(x, y, costs, levels[1:-1], colors=GREY, linewidths=0.5, linestyles="-", zorder=1)
    axes.set(xlim=scene.frame[:, 0], ylim=scene.frame[:, 1])
    axes.grid(False)
    axes.spines[:].set_visible(True)
    for axis, label in zip((axes.xaxis, axes.yaxis), scene.plane.labels, strict=True):
        ticks(axis, label)


def _draw_bowl(axes: Any, scene: Scene) -> None:
    if scene.plane.problem.curvature_bound and len(
        scene.optimum
    ):  # A bowl looks like one only with all its sides.
        reach = np.abs(scene.frame - scene.optimum).max(axis=0)
        scene = replace(scene, frame=scene.optimum + np.outer([-1, 1], reach))
    x, y, costs = _surface(scene, 25)
    axes.plot_surface(x, y, costs, cmap=_TERRAIN, edgecolor=GREY, linewidth=0.25, alpha=0.75, zorder=0)
    axes.set(xlim=scene.frame[:, 0], ylim=scene.frame[:, 1], zlim=axes.get_zlim(), facecolor="none")
    # Nothing clips a line in three dimensions, so it is cut here.
    _draw_paths(
        axes, scene, lambda path: _lifted(scene.plane, np.where(scene.holds(path)[:, None], path, np.nan))
    )
    axes.view_init(elev=36, azim=-62)
    axes.grid(False)
    labels = [*scene.plane.names, "J"]
    for axis, label in zip((axes.xaxis, axes.yaxis, axes.zaxis), labels, strict=True):
        ticks(axis, label, MaxNLocator(4 if size_of(axes)[0] > 3 else 3, steps=[1, 2, 5, 10]))
        axis.set_tick_params(labelsize=axis.label.get_size() - 1, pad=3 if axis is axes.zaxis else -1)
        axis.line.set_color(GREY)
        axis.pane.set_visible(False)
    low, high = scene.frame[:, 0]  # At the near corner, the numbers of two axes would meet.
    axes.set_xticks([value for value in axes.get_xticks() if low <= value <= high - 0.12 * (high - low)])


def _draw_paths(axes: Axes, scene: Scene, placed: Callable[[Floats], Floats]) -> None:
    """The longer a path, the thinner its line and the further back, so that none buries another."""
    for theta_path, path in reversed(list(zip(scene.theta_paths, scene.paths, strict=True))):
        if theta_path.diverged:
            path = path[: 1 + np.append(scene.holds(path), False).argmin()]
        length = float(np.hypot.reduce(np.diff(path, axis=0) / np.ptp(scene.frame, axis=0), axis=1).sum())
        points = placed(path)
        style: dict[str, Any] = {"color": theta_path.color, "zorder": 2 + 1 / (1 + length)}
        axes.plot(*points.T, linewidth=np.interp(length, [1.5, 8], [1.6, 0.7]), gid=theta_path.label, **style)
        if not theta_path.noisy:
            axes.plot(*points[:30].T, ".", markersize=4.5, **style)
        if not theta_path.diverged:
            axes.plot(
                *points[-1:].T, "o", color=theta_path.color, markersize=7, markeredgecolor="white", zorder=4
            )
        axes.plot(*points[:1].T, color=INK, zorder=5, **_START)
    if len(scene.optimum):
        axes.plot(*placed(scene.optimum).T, color=INK, zorder=6, gid="optimum", **_OPTIMUM)


def _surface(scene: Scene, count: int) -> tuple[Floats, Floats, Floats]:
    x, y = np.meshgrid(*np.linspace(scene.frame[0], scene.frame[1], count).T)
    return x, y, scene.plane.cost(np.stack([x, y], axis=-1))


def _lifted(plane: Plane, points: Floats) -> Floats:
    """The points with J as a further coordinate."""
    return np.column_stack([points, plane.cost(points)])
