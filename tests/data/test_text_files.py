"""A table as people save it gives the same dataset as the clean one, or a message that names the cause."""

import bz2
import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gdlab.errors import InputError

HEADER = "size,région,price\n"
BODY = "2104.5,north,400.25\n1416,south,232\n1534,north,-315\n852.25,east,178\n1940,south,370.5\n"
X = [[2104.5, 1, 0], [1416, 0, 1], [1534, 1, 0], [852.25, 0, 0], [1940, 0, 1]]
Y = [400.25, 232, -315, 178, 370.5]
quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def european(text):
    return text.replace(",", ";").replace(".", ",")


def quote_all(text, separator=","):
    return "".join(
        separator.join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in text.splitlines()
    )


FORMS = {
    "clean": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "one space": lambda text: text.replace(",", " "),
    "aligned": lambda text: "  " + text.replace(",", "   ").replace("\n", " \n  "),
    "numpy header": lambda text: "# " + text.replace(",", " "),
    "decimal commas": european,
    "spaces and decimal commas": lambda text: european(text).replace(";", " "),
    "thousands commas": lambda text: text.replace("2104.5", '"2,104.5"').replace("1416", '"1,416"'),
    "thousands points": lambda text: european(text).replace("2104", "2.104").replace("1416", "1.416"),
    "thousands spaces": lambda text: european(text).replace("2104", "2\u00a0104"),
    "currency": lambda text: text.replace(",400", ",$400").replace("-315", "($315)"),
    "typeset minus": lambda text: text.replace("-", "−"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "quoted": quote_all,
    "quoted after spaces": lambda text: quote_all(text, " , "),
    "padded": lambda text: text.replace(",", " , "),
    "decomposed accent": lambda text: text.replace("é", "e\u0301"),
    "empty rows": lambda text: "\n,,\n" + text.replace("232\n", "232\n\n  \n") + ",,\n\n",
    "empty columns": lambda text: "".join(f",{line},\n" for line in text.splitlines()),
    "separator ends data rows": lambda text: text.replace("\n", ",\n").replace("price,", "price"),
    "title": lambda text: "Houses, Portland\n\n" + text,
    "padded title": lambda text: "Houses 2024,,\n,,\n" + text,
    "title on two lines": lambda text: '"Houses\nof Portland"\n' + text,
    "export details": lambda text: "Source,County\nRows,5\n" + text,
    "declared separator": lambda text: "sep=;\n" + european(text),
    "group names": lambda text: "House,,Sale\n" + text,
    "units": lambda text: text.replace("price\n", "price\nsq ft,,$\n"),
    "totals": lambda text: text + "7846.75,,865.75\n" if text.count("\n") < 9 else text,
    "labelled totals": lambda text: text + "Total,,865.75\n",
    "footnote": lambda text: text + "\nSource: county records, deeds, maps, surveys\n",
    "code fence": lambda text: f"```csv\n{text}```\n",
    "stray quote in a title": lambda text: 'Pipes of 5" and more\n' + text,
}


@pytest.mark.parametrize("repeats", [1, 60], ids=["small", "large"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(load, form, repeats):
    data = load(FORMS[form](HEADER + BODY * repeats))
    assert data.features == ("size", "région_north", "région_south")
    assert (data.target, data.X.tolist(), data.y.tolist()) == ("price", X * repeats, Y * repeats)


@pytest.mark.parametrize("repeats", [1, 60], ids=["small", "large"])
@pytest.mark.parametrize(
    ("name", "encode", "options"),
    [
        ("a.CSV.GZ", lambda text: gzip.compress(text.encode()), {}),
        ("a.csv.bz2", lambda text: bz2.compress(text.encode()), {}),
        ("my [1] (é)*.csv", str.encode, {}),
        ("a.txt", lambda text: text.encode("utf-16"), {"encoding": "utf-16"}),
        ("a.csv", lambda text: text.encode("cp1252"), {"encoding": "cp1252"}),
        ("a.json", str.encode, {"format": "csv"}),
        ("a.csv", lambda text: text.replace(",", ":").encode(), {"separator": ":"}),
    ],
)
def test_containers_and_encodings(load, name, encode, options, repeats):
    text = HEADER + BODY * repeats
    assert load(encode(text), name, **options).digest == load(text).digest


def test_a_clean_numeric_file_needs_no_notes(load):
    data = load("x,y\n1,2\n2,5\n")
    assert data.notes == ()
    assert data.source == "table.csv: comma-separated text, header in row 1; 2 rows, 2 columns"


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ("title", "row 1: 'Houses Portland'"),
        ("decimal commas", "'size', 'price' with decimal commas"),
        ("currency", "without their '$'"),
        ("totals", "such as row 7"),
        ("footnote", "from row 8"),
    ],
)
def test_decisions_are_noted(load, form, said):
    assert said in " ".join(load(FORMS[form](HEADER + BODY)).notes)


@pytest.mark.parametrize("header", ["size;price\n", ""])
def test_decimal_commas_are_not_separators(load, header):
    data = load(header + "1,5;3,25\n2,5;5,25\n4,0;8,25\n")
    assert np.polyfit(data.X[:, 0], data.y, 1) == pytest.approx([2, 0.25])


def test_columns_without_a_header_are_numbered(load):
    data = load("\ufeff" + BODY * 60)
    assert (data.features, data.target) == (("c1", "c2_north", "c2_south"), "c3")
    assert data.X.tolist() == X * 60


@pytest.mark.parametrize("header", ["0,1,2,y", "x,2019,2020,2021", "1stFloor,2ndFloor,3rdFloor,y"])
def test_a_header_may_hold_numbers(load, header):
    assert load(header + "\n5,2,3,4\n7,1,8,9\n").features == tuple(header.split(",")[:3])


def test_row_names_as_r_writes_them(load):
    data = load('"x" "y"\n"1" 5 2\n"2" 7 3\n"3" 4 9\n')
    assert (data.features, data.X.tolist(), data.y.tolist()) == (("x",), [[5], [7], [4]], [2, 3, 9])


def test_options_settle_the_layout(load):
    assert load("2019,2020\n1,2\n3,5\n", header=True, target=2020).features == ("2019",)
    assert len(load("2019,2020\n1,2\n3,5\n", header=False).y) == 3
    assert load("1,2\n" * 300 + "x,y\n1,2\n3,5\n9,9\n", header=301, footer=1).y.tolist() == [2, 5]
    assert len(load(FORMS["totals"](HEADER + BODY), footer=0).y) == 6
    assert load("x;y\n1.234;1\n2.500;2\n", decimal="comma").X.tolist() == [[1234], [2500]]
    assert load("x;y\n1.234;1\n2.500;2\n", decimal="point").X.tolist() == [[1.234], [2.5]]


def test_a_last_row_that_happens_to_be_a_sum_of_two_is_data(load):
    assert load("x,y\n1,2\n2,4\n3,6\n").y.tolist() == [2, 4, 6]


def test_quoted_text_may_hold_separators_quotes_and_line_ends(load):
    rows = '1,"a,b",2\n2,"c\nd",3\n3,5" pipe,5\n4,"say ""hi""",1\n'
    levels = load("x,kind,y\n" + rows * 80).encoding.inputs[1].levels
    assert levels == ('5" pipe', "a,b", "c\nd", 'say "hi"')


@pytest.mark.parametrize("above", [3, 300], ids=["small", "large"])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("about 5,1", "Row {row}, column 'x': 'about 5' is not a number"),
        ("#DIV/0!,1", "Row {row}, column 'x': '#DIV/0!'"),
        ("1.5abc,1", "Row {row}, column 'x': '1.5abc'"),
        ("5k,1", "Row {row}, column 'x': '5k' is not in the same unit"),
        ("1e999,1", "Row {row}, column 'x': inf is not a finite"),
        ("1,2,3", "Row {row} has 3 cells, but the table has 2"),
        ("a,b,c", "Row {row} has 3 cells"),
        ('"1,2', "Row {row} opens a quote"),
    ],
)
def test_a_bad_row_is_located(load, above, line, message):
    with pytest.raises(InputError, match=message.format(row=above + 3)):
        load("x,y\n\n" + "1.5,2\n" * above + line + "\n4,5\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        ("x,y\n", "no rows of data"),
        ("x\n1\n2\n", "No feature is left"),
        ("x,y\nabc,2\n2,3\n3,4\n", "Row 2, column 'x': 'abc'"),
        ("kind,y\nc,abc\na,2\nb,3\na,4\n", "Row 1 or row 2 .* dataset.header"),
        ("x;y\n1.234;1\n2.500;2\n", "Row 2, column 'x': '1.234' could .* dataset.decimal"),
        ("x\ty\n1,234\t1\n2,500\t2\n", "dataset.decimal"),
        ("x;y\n1.5;1\n2,5;2\n3.5;3\n", "Row 3, column 'x': '2,5'"),
        ("x,y\n2,5,3\n4,5,7\n", "Row 2 has 3 cells"),
        ("a b y\n1 2 3\n4 5\n6 7 8\n", "Row 3 has 2 cells"),
        ("a b y\n" + "1 2 3\n" * 300 + "4 5\n", "Row 302 has 2 cells"),
        ("about 5,3,1\n1,2,3\n2,1,7\n", "dataset.header=true or"),
        ("0,1,2\n1.5,2,3\n2.5,1,7\n", "dataset.header=true or"),
        ("land,2000,2010\na,1,2\nb,2,5\n", "dataset.header=true or"),
        ("площадь,город,цена\n1,Москва,2\n2,Казань,3\n".encode("cp1251"), "dataset.encoding"),
        ("x,y\n1,2\n".encode("utf-16-le"), "dataset.encoding"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_read_names_the_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_file_that_is_absent_or_cut_short(load, tmp_path):
    with pytest.raises(InputError, match=r"There is no file .*absent\.csv"):
        load(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="Cannot read"):
        load(gzip.compress((HEADER + BODY).encode())[:-20], "cut.csv.gz")


@quick
@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1, max_size=4),
    st.sampled_from([",", ";", "\t", " "]),
    st.sampled_from([repr, "{:.25e}".format]),
    st.sampled_from([1, 230]),
)
def test_floats_are_read_exactly(load, rows, separator, spell, repeats):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerows([("x", "y"), *[map(spell, row) for row in rows * repeats]])
    data = load(text.getvalue(), features="x", decimal="point")
    assert list(zip(data.X[:, 0], data.y, strict=True)) == rows * repeats


@settings(quick, max_examples=300)
@given(
    st.lists(
        st.sampled_from([*'12,,;\t\n\n\n" .-$%(#\0é', "1", "0.5", "NA", "x", "Total", "2020"]), max_size=30
    )
)
def test_any_text_gives_finite_numbers_or_an_input_error(load, pieces):
    try:
        data = load("".join(pieces))
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert data.X.shape == (len(data.y), len(data.features))
        assert np.isfinite(data.X).all() and np.isfinite(data.y).all()
