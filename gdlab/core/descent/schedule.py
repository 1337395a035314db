"""A schedule as a config chooses it, with its warm-up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gdlab import require
from gdlab.core import schedules
from gdlab.core.types import Floats
from gdlab.errors import InputError
from gdlab.plugins.code import Code, CodeLoader, choose


@dataclass(frozen=True)
class Schedule:
    name: str
    code: Code
    parameters: Mapping[str, Any]
    warmup: float
    """In epochs."""

    @classmethod
    def parse(cls, value: object, load: CodeLoader) -> Self:
        name, code, given = choose("schedule", value, [schedules], load)
        warmup = require.number("schedule.warmup", given.pop("warmup", 0), least=0)
        return cls(name, code, code.arguments("schedule", given, skip=2, numbers=code.built_in), warmup)

    @property
    def constant(self) -> bool:
        return self.code.function is schedules.constant and not self.warmup

    @property
    def own_alpha(self) -> float | None:
        """The lecture's c1/(t + c2) needs no α."""
        if self.code.function is schedules.inverse_time and self.parameters["c1"] is not None:
            return float(self.parameters["c1"] / self.parameters["c2"])
        return None

    def alphas(self, alpha: float, clock: schedules.Clock, after_warmup: bool) -> Floats:
        """With `after_warmup`, the schedule starts where the warm-up ends, not at the first update."""
        if self.constant:
            return np.full(len(clock.t), alpha)
        own_clock = clock.after(self.warmup) if after_warmup and self.warmup else clock
        with self.code.running(), np.errstate(under="ignore"):
            given = self.code.function(alpha, own_clock, **self.parameters)
            alphas = np.broadcast_to(np.asarray(given, dtype=np.float64), clock.t.shape)
        if len(alphas) and not 0 <= alphas.min() <= alphas.max() < np.inf:
            raise InputError(f"{self.code.place}: the schedule gave an α that is negative or not finite.")
        if self.warmup:
            return alphas * np.minimum(1, (clock.t + 1) / (self.warmup * clock.updates_per_epoch))
        return alphas
