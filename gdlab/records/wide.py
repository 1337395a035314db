"""A wide run is one on sparse data whose θ is too long for a history, a table or `result.json`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gdlab.core.types import Floats, Integers
from gdlab.records.record import MOST_THETAS

if TYPE_CHECKING:
    from gdlab.core.problems.problem import Problem


def is_wide(problem: "Problem") -> bool:
    return problem.values_in_history < problem.size


def starts_from_run(config: Mapping[str, Any]) -> bool:
    """Such a wide run keeps its start in `theta.npz`. Any other has the numbers in its config."""
    return isinstance(init := config.get("init"), str) and init.startswith("run:")


def largest_positions(values: Floats, intercept: bool, count: int = MOST_THETAS) -> Integers:
    """The intercept's, and then by falling size. Of equal values, the earlier comes first."""
    sizes = np.nan_to_num(np.abs(values), nan=np.finfo(np.float64).max)
    sizes[: int(intercept)] = np.inf
    least = np.partition(sizes, -count)[-count]
    chosen = np.concatenate([np.flatnonzero(sizes > least), np.flatnonzero(sizes == least)[:count]])
    return chosen[np.argsort(-sizes[chosen], kind="stable")[:count]]


def parameter_names(features: Sequence[str], size: int, positions: Iterable[int] | None = None) -> list[str]:
    """Of θ's values at these positions, or of all. A θ with one value more starts with the intercept."""
    first = size - len(features)
    if positions is None:
        return ["(intercept)"] * first + list(features)
    return ["(intercept)" if j < first else features[j - first] for j in positions]


def largest(problem: "Problem", by: Floats, columns: Mapping[str, Floats | None]) -> dict[str, Any]:
    """The names of the values that are largest in `by`, and each column at those values."""
    positions = largest_positions(by, problem.intercept)
    return {
        "features": parameter_names(problem.names, problem.size, positions.tolist()),
        **{name: None if values is None else values[positions].tolist() for name, values in columns.items()},
    }
