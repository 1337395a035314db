"""The problem of minimising a plain function of θ."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gdlab.core import objectives
from gdlab.core.optimizer import Loader, chosen
from gdlab.core.step_size import Landscape
from gdlab.core.types import Floats
from gdlab.errors import InputError
from gdlab.plugins.code import Code

_DIFFERENCE = 6e-6
"""The cube root of float64's precision: the best step for a central difference."""


@dataclass(frozen=True)
class Objective:
    name: str
    code: Code
    parameters: Mapping[str, Any]

    @classmethod
    def parse(cls, value: object, load: Loader) -> Self:
        name, function, given = chosen("objective", value, objectives, load)
        return cls(name, function, function.arguments("objective", given, skip=1))

    @property
    def known(self) -> objectives.objective:
        return getattr(self.code.function, "objective", objectives.objective())


class PlainFunction:
    """One update is one epoch. Where the minimum is unknown, the gradient's norm stands in for the gap."""

    m = 1
    scale = 1.0
    intercept = False

    def __init__(self, objective: Objective, init: str | tuple[float, ...]) -> None:
        known = objective.known
        if not known.dimensions and isinstance(init, str):
            raise InputError(
                f"Say where {objective.name} starts, as in 'init=[0,0]', or state its dimensions."
            )
        self.objective, self._known = objective, known
        self.size = self.width = known.dimensions or len(init)
        self.names = tuple(f"theta_{j}" for j in range(self.size))
        self.optimum = None if known.optimum is None else np.array(known.optimum, dtype=np.float64)
        self.optimum_cost = None if known.minimum is None else float(known.minimum)
        self._landscapes: dict[bytes, Landscape] = {}

    def cost(self, theta: Floats) -> float:
        code = self.objective.code
        try:
            value = np.asarray(code.function(theta.copy(), **self.objective.parameters))
        except OverflowError:  # Python's `math` raises where NumPy returns infinity.
            return np.inf
        if value.size != 1 or value.dtype.kind not in "fiu":
            raise InputError(f"{code.place}: {code.name}() must return one number.")
        return float(value.item())

    def gradient(self, theta: Floats) -> Floats:
        if self._known.gradient is not None:
            slope = self._known.gradient(theta.copy(), **self.objective.parameters)
            return np.asarray(slope, dtype=np.float64).reshape(self.size)
        return self._numerical_gradient(theta)

    def check_gradient(self, start: Floats) -> None:
        """A wrong gradient would pass for convergence, or for a wrong α."""
        theta = start + 0.0137 * np.arange(1, self.size + 1) / self.size  # Off any kink or symmetry
        if self._known.gradient is None or self.objective.code.built_in or self.size > 1000:
            return
        with self.objective.code.running(), np.errstate(all="ignore"):
            stated, measured = self.gradient(theta), self._numerical_gradient(theta)
            allowed = 1e-2 * np.abs(measured).max() + 1e-8 * (1 + abs(self.cost(theta)))
        if (differences := np.abs(stated - measured)).max() > allowed:
            j = int(differences.argmax())
            raise InputError(
                f"{self.objective.code.place}: the stated gradient does not fit the function."
                f" Near the start it gives {stated[j]:.4g} for θ[{j}], but the slope is {measured[j]:.4g}."
            )

    def _numerical_gradient(self, theta: Floats) -> Floats:
        nudges = np.diag(_DIFFERENCE * np.maximum(np.abs(theta), 1))
        rises = np.array([self.cost(theta + h) - self.cost(theta - h) for h in nudges])
        return np.asarray(rises / (2 * nudges.diagonal()))

    def pad(self, theta: Floats) -> Floats:
        return theta

    to_data_units = to_normalized = pad

    def measure(self, thetas: Floats) -> tuple[Floats, Floats]:
        cost, distance = np.full((2, *thetas.shape[:-1]), np.nan)
        with self.objective.code.running(), np.errstate(all="ignore"):
            for index in map(tuple, np.argwhere(np.isfinite(thetas).all(axis=-1))):
                cost[index] = self.cost(thetas[index])
                if self.optimum_cost is None:
                    distance[index] = np.hypot.reduce(self.gradient(thetas[index]), initial=0.0)
        if (least := self.optimum_cost) is None:
            return cost, distance
        if (cost < least - 1e-3 * (abs(least) or 1e-6)).any():
            lowest = f"{np.nanmin(cost):.6g}, below its stated minimum of {least:g}"
            raise InputError(f"{self.objective.code.place}: the function reached {lowest}.")
        return cost, np.abs(cost - least)

    def validation_cost(self, thetas: Floats) -> None:
        return None

    def theta_error(self, theta: Floats) -> float | None:
        if self.optimum is None:
            return None
        return float(np.hypot.reduce(theta - self.optimum, initial=0.0) / (np.linalg.norm(self.optimum) or 1))

    def random_start(self, generator: np.random.Generator) -> Floats:
        return self._known.spread * generator.standard_normal(self.size)

    def landscape(self, start: Floats) -> Landscape:
        if start.tobytes() not in self._landscapes:
            with self.objective.code.running(), np.errstate(all="ignore"):
                self._landscapes[start.tobytes()] = self._explore(start)
        return self._landscapes[start.tobytes()]

    def _explore(self, start: Floats) -> Landscape:
        """Walk downhill for a while, raising the estimate of the curvature whenever a step disproves it."""
        theta, slope, value = start, self.gradient(start), self.cost(start)
        if not np.isfinite([value, *slope]).all():
            raise InputError(
                f"{self.objective.name} is not finite at θ = {start.tolist()}. Choose another init."
            )
        reach = max(float(np.linalg.norm(start)), 1.0)
        curvature = max(self._known.curvature, float(np.linalg.norm(slope)) / reach) or 1.0
        for _ in range(200):
            step = slope / curvature
            if np.linalg.norm(step) < 1e-6 * reach:
                break
            next_slope, next_value = self.gradient(theta - step), self.cost(theta - step)
            if next_value < value and np.linalg.norm(next_slope - slope) <= 1.01 * np.linalg.norm(slope):
                theta, slope, value = theta - step, next_slope, next_value
            else:
                curvature *= 2
        # Half the step that worked, since the rest of the way is unexplored.
        return Landscape(2 * curvature, 2 * curvature, max(float(np.linalg.norm(theta - start)), 0.1))
