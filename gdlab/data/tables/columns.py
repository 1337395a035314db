"""What a column turns out to hold: numbers, labels or dates."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gdlab.core.types import Floats, Integers

if TYPE_CHECKING:
    import polars as pl

Cells: TypeAlias = "Floats | pl.Series"
"""A column as stored: floats, or a Polars series of floats or text."""

Rows: TypeAlias = range | Integers
"""Positions of rows, ascending."""

MISSING = ""
"""The level of a missing label."""


@dataclass(frozen=True, eq=False)
class Numbers:
    """`missing_rows` marks the missing values, if there are any. `form` says how text was read as numbers."""

    values: Cells
    missing_rows: NDArray[np.bool_] | None = None
    unit: str = ""
    form: str = ""

    def take(self, rows: Rows) -> Floats:
        """The values in `rows`, NaN where missing. Only that stretch of the column is converted."""
        if not len(rows):
            return np.empty(0)
        start, stop, values = int(rows[0]), int(rows[-1]) + 1, self.values
        span = (
            values[start:stop]
            if isinstance(values, np.ndarray)
            else values.slice(start, stop - start).to_numpy()
        )
        return span if len(span) == len(rows) else span[np.asarray(rows) - start]


@dataclass(frozen=True, eq=False)
class Labels:
    """Row i holds `levels[codes[i]]`. The levels are sorted, with `MISSING` last."""

    codes: Integers
    levels: tuple[str, ...]
    form: str = ""

    def take(self, rows: Rows) -> Integers:
        return self.codes[as_index(rows)]


@dataclass(frozen=True)
class Dates:
    """Dates or times, of which no feature is made."""


Column: TypeAlias = Numbers | Labels | Dates


def as_index(rows: Rows) -> slice | Integers:
    return slice(rows.start, rows.stop) if isinstance(rows, range) else rows


def all_finite(array: Floats) -> bool:
    """One quick pass over a contiguous array, with no temporary."""
    # The sum of squares also overflows on huge finite values; the extremes settle that rare case.
    return math.isfinite(np.vdot(array, array)) or (math.isfinite(array.min()) and math.isfinite(array.max()))


def number_text(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def as_labels(numbers: Numbers) -> Labels:
    values, codes = np.unique(np.asarray(numbers.values), return_inverse=True)
    return Labels(codes, tuple(MISSING if math.isnan(value) else number_text(value) for value in values))
