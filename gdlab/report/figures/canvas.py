"""What all figures share: one look, text that is never taken for a formula, and how they become images."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from PIL import Image

from gdlab.records.colors import palette
from gdlab.report.figures.fonts import with_fallbacks
from gdlab.report.figures.layout import Layout

Format = Literal["png", "svg"]

INK, MUTED, GREY, FAINT = "#1f2933", "#5f6b78", "#bcc4cd", "#eceff2"
CYCLE = [f"C{index}" for index in range(7)]
"""The style's first colours."""
MOST_SHAPES = 2000
"""More markers or cells than these are a bitmap within an SVG, which would otherwise grow without bound."""

_FIXED: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.dpi": "figure",
    "svg.hashsalt": "gdlab",
    "axes.titley": 1.01,
    "legend.loc": "upper left",
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1.2,
}
"""What holds in any style: names stay text, and each part stays where it is put."""
_LOOK: dict[Any, Any] = {
    "text.color": INK,
    "axes.prop_cycle": cycler(color=palette(10)),
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "grid.color": FAINT,
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 5,
    "legend.frameon": False,
}
_ENCODINGS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}
"""Without a date, the same figure is the same file."""


@dataclass(frozen=True)
class Chart:
    """How to draw a figure, and the words that go with it."""

    name: str
    title: str
    caption: str
    draw: Callable[[Layout], Figure]

    def figure(self, layout: Layout) -> Figure:
        with styled(layout):
            figure = self.draw(layout)
            for text in figure.findobj(Text):
                text.set_fontproperties(with_fallbacks(text.get_fontproperties(), text.get_text()))
        return figure


@contextmanager
def styled(layout: Layout) -> Iterator[None]:
    """Needed both to build a figure and to encode it, since matplotlib makes ticks at the last moment."""
    sizes: dict[Any, Any] = {
        "font.size": layout.font_size,
        "axes.titlesize": layout.font_size + 1,
        "legend.fontsize": layout.font_size - 0.5,
        "legend.labelspacing": 0.4 if layout.narrow else 0.7,
    }
    style = _LOOK | sizes if layout.style is None else layout.style
    with matplotlib.rc_context({**style, **_FIXED, "figure.dpi": layout.dpi}), warnings.catch_warnings():
        # `missing_notes` says it once, and in plain words.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def encode(figure: Figure, layout: Layout, format: str = "png", frame: Bbox | None = None) -> bytes:
    """Unless `frame` is given, the figure grows to hold whatever reaches beyond it."""
    content = io.BytesIO()
    with styled(layout):
        frame = frame or Bbox.union([figure.bbox_inches, extent(figure)])
        figure.savefig(content, format=format, bbox_inches=frame, **_ENCODINGS[format])
    return content.getvalue()


def shrunk(png: bytes) -> bytes:
    """In 256 colours, which take a third of the bytes."""
    image, content = Image.open(io.BytesIO(png)).convert("RGB"), io.BytesIO()
    whitened(image.quantize(method=Image.Quantize.FASTOCTREE)).save(content, "png")
    return content.getvalue()


def whitened(image: Image.Image) -> Image.Image:
    """For one with a palette, whose averaging leaves the background a shade darker than the page."""
    image.putpalette([255 if level > 251 else level for level in image.getpalette() or []])
    return image


def extent(figure: Figure) -> Bbox:
    """Of all that is drawn, in inches."""
    if any(axes.name == "3d" for axes in figure.axes):  # Only drawing places their labels.
        figure.draw_without_rendering()
    return figure.get_tightbbox().padded(0.04)
