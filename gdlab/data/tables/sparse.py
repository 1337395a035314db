"""Columns that are held as one SciPy matrix, with no Python object for each."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from gdlab.core.types import Floats
from gdlab.data.limits import validate_sparse_size
from gdlab.data.tables.names import counted, fold
from gdlab.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix: TypeAlias = "Floats | csr_array"


@dataclass(frozen=True)
class Numbered(Sequence[str]):
    """Names such as c1, c2, …, each made when it is asked for."""

    prefix: str
    first: int
    last: int
    without: tuple[int, ...] = ()
    """The numbers between those two that are left out, ascending."""

    def __len__(self) -> int:
        return self.last + 1 - self.first - len(self.without)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self[position] for position in range(len(self))[index])
        number = self.first + range(len(self))[index]
        for gap in self.without:
            number += gap <= number
        return f"{self.prefix}{number}"

    def __iter__(self) -> Iterator[str]:
        gaps = set(self.without)
        return (f"{self.prefix}{number}" for number in range(self.first, self.last + 1) if number not in gaps)

    def __str__(self) -> str:
        return f"{self.prefix}{self.first} to {self.prefix}{self.last}"

    def number(self, name: str) -> int | None:
        """The number in a name of this form, even one that is not among these."""
        found = re.fullmatch(rf"{re.escape(self.prefix)}(0|[1-9][0-9]{{0,17}})", fold(name))
        return int(found[1]) if found else None

    def find(self, name: str) -> int | None:
        number = self.number(name)
        if number is None or not self.first <= number <= self.last or number in self.without:
            return None
        return number - self.first - bisect_left(self.without, number)


@dataclass(frozen=True, eq=False)
class SparseColumns:
    matrix: "csr_array"
    """Of float64, with sorted indices and no duplicates."""
    names: Numbered
    is_libsvm: bool = False
    """Such a file has no width of its own: a column that it does not mention is all zeros."""

    @classmethod
    def of(cls, data: Any, what: str, prefix: str) -> Self:
        """From any SciPy matrix, which is never changed, and copied only if it has another form."""
        from scipy.sparse import csr_array

        data = data.reshape(-1, 1) if data.ndim == 1 else data
        if data.ndim != 2 or data.dtype.kind == "c":
            raise InputError(f"{what} must be a table of real numbers, not {data.ndim}-D {data.dtype}.")
        validate_sparse_size(data.shape[0], data.shape[1], data.nnz, f"{what} is too large.")
        matrix = csr_array(data).astype(np.float64, copy=False)
        if not (matrix.has_canonical_format and matrix.data.flags.c_contiguous):
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return cls(matrix, Numbered(prefix or "c", 1, matrix.shape[1]))

    @property
    def headings(self) -> tuple[str, ...]:
        """As a dense table has them, in which c1, c2, … stand for none."""
        return ("",) * len(self.names) if self.names.prefix == "c" and not self.is_libsvm else (*self.names,)

    def aligned(self, names: Numbered) -> "csr_array":
        """These rows for a run on `names`: by number from a LIBSVM file, and otherwise by position."""
        if np.isinf(self.matrix.data).any():
            raise InputError("The input holds inf, which is not a finite number.")
        if self.is_libsvm:
            if names.prefix != self.names.prefix:  # The file may count from 0 or from 1.
                raise InputError(f"A LIBSVM file has the columns c1, c2, …, but the run has {names}.")
            return self.select(names)
        if len(self.names) == len(whole := replace(names, without=())):
            return replace(self, names=whole).select(names)
        if len(self.names) != len(names):
            raise InputError(f"The input has {counted(len(self.names), 'column')}, but the run has {names}.")
        return self.matrix

    def select(self, names: Numbered) -> "csr_array":
        """The columns with the numbers of `names`. One that is not here is all zeros."""
        from scipy.sparse import csr_array

        X = self.matrix
        if names == self.names:
            return X
        numbers = X.indices + self.names.first
        kept = (numbers >= names.first) & (numbers <= names.last) & ~np.isin(numbers, names.without)
        indices = numbers[kept] - names.first - np.searchsorted(names.without, numbers[kept])
        starts = np.concatenate([[0], np.cumsum(kept)])[X.indptr]
        parts = X.data[kept], indices.astype(X.indices.dtype), starts.astype(X.indptr.dtype)
        return csr_array(parts, shape=(X.shape[0], len(names)))
