import datetime
import gzip
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gdlab.errors import InputError

MATRIX = np.array([[0.1, 2, 3], [1 / 3, 0, 5], [1.234, 7, 1e-20]])


def assert_is_the_matrix(data):
    assert (data.X.tolist(), data.y.tolist()) == (MATRIX[:, :2].tolist(), MATRIX[:, 2].tolist())
    assert data.X.flags.c_contiguous


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Cover"
    book.active.append(["Quarterly report"])
    sheet = book.create_sheet("Données")
    for row in (["Houses"], [], [None, "a", "sold", "b", "y"]):
        sheet.append(row)
    for day, (a, b, y) in enumerate(MATRIX.tolist(), 1):
        sheet.append([None, a, datetime.date(2024, 1, day), b, y])
    sheet = book.create_sheet("Other")
    for row in ([], ["x", "y"], [1, 2], ["oops", 3], [3, 4]):
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize("options", [{}, {"sheet": 2}, {"sheet": "données"}, {"decimal": "comma"}])
def test_workbook(load, workbook, options):
    data = load(workbook, **options)
    assert_is_the_matrix(data)
    assert "Left out 'sold': dates or times." in data.notes
    assert ("dataset.sheet" in data.notes[0]) == ("sheet" not in options)


def test_format_overrides_the_ending(load, workbook):
    assert_is_the_matrix(load(workbook.read_bytes(), "export.dat", format="xlsx"))


def test_workbook_errors_name_the_sheet_or_its_row(load, workbook):
    with pytest.raises(InputError, match="Did you mean 'Other'"):
        load(workbook, sheet="Othre")
    with pytest.raises(InputError, match="Row 4, column 'x': 'oops'"):
        load(workbook, sheet="Other")


def test_parquet_from_pandas(load, tmp_path):
    frame = pd.DataFrame(MATRIX, columns=["a", "b", "y"], index=[7, 3, 4])
    frame["b"] = [Decimal(2), Decimal(0), Decimal(7)]
    frame.insert(0, "when", pd.date_range("2024-01-01", periods=3, tz="UTC"))
    frame.to_parquet(tmp_path / "a[1].parquet")
    assert_is_the_matrix(load(tmp_path / "a[1].parquet"))


def test_npy(load, tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(MATRIX))
    data = load(tmp_path / "a.npy")
    assert_is_the_matrix(data)
    assert data.features == ("c1", "c2")


@pytest.mark.parametrize(
    "arrays",
    [
        {"y": MATRIX[:, 2], "X": MATRIX[:, :2]},
        {"table": MATRIX},
        dict(zip("aby", MATRIX.T, strict=True)),
        {"records": np.rec.fromarrays(MATRIX.T, names="a,b,y")},
    ],
)
def test_npz(load, tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    assert_is_the_matrix(load(tmp_path / "a.npz"))


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_pickles_are_not_loaded(load, tmp_path, name, save):
    save(tmp_path / name, MATRIX.astype(object))
    with pytest.raises(InputError, match="pickled objects are never loaded"):
        load(tmp_path / name)


def test_libsvm(load):
    text = f"3 1:0.1 2:2\n5 1:{1 / 3}\n1e-20 1:1.234 2:7\n"
    assert_is_the_matrix(load(text, "a9a", format="libsvm"))
    assert_is_the_matrix(load(gzip.compress(text.encode()), "a.svm.gz"))
    with pytest.raises(InputError, match="2 rows × 1,000,000 columns"):
        load("1 1:1\n2 1000000:1\n", "wide.libsvm", sparse=False)
