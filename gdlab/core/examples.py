"""The training examples in the form that the kernel reads.

A row is [1, x₁ … xₙ, y, 0 …], padded to whole cache lines. θ is laid out to match, with −1 opposite
y, so that one dot product gives the error hθ(x) − y.
"""

from pathlib import Path
from typing import Any

import numpy as np

from gdlab.core.compiling import compiled
from gdlab.core.lanes import StaysAligned, aligned_zeros, padded
from gdlab.core.scaling import Scaling
from gdlab.core.types import Floats

_SAMPLE_CELLS = 2**20


class Examples(StaysAligned):
    """Packed on first use, which batch descent never makes; the raw arrays are then let go."""

    def __init__(self, X: Floats, y: Floats, scaling: Scaling) -> None:
        self._raw: tuple[Floats, Floats] | None = (X, y)
        self._scaling = scaling
        self._rows = np.empty((0, 0))
        self._largest_norm = 0.0
        self._sample: Examples | None = None
        self.count = len(y)
        self.width = padded(scaling.intercept + X.shape[1] + 1)

    @property
    def rows(self) -> Floats:
        self._pack()
        return self._rows

    @property
    def largest_norm(self) -> float:
        """The greatest ‖x‖², which is the curvature of the steepest single example's cost."""
        self._pack()
        return self._largest_norm

    @property
    def sample(self) -> "Examples":
        """The first 8 MB of rows, which is enough to time an update."""
        few = max(1, _SAMPLE_CELLS // self.width)
        if self._sample is None and few < self.count:
            if self._raw is None:
                first, n = int(self._scaling.intercept), len(self._scaling.std)
                X, y = self._rows[:few, first : first + n], self._rows[:few, first + n]
                self._sample = Examples(np.array(X), np.array(y), self._scaling.identity())
            else:
                self._sample = Examples(self._raw[0][:few], self._raw[1][:few], self._scaling)
            self._sample._pack()
        return self._sample or self

    def move_to_disk(self, path: Path) -> None:
        """Keep the rows in a file, which processes on this machine then share."""
        if not isinstance(self.rows, np.memmap):
            np.save(path, self.rows)
            self._rows = np.load(path, mmap_mode="c")

    def __getstate__(self) -> dict[str, Any]:
        self._pack()
        return self.__dict__ | {"_sample": None}

    def _pack(self) -> None:
        if self._raw is not None:
            self._rows = aligned_zeros(self.count, self.width)
            self._largest_norm = pack(*self._raw, self._scaling, self._rows, self._scaling.intercept)
            self._raw = None


def pack(X: Floats, y: Floats, scaling: Scaling, rows: Floats, intercept: bool) -> float:
    """Fill `rows` with the scaled examples; return the greatest ‖x‖²."""
    return _pack(X, y, scaling.mean, scaling.informative / scaling.std, rows, int(intercept))


@compiled
def _pack(X: Floats, y: Floats, mean: Floats, factor: Floats, rows: Floats, first: int) -> float:
    m, n = X.shape
    largest = 0.0
    for i in range(m):
        rows[i, 0] = 1.0
        norm = float(first)
        for j in range(n):
            value = (X[i, j] - mean[j]) * factor[j]
            rows[i, np.uint64(first + j)] = value
            norm += value * value
        rows[i, first + n] = y[i]
        largest = max(largest, norm)
    return largest
