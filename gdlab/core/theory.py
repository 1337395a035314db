"""What theory predicts for plain descent on least squares.

Along each eigenvector of the Hessian, a full-batch update multiplies the error by 1 − αλ.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gdlab.core.least_squares import LeastSquares
from gdlab.core.types import Floats

FOREVER = 2**60


@dataclass(frozen=True, eq=False)
class Modes:
    """The starting gap, split over the eigenvectors."""

    curvatures: Floats
    gaps: Floats
    max_stable_alpha: float

    def gap_after(self, alpha: float, updates: Floats | float) -> Floats:
        """Exact for batch descent; for smaller batches, the gap without their noise."""
        steps = alpha * self.curvatures
        with np.errstate(all="ignore"):
            # log|1 − αλ|, keeping its digits when αλ is tiny, and finite so that 0 updates give 0.
            rates = np.log1p(np.maximum(np.where(steps < 1, -steps, steps - 2), -1 + 1e-16))
            return np.asarray((self.gaps * np.exp(2 * np.multiply.outer(updates, rates))).sum(axis=-1))

    @lru_cache(maxsize=1024)  # noqa: B019 - a sweep asks again for each seed; the modes are small.
    def updates_needed(self, alpha: float, tol: float) -> int | None:
        """The first update at which the gap is within `tol`, or None if there is none."""
        if alpha >= self.max_stable_alpha:
            return None
        candidates = np.array([0, *2 ** np.arange(61)])
        while True:
            within = self.gap_after(alpha, candidates.astype(np.float64)) <= tol
            if not within.any():
                return None
            first = int(within.argmax())
            if first == 0 or candidates[first] - candidates[first - 1] <= max(1, candidates[first] // 10**12):
                return int(candidates[first])
            candidates = np.linspace(candidates[first - 1], candidates[first], 64).astype(np.int64)

    def best_alpha(self, tol: float) -> float:
        """The α, to three digits, with which batch descent reaches `tol` soonest."""
        shares = [*np.arange(0.5, 0.95, 0.025), 0.95, 0.97, 0.99]
        candidates = [rounded_down(share * self.max_stable_alpha, 3) for share in shares]
        return min(candidates, key=lambda alpha: self.updates_needed(alpha, tol) or FOREVER)


def modes(problem: LeastSquares, start: Floats) -> Modes:
    return _modes(problem, start.tobytes())


@lru_cache(maxsize=4)
def _modes(problem: LeastSquares, start: bytes) -> Modes:
    spectrum, error = problem.spectrum, np.frombuffer(start) - problem.optimum
    squares = np.square((spectrum.directions * error).sum(axis=1))
    curvatures = spectrum.curvatures
    if problem.l2 and len(curvatures) < problem.size:
        curvatures = np.append(curvatures, problem.l2)
        squares = np.append(squares, max(np.square(error).sum() - squares.sum(), 0.0))
    return Modes(curvatures, curvatures * squares / (2 * problem.scale), 2 / spectrum.largest)


def noise_floor(problem: LeastSquares, alpha: float, batch_size: int, at_epoch_ends: bool) -> float:
    """Roughly the gap at which reshuffled descent with a constant α hovers.

    Over a whole epoch the rows' errors cancel, along directions in which θ moves little meanwhile.
    """
    curvatures = problem.spectrum.curvatures
    travel = alpha * curvatures * problem.m / batch_size
    uncancelled = np.minimum(1, travel**2 / 6 if at_epoch_ends else travel / 2)
    return float(
        (curvatures * uncancelled).sum() * alpha / (2 * batch_size) * problem.optimum_cost / problem.scale
    )


def rounded_down(value: float, digits: int = 2) -> float:
    unit = 10.0 ** (math.floor(math.log10(value)) + 1 - digits)
    return float(f"{math.floor(value / unit + 1e-9) * unit:.{digits}g}")


def rounded_up(value: float, digits: int = 2) -> float:
    unit = 10.0 ** (math.floor(math.log10(value)) + 1 - digits)
    return float(f"{math.ceil(value / unit - 1e-9) * unit:.{digits}g}")


def collinear_features(problem: LeastSquares) -> list[str]:
    """The features, other than constant ones, that are exact combinations of others."""
    determined = np.square(problem.factor.directions).sum(axis=0)
    involved = (determined < 1 - 1e-9) & (problem.scaling.informative > 0)
    return [name for name, flag in zip(problem.names, involved, strict=True) if flag]


def remarks(problem: LeastSquares) -> list[str]:
    """What a user should know about the data before trusting θ."""
    notes, informative = [], problem.scaling.informative
    if constant := [name for name, varies in zip(problem.names, informative, strict=True) if not varies]:
        notes.append(f"Constant, and so given no weight: {_listed(constant)}.")
    if not problem.l2 and (collinear := collinear_features(problem)):
        cause = "There are too few rows" if problem.rank == problem.m else f"Collinear: {_listed(collinear)}"
        notes.append(
            f"{cause}. The rank is {problem.rank} of {problem.size}, so θ is not unique; θ* is the smallest."
        )
    if (
        problem.m >= 10 * problem.size
        and problem.factor.y_std
        and problem.factor.leftover < 1e-18 * problem.scale
    ):
        slopes = np.abs(problem.to_normalized(problem.optimum)[problem.intercept :])
        used = [
            name for name, slope in zip(problem.names, slopes, strict=True) if slope > 1e-6 * slopes.max()
        ]
        notes.append(
            f"The fit is exact on {problem.m:,} rows, so a feature may leak the target: {_listed(used)}."
        )
    return notes


def _listed(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
