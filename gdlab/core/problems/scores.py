"""What people judge a fit by: R² and RMSE, accuracy and AUC, or the deviance."""

import numpy as np

from gdlab.core import losses
from gdlab.core.hypothesis import LINKS, hypothesis
from gdlab.core.problems.examples import Examples
from gdlab.core.problems.problem import Problem
from gdlab.core.types import Floats


def scores(problem: Problem, theta: Floats) -> dict[str, float]:
    """On the training rows, and with `val_` in front on the held-out ones. What is undefined is left out."""
    found: dict[str, float] = {}
    for prefix, examples in (("", problem.examples), ("val_", problem.held_out)):
        if examples:
            with np.errstate(all="ignore"):
                own = _scores(problem, examples, theta)
            found |= {prefix + name: float(value) for name, value in own.items() if np.isfinite(value)}
    return found


def _scores(problem: Problem, examples: Examples, theta: Floats) -> dict[str, float]:
    assert problem.loss
    target, link = problem.loss.target, problem.loss.link
    if problem.loss.in_units_of_y and problem.least_squares:  # In closed form, without reading the rows
        errors = 2 * problem.least_squares.cost_on(examples.factor, theta[None])[0]
        return _squared(errors, examples.factor.y_std**2)
    z, y = hypothesis(theta, examples.X), examples.y
    if target == "classes":
        return {"accuracy": np.mean((z > 0) == y), "auc": _auc(z, y)}
    predictions = LINKS[link](z)
    if target == "counts":
        halves = losses.poisson(z if link == "log" else np.log(predictions), y)[0]
        return {"deviance": max(2 * halves.sum(), 0.0)}
    return _squared(float(np.mean((predictions - y) ** 2)), float(np.var(y)))


def _squared(errors: float, variance: float) -> dict[str, float]:
    return {"r2": 1 - np.divide(errors, variance), "rmse": np.sqrt(errors)}


def _auc(z: Floats, y: Floats) -> float:
    """The chance that a row of class 1 has a higher z than one of class 0. A tie counts half."""
    negatives, positives = np.sort(z[y == 0]), np.sort(z[y == 1])
    below = sum(negatives.searchsorted(positives, side).sum() for side in ("left", "right"))
    return float(np.divide(below, 2.0 * len(negatives) * len(positives)))
