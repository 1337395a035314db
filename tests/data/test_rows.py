"""Which rows of a text file are data: not comments, prose or totals, and none is lost to a quote."""

import pytest

from gdlab.errors import InputError
from tests.data.houses import AREAS, NAMES, PRICES, ROWS, assert_are_the_houses, text

NUMBERED = ("c1", "c2", "c3")
PROSE = """\
Dataset Name:  Houses (Houses.dat)
Reference:     Smith, J. (1967). "An Appraisal
               of Houses", pp. 819-841.
Data:          1 Response Variable (y)
               9 Observations

               Parameter    Estimate    Deviation
                  B0        -0.26232    0.232818
                  B1         1.00211    0.4297E-03
Regression     1     4255954.13   4255954.13   5436385.5
Please cite us.
"""


@pytest.mark.parametrize(
    ("above", "separator", "names"),
    [
        ("# Taken on the roof, weekly.\n# Please cite us.\nsize rooms price\n", " ", NAMES),
        ("# Please cite us.\n", " ", NUMBERED),
        ("Please cite us.\n", " ", NUMBERED),
        ("Monthly Mean Prices Portland Oregon\n\n", " ", NUMBERED),
        ("Measured from 1958 to 2024.\n", " ", NUMBERED),
        ("Portland House Prices\nsize rooms price\n", " ", NAMES),
        ("size rooms price\n---- ----- -----\n", " ", NAMES),
        ("size rooms price\n----------------\n", " ", NAMES),
        (PROSE, " ", NUMBERED),
        (PROSE + "\nData:  size  rooms  price\n", "  ", NAMES),
        (PROSE + "size,rooms,price\n", ",", NAMES),
        ("% Station 12, 45.5 N\n" * 300 + "%\n% size, rooms, price\n%\n", " ", NAMES),
        ('// a 5" pipe,"and a quote\nsize;rooms;price\n', ";", NAMES),
        ("# a, b, c\nsize,rooms,price\n", ",", NAMES),
        ("Source: deeds, maps, surveys, visits, calls\nsize,rooms,price\n", ",", NAMES),
        ("# size,rooms,price\n", ",", NAMES),
        ("#size\trooms\tprice\n", "\t", NAMES),
        ("# size rooms price\n", ",", NAMES),
        ("# Made today\n# Columns: size rooms price\n# (m2) (1) ($)\n", " ", NAMES),
        ("# size,rooms,price\n#1,2,3\n", ",", NAMES),
        ("# sizes and\n#  date average\n", " ", NUMBERED),
        ("# of feet,rooms,price\n", ",", ("# of feet", "rooms", "price")),
        ("% built,rooms,price\n", ",", ("% built", "rooms", "price")),
        ("1st floor,2nd floor,2024 sale price\n", ",", ("1st floor", "2nd floor", "2024 sale price")),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_what_stands_above_the_data(load, above, separator, names):
    assert_are_the_houses(load(above + text(ROWS, separator)), names)


@pytest.mark.parametrize("repeats", [1, 30], ids=["small", "large"])
@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize("comment", ["#60,3,9999", "% 60,3,9999", "  // checked", '# a,"b,c,d,e'])
def test_comments_among_the_data_are_skipped(load, comment, separator, repeats):
    above = text([NAMES, *ROWS * (repeats - 1), *ROWS[:4]], separator)
    data = load(above + comment.replace(",", separator) + "\n" + text(ROWS[4:], separator))
    assert_are_the_houses(data, repeats=repeats)
    assert f"Skipped 1 comment among the data, such as row {9 * repeats - 3}" in data.notes[0]


def test_a_sentence_below_the_data_may_have_as_many_words_as_there_are_columns(load):
    assert_are_the_houses(load(text([NAMES, *ROWS], " ") + "Please cite us.\n"))


def labelled(labels, heading="area"):
    return text([[heading, *NAMES], *([label, *row] for label, row in zip(labels, ROWS, strict=True))])


@pytest.mark.parametrize(
    ("labels", "heading"),
    [
        ([f"#ff00{row}a" for row in range(9)], "colour"),
        (["#N/A", *"abcdefgh"], "area"),
        (['"#1 seed"', *"abcdefgh"], "area"),
        (range(1, 10), "#"),
    ],
)
def test_a_mark_may_belong_to_the_data(load, labels, heading):
    assert load(labelled(labels, heading)).y.tolist() == PRICES


@pytest.mark.parametrize("labels", [["#2 pencil", *"abababab"], ["#red", "#red", *"abababa"]])
def test_a_label_that_could_be_a_comment_is_asked_about(load, labels):
    with pytest.raises(InputError, match=r"Row 2 .* dataset\.comments"):
        load(labelled(labels))
    assert load(labelled(labels), comments="keep").y.tolist() == PRICES
    assert load(labelled(labels), comments="skip").y.tolist() == PRICES[labels.count(labels[0]) :]


@pytest.mark.parametrize(
    ("header", "form", "separator"),
    [
        ('"size" "rooms" "price"', '"{}"', " "),
        ("size rooms price", "{}", " "),
        ("size\trooms\tprice", "{}", "\t"),
        ('"size","rooms","price"', '"{}"', ","),
        ('"","size","rooms","price"', '"{}"', ","),
        ('"size" "rooms" "price"', '"car {}"', " "),
    ],
)
def test_row_names_in_any_order(load, header, form, separator):
    names = [17, 4, 29, 8, "4.1", 3, 11, 30, 6]
    rows = [[form.format(name), *row] for name, row in zip(names, ROWS, strict=True)]
    assert_are_the_houses(load(f"{header}\n{text(rows, separator)}"))


def test_an_index_that_pandas_has_repeated(load):
    assert_are_the_houses(load(labelled([0, 1, 2] * 3, "")))


def test_a_title_is_not_taken_for_a_header_above_row_names(load):
    content = "Global temperature\n1880 2 3\n1881 4 1\n1882 5 7\n"
    with pytest.raises(InputError, match="could be a title"):
        load(content)
    assert load(content, header=False).X.tolist() == [[1880, 2], [1881, 4], [1882, 5]]
    assert load(content, header=True).X.tolist() == [[2], [4], [5]]


def with_totals(total, first=False, grand=None):
    """`total` makes a row from an area's name and its three sums."""
    rows = [["area", *NAMES]]
    for at in (0, 3, 6):
        group = [[AREAS[at], *row] for row in ROWS[at : at + 3]]
        sums = [total(AREAS[at], *map(sum, zip(*ROWS[at : at + 3], strict=True)))]
        rows += sums + group if first else group + sums
    return text(rows + ([] if grand is None else [[grand, *map(sum, zip(*ROWS, strict=True))]]))


@pytest.mark.parametrize(
    "content",
    [
        with_totals(lambda area, *sums: [f"{area} Total", *sums], grand="Grand Total"),
        with_totals(lambda area, *sums: [f"Total {area}", *sums], first=True),
        with_totals(lambda area, *sums: ["Subtotal", *map(round, sums)], grand="Total"),
        with_totals(lambda area, *sums: ["Total", *sums], grand="Total"),
        with_totals(lambda area, *sums: [f"{area} Ergebnis", "", "", sums[2]], grand="Gesamtergebnis"),
        with_totals(lambda area, *sums: [f"{area} Average", *(round(each / 3, 1) for each in sums)]),
        with_totals(lambda area, *sums: [f"{area} Count", "", 3, 3]),
        with_totals(lambda area, *sums: ["", *sums], grand=""),
        with_totals(lambda area, *sums: [area, *sums]),
        labelled(AREAS) + text([["All", *(sum(column) / 9 for column in zip(*ROWS, strict=True))]]),
    ],
    ids=range(10),
)
def test_totals_are_skipped(load, content):
    data = load(content, missing="median")
    assert_are_the_houses(data, ("area_South", "area_West", *NAMES))
    assert "of totals" in " ".join(data.notes)
    assert len(load(content, missing="median", totals="keep").y) == content.count("\n") - 1


def test_totals_that_do_not_add_up_are_asked_about(load):
    content = with_totals(lambda area, *sums: [f"{area} Total", 500, 20, 1000])
    with pytest.raises(InputError, match=r"row 5: 'North Total .* dataset\.totals"):
        load(content)
    assert load(content, totals="skip").y.tolist() == PRICES
    assert len(load(content, footer=0).y) == 12


@pytest.mark.parametrize(
    "labels",
    [
        ["Total Recall", "Mean Girls", *"abcdef", "Sum of All Fears"],
        ["good", "average", "poor"] * 3,
        ["partial", "total", "total"] * 3,
    ],
)
def test_a_word_alone_does_not_make_a_total(load, labels):
    assert load(labelled(labels)).y.tolist() == PRICES


@pytest.mark.parametrize("rows", ["0,0,0\n0,1,1\n1,0,1\n1,1,2\n" * 3, "1,2,3\n1,2,3\n2,4,6\n" * 3])
def test_nor_does_a_sum_by_chance(load, rows):
    assert len(load("a,b,y\n" + rows).y) == rows.count("\n")


@pytest.mark.parametrize("above", [3, 300], ids=["small", "large"])
@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a,2,3", "has 3 cells, but the table has 4"),
        ('"a,b",2,3', "has 3 cells"),
        ('"Old mill,1,2,3\nb,4,5,6\n"The barn,7,8,9', "opens a quote .* swallows"),
        ('"Old mill,1,2,3\n5 inch",7,8,9', "opens a quote .* swallows"),
        ('",1,2,3\n",7,8,9', "opens a quote .* swallows"),
        ('a,1,2,"3\nb",7,8,9', ".* quote"),
    ],
)
def test_short_rows_and_stray_quotes_are_located(load, above, lines, message):
    with pytest.raises(InputError, match=f"Row {above + 2} {message}"):
        load("k,a,b,y\n" + "a,1.5,2,3\n" * above + lines + "\nb,4,5,6\n", target="a", missing="median")


@pytest.mark.parametrize("repeats", [1, 30], ids=["small", "large"])
def test_rows_may_stop_where_the_numbers_do(load, repeats):
    rows = [[*row, "sold"][: 3 + (at % 3 == 0)] for at, row in enumerate(ROWS)]
    data = load(text([[*NAMES, "note"], *rows * repeats]), target="price", exclude="note")
    assert_are_the_houses(data, repeats=repeats)
