"""Installed fonts for the characters that matplotlib's own font lacks."""

import math
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

_MOST_EXAMPLES = 8


def with_fallbacks(font: FontProperties, text: str) -> FontProperties:
    """The font, followed by as few installed ones as the text needs."""
    families, lacking = list(font.get_family()), _lacking(font, text)
    while lacking := lacking and lacking & _drawable():
        path = max(_installed(), key=lambda path: len(lacking & _installed()[path]))
        families.append(_family(path))
        lacking -= _installed()[path]
    extended = font.copy()
    extended.set_family(families)
    return extended


def missing_notes(figures: Iterable[Figure]) -> list[str]:
    """A sentence if the figures hold characters that no font has."""
    texts = (text for figure in figures for text in figure.findobj(Text))
    lacking = {code for text in texts for code in _lacking(text.get_fontproperties(), text.get_text())}
    if not (missing := sorted(lacking and lacking - _drawable())):
        return []
    examples = " ".join(map(chr, missing[:: math.ceil(len(missing) / _MOST_EXAMPLES)]))
    return [
        f"No installed font has some of the figures' characters, such as {examples}, so they are drawn as "
        "boxes. Install one that has them, such as Noto Sans for that script."
    ]


def _lacking(font: FontProperties, text: str) -> set[int]:
    """Line breaks and marks of direction need no glyph."""
    if text.isascii():
        return set()
    faces = [_face(font, family) for family in font.get_family()]
    visible = (ord(each) for each in text if not each.isspace() and unicodedata.category(each) != "Cf")
    return {code for code in visible if not any(face.get_char_index(code) for face in faces)}


def _face(font: FontProperties, family: str) -> FT2Font:
    one = font.copy()
    one.set_family(family)
    return font_manager.get_font(font_manager.findfont(one))


@cache
def _installed() -> dict[str, frozenset[int]]:
    """Each font file's characters, plain sans-serif fonts first. matplotlib's own list is never refreshed."""
    found = []
    for path in font_manager.findSystemFonts():
        with suppress(OSError, RuntimeError):  # FreeType cannot read it.
            face = FT2Font(path)
            # Colour emoji are bitmaps, and Last Resort has a box for every character.
            if face.scalable and "LastResort" not in Path(path).name:
                order = (face.style_name != "Regular", "Sans" not in face.family_name, path)
                found.append((order, path, frozenset(face.get_charmap())))
    return {path: codes for _, path, codes in sorted(found)}


@cache
def _drawable() -> frozenset[int]:
    return frozenset().union(*_installed().values())


@cache
def _family(path: str) -> str:
    """A name for just this file, in both weights that figures use, since its own family may lack them."""
    font_manager.fontManager.ttflist += [
        FontEntry(fname=path, name=path, weight=weight, size="scalable") for weight in ("normal", "bold")
    ]
    return path
