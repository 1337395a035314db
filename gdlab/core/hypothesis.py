"""The lecture's hypothesis. X has a row for each example."""

from collections.abc import Callable

import numpy as np

from gdlab.core.types import Floats


def hypothesis(theta: Floats, X: Floats) -> Floats:
    """θᵀx for each row of X, which is hθ(x) for least squares.

    Given a row of θ for each run, it gives a row for each."""
    predictions: Floats = np.matvec(X, theta) if isinstance(X, np.ndarray) else theta @ X.T
    return predictions


def predict(theta: Floats, X: Floats) -> Floats:
    """The same for an X without the column x₀ = 1. A θ with one value more starts with the intercept."""
    first = theta.shape[-1] - X.shape[1]
    intercept: Floats = theta[..., :first].sum(axis=-1, keepdims=True)
    return intercept + hypothesis(theta[..., first:], X)


def _sigmoid(z: Floats) -> Floats:
    probabilities: Floats = np.exp(-np.logaddexp(0.0, -z))
    return probabilities


LINKS: dict[str, Callable[[Floats], Floats]] = {"identity": np.positive, "logit": _sigmoid, "log": np.exp}
"""hθ(x) from z = θᵀx, by what z is of it."""
