"""Named columns as their source stores them, each interpreted when it is first asked for."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gdlab.core.types import Floats
from gdlab.data.limits import fits_dense, validate_size
from gdlab.data.tables.columns import Cells, Column, Numbers, Rows, all_finite, as_labels
from gdlab.data.tables.names import Index, distinct, listed, quoted
from gdlab.data.tables.notation import BadCell, is_gap, is_number
from gdlab.data.tables.sparse import SparseColumns
from gdlab.errors import InputError

_MOST_BAD_CELLS = 5


@dataclass(frozen=True, eq=False)
class Table:
    headings: tuple[str, ...]
    """As written; empty for a column without one."""
    cells: tuple[Cells, ...]
    row_numbers: Rows
    """Where the user finds each row, counting from 1."""
    source: str = ""
    notes: tuple[str, ...] = ()
    decimal: str | None = "."
    """The decimal mark of a number such as 1,234 that reads both ways; None if nothing tells."""
    categories: frozenset[int] = frozenset()
    """The columns that the source itself declares categorical."""
    row_names: int = 0
    """How many leading columns the source itself declares to name the rows."""
    matrix: Floats | None = None
    """The leading columns, if they are one C-contiguous array that can serve as X."""
    sparse: SparseColumns | None = None
    """The leading columns of a sparse source. `headings` and `cells` then hold only its target, if any."""
    _read: dict[tuple[int, tuple[str, ...], bool], Column] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return distinct([heading or f"c{number}" for number, heading in enumerate(self.headings, 1)])

    @cached_property
    def index(self) -> Index:
        return Index(self.names)

    @property
    def width(self) -> int:
        return len(self.cells) + (len(self.sparse.names) if self.sparse else 0)

    @cached_property
    def fits_dense(self) -> bool:
        """Asked once, since the dense table itself then takes from the free memory."""
        return self.sparse is None or fits_dense(*self.sparse.matrix.shape)

    def dense(self, cause: str = "Use fewer rows or columns.") -> "Table":
        """The table with an array for each column. `cause` ends the message if that is too large."""
        if self.sparse and not self.fits_dense:
            validate_size(len(self), len(self.sparse.names), cause)
        return self._dense if self.sparse else self

    @cached_property
    def _dense(self) -> "Table":
        assert self.sparse
        return self._led_by(self.sparse.headings, self.sparse.matrix.toarray())

    def dense_part(self, numbers: Sequence[int]) -> "Table":
        """The same with only these of the sparse columns. One that is not there is all zeros."""
        assert self.sparse
        validate_size(len(self), len(numbers), "Use fewer rows or columns.")
        names = replace(self.sparse.names, first=0, last=max(numbers, default=0))
        matrix = self.sparse.select(names)[:, list(numbers)].toarray()
        return self._led_by(tuple(names[number] for number in numbers), matrix)

    def _led_by(self, headings: tuple[str, ...], matrix: Floats) -> "Table":
        cells, whole = (*matrix.T, *self.cells), matrix if matrix.size else None
        return replace(self, headings=headings + self.headings, cells=cells, matrix=whole, sparse=None)

    def position(self, name: str, key: str) -> int:
        """Where the column is that `key` names."""
        if (position := self.index.find(name)) is None:
            raise InputError(f"{key}: there is no column {quoted(name)}. There are {listed(self.names, 30)}.")
        return position

    def column(self, position: int, na_values: tuple[str, ...] = (), *, categorical: bool = False) -> Column:
        return self.columns([position], na_values, categorical=[position] * categorical)[position]

    def columns(
        self, positions: Collection[int], na_values: tuple[str, ...], categorical: Collection[int]
    ) -> dict[int, Column]:
        """One error names every column that has a bad cell."""
        keys = {at: (at, na_values, at in categorical or at in self.categories) for at in positions}
        bad: dict[int, BadCell] = {}
        for position, key in keys.items():
            try:
                self._read[key] = self._read.get(key) or self._interpret(*key)
            except BadCell as cell:
                bad[position] = cell
        if bad:
            places = [str(self.error(cell.row, at, str(cell))) for at, cell in bad.items()][:_MOST_BAD_CELLS]
            if others := [self.names[at] for at in bad][_MOST_BAD_CELLS:]:
                places.append(f"Other columns with such cells: {listed(others, 100)}.")
            raise InputError(" ".join([*places, *dict.fromkeys(cell.fix for cell in bad.values())]))
        return {position: self._read[key] for position, key in keys.items()}

    def error(self, row: int, position: int, problem: str) -> InputError:
        return InputError(f"Row {self.row_numbers[row]}, column {quoted(self.names[position])}: {problem}")

    def not_numbers(self, position: int) -> InputError:
        """The error for a column of text where numbers are needed, at its first word."""
        texts = [str(cell or "").strip() for cell in self.cells[position]]
        row = next((row for row, text in enumerate(texts) if not is_gap(text) and not is_number(text)), 0)
        return self.error(row, position, f"{quoted(texts[row])} is not a number.")

    def _interpret(self, position: int, na_values: tuple[str, ...], categorical: bool) -> Column:
        cells = self.cells[position]
        if isinstance(cells, np.ndarray):
            column: Column = Numbers(cells)
        else:
            from gdlab.data.tables.cells import interpret

            column = interpret(cells, na_values, self.decimal, categorical)
        if not isinstance(column, Numbers):
            return column
        if na_values or not self.is_finite(position, column.values):
            column = _with_gaps(column, na_values)
        return as_labels(column) if categorical else column

    def is_finite(self, position: int, values: Cells) -> bool:
        if isinstance(values, np.ndarray):
            return position < self._finite_columns or all_finite(values)
        return not values.has_nulls() and math.isfinite(values.sum())

    @cached_property
    def _finite_columns(self) -> int:
        return self.matrix.shape[1] if self.matrix is not None and all_finite(self.matrix) else 0


def _with_gaps(column: Numbers, na_values: tuple[str, ...]) -> Numbers:
    """The column with its missing values found, among them markers such as -999."""
    values = np.asarray(column.values)
    for text in na_values:
        with suppress(ValueError):
            if (marked := values == float(text)).any():
                values = np.where(marked, np.nan, values)
                column = replace(column, values=values)
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        fix = f"Correct it, or set dataset.na_values={values[row]}."
        raise BadCell(row, f"{values[row]} is not a finite number.", fix)
    missing_rows = np.isnan(values)
    return replace(column, missing_rows=missing_rows) if missing_rows.any() else column
