"""A dataset from a sparse source, in the time and memory of its non-zeros."""

from dataclasses import replace

import numpy as np

from gdlab.data.config import DatasetConfig, File
from gdlab.data.dataset import Dataset
from gdlab.data.design.classes import labelled, with_classes
from gdlab.data.design.encoding import Encoding
from gdlab.data.design.matrix import partition_of, split, without_incomplete
from gdlab.data.design.selection import choose_columns
from gdlab.data.limits import MOST_COLUMNS
from gdlab.data.tables.names import listed, quoted
from gdlab.data.tables.sparse import Numbered, SparseColumns
from gdlab.data.tables.table import Table
from gdlab.errors import InputError


def as_needed(table: Table, config: DatasetConfig) -> tuple[Table, DatasetConfig]:
    """The table is made dense if X is to be dense, or if the config needs its columns one by one."""
    if (columns := table.sparse) is None:
        return table, config
    if not table.cells and config.target is None and isinstance(config.source, File):
        raise InputError(
            f"'{config.source.path}' holds a sparse matrix and no target. Add one with"
            " np.savez('data.npz', y=y, **np.load('X.npz')),"
            f" or set dataset.target to one of {columns.names}."
        )
    if config.sparse is None and not columns.is_libsvm:
        config = replace(config, sparse=True)
    need = _need_for_columns(table, columns, config)
    if not need and (config.sparse or (config.sparse is None and not table.fits_dense)):
        return table, config
    if config.features and not table.fits_dense:
        target = config.target or (table.names or columns.names)[-1]
        asked = {"features": config.features, "exclude": config.exclude, "categorical": config.categorical}
        numbers = {_number(columns.names, name, key) for key, names in asked.items() for name in names}
        numbers |= set() if table.index.find(target) == 0 else {_number(columns.names, target, "target")}
        return table.dense_part(sorted(numbers)), replace(config, target=target)
    return table.dense(f"{need} needs dense columns." if need else "Set dataset.sparse=true."), config


def sparse_dataset(table: Table, config: DatasetConfig, source: str) -> Dataset:
    assert table.sparse
    columns, names = table.sparse, table.sparse.names
    unused = {_number(names, name, "exclude") for name in config.exclude}
    if not table.cells:
        unused.add(number := _number(names, config.target or names[-1], "target"))
        values = columns.select(replace(names, first=number, last=number)).toarray().ravel()
        table = replace(table, headings=(f"{names.prefix}{number}",), cells=(values,))
    table, classes = with_classes(table, config)
    _, y, _ = choose_columns(table, replace(config, exclude=()))
    rows, notes = split(len(table), config), list(table.notes)
    if y.missing_rows is not None:
        rows, note = without_incomplete(rows, {table.names[0]: y.missing_rows}, config)
        notes.append(note)
    training, held_out = rows

    # Where the same data could be dense, it has the same features, and so can share a leaderboard.
    if config.source and config.intercept and len(names) <= MOST_COLUMNS:
        X = columns.matrix[np.asarray(training)]
        varies = (X.max(axis=0) - X.min(axis=0)).toarray().ravel() > 0
        if constant := sorted(set((names.first + np.flatnonzero(~varies)).tolist()) - unused):
            notes.append(f"Left out {listed(f'{names.prefix}{number}' for number in constant)}: constant.")
            unused.update(constant)
    names = replace(names, without=tuple(sorted(unused)))
    if not names:
        raise InputError(
            " ".join([f"No feature is left beside the target {quoted(table.names[0])}.", *notes])
        )

    X = columns.select(names)
    dataset = Dataset(
        X if len(training) == len(table) else X[training],
        np.array(y.take(training)),
        X[held_out] if len(held_out) else None,
        np.array(y.take(held_out)) if len(held_out) else None,
        *(names, table.names[0], Encoding((), sparse=True, numbered=names), tuple(notes), source),
        partition=partition_of(y, rows, len(table), config),
    )
    return labelled(dataset, classes)


def _need_for_columns(table: Table, columns: SparseColumns, config: DatasetConfig) -> str | None:
    X = columns.matrix
    if not (finite := np.isfinite(X.data)).all():
        at = int(finite.argmin())
        row, name = np.searchsorted(X.indptr, at, side="right"), columns.names[X.indices[at]]
        return f"Row {row}, column {quoted(name)} holds {X.data[at]}. Remove it, since a missing value"
    if table.cells and config.target is not None and table.index.find(config.target) is None:
        return f"A dataset.target other than {quoted(table.names[0])}"
    needs = {
        "dataset.features": config.features is not None,
        "dataset.degree": config.degree > 1,
        "dataset.categorical": config.categorical,
        "dataset.na_values": config.na_values,
        "dataset.missing=median": config.missing == "median",
    }
    return next((need for need, applies in needs.items() if applies), None)


def _number(names: Numbered, name: str, key: str) -> int:
    if (position := names.find(name)) is None:
        raise InputError(f"dataset.{key}: there is no column {quoted(name)} among {names}.")
    return names.first + position
