"""What the end of a run's curve looks like."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from gdlab.core.descent.solution import Solution
from gdlab.core.types import Floats
from gdlab.diagnosis.rounding import rounded_down, rounded_up


@dataclass(frozen=True)
class Tail:
    """The rows of the history in the last part of a run."""

    solution: Solution
    first_epoch: float
    first_row: int

    @classmethod
    def of(cls, solution: Solution, share: float = 0.5) -> Self:
        start = float(solution.history.epoch[-1]) * (1 - share)
        start = math.floor(start) if start >= 5 else start
        return cls(solution, start, int(solution.history.epoch.searchsorted(start)))

    @classmethod
    def level(cls, solution: Solution) -> Self:
        """The longest of a few tails that leaves out the way down."""
        tails = (cls.of(solution, share) for share in (0.5, 0.25))
        return next((tail for tail in tails if tail.trend > 2 / 3), cls.of(solution, 0.1))

    @property
    def gaps(self) -> Floats:
        return self.solution.history.distance[self.first_row :]

    @property
    def trend(self) -> float:
        """The mean gap of its second half, as a multiple of that of its first."""
        half = max(len(self.gaps) // 2, 1)
        return float(self.gaps[-half:].mean()) / (float(self.gaps[:half].mean()) or 1.0)

    @property
    def is_falling(self) -> bool:
        smooth = (np.diff(self.gaps) > 0).sum() < len(self.gaps) / 5
        return self.trend < (0.999 if smooth else 0.7)

    @property
    def is_rising(self) -> bool:
        return self.trend > 1.001 and bool((np.diff(self.gaps) >= 0).all())

    @property
    def is_below_what_came_before(self) -> bool:
        """This shows oscillations that die down too slowly for `is_falling`."""
        history = self.solution.history
        before = history.distance[history.epoch.searchsorted(self.first_epoch / 2) : self.first_row]
        return len(before) > 0 and bool(self.gaps.mean() < 0.75 * before.mean())

    @property
    def circles_the_optimum(self) -> bool:
        """Whether θ's mean is much nearer the optimum than θ itself is. Without its path, a guess."""
        if self.solution.trace.last_theta is not None:
            return bool((np.diff(self.gaps) > 0).sum() > len(self.gaps) / 5)
        centre = self.solution.path[self.first_row :].mean(axis=0, keepdims=True)
        return bool(self.solution.problem.measure(centre)[1][0] < self.gaps.mean() / 2)

    def __str__(self) -> str:
        low, high = float(self.gaps.min()), float(self.gaps.max())
        level = f"at {high:.2g}"
        if f"{low:.2g}" != f"{high:.2g}":
            level = f"between {rounded_down(low):g} and {rounded_up(high):g}"
        return f"{level} from epoch {self.first_epoch:,.10g} on"
