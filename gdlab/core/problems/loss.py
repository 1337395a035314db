"""A loss as a config chooses it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numba.core.errors import NumbaError

from gdlab import require
from gdlab.core import losses
from gdlab.core.hypothesis import LINKS, hypothesis
from gdlab.core.jit.lanes import LANES
from gdlab.core.jit.mean_loss import mean_loss
from gdlab.core.types import Floats
from gdlab.errors import InputError
from gdlab.plugins.code import Code, wrap

AUTO = "auto"
_STEPS = np.outer([-1, 1], 2.0 ** np.arange(-6, 9)).ravel()
"""Of z, at which the curvature is probed."""


@dataclass(frozen=True)
class Loss:
    name: str
    code: Code
    parameters: Mapping[str, float | str]
    """Huber's `delta` may be `auto`, until the data is known."""

    @classmethod
    def of(cls, name: str, code: Code, given: Mapping[str, object]) -> Self:
        is_auto = code.function is losses.huber and given.get("delta", AUTO) == AUTO
        if is_auto:
            given = {key: value for key, value in given.items() if key != "delta"}
        parameters = code.arguments("objective", code.arguments("objective", given, skip=2), 2, numbers=True)
        found = cls(name, code, parameters)
        require.choice(f"target of the loss {name}:", found.target, ("numbers", "classes", "counts"))
        require.choice(f"link of the loss {name}:", found.link, LINKS)
        return replace(found, parameters={"delta": AUTO}) if is_auto else found

    @property
    def target(self) -> str:
        return str(vars(self.code.function)["loss"].target)

    @property
    def link(self) -> str:
        return str(vars(self.code.function)["loss"].link)

    @property
    def in_units_of_y(self) -> bool:
        """Whether z itself predicts y."""
        return (self.target, self.link) == ("numbers", "identity")

    @property
    def is_least_squares(self) -> bool:
        return self.code.function is losses.least_squares

    @cached_property
    def values(self) -> tuple[float, ...]:
        return tuple(map(float, self.parameters.values()))

    def terms(self, z: Floats, y: Floats) -> losses.Terms:
        """ℓ, ℓ′ and ℓ″"""
        with self.code.running(), np.errstate(all="ignore"):
            found: losses.Terms = self._on_arrays(z, y, *self.values)
        return found

    def mean(self, rows: Floats, thetas: Floats) -> Floats:
        """(1/m) Σ ℓ over rows with y after x: compiled, if the loss compiles."""
        if isinstance(self.form, NumbaError):
            X, y = rows[:, : thetas.shape[1]], rows[:, thetas.shape[1]]
            return np.array([self.terms(hypothesis(theta, X), y)[0].mean() for theta in thetas])
        return mean_loss(self.code, self.form == "lanes", self.values, rows, thetas)

    @property
    def form(self) -> str | NumbaError:
        """How it compiles: on "lanes", on single "numbers", or not at all."""
        return "lanes" if self.code.built_in else _form(self.code, len(self.parameters))

    def curvature_bound(self, y: Floats) -> float | None:
        """The greatest ℓ″ on a wide grid of z. None if it is still growing at the grid's end."""
        z, y = self._grid(y)
        curvatures = np.broadcast_to(self.terms(z, y)[2], z.shape)
        bound = float(np.max(curvatures[:, 1:-1]))
        return bound if 0 < bound < np.inf and not np.max(curvatures) > 1.01 * bound else None

    def is_convex(self, y: Floats) -> bool:
        return self.code.built_in or not np.any(np.less(self.terms(*self._grid(y))[2], 0))

    def has_kink(self, y: Floats) -> bool:
        """As a hinge has, whose slope changes only by jumps."""
        return not np.any(self.terms(*self._grid(y))[2])

    @cached_property
    def flattens(self) -> bool:
        """Whether ℓ′ reaches 0 at a finite z for y = 0, as past a margin, and not only by underflow."""
        z = -np.geomspace(1e-3, 1e3, 145)
        slopes = np.broadcast_to(self.terms(z, 0 * z)[1], z.shape)
        first = int(np.argmax(slopes == 0))
        return bool(slopes[first] == 0 and slopes[max(first - 2, 0)] > 1e-6 * slopes[0])

    def overflow(self, y: Floats) -> str | None:
        """Where its value is lost though its slope is not, on a wide grid of z."""
        return self._overflow(*self._whole_grid(y))

    def validate(self, y: Floats) -> None:
        """Raise unless y suits the loss, and the derivatives of one of the user's fit its value."""
        if self.target == "counts" and y.min() < 0:
            raise InputError(f"objective={self.name} needs counts, but the target goes down to {y.min():g}.")
        if self.target == "counts" and not y.any():
            raise InputError(f"objective={self.name} needs a count above 0, but the target is 0 throughout.")
        if not self.code.built_in:
            if found := self._overflow(np.zeros(len(y)), y):
                raise InputError(found)
            with np.errstate(all="ignore"):
                self._validate_derivatives(y)

    def _overflow(self, z: Floats, y: Floats) -> str | None:
        values, slopes, _ = np.broadcast_arrays(*self.terms(z, y))
        if not (lost := ~np.isfinite(values) & ~np.isinf(slopes)).any():
            return None
        at = np.unravel_index(np.where(lost, np.abs(z), np.inf).argmin(), z.shape)
        return (
            f"{self.code.place}: {self.code.name}() gives {values[at]} at z = {z[at]:.6g}"
            f" and y = {y[at]:.6g}. Write it so that it cannot overflow, as with np.logaddexp."
        )

    def _grid(self, y: Floats) -> tuple[Floats, Floats]:
        """The whole grid, less its ends where the loss overflows or is about to."""
        z, y = self._whole_grid(y)
        finite = np.asarray(np.isfinite(np.broadcast_arrays(z, *self.terms(z, y))).all(axis=(0, 1)))
        sound = finite & np.append(finite[1:], True) & np.append(True, finite[:-1])
        return (z[:, sound], y[:, sound]) if sound.sum() > 2 else (z, y)

    def _whole_grid(self, y: Floats) -> tuple[Floats, Floats]:
        """Some targets, each with a rising row of z around its best one."""
        y = np.quantile(y, np.linspace(0, 1, 9), method="nearest")[:, None]
        steps = np.sort(np.append(_STEPS, 0.0))
        if self.in_units_of_y:
            z = y + steps * (np.ptp(y) or 1.0) / 16
        else:
            z = steps + np.log(np.where((y > 0) & ((self.target, self.link) == ("numbers", "log")), y, 1.0))
        return z, y + 0 * z

    def _validate_derivatives(self, y: Floats) -> None:
        z, y = self._whole_grid(y)
        middle, step = z[:, z.shape[1] // 2, None], 1e-6 * float(np.ptp(z)) / 512
        z, y = middle + 1e6 * step * np.array([-1.37, -0.61, 0.013, 0.43, 1.19]), y[:, :5]
        before, here, after = (np.broadcast_arrays(*self.terms(z + shift, y)) for shift in (-step, 0, step))
        for order, name in enumerate(("first", "second")):
            given, measured = here[order + 1], (after[order] - before[order]) / (2 * step)
            noise = 1e-14 * (np.abs(here[order]) + np.abs(z * given)) / step
            known = np.isfinite(measured)
            slack = 1e-3 * np.abs(measured) + noise + 1e-9 * np.abs(measured[known]).max(initial=0)
            wrong = known & ~(np.abs(given - measured) <= slack)
            if wrong.mean() > 0.1:  # A kink may lie at one point.
                at = np.unravel_index(wrong.argmax(), z.shape)
                raise InputError(
                    f"{self.code.place}: the {name} derivative that {self.code.name}() returns does not fit."
                    f" At z = {z[at]:.6g} and y = {y[at]:.6g} it is {given[at]:.6g}, not {measured[at]:.6g}."
                )

    @cached_property
    def _on_arrays(self) -> Callable[..., Any]:
        """The function, or one that calls it for each example if it takes only single numbers."""
        function, z, y = self.code.function, np.array([0.5, 2.0]), np.ones(2)
        try:
            found = function(z, y, *self.values)
        except (TypeError, ValueError):
            found, function = (
                function(0.5, 1.0, *self.values),
                np.vectorize(_like_numpy(function), otypes="ddd"),
            )
        if not (isinstance(found, tuple) and len(found) == 3):
            raise InputError(
                f"{self.code.place}: a loss returns its value, and its first and second derivative."
            )
        return function


LEAST_SQUARES = Loss("least_squares", wrap(losses.least_squares), {})


def _like_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    """Python raises where NumPy, and the compiled loss, give NaN."""

    def terms(*arguments: float) -> Any:
        try:
            return function(*arguments)
        except (ArithmeticError, ValueError):
            return np.nan, np.nan, np.nan

    return terms


@cache
def _form(code: Code, parameters: int) -> str | NumbaError:
    trial = (1.0,) * parameters, np.zeros((1, LANES)), np.zeros((1, 1))
    with suppress(NumbaError):
        if not code.calls_vectorized:
            mean_loss(code, True, *trial)
            return "lanes"
    try:
        mean_loss(code, False, *trial)
    except NumbaError as error:
        return error
    return "numbers"
