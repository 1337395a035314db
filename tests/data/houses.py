"""One clean table, which the tests save in many ways."""

import io
import zipfile

import openpyxl

SIZES = [106.25, 111.5, 145.75, 173, 44.75, 60.5, 155.25, 172.5, 74.75]
ROOMS = [2, 5, 2, 3, 4, 3, 1, 1, 5]
PRICES = [226.5, 267.25, 307, 376, 125.75, 145.5, 315.5, 353.25, 194.5]
NAMES = ("size", "rooms", "price")
ROWS = [list(row) for row in zip(SIZES, ROOMS, PRICES, strict=True)]
AREAS = ["North"] * 3 + ["South"] * 3 + ["West"] * 3


def text(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def workbook(rows, merged=()):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(saved)
    return saved.getvalue()


def zipped(members):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return saved.getvalue()


def assert_are_the_houses(data, names=NAMES, repeats=1):
    assert (*data.features, data.target) == names
    assert data.X[:, -2:].tolist() == [row[:2] for row in ROWS] * repeats
    assert data.y.tolist() == PRICES * repeats
