"""A report on disk: its page, and its figures beside it."""

import os
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

from gdlab.errors import InputError
from gdlab.report.page import embedded_figures

FOLDER = Path("outputs/reports")


def page_path(output: str | None, name: str) -> Path:
    """`output` is text, since a `Path` drops the final slash that asks for a folder."""
    if output is None:
        return FOLDER / f"{name}.html"
    path = Path(output).expanduser()
    is_folder = output.endswith(("/", os.sep)) or path.is_dir()
    return path / f"{name}.html" if is_folder else path


def save(page: Path, html: bytes, figures: Mapping[str, bytes]) -> list[Path]:
    """Replace the report at `page`. `figures` have names such as `gap.png`. Returns their paths."""
    files = {_beside(page, name): image for name, image in figures.items()}
    try:
        page.parent.mkdir(parents=True, exist_ok=True)
        for path in _figures_of(page):
            path.unlink()
        for path, content in {page: html, **files}.items():
            path.write_bytes(content)
    except OSError as error:
        raise InputError(
            f"Cannot write {page}: {error.strerror}. Choose another place with --output."
        ) from error
    return list(files)


def _figures_of(page: Path) -> list[Path]:
    """A page holds its figures, which proves a file to be gdlab's, this report's, and unedited."""
    held = embedded_figures(page.read_bytes()) if page.is_file() else {}
    files = {_beside(page, name): image for name, image in held.items()}
    return [path for path, image in files.items() if path.is_file() and b64encode(path.read_bytes()) == image]


def _beside(page: Path, name: str) -> Path:
    return page.with_name(f"{page.stem}-{name}")
