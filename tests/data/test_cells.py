"""What a column of text is taken for: numbers, labels or dates."""

import pandas as pd
import pytest

from gdlab.data import from_arrays
from gdlab.errors import InputError


@pytest.fixture
def column(load):
    """Load a table whose second column has these cells."""

    def column(cells, heading="k", **options):
        rows = (f"{row * row % 7}\t{cell}\t{row % 5}.5\n" for row, cell in enumerate(cells))
        return load(f"x\t{heading}\ty\n" + "".join(rows), **options)

    return column


@pytest.mark.parametrize(
    "levels",
    [
        "1Fam|1Fam|1Fam|1Fam|2fmCon|Duplex|TwnhsE",
        "1Story|1Story|2Story|1.5Fin|1.5Unf|2.5Fin|SLvl|SFoyer",
        "1st|2nd|3rd",
        "9th|10th|11th|12th",
        "4WD|2WD|FWD",
        "3G|4G|5G|LTE",
        "1 year|2 years|10+ years|< 1 year",
        "18-24|25-34|65+",
        "1 BHK|2 BHK|1 RK",
        "1.6 TDI|2.0 TDI|1.4 TSI",
        "|".join(f"{row}{seat}" for row in range(1, 15) for seat in "AC"),
        "Q1|Q2|Q3",
        "1Car|2Car|None",
    ],
)
def test_labels_may_hold_digits(column, levels):
    data = column(levels.split("|") * 3)
    assert data.encoding.inputs[1].levels == tuple(sorted(set(levels.split("|"))))
    assert ("as text, not as numbers" in data.notes[0]) == levels[0].isdigit()


@pytest.mark.parametrize("form", ["{} Oak St", "555-01{}", "lot {}", "10.0.0.{}", "({}.5, 7.25)", "{}f3a9"])
def test_names_of_rows_may_hold_digits(column, form):
    data = column([form.format(number) for number in range(10, 40)])
    assert data.features == ("x",)
    assert data.notes[-1] == "Left out 'k': text that names rows, not groups."


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("106 sq ft|1,200.5 sq ft", [106, 1200.5]),
        ("106 Sq. Ft.|7 Sq. Ft.", [106, 7]),
        ("12 miles per gallon|7.5 miles per gallon", [12, 7.5]),
        ("5 m^2|7.5 m^2", [5, 7.5]),
        ("5.5 L/100km|7 L/100km", [5.5, 7]),
        ("21 deg C|-3 deg C", [21, -3]),
        ("1 room|2 rooms", [1, 2]),
        ("12 US dollars|7 US dollars", [12, 7]),
        ("Rs.500|Rs.1,20,000.5", [500, 120000.5]),
        ("CAD 12.5|-CAD 7", [12.5, -7]),
        ("kr 1.200,50|kr -7", [1200.5, -7]),
        ("12,5 zł|7 zł", [12.5, 7]),
        ("₪12|₪7.5", [12, 7.5]),
        ("$12/month|$7.5/month", [12, 7.5]),
        ("–43.8|—2|− 1|1e–2", [-43.8, -2, -1, 0.01]),
        ("43.8-|2", [-43.8, 2]),
        ("1.06D+02|-2.5d-01|1.5D2", [106, -0.25, 150]),
        ("1.5×10^3|2 x 10^-2", [1500, 0.02]),
    ],
)
def test_numbers_in_other_notations(column, cells, values):
    assert column(cells.split("|")).X[:, 1].tolist() == values


@pytest.mark.parametrize(
    "forms",
    [
        "{} kg|{} lb",
        "{}K|{}M|{}.5B",
        "{} sq ft|{} sq ft|ask",
        "{}.5 ± 0.2",
        "~{}",
        "{} per 100k",
        "<{}|{}",
        "{} 1/2",
        "XBT {}.50",
        "tensor({}.5)",
        "5'{}",
        "{}.5×10³",
    ],
)
def test_what_is_nearly_numbers_is_refused(column, forms):
    with pytest.raises(InputError, match=r"column 'k': .* dataset\.categorical"):
        column([form.format(number) for number in range(10, 25) for form in forms.split("|")] * 2)


def test_one_message_names_every_column_with_a_bad_cell(load):
    rows = [["1"] * 8 for _ in range(9)]
    for at in range(8):
        rows[at + 1][at] = "oops"
    with pytest.raises(InputError, match=r"Row 3, column 'a'.*Row 7, column 'e'.*: 'f', 'g', 'y'\. Correct"):
        load("a,b,c,d,e,f,g,y\n" + "\n".join(map(",".join, rows)))


@pytest.mark.parametrize("word", ["None", "NA", "n/a", "null"])
def test_a_word_for_nothing_is_a_level_among_labels(column, word):
    cells = ["Brick", word, "", "?"] * 2
    data = column(cells)
    assert data.features == ("x", f"k_{word}", "k_(missing)")
    assert data.X[:4, 1:].tolist() == [[0, 0], [1, 0], [0, 1], [0, 1]]
    assert f"'{word}' is a level" in data.notes[0]
    assert column(cells, na_values=word).features == ("x", "k_(missing)")
    assert len(column(["1", word, "2"]).y) == 2


def test_none_in_a_data_frame_is_missing_and_the_word_is_not():
    frame = pd.DataFrame({"k": pd.Series(["Brick", "None", None] * 2, dtype=object)})
    assert from_arrays(frame, range(6)).features == ("k_None", "k_(missing)")


def test_names_of_rows_stay_so_when_r_writes_most_as_na(column):
    assert column([f"C{number}" for number in range(25)] + ["NA"] * 75).features == ("x",)


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("k", [20240131, 20231201, "", 20240229]),
        ("k", [202401, 202312, 202402]),
        ("k", [20240131120000, 20240201235959]),
        ("k", [31012024, "01022024"]),
        ("sale_date", [45322, 45001.5]),
        ("SaleDate", [240131, 231201]),
        ("timestamp", [1706659200, 1706745600]),
    ],
)
def test_dates_written_as_numbers_are_left_out_unless_asked_for(column, heading, cells):
    data = column(cells, heading)
    assert (data.features, len(data.y)) == (("x",), len(cells))
    assert "dates written as numbers" in data.notes[0]
    assert column(cells, heading, features=heading).X[0, 0] == cells[0]


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("k", [20240131, 20241340]),
        ("date", [2013.25, 2012.5]),
        ("sales to date", [45322, 45001]),
        ("update", [5e4, 6e4]),
    ],
)
def test_numbers_that_only_resemble_dates_stay(column, heading, cells):
    assert column(cells, heading).X[:, 1].tolist() == cells


def test_dates_are_the_target_only_by_name(load):
    text = "x,day\n1,20240131\n2,20240201\n"
    with pytest.raises(InputError, match="'day', the last column, holds what look like dates"):
        load(text)
    assert load(text, target="day").y.tolist() == [20240131, 20240201]
