"""Start where an earlier run ended."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from gdlab.core.problems.problem import Problem
from gdlab.core.types import Floats
from gdlab.data.tables.names import listed
from gdlab.errors import InputError


class Earlier(Protocol):
    """A result, or a tracked run's record."""

    @property
    def outcome(self) -> str: ...
    @property
    def features(self) -> Sequence[str]: ...
    @property
    def theta(self) -> Floats | list[float] | None: ...


def init_from(earlier: Earlier, problem: Problem) -> list[float]:
    """The `init` that predicts as the earlier θ does, however the problem normalises its features.

    Features go by name, and a new one starts at 0.
    """
    if earlier.outcome in ("diverged", "failed"):
        raise InputError(f"init is a run that {earlier.outcome}, so it has no θ to start from.")
    if earlier.theta is None:
        raise InputError("That record leaves out its wide θ. Use init=gdlab.load_run(record.run_id).")
    if len(earlier.theta) == problem.size and earlier.features == problem.names:  # No name need be made.
        return list(problem.from_data_units(np.asarray(earlier.theta, dtype=np.float64)).tolist())
    theta = dict(zip(_names(earlier.features, len(earlier.theta)), earlier.theta, strict=True))
    names = _names(problem.names, problem.size)
    start = np.array([theta.pop(name, 0.0) for name in names])
    if theta:
        raise InputError(f"init is a run with {listed(theta)}, which this one lacks. It has {listed(names)}.")
    return list(map(float, problem.from_data_units(start)))


def _names(features: Sequence[str], size: int) -> list[str]:
    return ["(intercept)"] * (size - len(features)) + list(features)
