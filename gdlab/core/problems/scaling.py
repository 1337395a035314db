"""Feature normalising and its inverse."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gdlab.core.jit.compiling import compiled
from gdlab.core.types import Floats
from gdlab.errors import InputError

EPSILON = float(np.finfo(np.float64).eps)
_OUT_OF_RANGE = "The data is beyond 1e140 or below 1e-140, where squares overflow or vanish. Rescale it."


@dataclass(frozen=True)
class Scaling:
    """x ↦ (x − mean)/std. Without an intercept the mean is 0: columns are scaled, not centred."""

    mean: Floats
    std: Floats
    informative: Floats
    """0 for a constant column, which the intercept makes idle and which gets no weight; else 1."""
    intercept: bool

    @classmethod
    def fit(cls, X: Floats, intercept: bool, ddof: int = 0) -> Self:
        """With `ddof` = 1, std is the sample standard deviation, as Octave has it."""
        if not isinstance(X, np.ndarray):
            return cls._fit_sparse(X, intercept)
        mean, std = mean_and_std(X)
        std *= np.sqrt(len(X) / max(len(X) - ddof, 1))
        if intercept:
            return cls(mean, np.where(std > 0, std, 1.0), np.sign(std), intercept)
        size = np.where(std > 0, std, np.abs(mean))
        return cls(np.zeros_like(mean), np.where(size > 0, size, 1.0), np.sign(size), intercept)

    @classmethod
    def _fit_sparse(cls, X: Any, intercept: bool) -> Self:
        """By the largest |x|, and without centring, which would fill the zeros."""
        largest = np.zeros(X.shape[1])
        np.maximum.at(largest, X.indices, np.abs(X.data).view(float))  # An unpickled dtype would be slow.
        if largest.max(initial=0.0) > 1e140 or largest[largest > 0].min(initial=1.0) < 1e-140:
            raise InputError(_OUT_OF_RANGE)
        return cls(np.zeros(len(largest)), np.where(largest > 0, largest, 1.0), np.sign(largest), intercept)

    def identity(self) -> Self:
        """The scaling that leaves the data in its own units."""
        return type(self)(np.zeros_like(self.mean), np.ones_like(self.std), self.informative, self.intercept)

    def write_rows(self, X: Floats, y: Floats, rows: Floats, ones: bool) -> float:
        """Fill each row with the scaled x and then y, after a 1 if asked. Returns the greatest ‖x‖²."""
        return _write_rows(X, y, self.mean, self.informative / self.std, rows, int(ones))

    def restore(self, normalized: Floats) -> Floats:
        return normalized * self.std + self.mean

    def to_data_units(self, theta: Floats) -> Floats:
        """The θ (or rows of them) that makes the same predictions from raw features.

        Without centring, θ's first values are enough."""
        result = theta.copy()
        slopes = result[..., self.intercept :]
        slopes /= self.std[: slopes.shape[-1]]
        if self.intercept:
            result[..., 0] -= (slopes * self.mean[: slopes.shape[-1]]).sum(axis=-1)
        return result

    def from_data_units(self, theta: Floats) -> Floats:
        result = theta.copy()
        slopes = result[..., self.intercept :]
        if self.intercept:
            result[..., 0] += (slopes * self.mean).sum(axis=-1)
        slopes *= self.std
        return result


def mean_and_std(X: Floats) -> tuple[Floats, Floats]:
    """Of each column, with ddof = 0. A spread that is only rounding counts as none."""
    mean, std = np.zeros((2, X.shape[1]))
    if not _moments(X, mean, std):
        raise InputError(_OUT_OF_RANGE)
    return mean, std


@compiled
def _moments(X: Floats, mean: Floats, std: Floats) -> bool:
    # One pass suffices when the sums are taken around a near guess of the mean.
    m, n = X.shape
    guess, sample = np.zeros(n), min(m, 256)
    for i in range(sample):
        for j in range(n):
            guess[j] += X[i, j] - X[0, j]
    for j in range(n):
        guess[j] = X[0, j] + guess[j] / sample
    for i in range(m):
        for j in range(n):
            deviation = X[i, j] - guess[j]
            mean[j] += deviation
            std[j] += deviation * deviation
    representable = True
    for j in range(n):
        offset = mean[j] / m
        mean[j] = guess[j] + offset
        representable &= abs(mean[j]) < 1e140 and std[j] / m < 1e280
        representable &= not (0 < max(abs(mean[j]), abs(X[0, j])) < 1e-140 and std[j] / m < 1e-280)
        std[j] = np.sqrt(max(std[j] / m - offset * offset, 0.0))
        if std[j] <= 2 * EPSILON * abs(mean[j]):
            std[j] = 0.0
    return representable


@compiled
def _write_rows(X: Floats, y: Floats, mean: Floats, factor: Floats, rows: Floats, first: int) -> float:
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
