"""What a file holds decides how it is read, whatever its ending."""

import gzip
import lzma

import pandas as pd
import pytest

from gdlab.data import limits
from gdlab.errors import InputError
from tests.data.houses import AREAS, NAMES, ROWS, assert_are_the_houses, text, workbook, zipped

CSV = text([NAMES, *ROWS])
FRAME = pd.DataFrame(ROWS, columns=NAMES)
ARFF = "% Houses\n@RELATION my houses\n" + "".join(f"@ATTRIBUTE\t{name}\tINTEGER\n" for name in NAMES)
WITH_AREAS = ("area_South", "area_West", *NAMES)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", workbook([NAMES, *ROWS])),
        ("a.xls", workbook([NAMES, *ROWS])),
        ("a.xls", CSV),
        ("a.dta", CSV),
        ("a.csv", FRAME.to_parquet()),
        ("a.csv", gzip.compress(CSV.encode())),
        ("a.parquet.xz", lzma.compress(FRAME.to_parquet())),
        ("a.zip", zipped({"d/": "", "d/a.csv": CSV, "__MACOSX/d/._a.csv": "", "README.txt": "Houses"})),
        ("a.zip", zipped({"a.xlsx": workbook([NAMES, *ROWS])})),
        ("a.arff", ARFF + "@DATA\n% first\n" + text(ROWS)),
        ("a.txt", ARFF + "@data\n" + "".join("{{0 {}, 1 {}, 2 {}}}\n".format(*row) for row in ROWS)),
    ],
    ids=lambda value: str(value)[:12],
)
def test_the_contents_choose_the_reader(load, name, content):
    assert_are_the_houses(load(content, name))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.dta", b"<stata_dta><header><release>118", r"does not read \.dta"),
        ("a.mat", b"MATLAB 5.0 MAT-file", r"does not read \.mat"),
        ("a.sav", b"$FL2@(#) IBM SPSS" + b" " * 40 + b"\2\0\0\0", r"does not read \.sav"),
        ("a.rds", gzip.compress(b"X\n\0\0\0\3"), r"does not read \.rds"),
        ("a.xls", "<html><table>", "does not read HTML"),
        ("a.zip", zipped({"a.json": "[]"}), r"does not read \.json"),
        ("a.zip", zipped({"a.csv": CSV, "b.csv": CSV}), r"holds 'a\.csv', 'b\.csv'"),
        ("a.xlsx", workbook(ROWS)[:-30], "Cannot read"),
        ("a.parquet", FRAME.to_parquet()[:-30], "Cannot read .* as Parquet"),
        ("a.libsvm", CSV, "as LIBSVM"),
        ("a.arff", ARFF + "@data\n1,2\n", "as ARFF: .* line 7"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_is_not_read_is_named(load, name, content, message):
    with pytest.raises(InputError, match=message):
        load(content, name)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize("above", [2, 3000], ids=["early", "late"])
def test_excels_encodings_are_recognised(load, encoding, above):
    data = load(("x;k;y\r\n" + "1;Bern;2\r\n" * above + "2,5;Zürich;3\r\n").encode(encoding))
    assert (data.features, data.X[-1].tolist()) == (("x", "k_Zürich"), [2.5, 1])
    assert data.notes[0] == f"Read the text as {encoding}; dataset.encoding sets it."


@pytest.mark.parametrize("heading", ["₹", "≥5", "Δt"])
def test_utf_8_is_never_taken_for_another_encoding(load, heading):
    data = load(CSV.replace("rooms", heading))
    assert (data.features, data.notes) == (("size", heading), ())


def test_arff_declares_its_columns(load):
    declared = "@attribute 'day sold' date 'yyyy-MM-dd'\n@attribute who string\n@attribute zone{1,2,3}\n"
    rows = "2024-01-01,'Ann, B',1,0\n2024-01-02,Zoë,3,1\n2024-01-03,Cy,?,2\n"
    data = load(f"@relation r\n{declared}@attribute y {{0,1,2}}\n@data\n{rows}", "a.arff")
    assert (data.features, data.y.tolist()) == (("zone_3", "zone_(missing)"), [0, 1, 2])


def test_libsvm_with_comments_and_queries(load):
    data = load("# Ranking\n# by hand\n# today\n3 qid:1 1:0.5 2:2 # first\n5 qid:2 2:4\n", "train.txt")
    assert (data.X.tolist(), data.y.tolist()) == ([[0.5, 2], [0, 4]], [3, 5])


def test_times_are_not_libsvm(load):
    with pytest.raises(InputError, match="holds dates"):
        load("1 12:30\n2 13:45\n")


@pytest.mark.parametrize(
    "index", [[7, 3, 4, 1.5, 1.5, 2, 9, 8, 0], pd.MultiIndex.from_arrays([AREAS, range(9)])]
)
def test_a_stored_index_names_the_rows(load, index):
    frame = FRAME.set_axis(index)
    content = frame.rename_axis(["a", "b"][: frame.index.nlevels]).to_parquet()
    assert_are_the_houses(data := load(content, "a.parquet"))
    assert data.notes[0].endswith(": row names.")
    assert load(content, "a.parquet", features="a").encoding.columns == ("a",)


def test_numbers_stored_as_text_show_a_sheets_decimal_mark(load):
    data = load(workbook([NAMES, ["1.062,5", 1.125, "22.650"], ["7,5", 2, "1.500"]]), "a.xlsx")
    assert (data.X.tolist(), data.y.tolist()) == ([[1062.5, 1.125], [7.5, 2]], [22650, 1500])


def test_merged_cells_share_their_value(load):
    rows = [["Houses of Portland"], ["area", "House", None, "Sale"], [None, *NAMES]]
    rows += [[area, *row] for area, row in zip(AREAS, ROWS, strict=True)] + [["Source: the county"]]
    merged = ["A1:D1", "A2:A3", "B2:C2", "A4:A6", "A7:A9", "A10:A12", "C10:C11", "A13:D14"]
    data = load(workbook(rows, merged), "a.xlsx")
    assert_are_the_houses(data, WITH_AREAS)
    assert "merged" in data.notes[0]


def test_merged_cells_of_opendocument(load):
    def cell(value, span=""):
        if isinstance(value, str):
            content = f'office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
            return f"<table:table-cell {span} {content}"
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    rows = ["".join(map(cell, ["area", *NAMES]))]
    for at, row in enumerate(ROWS):
        area = "<table:covered-table-cell/>" if at % 3 else cell(AREAS[at], 'table:number-rows-spanned="3"')
        rows.append(area + "".join(map(cell, row)))
    space = 'xmlns:{0}="urn:oasis:names:tc:opendocument:xmlns:{0}:1.0"'.format
    content = (
        f"<office:document-content {space('office')} {space('table')} {space('text')}>"
        '<office:body><office:spreadsheet><table:table table:name="S">'
        '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
        + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        + "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<m/>"}
    assert_are_the_houses(load(zipped(parts | {"content.xml": content}), "a.ods"), WITH_AREAS)


def test_a_packed_table_past_the_limit_is_refused_before_it_is_unpacked(load, monkeypatch):
    monkeypatch.setattr(limits, "_free_memory", lambda: 16 * 10**9)
    with pytest.raises(InputError, match=r"holds about [34]\d\.\d GB.* 16\.0 GB of memory is free"):
        load(gzip.compress(b"1.5,2,3\n" * 2**20) * 5100, "a.csv.gz")
