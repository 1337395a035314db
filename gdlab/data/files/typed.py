"""Formats that declare their own columns: Parquet, NumPy, SciPy and ARFF."""

import io
import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gdlab.data.config import File
from gdlab.data.files.contents import Contents, opened, opened_as_text, reading
from gdlab.data.limits import validate_size
from gdlab.data.tables.frames import as_table, join
from gdlab.data.tables.names import listed
from gdlab.data.tables.table import Table
from gdlab.errors import InputError

_ARFF_DECLARATION = re.compile(r"""(?i)\s*(@attribute)\s+('.*?'|".*?"|[^\s{]+)\s*(\{.*\}|[a-z]+)""")
_ARFF_TYPES = {"date": "string", "integer": "numeric"}
"""liac-arff knows no dates, and cuts the fraction off what Weka reads as any other number."""


def read_parquet(contents: Contents, file: File) -> Table:
    with reading(file, "Parquet"):
        scan = pl.scan_parquet(contents, glob=False)
        rows = scan.select(pl.len()).collect().item()
        validate_size(rows, len(scan.collect_schema()) - 1, f"'{file.path}' is too large.")
        frame = scan.collect()
        with opened(contents) as stream:
            stored = json.loads(pl.read_parquet_metadata(stream).get("pandas", "{}")).get("index_columns", [])
    # pandas stores its index last, where it would be taken for the target.
    index = [name for name in frame.columns if name in stored or name.startswith("__index_level_")]
    frame = pl.DataFrame(sorted(frame, key=lambda column: column.name not in index))
    return replace(as_table(frame, f"'{file.path}'"), source="Parquet", row_names=len(index))


def read_numpy(contents: Contents, file: File) -> Table:
    with reading(file, "NumPy arrays of numbers or text (pickled objects are never loaded)"):
        if isinstance(contents, bytes):
            stored = np.load(io.BytesIO(contents), allow_pickle=False)
        else:
            stored = np.load(contents, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            if stored.ndim == 2:
                validate_size(len(stored), stored.shape[1] - 1, f"'{file.path}' is too large.")
            arrays = {"": np.array(stored, order="C")}
        else:
            with stored:
                if {"format", "shape", "data"} <= set(stored) and not stored["format"].ndim:
                    return _from_scipy(contents, stored.get("y"), f"'{file.path}'")
                arrays = dict(stored)
    return replace(_from_arrays(arrays, f"'{file.path}'"), source="NumPy")


def read_arff(contents: Contents, file: File) -> Table:
    import arff

    with reading(file, "ARFF"), opened_as_text(contents, file) as stream:
        lines = list(map(_for_liac_arff, stream))
        width = sum(line.lower().startswith("@attribute") for line in lines)
        validate_size(len(lines) - width, width - 1, f"'{file.path}' is too large.")
        stored = arff.load(lines)
    attributes, rows = stored["attributes"], stored["data"]
    columns = {
        name: values if kind == "STRING" or isinstance(kind, list) else np.array(values, dtype=np.float64)
        for (name, kind), values in zip(attributes, zip(*rows, strict=True), strict=False)
    }
    # Levels that look like numbers are still levels, except in the last column: Weka's target.
    categories = frozenset(
        at
        for at, (_, kind) in enumerate(attributes[:-1])
        if isinstance(kind, list) and len(kind) > 2 and any(level[:1].isdigit() for level in kind)
    )
    return replace(as_table(columns, f"'{file.path}'"), source="ARFF", categories=categories)


def _for_liac_arff(line: str) -> str:
    if declared := _ARFF_DECLARATION.match(line):
        keyword, name, kind = declared.groups()
        return f"{keyword} {name} {_ARFF_TYPES.get(kind.lower(), kind)}"
    return "@relation data" if line.lstrip()[:9].lower() == "@relation" else line


def _from_scipy(contents: Contents, y: Any, what: str) -> Table:
    """What `scipy.sparse.save_npz` writes, to which the user may have added the target."""
    from scipy.sparse import load_npz

    with opened(contents) as stream:
        X = load_npz(stream)
    if hasattr(X, "check_format"):  # SciPy's loops trust the indices.
        X.check_format()
    table = as_table(X, what, prefix="" if y is None else "x")
    return replace(table if y is None else join(table, y), source="SciPy")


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
