"""What a report says, and its HTML."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from gdlab.records.run import Run
from gdlab.report.figures.canvas import Chart, Format
from gdlab.version import __version__

MOST_ROWS = 1000
"""Of one kind of table, shared among a page's sections."""

_MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}
_FIGURE = re.compile(rb'<img data-file="([a-z\d-]+\.(?:png|svg))" src="data:[^,"]+,([^"]+)"')


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    color: str | None = None
    remark: str | None = None
    prominent: bool = True
    """Whether it shows before the whole table is unfolded."""


@dataclass(frozen=True)
class Listing:
    title: str
    headings: Sequence[str]
    rows: Sequence[Row]
    left_out: int
    command: str
    """It lists all rows, including those that are left out."""
    deciding: int | None = None
    """The column that gives the order. On a narrow screen it comes second."""


@dataclass(frozen=True)
class Passage:
    """Sentences under a heading, each with a few words that lead it."""

    heading: str
    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Section:
    """The answer first, then what it rests on."""

    subject: str
    headline: str
    lead: str
    command: str | None
    passages: Sequence[Passage]
    parts: Sequence[Listing | Chart]
    traceback: str | None = None


@dataclass(frozen=True)
class Page:
    title: str
    summary: str
    sections: Sequence[Section]
    omissions: Sequence[str]
    run: Run
    """The page is logged to MLflow as an artifact of this run."""

    @property
    def charts(self) -> list[Chart]:
        return [part for section in self.sections for part in section.parts if isinstance(part, Chart)]


def top_rows(count: int) -> int:
    """How many rows show before a table is unfolded. Folding away only a few is not worth a click."""
    return count if count <= 20 else 10


def render(page: Page, wide: Mapping[str, bytes], narrow: Mapping[str, bytes], format: Format) -> str:
    """The encoded charts come by name. The narrow ones are PNGs in either format."""
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["chart"] = lambda part: isinstance(part, Chart)
    return templates.get_template("page.html").render(
        page=page, wide=_urls(wide, format), narrow=_urls(narrow, "png"), format=format, version=__version__
    )


def embedded_figures(html: bytes) -> dict[str, bytes]:
    """The figures of a page that `render` made, in base64, by names such as `gap.png`."""
    return {name.decode(): image for name, image in _FIGURE.findall(html)}


def _urls(images: Mapping[str, bytes], format: Format) -> dict[str, str]:
    start = f"data:{_MEDIA_TYPES[format]};base64,"
    return {name: start + b64encode(image).decode() for name, image in images.items()}
