"""Schedules: α as a function of time. Parameters after the first two are its hyperparameters."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from gdlab.core.types import Floats
from gdlab.require import Fraction, Positive

_Factor = Annotated[float, {"above": 0, "most": 1}]
_PositiveOrNone = Annotated[float | None, {"above": 0}]


@dataclass(frozen=True)
class Clock:
    t: Floats
    """The number of updates made so far, for many updates at once."""
    updates_per_epoch: float
    epochs: float

    @property
    def epoch(self) -> Floats:
        """Epochs done so far, with their fraction."""
        return self.t / self.updates_per_epoch

    @property
    def progress(self) -> Floats:
        """From 0 at the start to 1 when the epochs are used up."""
        return self.epoch / self.epochs

    def after(self, epochs: float) -> "Clock":
        """A clock that stands at 0 for that many epochs, and then runs to the same end."""
        t = np.maximum(self.t - epochs * self.updates_per_epoch, 0)
        return Clock(t, self.updates_per_epoch, max(self.epochs - epochs, 1 / self.updates_per_epoch))


def constant(alpha: float, clock: Clock) -> float:
    """α"""
    return alpha


def inverse_time(alpha: float, clock: Clock, c1: _PositiveOrNone = None, c2: Positive = 1000) -> Floats:
    """c1/(t + c2), where c1 is α·c2 unless given."""
    return (alpha * c2 if c1 is None else c1) / (clock.t + c2)


def step(alpha: float, clock: Clock, factor: _Factor = 0.5, every: Positive = 100) -> Floats:
    """α, multiplied by `factor` after every `every` epochs."""
    return alpha * factor ** np.floor(clock.epoch / every)


def exponential(alpha: float, clock: Clock, rate: _Factor = 0.99) -> Floats:
    """α·rate^epoch"""
    return alpha * rate**clock.epoch


def cosine(alpha: float, clock: Clock, floor: Fraction = 0) -> Floats:
    """Half a cosine wave from α down to floor·α at the last epoch."""
    wave: Floats = (1 + np.cos(np.pi * clock.progress)) / 2
    return alpha * (floor + (1 - floor) * wave)
