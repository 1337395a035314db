"""Names in scripts that matplotlib's own font lacks."""

import logging

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from gdlab.report.figures import fonts
from gdlab.report.figures.canvas import encode
from gdlab.report.figures.layout import WIDE
from gdlab.report.figures.progress import run_chart
from tests.command import gdlab
from tests.report.pages import run_and_page

DATA = "dataset=file dataset.path=homes.csv"


@pytest.fixture
def install(folder, monkeypatch):
    """On a machine without fonts, after matplotlib has cached its list. A font's glyphs are all squares."""

    def forget():
        fonts._installed.cache_clear()
        fonts._drawable.cache_clear()

    def install(name, characters):
        pen = TTGlyphPen(None)
        pen.moveTo((0, 0))
        for corner in ((0, 900), (900, 900), (900, 0)):
            pen.lineTo(corner)
        pen.closePath()
        font = FontBuilder(1000)
        font.setupGlyphOrder([".notdef", "square"])
        font.setupCharacterMap(dict.fromkeys(map(ord, characters), "square"))
        font.setupGlyf(dict.fromkeys([".notdef", "square"], pen.glyph()))
        font.setupHorizontalMetrics(dict.fromkeys([".notdef", "square"], (1000, 0)))
        font.setupHorizontalHeader(ascent=900, descent=-100)
        font.setupNameTable({"familyName": name, "styleName": "Regular", "psName": name})
        font.setupOS2(usWeightClass=500)
        font.setupPost()
        font.save(folder / f"{name}.ttf")
        forget()

    (folder / "homes.csv").write_text("面積,방,y\n1,4,2\n2,1,3\n3,5,7\n5,2,8\n", encoding="utf-8")
    (folder / "broken.ttf").write_text("not a font")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: list(map(str, folder.glob("*.ttf"))))
    forget()
    yield install
    forget()


def test_each_character_comes_from_a_font_that_has_it(install, caplog):
    install("Han", "面積")
    install("Hangul", "방")
    _, record, history, _ = run_and_page(DATA)
    figure = run_chart("面積", record, history).figure(WIDE)
    svg = encode(figure, WIDE, "svg").decode()
    assert (svg.count('href="#Han-'), svg.count('href="#Hangul-')) == (4, 1)
    assert "LastResort" not in svg
    assert fonts.missing_notes([figure]) == []
    assert not [each for each in caplog.records if each.levelno >= logging.WARNING]


def test_characters_that_no_font_has_are_named(install, folder):
    install("Han", "面積")
    said = "No installed font has some of the figures' characters, such as 방,"
    assert said in gdlab(f"run {DATA}").stderr
    assert said in gdlab("report -o page.html").stderr
    assert said.replace("'", "&#39;") in (folder / "page.html").read_text(encoding="utf-8")
