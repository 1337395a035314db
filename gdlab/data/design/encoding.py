"""How raw columns become the columns of X. A run records it, in order to predict from new rows."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from gdlab.core.types import Floats, Integers
from gdlab.data.limits import validate_size, validate_sparse_size
from gdlab.data.tables.columns import MISSING, Labels, Numbers, Rows
from gdlab.data.tables.frames import text_cells
from gdlab.data.tables.names import Index, distinct, listed, quoted
from gdlab.data.tables.notation import CURRENCY, PLURAL, decimal_mark, is_gap
from gdlab.data.tables.sparse import Matrix, Numbered, SparseColumns
from gdlab.data.tables.table import Table
from gdlab.errors import InputError, unknown

_BLOCK_ROWS = 2**14


@dataclass(frozen=True)
class RawColumn:
    """One raw column: a category if it has `levels`, else a number. `fill` replaces a missing number."""

    name: str
    levels: tuple[str, ...] = ()
    fill: float | None = None
    unit: str = ""

    def places(self, labels: Labels) -> Integers:
        """For each level of `labels`, its place among the known levels; -1 if it is not known."""
        known = Index(self.levels)
        # To a run that has no level NA, as none of gdlab 0.1 has, NA is a missing value.
        levels = [
            MISSING if is_gap(level) and known.find(level) is None else level for level in labels.levels
        ]
        return np.array([-1 if (at := known.find(level)) is None else at for level in levels])


@dataclass(frozen=True)
class Encoding:
    """A number gives its powers up to `degree`; a category gives one column of 0 and 1 per level."""

    inputs: tuple[RawColumn, ...]
    degree: int = 1
    drop_first: bool = False
    sparse: bool = False
    numbered: Numbered | None = None
    """In place of `inputs`: the columns of a sparse matrix, which are used as they are."""

    @property
    def columns(self) -> Sequence[str]:
        return self.numbered or tuple(raw.name for raw in self.inputs)

    @property
    def width(self) -> int:
        return len(self.numbered) if self.numbered else sum(map(self._width, self.inputs))

    @cached_property
    def features(self) -> Sequence[str]:
        if self.numbered:
            return self.numbered
        names = []
        for raw in self.inputs:
            if raw.levels:
                names += [f"{raw.name}_{level or '(missing)'}" for level in raw.levels[self.drop_first :]]
            else:
                names += [raw.name, *(f"{raw.name}^{power}" for power in range(2, self.degree + 1))]
        return distinct(names)

    def to_json(self) -> dict[str, Any]:
        """A column with nothing to record is just its name."""
        return {
            "columns": [_to_json(raw) for raw in self.inputs],
            "degree": self.degree,
            "drop_first": self.drop_first,
            **({"sparse": True} if self.sparse else {}),
            **({"numbered": astuple(self.numbered)} if self.numbered else {}),
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        inputs, names = tuple(map(_from_json, record["columns"])), record.get("numbered")
        numbered = Numbered(names[0], names[1], names[2], tuple(names[3])) if names else None
        return cls(inputs, record["degree"], record["drop_first"], record.get("sparse", False), numbered)

    def validate_size(self, columns: Sequence[Numbers | Labels], rows: int) -> None:
        widest = max(self.inputs, key=self._width)
        if widest.levels:
            cause = f"{quoted(widest.name)} has {len(widest.levels):,} levels: add it to dataset.exclude."
        elif self.degree > 1:
            cause = f"dataset.degree={self.degree} multiplies the columns: lower it."
        else:
            cause = "Use fewer rows, or choose columns with dataset.features."
        if not self.sparse:
            validate_size(rows, self.width, cause)
            return
        nonzeros = sum(
            rows if isinstance(column, Labels) else self.degree * int(np.count_nonzero(column.values))
            for column in columns
        )
        validate_sparse_size(rows, self.width, nonzeros, cause)

    def encode_values(self, values: Mapping[str, str]) -> Matrix:
        """The 1 × n design row for typed values."""
        known = Index(() if self.numbered else self.columns)
        for name in values:
            if self.numbered and self.numbered.number(name) is None:
                raise InputError(f"Unknown column {quoted(name)}. The run has {self.numbered}.")
            if not self.numbered and known.find(name) is None:
                raise unknown("column", name, self.columns)
        texts = [str(value).strip() for value in values.values()]
        cells = tuple(text_cells([text]) for text in texts)
        row = self.encode_table(Table(tuple(values), cells, range(1, 2), decimal=decimal_mark(texts, ",")))
        for position in (row != row).nonzero()[1]:
            raise InputError(f"{quoted(self.features[position])} needs a number.")
        return row

    def encode_table(self, table: Table, na_values: tuple[str, ...] = ()) -> Matrix:
        """The design matrix for new rows. A missing number that has no `fill` stays NaN."""
        if self.numbered:
            return _numbered_matrix(self.numbered, table, na_values)
        table = self._with_inputs(table)
        if absent := [name for name in self.columns if table.index.find(name) is None]:
            found = f" It has {listed(table.names)}." if table.names else ""
            raise InputError(f"The input has no column {listed(absent)}.{found}")
        columns = [_new_column(raw, table, na_values) for raw in self.inputs]
        self.validate_size(columns, len(table))
        return self.build(columns, range(len(table)))

    def _with_inputs(self, table: Table) -> Table:
        """A dense table, with the columns that a LIBSVM file leaves out."""
        if table.sparse and table.sparse.is_libsvm:
            numbers = map(table.sparse.names.number, self.columns)
            return table.dense_part([number for number in numbers if number is not None])
        return table.dense()

    def build(self, columns: Sequence[Numbers | Labels], rows: Rows) -> Matrix:
        """The design matrix for `rows` of the raw columns. An unknown level gives zeros."""
        if self.sparse:
            return self._build_sparse(columns, rows)
        X = np.zeros((len(rows), len(self.features)))
        places = {
            raw: raw.places(column) - self.drop_first
            for raw, column in zip(self.inputs, columns, strict=True)
            if isinstance(column, Labels)
        }

        def fill_block(start: int) -> None:
            block, these, first = X[start : start + _BLOCK_ROWS], rows[start : start + _BLOCK_ROWS], 0
            for raw, column in zip(self.inputs, columns, strict=True):
                part = block[:, first : first + self._width(raw)]
                first += part.shape[1]
                if isinstance(column, Labels):
                    _one_hot(part, places[raw][column.take(these)])
                else:
                    _powers(part, column.take(these), raw)

        starts = range(0, len(rows), _BLOCK_ROWS)
        if len(starts) == 1:
            fill_block(0)
        else:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
                list(pool.map(fill_block, starts))
        return X

    def _build_sparse(self, columns: Sequence[Numbers | Labels], rows: Rows) -> Matrix:
        from scipy.sparse import csc_array, hstack

        parts = []
        for raw, column in zip(self.inputs, columns, strict=True):
            shape = len(rows), self._width(raw)
            if isinstance(column, Labels):
                places = (raw.places(column) - self.drop_first).astype(np.int32)[column.take(rows)]
                known = np.flatnonzero(places >= 0).astype(np.int32)
                parts.append(csc_array((np.ones(len(known)), (known, places[known])), shape))
            else:
                _powers(powers := np.empty(shape), column.take(rows), raw)
                parts.append(csc_array(powers))
        return hstack(parts, format="csc").tocsr()

    def _width(self, raw: RawColumn) -> int:
        return len(raw.levels) - self.drop_first if raw.levels else self.degree


def _one_hot(out: Floats, places: Integers) -> None:
    rows = np.flatnonzero(places >= 0)
    out[rows, places[rows]] = 1


def _powers(out: Floats, values: Floats, raw: RawColumn) -> None:
    if raw.fill is not None:
        values = np.where(np.isnan(values), raw.fill, values)
    out[:, 0] = values
    for power in range(1, out.shape[1]):
        try:
            with np.errstate(over="raise"):
                np.multiply(out[:, power - 1], values, out=out[:, power])
        except FloatingPointError:
            problem = f"{quoted(raw.name)} to the power {power + 1} is too large for a float"
            raise InputError(f"{problem}: lower dataset.degree.") from None


def _to_json(raw: RawColumn) -> str | dict[str, Any]:
    details = {"levels": list(raw.levels), "fill": raw.fill, "unit": raw.unit}
    details = {key: value for key, value in details.items() if value not in ([], None, "")}
    return {"name": raw.name, **details} if details else raw.name


def _from_json(record: str | Mapping[str, Any]) -> RawColumn:
    if isinstance(record, str):
        return RawColumn(record)
    return RawColumn(
        record["name"], tuple(record.get("levels", ())), record.get("fill"), record.get("unit", "")
    )


def _numbered_matrix(names: Numbered, table: Table, na_values: tuple[str, ...]) -> Matrix:
    """Columns with headings go by name, and one that is not there is all zeros."""
    from scipy.sparse import csr_array

    if table.sparse:
        return table.sparse.aligned(names)
    is_bare = not any(table.headings)
    if is_bare and table.matrix is not None and not na_values:
        return SparseColumns.of(csr_array(table.matrix), "The input", "").aligned(names)
    given = [name for name in table.names if is_bare or names.number(name) is not None]
    if not given:
        raise InputError(f"The input has none of the columns {names}. It has {listed(table.names)}.")
    X = csr_array(Encoding(tuple(map(RawColumn, given)), sparse=True).encode_table(table, na_values))
    if is_bare:
        return SparseColumns(X, Numbered("c", 1, len(given))).aligned(names)
    X, places = X.tocoo(), np.array([-1 if (at := names.find(name)) is None else at for name in given])
    known = places[X.col] >= 0
    return csr_array((X.data[known], (X.row[known], places[X.col[known]])), (len(table), len(names)))


def _new_column(raw: RawColumn, table: Table, na_values: tuple[str, ...]) -> Numbers | Labels:
    """The column of `table` that stands for `raw`, if it holds what the run was trained on."""
    position = table.position(raw.name, "input")
    column = table.column(position, na_values, categorical=bool(raw.levels))
    if raw.levels and isinstance(column, Labels):
        unseen = (raw.places(column) < 0)[column.codes]
        if unseen.any():
            row = int(unseen.argmax())
            level = column.levels[column.codes[row]]
            problem = f"the run never saw {quoted(level) if level else 'a missing value'}"
            raise table.error(row, position, f"{problem}. It knows {listed(filter(None, raw.levels))}.")
        return column
    if not isinstance(column, Numbers):
        raise table.not_numbers(position)
    given, trained = (re.sub(PLURAL, r"\1", unit) for unit in (column.unit, raw.unit))
    if given not in ("", trained) and (raw.unit or not re.fullmatch(CURRENCY, column.unit)):
        known = f"in {quoted(raw.unit)}" if raw.unit else "as a plain number"
        raise InputError(
            f"{quoted(raw.name)} is given in {quoted(column.unit)}, but the run knows it {known}."
        )
    return column
