"""The data as the solver gets it."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdlab.core.types import Floats
from gdlab.data.design.encoding import Encoding
from gdlab.data.limits import MOST_COLUMNS
from gdlab.data.tables.rounding import rounded_digest
from gdlab.data.tables.sparse import Matrix, Numbered
from gdlab.digests import value_digest

Classes = tuple[str | float, str | float]
"""What y = 0 and y = 1 stand for."""
_MOST_CELLS_AS_DENSE = 2**26
"""Up to here a sparse matrix has the digest of its dense form, so that the two can share a leaderboard."""
_BLOCK_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class Dataset:
    """X is finite float64 in the data's own units: not normalised, and without a column of ones.

    It is C-contiguous, or a `csr_array` with sorted indices and no duplicates.
    """

    X: Matrix
    y: Floats
    X_val: "Matrix | None"
    y_val: Floats | None
    features: Sequence[str]
    target: str
    encoding: Encoding
    notes: tuple[str, ...]
    source: str
    classes: Classes | None = None
    partition: str | None = None
    """With folds: a digest of the targets in the table's order, which is the same whichever is held out."""

    @cached_property
    def digest(self) -> str:
        """A digest of the numbers and the feature names, whatever file or form they came in."""
        arrays = self._arrays
        state = hashlib.sha256(json.dumps([self._names, [array.shape for array in arrays]]).encode())
        for array in arrays:
            for part in _parts(array):
                state.update(part.data)
        return state.hexdigest()[:32]

    @cached_property
    def rounded_digest(self) -> str:
        """The same, but blind to the last digits, which another processor would compute otherwise."""
        return value_digest([self._names, *map(rounded_digest, self._arrays)])

    @property
    def _names(self) -> str | list[str]:
        is_long = isinstance(self.features, Numbered) and len(self.features) > MOST_COLUMNS
        return repr(self.features) if is_long else list(self.features)

    @property
    def _arrays(self) -> list[Matrix]:
        return [array for array in (self.X, self.y, self.X_val, self.y_val) if array is not None]


def _parts(array: Matrix) -> Iterator[NDArray[Any]]:
    if isinstance(array, np.ndarray):
        yield array
    elif array.shape[1] <= MOST_COLUMNS and array.shape[0] * array.shape[1] <= _MOST_CELLS_AS_DENSE:
        rows = _BLOCK_CELLS // array.shape[1]
        yield from (array[start : start + rows].toarray() for start in range(0, array.shape[0], rows))
    else:
        yield from (array.indptr.astype(np.int64), array.indices.astype(np.int32), array.data)
