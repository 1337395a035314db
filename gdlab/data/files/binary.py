"""Workbooks, Parquet, NumPy and LIBSVM files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gdlab.data.config import File
from gdlab.data.files.body import as_frame, to_table
from gdlab.data.files.layout import HEAD_ROWS, find_layout
from gdlab.data.files.text import opener
from gdlab.data.limits import validate_size
from gdlab.data.tables.columns import number_text
from gdlab.data.tables.frames import as_table, join
from gdlab.data.tables.names import Index, listed, quoted
from gdlab.data.tables.table import Table
from gdlab.errors import InputError, unknown


def read_workbook(path: Path, file: File) -> Table:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with _reading(file, "a workbook"):
        book = CalamineWorkbook.from_path(path)
        visible = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
        names = visible if file.sheet is None else [_sheet_name(file.sheet, book.sheet_names)]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names + names[:1])
        # A cover sheet holds no table. If none does, the first sheet comes round again.
        for sheet in sheets:
            if min(sheet.height, sheet.width) > 1:
                break
        values = sheet.to_python(skip_empty_area=False)
    decimal = file.decimal or "."
    raw_rows = [[_cell_text(value, decimal) for value in row] for row in values]
    layout = find_layout(raw_rows[: HEAD_ROWS + (file.header_row or 0)], file)
    table = to_table(as_frame(raw_rows[layout.start :], layout), layout, file, decimal)
    others = [name for name in names if name != sheet.name]
    notes = (
        (f"Read the sheet {quoted(sheet.name)}; dataset.sheet can choose {listed(others)}.",)
        if others
        else ()
    )
    return replace(table, source=f"sheet {quoted(sheet.name)}, {table.source}", notes=notes + table.notes)


def read_parquet(path: Path, file: File) -> Table:
    with _reading(file, "Parquet"):
        scan = pl.scan_parquet(path.resolve(), glob=False)
        rows = scan.select(pl.len()).collect().item()
        validate_size(rows, len(scan.collect_schema()) - 1, f"'{file.path}' is too large.")
        frame = scan.collect()
    # pandas stores its index last, where it would be taken for the target.
    index = [name for name in frame.columns if name.startswith("__index_level_")]
    return replace(as_table(frame.select(*index, pl.exclude(index)), f"'{file.path}'"), source="Parquet")


def read_numpy(path: Path, file: File) -> Table:
    with _reading(file, "NumPy arrays of numbers or text (pickled objects are never loaded)"):
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            if stored.ndim == 2:
                validate_size(len(stored), stored.shape[1] - 1, f"'{file.path}' is too large.")
            arrays = {"": np.array(stored, order="C")}
        else:
            with stored:
                arrays = dict(stored)
    return replace(_from_arrays(arrays, f"'{file.path}'"), source="NumPy")


def read_libsvm(path: Path, file: File) -> Table:
    from sklearn.datasets import load_svmlight_file

    with _reading(file, "LIBSVM"), opener(path)(path, "rb") as stream:
        X, y = load_svmlight_file(stream, zero_based=True)
    # A column is named after its index in the file, so files that count from 0 and from 1 never shift.
    first = 0 if 0 in X.indices else 1
    table = join(X[:, first:], y)
    headings = (*(f"c{index}" for index in range(first, X.shape[1])), "y")
    return replace(table, headings=headings, source="LIBSVM", sparse=True)


def _sheet_name(wanted: str, names: list[str]) -> str:
    if (position := Index(names).find(wanted)) is not None:
        return names[position]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise unknown("sheet", wanted, names)


def _cell_text(value: object, decimal: str) -> str:
    return number_text(value).replace(".", decimal) if isinstance(value, float) else str(value)


def _from_arrays(arrays: dict[str, Any], what: str) -> Table:
    """One table; or a matrix and a target; or one array for each column."""
    if len(arrays) == 1:
        return as_table(next(iter(arrays.values())), what, prefix="")
    named = {name.lower(): array for name, array in arrays.items()}
    for features, target in (("x", "y"), ("data", "target"), ("arr_0", "arr_1")):
        if features in named and target in named and (named[features].ndim == 2 or len(named) == 2):
            table = join(named.pop(features), named.pop(target))
            return replace(table, notes=(f"Ignored the arrays {listed(named)}.",) if named else ())
    if any(array.ndim != 1 for array in arrays.values()):
        raise InputError(f"{what} holds {listed(arrays)}. Save arrays named X and y, or one for each column.")
    return as_table(arrays, what)


@contextmanager
def _reading(file: File, kind: str) -> Iterator[None]:
    """Each library has its own exceptions for a damaged file."""
    try:
        yield
    except InputError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InputError(
            f"Cannot read '{file.path}' as {kind}: {cause}. If it has another format, set dataset.format."
        ) from error
