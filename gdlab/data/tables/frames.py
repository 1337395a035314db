"""Tables from Python objects: arrays, lists, dicts of columns and data frames."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gdlab.data.limits import validate_memory
from gdlab.data.tables.columns import Cells
from gdlab.data.tables.names import counted, numbered, quoted
from gdlab.data.tables.notation import decimal_mark
from gdlab.data.tables.sparse import SparseColumns
from gdlab.data.tables.table import Table
from gdlab.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_NUMERIC_KINDS = "fiub"


def as_table(data: Any, what: str, prefix: str = "x") -> Table:
    """`what` is the data's name in messages. Columns without names are numbered after `prefix`, if any."""
    if isinstance(data, Table):
        return data
    if hasattr(data, "tocsr"):
        sparse = SparseColumns.of(data, what, prefix)
        if 0 in sparse.matrix.shape:
            raise InputError(f"{what} is empty.")
        return Table((), (), range(1, sparse.matrix.shape[0] + 1), sparse=sparse)
    if (columns := _named_columns(data)) is not None:
        return _from_columns(columns, what)
    array = _as_array(data, what)
    if array.ndim not in (1, 2):
        raise InputError(f"{what} must be a table or a column, not {_describe(data, array)}.")
    if array.ndim == 1:
        array = array[:, np.newaxis]
    rows, width = array.shape
    headings = numbered(prefix, width) if prefix else ("",) * width
    if array.dtype.kind not in _NUMERIC_KINDS or not array.size:
        return _from_columns(zip(headings, array.T, strict=True), what)
    if array.dtype != np.float64 or not array.flags.c_contiguous:
        validate_memory(8 * array.size, f"{what} takes {8 * array.size / 1e9:,.2f} GB", "Use fewer rows.")
    matrix = np.ascontiguousarray(array, dtype=np.float64)
    return Table(headings, tuple(matrix.T), range(1, rows + 1), matrix=matrix)


def join(X: Any, y: Any) -> Table:
    """One table of the columns of X, with y last."""
    features, target = as_table(X, "X"), as_table(y, "y", prefix="").dense("y must be one column.")
    if len(target.cells) != 1:
        raise InputError(f"y must be one column, but it has {len(target.cells):,}.")
    if len(features) != len(target):
        raise InputError(f"X has {counted(len(features), 'row')}, but y has {len(target):,}.")
    headings = (*features.headings, target.headings[0] or "y")
    return replace(features, headings=headings, cells=features.cells + target.cells)


def text_cells(values: Iterable[object]) -> "pl.Series":
    """Any values as text. Floats keep every digit, and NaN and pandas' NA are spelled as missing."""
    import polars as pl

    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def heading(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def _named_columns(data: Any) -> Iterable[tuple[object, Any]] | None:
    if isinstance(data, np.ndarray):
        return [(name, data[name]) for name in data.dtype.names] if data.dtype.names else None
    if hasattr(data, "get_columns"):
        return [(column.name, column) for column in data.get_columns()]
    if hasattr(data, "column_names"):
        return zip(data.column_names, data.columns, strict=True)
    if hasattr(data, "to_frame"):
        return None if data.name in (None, "") else [(data.name, data)]
    if hasattr(data, "iloc") or isinstance(data, Mapping):
        return list(data.items())
    return None


def _from_columns(named: Iterable[tuple[object, Any]], what: str) -> Table:
    columns = [(heading(name), values) for name, values in named]
    cells = tuple(_cells(values, f"Column {quoted(name)} of {what}") for name, values in columns)
    if not cells or not max(map(len, cells)):
        raise InputError(f"{what} is empty.")
    for (name, _), column in zip(columns, cells, strict=True):
        if len(column) != len(cells[0]):
            raise InputError(
                f"Column {quoted(name)} of {what} has {counted(len(column), 'value')}, "
                f"but {quoted(columns[0][0])} has {len(cells[0]):,}."
            )
    texts = [column for column in cells if not isinstance(column, np.ndarray) and not column.dtype.is_float()]
    kinds = [str(getattr(values, "dtype", "")).lower() for _, values in columns]
    return Table(
        tuple(name for name, _ in columns),
        cells,
        range(1, len(cells[0]) + 1),
        decimal=decimal_mark(cell for column in texts for cell in column.head(100).drop_nulls()),
        categories=frozenset(at for at, kind in enumerate(kinds) if kind.startswith(("categor", "enum"))),
    )


def _cells(values: Any, what: str) -> Cells:
    if type(values).__module__.startswith("polars"):
        return _polars_cells(values)
    array = _as_array(values, what)
    if array.ndim != 1:
        raise InputError(f"{what} must be a list of values, not {_describe(values, array)}.")
    if array.dtype.kind in _NUMERIC_KINDS:
        return array.astype(np.float64, copy=False)
    if array.dtype.kind == "S":
        array = np.strings.decode(array, errors="replace")
    return text_cells(array)


def _polars_cells(series: "pl.Series") -> "pl.Series":
    import polars as pl

    if series.dtype.is_integer() or series.dtype.is_float() or series.dtype == pl.Boolean:
        return series.cast(pl.Float64)
    if series.dtype.is_decimal():  # By way of text, which rounds correctly.
        return series.cast(pl.String).cast(pl.Float64)
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Duration, pl.Object):
        return text_cells(series.to_list())
    return series.cast(pl.String)


def _as_array(data: Any, what: str) -> NDArray[Any]:
    if hasattr(data, "toarray") and data.ndim == 1:
        data = data.toarray()
    if hasattr(data, "filled"):
        data = data.astype(np.float64).filled(np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        sizes = [len(row) if hasattr(row, "__len__") else 1 for row in data]
        row = next((row for row, size in enumerate(sizes) if size != sizes[0]), None)
        where = (
            "" if row is None else f": row {row + 1} has {counted(sizes[row], 'value')}, row 1 has {sizes[0]}"
        )
        raise InputError(f"The rows of {what} differ in shape{where}.") from None
    if array.dtype.kind == "c":
        raise InputError(f"{what} holds complex numbers, and gdlab fits real ones.")
    return array


def _describe(data: object, array: NDArray[Any]) -> str:
    return f"an array of shape {array.shape}" if array.ndim else f"a single {type(data).__name__}"
