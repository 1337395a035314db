"""A clean table, saved in any mix of the supported ways, gives the same X and y, or is refused."""

import bz2
import gzip

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from gdlab.errors import InputError
from tests.data.houses import workbook, zipped

LEVELS = [["north", "south", "west"], ["1Fam", "2fmCon", "Duplex"], ["Brick", "None", "Zürich"]]
NOTATIONS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    "${:,.2f}".format,
    "{:.2f} sq ft".format,
    lambda value: f"{value:.2f}".replace("-", "–"),
    lambda value: f"{value:.8E}".replace("E", "D"),
]
ABOVE = ["Houses", "Sold in Portland, by the county.", "Please cite us.", "# 12 rows, 3 columns", ""]
PACKINGS = [bytes, gzip.compress, bz2.compress, lambda data: zipped({"houses.txt": data})]
quarters = st.integers(-(10**5), 10**5).map(lambda count: count / 4)


@st.composite
def tables(draw):
    """Rows of a label, two features and a target, each level in a block of its own."""
    levels, size = draw(st.sampled_from(LEVELS)), draw(st.integers(2, 4))
    columns = [draw(st.lists(quarters, min_size=3 * size, max_size=3 * size, unique=True)) for _ in range(3)]
    rows = [[levels[at // size], *row] for at, row in enumerate(zip(*columns, strict=True))]
    return [rows[start : start + size] * draw(st.sampled_from([1, 1, 30])) for start in (0, size, 2 * size)]


def with_extras(draw, blocks):
    """The header and the rows, perhaps with subtotals, dates and row names."""
    rows, subtotals = [], draw(st.booleans())
    for block in blocks:
        sums = [sum(row[at] for row in block) for at in (1, 2, 3)]
        rows += block + [[f"{block[0][0]} Total", *sums]] * subtotals
    header = ["kind", "a", "b", "y"]
    if draw(st.booleans()):
        header, rows = ["sold", *header], [[f"202401{1 + at % 28:02}", *row] for at, row in enumerate(rows)]
    if draw(st.booleans()):
        header, rows = ["", *header], [[str(997 * at % 1009), *row] for at, row in enumerate(rows)]
    return header, rows


def as_text(draw, header, rows):
    separator, spell = draw(st.sampled_from(",;\t| ")), draw(st.sampled_from(NOTATIONS))
    marks = str.maketrans(".,", ",.") if draw(st.booleans()) else {}
    quote_all = draw(st.booleans())

    def line(row):
        cells = (cell if isinstance(cell, str) else spell(cell).translate(marks) for cell in row)
        return separator.join(f'"{cell}"' if quote_all or separator in cell else cell for cell in cells)

    lines = [line(row) for row in rows]
    for comment in draw(st.lists(st.sampled_from(["#" + lines[0], "% checked", ""]), max_size=2)):
        lines.insert(draw(st.integers(0, len(lines))), comment)
    names = (
        draw(st.sampled_from(["", "# "])) + line(header) if header[0] else line(header[draw(st.booleans()) :])
    )
    lines = [*draw(st.lists(st.sampled_from(ABOVE), max_size=2)), names, *lines]
    lines += draw(st.sampled_from([[], ["", "Source: the county"]]))
    text = draw(st.sampled_from(["\n", "\r\n"])).join(lines)
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))


def test_no_way_of_saving_gives_another_fit(load):
    refused = []

    @settings(max_examples=50, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(tables(), st.data())
    def check(blocks, data):
        header, rows = with_extras(data.draw, blocks)
        is_workbook = data.draw(st.integers(0, 5)) == 5
        content = workbook([header, *rows]) if is_workbook else as_text(data.draw, header, rows)
        try:
            found = load(data.draw(st.sampled_from(PACKINGS))(content), "houses.dat")
        except InputError:
            refused.append(True)
            return
        refused.append(False)
        expected = [[level == 1, level == 2, *row[1:]] for level, block in enumerate(blocks) for row in block]
        assert [[*x, y] for x, y in zip(found.X.tolist(), found.y, strict=True)] == expected

    check()
    assert sum(refused) < len(refused) / 10
