"""What all figures share: one look, fixed layouts, and text that is never taken for a formula."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from textwrap import fill
from typing import Any, Literal

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

Format = Literal["png", "svg"]
Key = tuple[Artist, str]
"""An entry of a legend."""

INK, MUTED, GREY, FAINT = "#1f2933", "#5f6b78", "#bcc4cd", "#eceff2"
WIDTH, LEGEND_WIDTH = 9.6, 2.2
"""In inches."""

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "text.color": INK,
    "font.size": 9,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.dpi": 150,
    "savefig.dpi": "figure",
    "savefig.bbox": None,
    "svg.hashsalt": "gdlab",
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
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
    "legend.fontsize": 8.5,
    "legend.loc": "upper left",
    "legend.borderaxespad": 0,
    "legend.labelspacing": 0.7,
}


@dataclass(frozen=True)
class Chart:
    """A figure, with the words that go with it."""

    name: str
    title: str
    caption: str
    figure: Figure


@contextmanager
def styled() -> Iterator[None]:
    """Needed both to build a figure and to encode it, since matplotlib makes ticks at the last moment."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(
    count: int = 1, *, height: float = 3.9, right: float = LEGEND_WIDTH, top: float = 0.35
) -> tuple[Figure, list[Axes]]:
    """Panels in a row. Margins are fixed, in inches: fitting them would take as long as the drawing."""
    figure = Figure((WIDTH, height))
    left, between, bottom = 0.85, 0.8, 0.55
    width = (WIDTH - left - right - (count - 1) * between) / count
    starts = [left + index * (width + between) for index in range(count)]
    return figure, [
        figure.add_axes((x / WIDTH, bottom / height, width / WIDTH, 1 - (bottom + top) / height))
        for x in starts
    ]


def key(label: str, color: str, **style: Any) -> Key:
    return Line2D([], [], color=color, **style), label


def legend(axes: Axes, keys: Sequence[Key], letters: int = 25, *, below: bool = False) -> None:
    """To the right of the axes, or below them in three columns. Labels wrap at that many letters."""
    anchor, columns = ((-0.02, -0.15), 3) if below else ((1.02, 1), 1)
    box = axes.legend([handle for handle, _ in keys], [""] * len(keys), bbox_to_anchor=anchor, ncols=columns)
    for text, (_, label) in zip(box.get_texts(), keys, strict=True):
        # Given to `legend` itself, a label that starts with "_" may be dropped.
        text.set_text(fill(label, letters, max_lines=1 if below else 3, placeholder="…"))


@styled()
def encode(figure: Figure, format: Format = "png") -> bytes:
    content = io.BytesIO()
    options: dict[str, Any] = (
        {"pil_kwargs": {"compress_level": 3}} if format == "png" else {"metadata": {"Date": None}}
    )
    figure.savefig(content, format=format, **options)
    return content.getvalue()
