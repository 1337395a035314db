"""Losses. Each takes z = θᵀx and the target y, and returns one example's cost ℓ with ∂ℓ/∂z and ∂²ℓ/∂z².

Further parameters are its hyperparameters. Every public function here is a built-in loss, and as such
taken to be at least 0, and convex in z and in y.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gdlab.core.step_size import Function
from gdlab.core.types import Floats
from gdlab.require import Positive

Terms = tuple[Floats, Floats, Floats | float]


@dataclass(frozen=True)
class loss:
    """A decorator that makes a function of z and y a loss."""

    target: Literal["numbers", "classes", "counts"] = "numbers"
    """What y may be. Two classes reach the loss as 0 and 1, and counts are at least 0."""
    link: Literal["identity", "logit", "log"] = "identity"
    """What z is of the prediction hθ(x): the prediction itself, its log-odds or its logarithm."""

    def __new__(cls, target: Any = None, *_: Any, **__: Any) -> Any:
        """It can be used bare, as `@loss`."""
        return cls()(target) if callable(target) else super().__new__(cls)

    def __call__(self, function: Function) -> Function:
        vars(function)["loss"] = self
        return function


@loss()
def least_squares(z: Floats, y: Floats) -> Terms:
    """ℓ = (hθ(x) − y)²/2, with hθ(x) = z"""
    error = z - y
    return error**2 / 2, error, 1.0


@loss("classes", "logit")
def logistic(z: Floats, y: Floats) -> Terms:
    """ℓ = −y log hθ(x) − (1 − y) log(1 − hθ(x)), with hθ(x) = 1/(1 + e⁻ᶻ)"""
    h = 1 / (1 + np.exp(-z))
    return np.logaddexp(0.0, (1 - 2 * y) * z), h - y, h * (1 - h)  # This form of ℓ cannot overflow.


@loss("counts", "log")
def poisson(z: Floats, y: Floats) -> Terms:
    """ℓ = hθ(x) − y − y log(hθ(x)/y), with hθ(x) = eᶻ"""
    h, log_y = np.exp(z), np.log(np.maximum(y, 1e-300))
    return h - y - y * (z - log_y), h - y, h


@loss()
def huber(z: Floats, y: Floats, delta: Positive = 1.0) -> Terms:
    """ℓ = r²/2 for an error r = z − y within δ, and δ(|r| − δ/2) beyond"""
    error = z - y
    clipped = np.minimum(np.maximum(error, -delta), delta)
    return clipped * (error - clipped / 2), clipped, np.where(np.abs(error) <= delta, 1.0, 0.0)
