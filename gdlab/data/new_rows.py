"""Encode rows that are handed over from Python as a run encoded its training rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gdlab import require
from gdlab.data.design.encoding import Encoding
from gdlab.data.tables.columns import all_finite
from gdlab.data.tables.frames import as_table
from gdlab.data.tables.names import counted, listed, numbered
from gdlab.data.tables.sparse import Matrix
from gdlab.errors import InputError


def encode_rows(encoding: Encoding, rows: Any) -> Matrix:
    """Columns go by name if both the rows and the run have names for them, and otherwise by position."""
    columns = encoding.columns
    table = as_table(_as_rows(rows, len(columns)), "X", prefix="")
    if names := encoding.numbered:
        if names.prefix == "x" and not any(map(names.number, filter(None, table.headings))):
            table = replace(table, headings=("",) * len(table.cells))
        return encoding.encode_table(table)
    table = table.dense()
    has_names = any(table.index.find(name) is not None for name in columns)
    if not any(table.headings) or (columns == numbered("x", len(columns)) and not has_names):
        if len(table.cells) != len(columns):
            raise InputError(
                f"X has {counted(len(table.cells), 'column')}, but the run has {len(columns):,}:"
                f" {listed(columns)}."
            )
        if table.matrix is not None and encoding.features == columns and all_finite(table.matrix):
            return table.matrix
        table = replace(table, headings=tuple(columns))
    return encoding.encode_table(table)


def _as_rows(given: Any, width: int) -> Any:
    """One row may come flat: as a number, a list, a dict of single values, or a row of a pandas frame."""
    if require.is_number(given):
        return [[given]]
    if hasattr(given, "tocsr"):
        return given.reshape(1, -1) if given.shape == (width,) else given
    if getattr(given, "ndim", 2) == 1 and hasattr(given, "iloc") and width > 1:
        given = given.to_dict()
    if isinstance(given, Mapping) and not any(map(np.ndim, given.values())):
        return {name: [value] for name, value in given.items()}
    is_flat = isinstance(given, list | tuple | np.ndarray) and len(given) == width and not np.ndim(given[0])
    return [given] if is_flat and not getattr(getattr(given, "dtype", None), "names", None) else given
