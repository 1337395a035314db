"""A linear model on sparse rows. Nothing of size n × n or m × n is built, so there is no closed form."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gdlab.core.jit.lanes import LANES, aligned_zeros
from gdlab.core.jit.sparse_dots import sparse_products
from gdlab.core.problems.examples import Examples, Index
from gdlab.core.problems.generalized import GeneralizedModel
from gdlab.core.problems.iterative import NewtonCG, extreme_curvatures, hessian_diagonal
from gdlab.core.problems.loss import Loss
from gdlab.core.problems.optimum import Optimum, optimum_of
from gdlab.core.problems.problem import ALL_ROWS
from gdlab.core.step_size import Landscape
from gdlab.core.threads import one_blas_thread
from gdlab.core.types import Floats

_WHOLE_IN_HISTORY, _FIRST_IN_HISTORY = 1000, 32


class SparseExamples(Examples):
    """X is a CSR array, scaled, with its column of ones."""

    is_sparse = True

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        (given, y), scaling = self.arrays, self.scaling
        given: Any  # type: ignore[no-redef]
        values = given.data * (scaling.informative / scaling.std)[given.indices]
        starts, columns = given.indptr.astype(np.int64), given.indices.astype(np.int32, copy=False)
        if scaling.intercept:
            values, columns = np.insert(values, starts[:-1], 1.0), np.insert(columns + 1, starts[:-1], 0)
            starts += np.arange(len(starts))
        self._rows, self._index, self._given = values, (starts, columns, np.ascontiguousarray(y)), None
        self.nonzeros = max(len(values), 1)

    @property
    def index(self) -> Index:
        starts, columns, y = map(np.asarray, self._index)
        return starts, columns, y

    @cached_property
    def X(self) -> Any:
        starts, columns, _ = self.index
        starts = starts.astype(np.int32) if self.nonzeros < 2**31 else starts  # Or SciPy widens the columns.
        return sparse.csr_array((np.asarray(self.rows), columns, starts), (self.count, self.size))

    @property
    def y(self) -> Floats:
        return self.index[2]

    @property
    def arrays(self) -> tuple[Any, Floats]:
        return self._given or (
            sparse.csr_array(self.X[:, self.scaling.intercept :] * self.scaling.std),
            self.y,
        )

    def take(self, batch: Any) -> tuple[Any, Floats]:
        return (self.X, self.y) if batch is ALL_ROWS else super().take(batch)

    @cached_property
    def squared_norms(self) -> Floats:
        return np.asarray(self.X.power(2).sum(axis=1))

    @property
    def largest_norm(self) -> float:
        return float(self.squared_norms.max())

    def mean_loss(self, loss: Loss, thetas: Floats) -> Floats:
        """Each row's z is a dense row of one feature, which the compiled loss takes."""
        rows, means = aligned_zeros(self.count, LANES), np.empty(len(thetas))
        values, (starts, columns, rows[:, 1]) = np.asarray(self.rows), self.index
        for first in range(0, len(thetas), LANES):
            for k, z in enumerate(
                sparse_products(values, starts, columns, thetas[first : first + LANES]), first
            ):
                rows[:, 0] = z
                means[k] = loss.mean(rows, np.ones((1, 1)))[0]
        return means

    @property
    def sample(self) -> Examples:
        return self

    def normalized(self) -> Examples:
        return SparseExamples(*self.arrays, self.normalization)

    def move_to_disk(self, path: Path) -> None:
        if not isinstance(self.rows, np.memmap):
            super().move_to_disk(path)
            index = [path.with_suffix(f".{k}.npy") for k in range(3)]
            for file, array in zip(index, self._index, strict=True):
                np.save(file, array)
            self._index = tuple(np.load(file, mmap_mode="c") for file in index)
            vars(self).pop("X", None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "X"}


class SparseModel(GeneralizedModel):
    """For least squares too."""

    examples: SparseExamples

    @property
    def least_squares(self) -> None:  # type: ignore[override]
        return None

    @property
    def optimum(self) -> Floats | None:
        """Without a penalty, nothing tells whether θ* is unique."""
        return super().optimum if self.l2 else None

    @property
    def values_in_history(self) -> int:
        return self.size if self.size <= _WHOLE_IN_HISTORY else _FIRST_IN_HISTORY

    @property
    def nanoseconds_per_check(self) -> float:
        return 10.0 * self.m + self.examples.nonzeros + 3 * self.size

    @cached_property
    def _optimum(self) -> Optimum | None:
        if not self.loss.is_convex(self.examples.y):
            return None
        examples = self.examples
        largest = np.append(np.ones(int(self.intercept)), examples.normalization.std / examples.scaling.std)
        with one_blas_thread():
            newton = NewtonCG(examples.X, examples.y, self.penalty, self.loss, largest)
            found = newton.minimum(self._best_constant * newton.sizes, self.scale)
        return optimum_of(self, found.in_theta(sparse.diags_array(1 / newton.sizes))) if found else None

    def __getstate__(self) -> dict[str, Any]:
        """Checks of the held-out rows are made on the way, since a history may lack some of θ."""
        return super().__getstate__() | {"held_out": self.held_out}

    def _squares_landscape(self, l2: float, start: Floats, batch_size: int) -> Landscape:
        X, y, penalty = self.examples.X, self.examples.y, l2 * self.penalised_values
        curvature, axis_curvature = self._squares_curvatures(l2)
        cost = float(np.mean((X @ start - y) ** 2) + (penalty * start**2).sum()) / 2
        travel = (2 * max(cost, self._squares_scale) / curvature) ** 0.5
        landscape = Landscape(curvature, axis_curvature, travel, 0.0, batch_size, self.m)
        return (
            replace(landscape, row_curvature=self.examples.largest_norm + l2)
            if landscape.noisy
            else landscape
        )

    def _squares_curvatures(self, l2: float) -> tuple[float, float]:
        known: dict[float, tuple[float, float]] = vars(self).setdefault("_curvatures", {})
        if l2 not in known:
            with one_blas_thread():
                known[l2] = extreme_curvatures(self.examples.X, np.ones(self.m), l2 * self.penalised_values)
        return known[l2]

    def _extreme_curvatures(self, weights: Floats) -> tuple[float, float]:
        return extreme_curvatures(self.examples.X, weights, self.penalty)

    @property
    def _squares_scale(self) -> float:
        y = self.examples.y
        return float((self.intercept and np.var(y)) or np.mean(y**2)) / 2 or 1.0

    @property
    def _squares_diagonal(self) -> Floats:
        return hessian_diagonal(self.examples.X, np.ones(self.m), self.penalty)

    def _determined_norm(self, theta: Floats) -> float:
        return float(np.hypot.reduce(self.to_normalized(theta)[self.intercept :], initial=0.0))
