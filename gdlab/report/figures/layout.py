"""Where panels and legends go, on a wide screen and on a narrow one. Lengths are in inches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from gdlab.report.figures.fonts import with_fallbacks

Key = tuple[Artist, str]
"""An entry of a legend."""

_HANDLE = 0.45
"""What a legend's entry takes beside its label."""
_NARROWEST_PANEL = 1.15
_LONGEST_TEXT = 300
"""In characters. No more can be shown, and measuring takes time."""


@dataclass(frozen=True)
class Layout:
    width: float
    dpi: int
    font_size: float
    """In points. Legends are a little smaller."""
    narrow: bool
    """Whether panels are stacked, with the legend below them."""
    stretch: float = 1.0
    """Of the panels' heights."""
    style: Mapping[Any, Any] | None = None
    """matplotlib's settings, in place of the report's look."""

    @property
    def spacing(self) -> float:
        """How much more room the text takes than in a report."""
        return self.font_size / (NARROW if self.narrow else WIDE).font_size


WIDE = Layout(9.6, 150, 9, narrow=False)
NARROW = Layout(3.0, 244, 7.5, narrow=True)
"""Across a 390 px phone, the smallest text of any figure, 6.5 points, is 11 px."""


def new_figure(layout: Layout, height: float) -> Figure:
    figure = Figure((layout.width, height))
    FigureCanvasAgg(figure)  # Otherwise each measurement makes a renderer of its own.
    return figure


def panels(
    layout: Layout,
    count: int = 1,
    *,
    height: float = 3.9,
    right: float = 2.2,
    top: float = 0.35,
    between: float = 0.8,
) -> tuple[Figure, list[Axes]]:
    """`height`, `right` and `top` are for the wide layout. Solving for margins would double the time."""
    if layout.narrow:
        return stacked(layout, [2.1] if count == 1 else [1.2] * count)
    height = (height - top - 0.55) * layout.stretch
    left, between, bottom, right, top = (layout.spacing * each for each in (0.85, between, 0.55, right, top))
    width = (layout.width - left - right - (count - 1) * between) / count
    if count > 1 and width < _NARROWEST_PANEL * layout.spacing:
        return stacked(layout, [1.2] * count, right=right)
    figure = new_figure(layout, top + height + bottom)
    starts = [left + index * (width + between) for index in range(count)]
    return figure, [add_axes(figure, x, top, width, height) for x in starts]


def stacked(layout: Layout, heights: Sequence[float], *, right: float = 0.15) -> tuple[Figure, list[Axes]]:
    """Panels of these heights, one above the other."""
    margins = (0.62, 0.18, 0.45) if layout.narrow else (0.85, 0.35, 0.55)
    left, above, below = (layout.spacing * each for each in margins)
    heights = [layout.stretch * each for each in heights]
    figure = new_figure(layout, sum(heights) + len(heights) * (above + below))
    tops = [above + sum(heights[:index]) + index * (above + below) for index in range(len(heights))]
    width = layout.width - left - right
    return figure, [add_axes(figure, left, top, width, size) for top, size in zip(tops, heights, strict=True)]


def add_axes(figure: Figure, left: float, top: float, width: float, height: float, **options: Any) -> Axes:
    across, down = figure.get_size_inches()
    return figure.add_axes(
        (left / across, 1 - (top + height) / down, width / across, height / down), **options
    )


def size_of(axes: Any) -> tuple[float, float]:
    width, height = axes.get_position().size * axes.figure.get_size_inches()
    return width, height


def key(label: str, color: str, **style: Any) -> Key:
    return Line2D([], [], color=color, **style), label


def legend(figure: Figure, keys: Sequence[Key], *, below: bool) -> None:
    """Right of the last panel, or under the figure in as many columns as fit. The image grows to hold it."""
    if not keys:
        return
    size, width = matplotlib.rcParams["legend.fontsize"], figure.get_figwidth()
    if below:
        margin = 0.04 * width
        boxes = (figure.bbox if axes.name == "3d" else axes.xaxis.get_tightbbox() for axes in figure.axes)
        bottom = min((box.y0 / figure.dpi - 0.05) / figure.get_figheight() for box in boxes if box)
        room, anchor = width - 1.5 * margin, (margin / width, bottom)
    else:
        box = figure.axes[-1].get_position()
        room, anchor = (1 - box.x1) * width - 0.15, (box.x1 + 0.1 / width, box.y1)
    labels = [wrapped(label, room - _HANDLE, size, lines=4) for _, label in keys]
    widest = max(text_width(line, size) for label in labels for line in label.split("\n"))
    columns = max(1, int(room // (widest + _HANDLE))) if below else 1
    drawn = figure.legend(
        [handle for handle, _ in keys], [""] * len(keys), bbox_to_anchor=anchor, ncols=columns
    )
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set_text(label)  # Given to `legend` itself, a label that starts with "_" may be dropped.


def wrapped(text: str, width: float, size: float, *, lines: int) -> str:
    """In at most that many lines of that width. It is measured, since some scripts are twice as wide."""
    text = " ".join(text.split())[:_LONGEST_TEXT]
    parts, letters = [text], len(text)
    while letters > 1 and (widest := max(text_width(part, size) for part in parts)) > width:
        letters = max(1, int(max(map(len, parts)) * width / widest))
        parts = wrap(text, letters)
        if len(parts) > lines:
            parts[lines - 1 :] = [" ".join(parts[lines - 1 :])[: letters - 1] + "…"]
    return "\n".join(parts)


def text_width(text: str, size: float) -> float:
    font = with_fallbacks(FontProperties(size=size), text)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72
