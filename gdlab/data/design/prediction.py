"""Encode the rows of a file as a run encoded its training rows."""

import os
from dataclasses import replace
from pathlib import Path

from gdlab.data.config import DatasetConfig, File
from gdlab.data.design.encoding import Encoding
from gdlab.data.tables.sparse import Matrix
from gdlab.data.tables.table import Table
from gdlab.errors import InputError


def encode_file(
    encoding: Encoding, path: str | os.PathLike[str], config: DatasetConfig | None = None
) -> Matrix:
    """One design row per row of the file. A missing number that cannot be filled stays NaN.

    The file need not have the form of the one in `config`: options that fail on it are dropped.
    """
    from gdlab.data.files import read

    errors = []
    for file in _ways_to_read(os.fspath(path), config):
        try:
            return encoding.encode_table(_aligned(read(file), encoding), config.na_values if config else ())
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _ways_to_read(path: str, config: DatasetConfig | None) -> list[File]:
    trained_on = config.source if config else None
    if not isinstance(trained_on, File):
        return [File(path)]
    if Path(path).expanduser().resolve() == Path(trained_on.path).expanduser().resolve():
        return [trained_on]
    same_kind = Path(path).suffix == Path(trained_on.path).suffix
    # A wrong header row or footer would lose rows without an error.
    alike = replace(
        trained_on, path=path, format=trained_on.format if same_kind else None, header_row=None, footer=None
    )
    if trained_on.footer == 0:
        alike = replace(alike, totals=alike.totals or "keep")
    return list(dict.fromkeys([alike, File(path)]))


def _aligned(table: Table, encoding: Encoding) -> Table:
    """Supply the names that a bare matrix lacks."""
    if encoding.numbered or (table.sparse and table.sparse.is_libsvm):
        return table
    table = table.dense()
    absent = any(table.index.find(name) is None for name in encoding.columns)
    if absent and not any(table.headings) and len(table.cells) == len(encoding.columns):
        return replace(table, headings=tuple(encoding.columns))
    return table
