"""A GIF of θ moving on the contours of J, beside the fit that it gives."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from gdlab.core.problems.problem import Problem
from gdlab.report.figures.canvas import Chart, styled, whitened
from gdlab.report.figures.fit import Fit
from gdlab.report.figures.layout import Layout, legend, panels
from gdlab.report.figures.paper import Size, fitted
from gdlab.report.figures.paths import ThetaPath, draw_landscape, draw_on_landscape, scene_of
from gdlab.report.figures.scales import HUGE, number

MOST_FRAMES = 60
_FRAME_MS, _PAUSE_MS, _DPI = 120, 1500, 100


class Animation:
    """The fit and the cost are those of the first path. It ends at epoch `until`, if that is given."""

    def __init__(
        self, problem: Problem, paths: Sequence[ThetaPath], fit: Fit | None, until: float | None = None
    ) -> None:
        self._problem, self._fit, self._scene = problem, fit, scene_of(problem, paths)
        self._epochs = [np.asarray(path.epochs) for path in paths]
        self._color = paths[0].color
        self._thetas = np.clip(paths[0].thetas, -HUGE, HUGE)
        times = np.unique(np.concatenate(self._epochs))
        times = times[times <= (until or np.inf)]
        self.times = times[_slowing(len(times))]
        """The epoch of each frame."""
        caption = f"The fit and J are those of {paths[0].label}." if len(paths) > 1 else ""
        self.chart = Chart("paths", "", f"{self._scene.plane.statement} {caption}".strip(), self._still)

    def gif(self, size: Size) -> tuple[Figure, bytes]:
        """What stands still is drawn once, and each frame adds what moves."""
        figure, layout, frame = fitted(self.chart, size)
        with styled(layout):
            _crop(figure, frame)
            canvas: Any = figure.canvas
            figure.axes[0].set_title("")
            canvas.draw()
            background, images = canvas.copy_from_bbox(figure.bbox), []
            for time in self.times:
                canvas.restore_region(background)
                moving = self._move(figure, time)
                for artist in [*sorted(moving, key=Artist.get_zorder), *figure.axes[0].texts]:
                    figure.draw_artist(artist)
                images.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
                for artist in [*moving, *figure.axes[0].texts]:
                    artist.remove()
        return figure, _encoded(images)

    def _still(self, layout: Layout) -> Figure:
        figure, row = panels(layout, 1 + bool(self._fit), height=4.2, right=0.2, between=1.0)
        draw_landscape(row[0], self._scene)
        row[0].set_title("epoch")  # To keep its room
        keys = self._scene.keys
        if self._fit:
            # The frame holds the fit from its start to its end.
            limits = []
            for theta in self._thetas[[0, 0 if self._scene.theta_paths[0].diverged else -1]]:
                fit_keys = self._fit.draw(row[1], self._problem.to_data_units(theta), self._color)
                limits.append(row[1].get_ylim())
                for artist in _drawn(row[1]):
                    artist.remove()
            row[1].set_ylim(np.min(limits), np.max(limits))
            keys += fit_keys
        legend(figure, keys, below=True)
        return figure

    def _move(self, figure: Figure, time: float) -> list[Artist]:
        """Add the paths and the fit as they are at that epoch."""
        counts = [np.searchsorted(epochs, time, side="right") for epochs in self._epochs]
        paths = [path[:count] for path, count in zip(self._scene.paths, counts, strict=True)]
        theta, axes, still = self._thetas[counts[0] - 1], figure.axes[0], _drawn(figure.axes[0])
        draw_on_landscape(axes, replace(self._scene, paths=paths))
        with np.errstate(all="ignore"):
            cost = min(float(self._problem.measure(theta[None])[0][0]), HUGE)
            words = f"epoch {number(time)}    J = {number(cost, 5)}"
            axes.annotate(words, (0, 1), (0, 5), xycoords="axes fraction", textcoords="offset points")
            if self._fit:
                right = figure.axes[1]
                limits = {"xlim": right.get_xlim(), "ylim": right.get_ylim()}
                self._fit.draw(right, self._problem.to_data_units(theta), self._color)
                right.set(**limits)
        return [artist for each in figure.axes for artist in _drawn(each) if artist not in still]


def _slowing(count: int) -> Any:
    """Each of the first steps, where θ moves most, and then ever fewer."""
    if count <= MOST_FRAMES:
        return np.arange(count)
    growth = np.geomspace(1, count - MOST_FRAMES + 1, MOST_FRAMES)
    return np.arange(MOST_FRAMES) + np.round(growth).astype(np.int64) - 1


def _drawn(axes: Axes) -> list[Artist]:
    return [*axes.lines, *axes.collections, *axes.patches]


def _crop(figure: Figure, frame: Any) -> None:
    """Make the figure as large as the frame, with each part where it was within that."""
    anchors = [each.get_bbox_to_anchor().get_points()[0] / figure.dpi for each in figure.legends]
    boxes = [axes.bbox.get_points() / figure.dpi for axes in figure.axes]
    figure.set_size_inches(*frame.size)
    figure.set_dpi(_DPI)
    for each, anchor in zip(figure.legends, anchors, strict=True):
        each.set_bbox_to_anchor(tuple((anchor - frame.p0) / frame.size))
    for axes, (low, high) in zip(figure.axes, boxes, strict=True):
        axes.set_position((*((low - frame.p0) / frame.size), *((high - low) / frame.size)))


def _encoded(images: Sequence[Image.Image]) -> bytes:
    """One palette for all frames, so that nothing flickers."""
    palette, content = images[-1].quantize(), io.BytesIO()
    first, *rest = (whitened(image.quantize(palette=palette, dither=Image.Dither.NONE)) for image in images)
    durations = [_FRAME_MS] * len(rest) + [_PAUSE_MS]
    first.save(content, "gif", save_all=True, append_images=rest, duration=durations, loop=0)
    return content.getvalue()
