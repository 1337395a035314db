"""The problem of minimising a plain function of θ."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gdlab.core import losses, objectives
from gdlab.core.problems.loss import Loss
from gdlab.core.problems.problem import ALL_ROWS, Problem
from gdlab.core.step_size import Landscape
from gdlab.core.types import Floats, is_finite
from gdlab.errors import InputError
from gdlab.plugins.code import Code, CodeLoader, choose, signature

_DIFFERENCE = 6e-6
"""The cube root of float64's precision: the best step for a central difference."""


@dataclass(frozen=True)
class Objective:
    name: str
    code: Code
    parameters: Mapping[str, Any]

    @property
    def known(self) -> objectives.objective:
        return getattr(self.code.function, "objective", objectives.objective())


def parse_objective(value: object, load: CodeLoader) -> Objective | Loss:
    """A plain function of θ, or a loss for data."""
    name, function, given = choose("objective", value, [losses, objectives], load)
    if "loss" in vars(function.function):
        return Loss.of(name, function, given)
    if [name for name, _ in signature(function.function)][:2] == ["z", "y"] and "y" not in given:
        raise InputError(
            f"{function.place}: to use {function.name}(z, y) as a loss, put @gdlab.loss above it."
        )
    return Objective(name, function, function.arguments("objective", given, skip=1))


class PlainFunction(Problem):
    """It runs as plain Python, one θ at a time, so that it may call anything."""

    code: Code

    def __init__(self, objective: Objective, init: str | tuple[float, ...]) -> None:
        known = objective.known
        if not known.dimensions and isinstance(init, str):
            raise InputError(
                f"Say where {objective.name} starts, as in 'init=[0,0]', or state its dimensions."
            )
        self.objective, self.code, self._known = objective, objective.code, known
        self.size = known.dimensions or len(init)
        self.names = tuple(f"theta_{j}" for j in range(self.size))

    def cost(self, thetas: Floats, batch: Any = ALL_ROWS) -> Floats:
        return np.array([self._cost_at(thetas[run]) for run in range(len(thetas))])

    def gradient(self, thetas: Floats, batch: Any = ALL_ROWS) -> Floats:
        gradients = np.empty(thetas.shape)
        for run in range(len(thetas)):
            gradients[run] = self._gradient_at(thetas[run])
        return gradients

    @property
    def optimum(self) -> Floats | None:
        return None if self._known.optimum is None else np.array(self._known.optimum, dtype=np.float64)

    @property
    def optimum_cost(self) -> float | None:
        return None if self._known.minimum is None else float(self._known.minimum)

    def theta_error(self, theta: Floats) -> float | None:
        if (optimum := self.optimum) is None:
            return None
        return float(np.hypot.reduce(theta - optimum, initial=0.0) / (np.linalg.norm(optimum) or 1))

    def measure(self, thetas: Floats) -> tuple[Floats, Floats]:
        with self.code.running(), np.errstate(all="ignore"):
            cost, distance = super().measure(thetas)
        least = self.optimum_cost
        if least is not None and (cost < least - 1e-3 * (abs(least) or 1e-6)).any():
            lowest = f"{np.nanmin(cost):.6g}, below its stated minimum of {least:g}"
            raise InputError(f"{self.code.place}: the function reached {lowest}.")
        return cost, distance

    def validate_gradient(self, start: Floats) -> None:
        """A wrong gradient would pass for convergence, or for a wrong α."""
        if self._known.gradient is None or self.code.built_in or self.size > 1000:
            return
        theta = start + 0.0137 * np.arange(1, self.size + 1) / self.size  # Off any kink or symmetry
        with self.code.running(), np.errstate(all="ignore"):
            stated, measured = self._gradient_at(theta), self._numerical_gradient(theta)
            allowed = 1e-2 * np.abs(measured).max() + 1e-8 * (1 + abs(self._cost_at(theta)))
        if (differences := np.abs(stated - measured)).max() > allowed:
            j = int(differences.argmax())
            raise InputError(
                f"{self.code.place}: the stated gradient does not fit the function."
                f" Near the start it gives {stated[j]:.4g} for θ[{j}], but the slope is {measured[j]:.4g}."
            )

    def random_start(self, generator: np.random.Generator) -> Floats:
        return self._known.spread * generator.standard_normal(self.size)

    def estimate_landscape(self, start: Floats, batch_size: int) -> Landscape:
        with self.code.running(), np.errstate(all="ignore"):
            return self._explore(start)

    def _cost_at(self, theta: Floats) -> float:
        if not is_finite(theta):  # The function is not called for a run that has diverged.
            return np.nan
        try:
            value = np.asarray(self.code.function(theta.copy(), **self.objective.parameters))
        except OverflowError:  # Python's `math` raises where NumPy returns infinity.
            return np.inf
        if value.size != 1 or value.dtype.kind not in "fiu":
            raise InputError(f"{self.code.place}: {self.code.name}() must return one number.")
        return float(value.item())

    def _gradient_at(self, theta: Floats) -> Floats:
        if self._known.gradient is None or not is_finite(theta):
            return self._numerical_gradient(theta)
        slope = self._known.gradient(theta.copy(), **self.objective.parameters)
        return np.asarray(slope, dtype=np.float64).reshape(self.size)

    def _numerical_gradient(self, theta: Floats) -> Floats:
        nudges = np.diag(_DIFFERENCE * np.maximum(np.abs(theta), 1))
        rises = np.array([self._cost_at(theta + h) - self._cost_at(theta - h) for h in nudges])
        return np.asarray(rises / (2 * nudges.diagonal()))

    def _explore(self, start: Floats) -> Landscape:
        """Walk downhill for a while, raising the estimate of the curvature whenever a step disproves it."""
        theta, slope, value = start, self._gradient_at(start), self._cost_at(start)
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
            next_slope, next_value = self._gradient_at(theta - step), self._cost_at(theta - step)
            if next_value < value and np.linalg.norm(next_slope - slope) <= 1.01 * np.linalg.norm(slope):
                theta, slope, value = theta - step, next_slope, next_value
            else:
                curvature *= 2
        # Half the step that worked, since the rest of the way is unexplored.
        return Landscape(2 * curvature, 2 * curvature, max(float(np.linalg.norm(theta - start)), 0.1))
