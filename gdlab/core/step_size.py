"""What each kind of rule can say about α: its `auto`, and the limit of stability."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
Parameters = Mapping[str, float]


@dataclass(frozen=True)
class Landscape:
    """The facts about J and the batches from which α is chosen."""

    curvature: float
    """L, the largest curvature of J."""
    axis_curvature: float
    """The largest curvature along a single θⱼ."""
    travel: float
    """How far θ is likely to travel, in its own units."""
    row_curvature: float = 0.0
    """The largest curvature of one example's cost."""
    batch_size: int = 1
    m: int = 1
    longest_step: float = math.inf
    """For each θⱼ. Finite where J grows far steeper beyond the optimum, so that θ must not overshoot."""

    @property
    def noisy(self) -> bool:
        return self.batch_size < self.m

    def batch_curvature(self, curvature: float, noise_gain: float = 1.0) -> float:
        """The curvature that a batch must allow for: the steepest example's at size 1, J's at size m."""
        if not self.noisy:
            return curvature
        noise = (self.m - self.batch_size) / (self.batch_size * (self.m - 1))
        return (1 - noise) * curvature + noise * noise_gain * self.row_curvature


@dataclass(frozen=True)
class Limit:
    alpha: float
    exact: bool
    """Whether any larger α diverges; otherwise this is only the end of the safe range."""


class GradientSteps:
    """A rule whose step is α times the gradient. Unmarked rules use the same `alpha=auto`."""

    rebounds = False
    """Whether its steps grow without bound as the gradient vanishes, which throws θ off the optimum again."""

    def auto(self, landscape: Landscape, parameters: Parameters) -> float:
        gain = self.gain(parameters) or 1.0
        caution = gain if landscape.longest_step < math.inf else 1.0
        return 1 / landscape.batch_curvature(caution * landscape.curvature, gain)

    def limit(self, landscape: Landscape, parameters: Parameters) -> Limit | None:
        steepest = landscape.curvature / self.headroom(parameters)
        return Limit(
            2 / landscape.batch_curvature(steepest, self.gain(parameters) or 1.0), exact=not landscape.noisy
        )

    def gain(self, parameters: Parameters) -> float | None:
        """How many times α a steady gradient moves θ by, if that is fixed."""
        return 1.0

    def headroom(self, parameters: Parameters) -> float:
        """How many times 2/L the full-batch limit is."""
        return 1.0


class HeavyBall(GradientSteps):
    def gain(self, parameters: Parameters) -> float:
        return 1 / (1 - parameters["beta"])

    def headroom(self, parameters: Parameters) -> float:
        return 1 + parameters["beta"]

    def recurrence(self, step: Any, beta: float) -> tuple[Any, Any, Any]:
        """On a parabola where α × curvature is `step`, the errors are 1, e₁, … with eₜ₊₁ = p eₜ − q eₜ₋₁.

        Returns e₁, p and q.
        """
        return 1 - step, 1 + beta - step, beta


class LookAhead(HeavyBall):
    def headroom(self, parameters: Parameters) -> float:
        return (1 + parameters["beta"]) / (1 + 2 * parameters["beta"])

    def recurrence(self, step: Any, beta: float) -> tuple[Any, Any, Any]:
        return 1 - (1 + beta) * step, (1 + beta) * (1 - step), beta * (1 - step)


class OneAtATime(GradientSteps):
    def gain(self, parameters: Parameters) -> None:
        return None

    def auto(self, landscape: Landscape, parameters: Parameters) -> float:
        return 1 / landscape.batch_curvature(landscape.axis_curvature)

    def limit(self, landscape: Landscape, parameters: Parameters) -> Limit:
        return Limit(2 * self.auto(landscape, parameters), exact=False)


class Unstated(GradientSteps):
    """A rule that nothing is known about."""

    def limit(self, landscape: Landscape, parameters: Parameters) -> None:
        return None

    def gain(self, parameters: Parameters) -> None:
        return None


@dataclass(frozen=True)
class Scaled(Unstated):
    """Its `auto` is a multiple of plain descent's: `share`, or on mini-batches `noisy_share`."""

    share: float
    noisy_share: float | None = None

    def auto(self, landscape: Landscape, parameters: Parameters) -> float:
        share = self.noisy_share if landscape.noisy and self.noisy_share else self.share
        return share / landscape.batch_curvature(landscape.curvature)


@dataclass(frozen=True)
class Fixed(Unstated):
    """Its α has no units."""

    alpha: float

    def auto(self, landscape: Landscape, parameters: Parameters) -> float:
        return self.alpha


@dataclass(frozen=True)
class Adaptive(Unstated):
    """A rule that moves each θⱼ by about α whatever the gradient's size, so α has θ's units.

    Its `auto` is `share` of θ's likely size, times (batch_size/m)^noise_power.
    """

    share: float
    noise_power: float = 0.5
    rebounds: bool = False

    def auto(self, landscape: Landscape, parameters: Parameters) -> float:
        step = min(self.share * landscape.travel, self.share**0.5 * landscape.longest_step)
        return float(step * (landscape.batch_size / landscape.m) ** self.noise_power)


def steps(kind: GradientSteps) -> Callable[[Function], Function]:
    """State what kind of steps a rule takes."""

    def mark(rule: Function) -> Function:
        vars(rule)["steps"] = kind
        return rule

    return mark
