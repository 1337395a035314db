"""Data that is handed over from Python."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from gdlab import require
from gdlab.data.config import DatasetConfig, validate_design, validate_sparse
from gdlab.data.dataset import Dataset
from gdlab.data.design.classes import labelled, with_classes
from gdlab.data.design.encoding import Encoding, RawColumn
from gdlab.data.design.matrix import choose_design
from gdlab.data.design.sparse import as_needed, sparse_dataset
from gdlab.data.limits import MOST_COLUMNS
from gdlab.data.tables.columns import Numbers, all_finite
from gdlab.data.tables.frames import join
from gdlab.data.tables.names import numbered
from gdlab.data.tables.table import Table


def from_arrays(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    degree: int = 1,
    validation: float = 0.0,
    seed: int = 0,
    classes: bool = False,
    positive: object = None,
    sparse: object = "auto",
) -> Dataset:
    """From arrays, SciPy matrices, lists or frames. Every numeric column is kept, and must be complete."""
    intercept = require.flag("dataset.intercept", intercept)
    degree, validation, seed = validate_design(degree, validation, seed)
    sparse = validate_sparse(sparse)
    if degree == 1 and not (validation or sparse) and positive is None and _are_ready(X, y, classes):
        encoding, both = _identity(X.shape[1]), (0, 1) if classes else None
        return Dataset(X, y, None, None, encoding.features, "y", encoding, (), _source(*X.shape), both)
    config = DatasetConfig(sparse=sparse, intercept=intercept, degree=degree, validation=validation)
    config = replace(config, seed=seed, classes=classes, positive=None if positive is None else str(positive))
    table, config = as_needed(join(X, y), config)
    source = _source(len(table), table.width - 1)
    if table.sparse:
        _refuse_missing(with_classes(table, config)[0])
        return sparse_dataset(table, config, source)
    table, names = with_classes(table, config)
    _refuse_missing(table)
    return labelled(choose_design(table, config).build(source), names)


def _are_ready(X: Any, y: Any, classes: bool) -> bool:
    """Whether the solver can use both arrays as they are."""
    return (
        type(X) is type(y) is np.ndarray
        and X.dtype == y.dtype == np.float64
        and X.ndim == 2
        and y.shape == X.shape[:1]
        and X.size > 0
        and X.shape[1] <= MOST_COLUMNS
        and X.flags.c_contiguous
        and y.flags.c_contiguous
        and (not classes or bool(0 < np.count_nonzero(y == 1) == np.count_nonzero(y) < len(y)))
        and all_finite(X)
        and all_finite(y)
    )


@lru_cache(maxsize=16)
def _identity(width: int) -> Encoding:
    return Encoding(tuple(map(RawColumn, numbered("x", width))))


def _source(rows: int, columns: int) -> str:
    return f"arrays: {rows:,} × {columns:,}"


def _refuse_missing(table: Table) -> None:
    last = len(table.cells) - 1
    for position, cells in enumerate(table.cells):
        if isinstance(cells, np.ndarray) and position not in table.categories:
            wrong = None if table.is_finite(position, cells) else ~np.isfinite(cells)
        elif isinstance(column := table.column(position), Numbers):
            wrong = column.missing_rows
        elif position == last:
            raise table.not_numbers(position)
        else:
            continue
        if wrong is not None:
            row = int(wrong.argmax())
            problem = f"{'y' if position == last else 'X'} holds {cells[row]}, not a finite number."
            raise table.error(row, position, f"{problem} Drop or fill such rows first.")
