"""The examples that a linear model is fitted to."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gdlab.core.jit.lanes import StaysAligned, aligned_zeros, padded
from gdlab.core.problems.factor import Factor, factorize
from gdlab.core.problems.loss import Loss
from gdlab.core.problems.scaling import Scaling
from gdlab.core.types import Floats

Index = tuple[Any, Any, Floats]
"""Of sparse rows: where each starts among the non-zeros, the column of each non-zero, and y."""
_NO_INDEX = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0)
_SAMPLE_CELLS = 2**20


class Examples(StaysAligned):
    """The given arrays, which their owner may edit, are let go once `rows` can stand in for them."""

    is_sparse = False
    nonzeros = 0
    """Counted only for sparse rows."""

    def __init__(
        self,
        X: Floats,
        y: Floats,
        normalization: Scaling,
        normalize: bool = True,
        scaling: Scaling | None = None,
    ) -> None:
        self.normalization, self.normalize = normalization, normalize
        self.scaling = scaling or (normalization if normalize else normalization.identity())
        """What takes the given X to the one that θ is optimized on."""
        self._has_own_scaling = scaling is None
        self.count, self.size = len(y), normalization.intercept + X.shape[1]
        self.width = padded(self.size + 1)
        self.y_range = np.array([y.min(), y.max()])
        self._given: tuple[Floats, Floats] | None = (X, y)
        self._rows: Floats | None = None
        self._factor: Factor | None = None
        self._largest_norm = 0.0

    @property
    def rows(self) -> Floats:
        """[1, x₁ … xₙ, y, 0 …] for each example, scaled, and padded to whole cache lines."""
        if self._rows is None:
            rows = aligned_zeros(self.count, self.width)
            self._largest_norm = self.scaling.write_rows(*self.arrays, rows, self.scaling.intercept)
            self._rows = rows
            self._let_go()
        return self._rows

    @property
    def index(self) -> Index:
        return _NO_INDEX

    @property
    def X(self) -> Floats:
        return self.rows[:, : self.size]

    @property
    def y(self) -> Floats:
        return self.rows[:, self.size]

    def take(self, batch: Any) -> tuple[Floats, Floats]:
        return self.X[batch], self.y[batch]

    @property
    def targets(self) -> Floats:
        """y, without making the rows."""
        return self._given[1] if self._given else self.y

    @property
    def arrays(self) -> tuple[Floats, Floats]:
        """X and y as given. If those are gone, they are worked back from the rows."""
        return self._given or (self.scaling.restore(self.X[:, self.scaling.intercept :]), self.y.copy())

    @property
    def factor(self) -> Factor:
        if self._factor is None:
            scaled = self._given is None and self.scaling is self.normalization
            X, y = (self.X[:, self.scaling.intercept :], self.y.copy()) if scaled else self.arrays
            self._factor = factorize(X, y, self.normalization, scaled)
            self._let_go()
        return self._factor

    @property
    def is_factored(self) -> bool:
        return self._factor is not None

    @property
    def squared_norms(self) -> Floats:
        return np.einsum("ij,ij->i", self.X, self.X)  # type: ignore[no-any-return]

    @property
    def largest_norm(self) -> float:
        """The greatest ‖x‖², which is the curvature of the steepest single example's cost."""
        return self._largest_norm if len(self.rows) else 0.0

    def mean_loss(self, loss: Loss, thetas: Floats) -> Floats:
        return loss.mean(self.rows, thetas)

    @cached_property
    def sample(self) -> "Examples":
        """The first 8 MB of rows, which is enough to time an update."""
        few = max(1, _SAMPLE_CELLS // self.width)
        if few >= self.count:
            return self
        if self._given:
            return Examples(self._given[0][:few], self._given[1][:few], self.normalization, self.normalize)
        X = self.X[:few, self.scaling.intercept :]
        return Examples(np.array(X), np.array(self.y[:few]), self.normalization, normalize=False)

    def normalized(self) -> "Examples":
        examples = type(self)(*self.arrays, self.normalization)
        examples._factor = self.factor
        return examples

    def move_to_disk(self, path: Path) -> None:
        """Keep the rows in a file, which processes on this machine then share."""
        if not isinstance(self.rows, np.memmap):
            np.save(path, self.rows)
            self._rows = np.load(path, mmap_mode="c")

    def _let_go(self) -> None:
        if self._rows is not None and (self._factor is not None or self._has_own_scaling):
            self._given = None
            vars(self).pop("sample", None)  # It may hold a view of them.

    def __getstate__(self) -> dict[str, Any]:
        self.rows  # noqa: B018 - making them lets go of the given arrays
        return {name: value for name, value in vars(self).items() if name != "sample"}
