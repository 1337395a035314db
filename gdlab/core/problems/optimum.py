"""θ* and J* of a linear model whose loss is no quadratic."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from gdlab.core.problems.factor import WELL_CONDITIONED
from gdlab.core.problems.newton import ALIKE, ROUGHLY_ALIKE, Minimum, Newton
from gdlab.core.problems.quadratic import Quadratic
from gdlab.core.threads import one_blas_thread
from gdlab.core.types import Floats

if TYPE_CHECKING:
    from gdlab.core.problems.linear import LinearModel

_STRIDE, _FEWEST_ROWS = 16, 500
"""Of a sample."""


@dataclass(frozen=True)
class Separation:
    """θ can lower the cost for ever, so there is no θ*."""

    whole: bool
    """Whether all rows are told apart, and not just some."""
    features: tuple[str, ...]
    """Those that θ grows along, the most important first."""


@dataclass(frozen=True)
class Optimum:
    theta: Floats
    """With a separation, a θ whose cost is the infimum."""
    cost: float
    separation: Separation | None = None


def best_constant(model: "LinearModel") -> Floats:
    """The θ of the best model without features: only θ₀, or else 0."""
    theta, y = np.zeros(model.size), model.examples.y
    if model.intercept:
        mean, link = float(np.mean(y)), model.loss.link
        if model.loss.code.built_in and link != "identity" and 0 < mean < (1 if link == "logit" else np.inf):
            theta[0] = np.log(mean / (1 - mean) if link == "logit" else mean)  # It predicts y's mean.
            return theta
        theta[0] = mean if link == "identity" else 0.0
        newton = Newton(np.ones_like(y)[:, None], y, np.eye(1), np.zeros((1, 1)), model.loss)
        if model.loss.is_convex(y) and (found := newton.minimum(theta[:1], None)):
            theta[:1] = found.point
    return theta


def find_optimum(model: "LinearModel", start: Floats, near: Floats | None) -> Optimum | None:
    """None where no optimum can be certified: the loss is not convex, or not smooth.

    `near` is the optimum for another `l2`. It may save time, and changes no bit.
    """
    examples = model.examples
    if not model.loss.is_convex(examples.y):
        return None
    with one_blas_thread():
        basis, coordinates, condition_number = _basis(model)
        penalty = basis.T * model.penalty @ basis
        X, directions, is_tall = examples.X, basis, _can_be_sampled(model)
        if not (condition_number < WELL_CONDITIONED and 2 * basis.shape[1] > model.size):
            # XᵀX would lose digits, or be far larger than its rank.
            X, directions = X @ basis, np.eye(basis.shape[1])
        newton = Newton(X, examples.y, directions, penalty, model.loss, ROUGHLY_ALIKE if is_tall else ALIKE)
        point = coordinates @ (start if is_tall or near is None else near)
        if is_tall:  # A sample gives as good a start as `near`, and needs no polishing.
            points = np.array([point, newton.rough_minimum(point, _STRIDE)])
            before, after = model.checked_cost(points @ basis.T)
            point = points[int(after < before)]
        if (found := newton.minimum(point, model.scale)) is None:
            return None
        point = newton.polished(found.point, model.scale) if model.l2 and not is_tall else found.point
        return optimum_of(model, replace(found, point=point).in_theta(basis))


def optimum_of(model: "LinearModel", found: Minimum) -> Optimum | None:
    """From a minimum in θ's own coordinates."""
    theta = model.constrained(found.point)
    if not np.isfinite(cost := float(model.checked_cost(theta[None])[0])):
        return None
    if found.escape is None:
        return Optimum(theta, cost)
    growth = np.abs(model.to_normalized(found.escape)[model.intercept :])
    order = np.argsort(-growth, kind="stable")[: np.count_nonzero(growth > 0.01 * growth.max())]
    return Optimum(theta, cost, Separation(found.whole, tuple(model.names[j] for j in order.tolist())))


def _can_be_sampled(model: "LinearModel") -> bool:
    """A rare feature or an outlier makes a long row, and would mislead a sample that is not far larger."""
    examples, rows = model.examples, model.m // _STRIDE
    is_typical = examples.normalize and rows >= max(8 * examples.largest_norm, _FEWEST_ROWS)
    return is_typical and not model.loss.in_units_of_y  # Such a loss starts from least squares.


def _basis(model: "LinearModel") -> tuple[Floats, Floats, float]:
    """Directions along which least squares has a curvature of 1, their inverse, and its condition number.

    They span only what the data determines, so that θ* is the smallest where it is not unique.
    """
    examples = model.examples
    # Without a penalty, scaling changes nothing, and the normalised features keep more digits.
    via_normalized = not examples.normalize and not model.l2
    spectrum = (Quadratic(examples.factor, True, 0.0) if via_normalized else model.least_squares).spectrum
    roots = np.sqrt(spectrum.curvatures)[:, None]
    basis, inverse = spectrum.directions / roots, spectrum.directions * roots
    if not via_normalized:
        return basis.T, inverse, spectrum.condition_number
    to_normalized = examples.normalization.from_data_units(np.eye(model.size)).T
    return examples.normalization.to_data_units(basis).T, inverse @ to_normalized, np.inf
