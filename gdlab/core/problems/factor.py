"""Factor the data once, so that least squares on m rows can work on at most n + 1 summary rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import iadd

import numpy as np

from gdlab.core.jit.lanes import aligned_zeros, padded
from gdlab.core.problems.scaling import EPSILON, Scaling, mean_and_std
from gdlab.core.threads import by_blocks, one_blas_thread
from gdlab.core.types import Floats

WELL_CONDITIONED = 1e5
"""Up to this condition number the normal equations keep 11 digits, and they are far quicker than QR."""

Decomposition = tuple[Floats, Floats, Floats, float]


@dataclass(frozen=True)
class Factor:
    """A singular value decomposition of the normalised features. For any slopes w on them,

    mean((Xw − y)²) = ‖singular · (directions @ w) − target‖² + leftover, with y centred like X.
    """

    m: int
    scaling: Scaling
    y_mean: float
    y_std: float
    singular: Floats
    directions: Floats
    target: Floats
    leftover: float

    def rows(self, scaling: Scaling) -> Floats:
        """A few examples whose sum of squared errors, plus `leftover`, is the data's mean squared error."""
        first, (rank, n) = int(scaling.intercept), self.directions.shape
        factor = scaling.informative / scaling.std
        rows = aligned_zeros(first + rank or 1, padded(first + n + 1))
        rows[first : first + rank, first : first + n] = (
            self.singular[:, None] * self.directions * (self.scaling.std * factor)
        )
        rows[first : first + rank, first + n] = self.target
        if first:
            rows[0, 0], rows[0, 1 + n] = 1.0, self.y_mean
            rows[0, 1 : 1 + n] = (self.scaling.mean - scaling.mean) * factor
        return rows


def factorize(X: Floats, y: Floats, scaling: Scaling, scaled: bool = False) -> Factor:
    """`scaling` is the one that normalises X, or that has done so."""
    (m, n), intercept = X.shape, scaling.intercept
    (y_mean,), (y_std,) = mean_and_std(y.reshape(m, 1))
    block = partial(_block, X, y, scaling.identity() if scaled else scaling, y_mean if intercept else 0.0)
    size = max(1024, 4 * n)  # It fits the cache, where n allows.
    with one_blas_thread():
        if m > n:
            grams = by_blocks(lambda rows: (own := block(rows)).T @ own, X.shape, size)
            found = _tall_by_normal_equations(reduce(iadd, grams) / m) or _by_svd(
                _triangle((block(slice(i, i + size)) for i in range(0, m, size)), m), scaling, m
            )
        else:
            rows = block(slice(None)) / np.sqrt(m)
            if intercept:  # Centred rows sum to zero; a reflection takes out the redundant one.
                rows = rows[1:] - rows[0] / (np.sqrt(m) + 1)
            found = _wide_by_normal_equations(rows) or _by_svd(rows, scaling, m)
    singular, directions, target, leftover = found
    return Factor(
        m, scaling, float(y_mean), float(y_std), singular, directions * scaling.informative, target, leftover
    )


def _block(X: Floats, y: Floats, scaling: Scaling, y_shift: float, rows: slice) -> Floats:
    """[x, y], normalised"""
    block = np.empty((len(y[rows]), X.shape[1] + 1))
    scaling.write_rows(X[rows], y[rows] - y_shift, block, ones=False)
    return block


def _tall_by_normal_equations(gram: Floats) -> Decomposition | None:
    values, vectors = np.linalg.eigh(gram[:-1, :-1])
    if not len(values) or values[0] * WELL_CONDITIONED <= values[-1]:
        return None
    singular = np.sqrt(values)
    target = gram[-1, :-1] @ vectors / singular
    leftover = float(gram[-1, -1] - target @ target)
    if leftover * WELL_CONDITIONED <= values[-1] * (target @ (target / values)):
        return None  # The fit is so close that this subtraction has lost J*'s digits.
    return singular, vectors.T, target, leftover


def _wide_by_normal_equations(rows: Floats) -> Decomposition | None:
    features, y = rows[:, :-1], rows[:, -1]
    values, vectors = np.linalg.eigh(features @ features.T)
    if not len(values) or values[0] * WELL_CONDITIONED <= values[-1]:
        return None
    singular = np.sqrt(values)
    return singular, (vectors / singular).T @ features, y @ vectors, 0.0


def _triangle(blocks: Iterator[Floats], m: int) -> Floats:
    triangle = np.linalg.qr(next(blocks), mode="r")
    for block in blocks:
        triangle = np.linalg.qr(np.vstack([triangle, block]), mode="r")
    return np.asarray(triangle / np.sqrt(m), dtype=np.float64)


def _by_svd(rows: Floats, scaling: Scaling, m: int) -> Decomposition:
    features, y = rows[:, :-1], rows[:, -1]
    left, singular, directions = np.linalg.svd(features, full_matrices=False)
    # A column far from zero was rounded coarsely before centring, which must not pass for a new direction.
    coarseness = np.max(scaling.informative * np.abs(scaling.mean) / scaling.std, initial=0.0)
    rounding = EPSILON * (8 * max(np.sqrt(m), features.shape[1]) * singular.max(initial=0.0) + 2 * coarseness)
    kept = singular > rounding
    target = y @ left[:, kept]
    missed = y - left[:, kept] @ target
    return singular[kept], directions[kept], target, float(missed @ missed)
