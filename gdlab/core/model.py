"""The lecture's definitions, stated plainly. `X` holds a row per example, with x₀ = 1 in front."""

import numpy as np

from gdlab.core.types import Floats


def with_intercept(X: Floats) -> Floats:
    return np.column_stack([np.ones(len(X)), X])


def hypothesis(theta: Floats, X: Floats) -> Floats:
    """hθ(x) = θᵀx"""
    return X @ theta


def cost(theta: Floats, X: Floats, y: Floats, l2: float = 0.0) -> float:
    """J(θ) = (1/2m) Σ (hθ(x) − y)² + (l2/2) ‖θ₁…θₙ‖²"""
    errors = hypothesis(theta, X) - np.reshape(y, len(X))
    return float(errors @ errors / len(X) + l2 * theta[1:] @ theta[1:]) / 2


def gradient(theta: Floats, X: Floats, y: Floats, l2: float = 0.0) -> Floats:
    """∂J/∂θⱼ = (1/m) Σ (hθ(x) − y) xⱼ + l2 θⱼ, with no penalty on θ₀"""
    errors = hypothesis(theta, X) - np.reshape(y, len(X))
    penalty: Floats = l2 * np.concatenate([[0.0], theta[1:]])
    return np.asarray(X.T @ errors / len(X) + penalty)
