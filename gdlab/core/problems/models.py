"""The kind of linear model that suits the examples and the loss."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gdlab.core.hypothesis import hypothesis
from gdlab.core.problems.examples import Examples
from gdlab.core.problems.generalized import GeneralizedModel
from gdlab.core.problems.linear import LeastSquares, LinearModel
from gdlab.core.problems.loss import AUTO, Loss

_HUBER_EFFICIENCY = 1.345
"""δ in standard deviations, at which Huber's fit is 95% as efficient as least squares on normal errors."""
_NORMAL_MEDIAN = 0.6744897501960817
"""Of |r|, in standard deviations."""


def linear_model(
    examples: Examples, names: Sequence[str], loss: Loss, held_out: Examples | None
) -> LinearModel:
    """Without a penalty."""
    for_squares, for_others = _kinds(examples)
    squares = for_squares(examples, names, held_out=held_out)
    if loss.is_least_squares:
        return squares
    if loss.parameters.get("delta") == AUTO:
        loss = replace(loss, parameters={"delta": _HUBER_EFFICIENCY * _robust_scale(squares)})
    loss.validate(np.concatenate([each.targets for each in (examples, held_out) if each]))
    return for_others(examples, names, loss, held_out=held_out)


def examples_kind(X: object) -> type[Examples]:
    if isinstance(X, np.ndarray):
        return Examples
    from gdlab.core.problems.sparse import SparseExamples  # SciPy's solvers are slow to import.

    return SparseExamples


def working_bytes(X: Any, loss: Loss) -> int:
    """What finding the optimum takes beside X. The factors are measured, on well-conditioned data."""
    m, n = X.shape
    if not isinstance(X, np.ndarray):
        return int(8 * (3 * X.nnz + 30 * n))
    return int(8 * n * (4 * min(m, n) if loss.is_least_squares else m + 10 * min(m, n)))


def _kinds(examples: Examples) -> tuple[type[LinearModel], type[LinearModel]]:
    """For least squares, and for any other loss."""
    if examples.is_sparse:
        from gdlab.core.problems.sparse import SparseModel

        return SparseModel, SparseModel
    return (LeastSquares, GeneralizedModel)


def _robust_scale(model: LinearModel) -> float:
    """Of the residuals, to six digits. Where they are only rounding, or unknown, the spread of y."""
    scale, spread = 0.0, (2 * model.scale) ** 0.5
    if model.minimiser is not None:
        residuals = hypothesis(model.minimiser, model.examples.X) - model.examples.y
        scale = float(np.median(np.abs(residuals))) / _NORMAL_MEDIAN
    return float(f"{scale if scale > 1e-8 * spread else spread:.6g}")
