"""A figure alone, as for a paper: in the user's matplotlib style, and of an exact size."""

import re
from dataclasses import replace
from typing import Any

import matplotlib
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.rcsetup import cycler
from matplotlib.transforms import Bbox

from gdlab.errors import InputError
from gdlab.records.colors import palette
from gdlab.report.figures.canvas import Chart, extent, styled
from gdlab.report.figures.layout import Layout

Size = tuple[float, float | None]
"""In inches. Without a height, the figure takes what suits it."""

_DEFAULTS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=palette(10)),
    "legend.frameon": False,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # Many journals refuse matplotlib's default, Type 3.
}
"""Each holds unless the user has changed that setting."""
_UNITS = {None: 1.0, "in": 1.0, "cm": 2.54, "mm": 25.4, "pt": 72.27}
_SIZE = re.compile(r"(\d*\.?\d+)(?:[x×,](\d*\.?\d+))?(in|cm|mm|pt)?")
_LARGEST, _SLACK, _MOST_TRIES = 50, 0.01, 6


def size_from(text: str | None, usual_width: float | None = None) -> Size:
    """As in 3.3x2.4, 8.5x6cm, or a width alone. By default the user's `figure.figsize`."""
    if text is None:
        width, height = matplotlib.rcParams["figure.figsize"]
        return (width, height) if _is_changed("figure.figsize") else (usual_width or width, None)
    if not (found := _SIZE.fullmatch(text)):
        raise InputError(f"--size is WIDTH or WIDTHxHEIGHT, as in 3.3x2.4 (inches) or 8.5x6cm, not '{text}'.")
    width, *rest = lengths = [float(each) / _UNITS[found[3]] for each in found.group(1, 2) if each]
    if not all(1 <= each <= _LARGEST for each in lengths):
        raise InputError(f"Each side of --size must be 1 to {_LARGEST} inches, which {text} is not.")
    return width, rest[0] if rest else None


def line_styles() -> list[tuple[str, Any]]:
    """The colours of the user's `axes.prop_cycle`, each with its dashes."""
    cycle = _setting("axes.prop_cycle")
    return [(to_hex(each.get("color", "black")), each.get("linestyle", "-")) for each in cycle]


def layout_for(width: float) -> Layout:
    style = _style()
    dpi = matplotlib.rcParams["figure.dpi"] if style["savefig.dpi"] == "figure" else style["savefig.dpi"]
    size = matplotlib.rcParams["font.size"]
    if width < 0.18 * size:
        raise InputError(
            f"A width of {width:.3g} in is too little for {size:g}-point text."
            " Choose a larger --size, or a smaller font.size in your matplotlibrc."
        )
    return Layout(width, round(dpi), size, narrow=width < 0.55 * size, style=style)


def fitted(chart: Chart, size: Size) -> tuple[Figure, Layout, Bbox]:
    """The figure, and a frame of that size which it fills. The frame is larger only if the text needs it.

    Text keeps its size, so the panels are resized until they and the text add up.
    """
    (width, height), layout, tries = size, layout_for(size[0]), []
    for _ in range(_MOST_TRIES):
        figure = chart.figure(layout)
        with styled(layout):
            box = extent(figure)
        spare_width, spare_height = width - box.width, height - box.height if height else 0
        tries.append((max(0, -spare_width, -spare_height), spare_width + spare_height, figure, layout, box))
        if 0 <= spare_width <= 2 * _SLACK and 0 <= spare_height <= 2 * _SLACK:
            break
        stretch = layout.stretch
        if height:
            rows = {axes.get_position().y0: axes.get_position().height for axes in figure.axes}
            stretch *= 1 + (spare_height - _SLACK) / (sum(rows.values()) * figure.get_figheight())
        new_width = max(layout.width + spare_width - _SLACK, 0.8 * width)
        layout = replace(layout, width=new_width, stretch=max(stretch, 0.35))
    *_, figure, layout, box = min(tries, key=lambda each: each[:2])
    width, height = max(width, box.width), max(height or 0, box.height)
    corner = (box.x0 + box.x1 - width) / 2, (box.y0 + box.y1 - height) / 2
    return figure, layout, Bbox.from_bounds(*corner, width, height)


def _style() -> dict[Any, Any]:
    # Looked up once, since matplotlib would warn of a missing font for each text.
    fonts = (get_font(findfont(FontProperties(family=[name]))) for name in matplotlib.rcParams["font.family"])
    return {name: _setting(name) for name in _DEFAULTS} | {
        # Many fonts lack α or the raised digits of 10⁻⁶.
        "font.family": [*(font.family_name for font in fonts), "DejaVu Sans"],
        # Dashes are for the settings' curves. On other lines they would not match the legend.
        "axes.prop_cycle": cycler(color=[color for color, _ in line_styles()]),
    }


def _setting(name: Any) -> Any:
    return matplotlib.rcParams[name] if _is_changed(name) else _DEFAULTS[name]


def _is_changed(name: Any) -> bool:
    return bool(matplotlib.rcParams[name] != matplotlib.rcParamsDefault[name])
