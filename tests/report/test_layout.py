"""Whether all of a report can be seen and read, on a wide screen and on a phone."""

import io
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.legend import Legend
from matplotlib.text import Text
from PIL import Image

from gdlab.report.figures.canvas import encode
from gdlab.report.figures.layout import NARROW, WIDE
from gdlab.report.figures.progress import run_chart
from gdlab.report.page import render
from tests.report.pages import run_and_page, sweep_and_page
from tests.tracking.browser import browser_page

PHONE, MARGINS = 390, 24
LONG_LABELS = (
    "optimizer=momentum schedule=cosine average=true,false shuffle=true,false epochs=30 tol=0 "
    "'init=[100.123456,200.123456,300.123456],[1,2,3]' alpha=0.0123456,0.0234567,0.1 batch_size=2,full"
)


def check_readable(chart, layout, monkeypatch):
    """Judged by where matplotlib really draws each text and legend."""
    boxes = {}

    def recording(draw):
        def record(artist, renderer):
            draw(artist, renderer)
            if artist.get_visible() and (isinstance(artist, Legend) or artist.get_text()):
                boxes[artist] = artist.get_window_extent(renderer)

        return record

    figure = chart.figure(layout)
    with monkeypatch.context() as patch:
        for kind in (Text, Legend):
            patch.setattr(kind, "draw", recording(kind.draw))
        width, height = Image.open(io.BytesIO(encode(figure, layout))).size

    assert len(boxes) > 10
    for artist, box in boxes.items():
        assert 0 <= box.x0 < box.x1 <= width, (chart.name, artist)
        assert 0 <= box.y0 < box.y1 <= height, (chart.name, artist)
    for legend in figure.legends:
        own = legend.findobj()
        assert not [each for each, box in boxes.items() if each not in own and box.overlaps(boxes[legend])]
    for axes in figure.axes:
        level = [text for text in axes.get_xticklabels() if axes.name != "3d" and not text.get_rotation()]
        numbers = [boxes[text] for text in level if text in boxes]
        assert all(left.x1 < right.x0 for left, right in pairwise(numbers)), chart.name
    if layout.narrow:  # 11 px, less what long numbers add to the image's width.
        points = min(artist.get_size() for artist in boxes if isinstance(artist, Text))
        assert points / 72 * layout.dpi * (PHONE - MARGINS) / width > 10, chart.name


def test_every_figure_holds_its_text_and_legend(folder, monkeypatch):
    names = ",".join(letter * 70 for letter in "WM価")
    rows = 1e6 * np.random.default_rng(0).normal(size=(20, 3))
    np.savetxt("wide.csv", rows, delimiter=",", header=names, comments="", encoding="utf-8")
    _, record, history, run_page = run_and_page("dataset=file dataset.path=wide.csv")
    _, sweep_page = sweep_and_page(f"{LONG_LABELS} dataset.validation=0.25")
    charts = {chart.name: chart for chart in (*sweep_page.charts, *run_page.charts[::-1])}
    charts["gap"] = sweep_page.charts[0]
    assert set(charts) == {"gap", "alpha", "heat-map", "validation", "paths", "progress", "fit"}
    for chart in charts.values():
        for layout in (WIDE, NARROW):
            check_readable(chart, layout, monkeypatch)
    check_readable(run_chart("W" * 200, record, history), WIDE, monkeypatch)


@pytest.mark.parametrize("layout", [WIDE, NARROW])
def test_a_large_heat_map_has_numbers_in_its_best_cells(folder, layout):
    _, page = sweep_and_page("'alpha=logspace(0.01,2,14)' batch_size=4,full epochs=100 tol=1e-2")
    (chart,) = (chart for chart in page.charts if chart.name == "heat-map")
    whole, best = chart.figure(layout).axes
    assert whole.collections[0].get_array().shape[:2] == (2, 14)
    alphas, sizes = ([text.get_text() for text in axis.get_ticklabels()] for axis in (best.xaxis, best.yaxis))
    cells = {(sizes[y], alphas[x]): text.get_text() for text in best.texts for x, y in [text.get_position()]}
    for row in page.sections[0].parts[0].rows[:6]:
        _, size, alpha, _, epochs, *_ = row.cells
        assert cells[size, f"{float(alpha):.2g}"] == epochs


def test_a_phone_gets_narrow_figures_and_the_epochs_without_scrolling(folder):
    _, page = sweep_and_page(LONG_LABELS.replace("tol=0", "tol=1").replace("0.0123456,0.0234567,", ""))

    def blank(width):
        Image.new("L", (width, 1)).save(content := io.BytesIO(), "png")
        return dict.fromkeys((chart.name for chart in page.charts), content.getvalue())

    with browser_page(PHONE, 800) as tab:
        tab.set_content(render(page, blank(20), blank(10), "png"))
        epochs, image = tab.locator("th:visible", has_text="epochs"), tab.locator("img").first
        assert tab.evaluate("document.documentElement.scrollWidth") == PHONE
        assert epochs.evaluate("cell => cell.getBoundingClientRect().right") < PHONE / 2
        assert image.evaluate("image => [image.naturalWidth, image.width]") == [10, PHONE - MARGINS]

        tab.set_viewport_size({"width": 1280, "height": 800})
        tab.set_content(render(page, blank(20), blank(10), "png"))
        headings = tab.locator("thead").first.inner_text().strip().split("\t")
        assert headings == page.sections[0].parts[0].headings
        assert image.evaluate("image => image.naturalWidth") == 20
