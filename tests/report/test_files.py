"""Where a report goes, and which files it replaces."""

from pathlib import Path

import pytest

from gdlab.report.figures.canvas import Chart
from gdlab.report.files import page_path, save
from gdlab.report.page import Page, Section, render


def report(path, names, format="png", title="test"):
    section = Section("", "", "", None, [], [Chart(name, "", "", None) for name in names])
    images = {name: f"{name} as {format}".encode() for name in names}
    html = render(Page(title, "", [section], [], None), images, images, format)
    save(Path(path), html.encode(), {f"{name}.{format}": image for name, image in images.items()})


def files(folder):
    return {path.name for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("output", "path"),
    [
        (None, "outputs/reports/a.html"),
        ("new/er/", "new/er/a.html"),
        ("old", "old/a.html"),
        ("new/b.html", "new/b.html"),
    ],
)
def test_the_output_is_a_file_or_a_folder(folder, output, path):
    (folder / "old").mkdir()
    assert page_path(output, "a") == Path(path)


def test_a_report_takes_its_old_figures_with_it(folder):
    report("a.html", ["gap", "heat-map", "gap-2"])
    report("a.html", ["gap", "paths"])
    assert files(folder) == {"a.html", "a-gap.png", "a-paths.png"}
    report("a.html", ["gap"], "svg")
    assert files(folder) == {"a.html", "a-gap.svg"}


def test_it_deletes_nothing_else(folder):
    report("a.html", ["gap", "alpha", "paths"], title='<img data-file="mine.png" src="data:,bWluZQ=="')
    report("a-gap.html", ["gap", "alpha"])
    Path("a-mine.png").write_text("mine")
    Path("a-gap-2.png").write_bytes(Path("a-gap.png").read_bytes())
    Path("a-alpha.png").write_text("edited")
    Path("a-paths.png").unlink()
    before = files(folder)
    report("a.html", [])
    assert before - files(folder) == {"a-gap.png"}
