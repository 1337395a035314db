"""What a report says, and its HTML."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from gdlab.records.run import Run
from gdlab.report.figures.canvas import Chart, Format
from gdlab.version import __version__

_MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}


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
    listing: Listing | None
    charts: Sequence[Chart]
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
        return [chart for section in self.sections for chart in section.charts]


def top_rows(count: int) -> int:
    """How many rows show before a table is unfolded. Folding away only a few is not worth a click."""
    return count if count <= 20 else 10


def render(page: Page, images: Mapping[str, bytes], format: Format) -> str:
    """`images` are the encoded charts, by name."""
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    sources = {
        name: f"data:{_MEDIA_TYPES[format]};base64,{b64encode(image).decode()}"
        for name, image in images.items()
    }
    return templates.get_template("page.html").render(page=page, sources=sources, version=__version__)
