"""What all figures share: one look, text that is never taken for a formula, and how they become images."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from PIL import Image

from gdlab.report.figures.fonts import with_fallbacks
from gdlab.report.figures.layout import Layout

Format = Literal["png", "svg"]

INK, MUTED, GREY, FAINT = "#1f2933", "#5f6b78", "#bcc4cd", "#eceff2"
MOST_SHAPES = 2000
"""More markers or cells than these are a bitmap within an SVG, which would otherwise grow without bound."""

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "text.color": INK,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.dpi": "figure",
    "svg.hashsalt": "gdlab",
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titley": 1.01,
    "grid.color": FAINT,
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 5,
    "legend.frameon": False,
    "legend.loc": "upper left",
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1.2,
}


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
        "figure.dpi": layout.dpi,
        "font.size": layout.font_size,
        "axes.titlesize": layout.font_size + 1,
        "legend.fontsize": layout.font_size - 0.5,
        "legend.labelspacing": 0.4 if layout.narrow else 0.7,
    }
    with matplotlib.rc_context(_STYLE | sizes), warnings.catch_warnings():
        # `missing_notes` says it once, and in plain words.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def encode(figure: Figure, layout: Layout, format: Format = "png") -> bytes:
    content = io.BytesIO()
    options: dict[str, Any] = (
        {"pil_kwargs": {"compress_level": 3}} if format == "png" else {"metadata": {"Date": None}}
    )
    with styled(layout):
        figure.savefig(content, format=format, bbox_inches=_frame(figure), **options)
    return content.getvalue()


def shrunk(png: bytes) -> bytes:
    """In 256 colours, which take a third of the bytes."""
    image, content = Image.open(io.BytesIO(png)).convert("RGB"), io.BytesIO()
    image = image.quantize(method=Image.Quantize.FASTOCTREE)
    # Averaging leaves the background a shade darker than the page.
    image.putpalette([255 if level > 251 else level for level in image.getpalette() or []])
    image.save(content, "png")
    return content.getvalue()


def _frame(figure: Figure) -> Bbox:
    """The figure, grown to hold whatever reaches beyond it."""
    if any(axes.name == "3d" for axes in figure.axes):  # Only drawing places their labels.
        figure.draw_without_rendering()
    return Bbox.union([figure.bbox_inches, figure.get_tightbbox().padded(0.04)])
