"""What theory predicts on a quadratic, for rules that are linear in the gradient.

The error θ − θ* splits along the eigenvectors of J's Hessian, and each part shrinks on its own. Plain batch
descent multiplies it by 1 − αλ in each update, where λ is the curvature in that direction.
"""

import math
from functools import lru_cache

import numpy as np

from gdlab.core.descent.plan import Plan
from gdlab.core.problems.problem import Problem
from gdlab.core.problems.quadratic import Quadratic
from gdlab.core.problems.scaling import EPSILON
from gdlab.core.step_size import HeavyBall
from gdlab.core.types import Floats
from gdlab.diagnosis.rounding import rounded_down, rounded_up

FOREVER = 2**60
PRACTICAL_WORK = 1e10
"""The most numbers that a suggested run may read: some seconds' worth."""
_FLOOR_MARGIN = 10
"""How far below `tol` an estimated noise floor must lie for the noise not to matter."""


class Dynamics:
    """Exact for batch descent. For smaller batches, it gives the gap without their noise."""

    _shares = (*np.arange(0.5, 0.95, 0.025), 0.95, 0.97, 0.99)
    """Of the largest stable α: where the best one is looked for."""

    def __init__(self, quadratic: Quadratic, start: Floats) -> None:
        spectrum, error = quadratic.spectrum, start - quadratic.optimum
        curvatures, squares = spectrum.curvatures, np.square((spectrum.directions * error).sum(axis=1))
        if quadratic.l2 and len(curvatures) < quadratic.size:  # Elsewhere, only the penalty acts.
            curvatures = np.append(curvatures, quadratic.l2)
            squares = np.append(squares, max(np.square(error).sum() - squares.sum(), 0.0))
        self.curvatures, self.gaps = curvatures, curvatures * squares / (2 * quadratic.scale)
        """Each direction's curvature, and its part of the starting gap."""
        self.max_stable_alpha, self.condition_number = 2 / spectrum.largest, spectrum.condition_number
        self.practical_updates = PRACTICAL_WORK / max(quadratic.rows.size, 500)
        self._needed: dict[tuple[float, float], int | None] = {}

    def gap_after(self, alpha: float, updates: Floats | float) -> Floats:
        steps = alpha * self.curvatures
        with np.errstate(all="ignore"):
            # log|1 − αλ|, keeping its digits when αλ is tiny, and finite so that 0 updates give 0.
            rates = np.log1p(np.maximum(np.where(steps < 1, -steps, steps - 2), -1 + 1e-16))
            return np.asarray((self.gaps * np.exp(2 * np.multiply.outer(updates, rates))).sum(axis=-1))

    def updates_needed(self, alpha: float, tol: float) -> int | None:
        """The update from which the gap stays within `tol`, or None if there is none."""
        if (alpha, tol) not in self._needed:  # A sweep asks again for each seed.
            self._needed[alpha, tol] = self._search(alpha, tol) if alpha < self.max_stable_alpha else None
        return self._needed[alpha, tol]

    def best_alpha(self, tol: float) -> float:
        """The α, to three digits, that reaches `tol` soonest."""
        candidates = [rounded_down(share * self.max_stable_alpha, 3) for share in self._shares]
        return min(candidates, key=lambda alpha: self.updates_needed(alpha, tol) or FOREVER)

    def is_practical(self, tol: float) -> bool:
        needed = self.updates_needed(self.best_alpha(tol), tol)
        return needed is not None and needed <= self.practical_updates

    def _search(self, alpha: float, tol: float) -> int | None:
        candidates = np.array([0, *2 ** np.arange(61)])
        while True:
            within = self.gap_after(alpha, candidates.astype(np.float64)) <= tol
            if not within.any():
                return None
            first = int(within.argmax())
            if first == 0 or candidates[first] - candidates[first - 1] <= max(1, candidates[first] // 10**12):
                return int(candidates[first])
            candidates = np.linspace(candidates[first - 1], candidates[first], 64).astype(np.int64)


class MomentumDynamics(Dynamics):
    """With momentum, each part of the error is a·rᵗ + b·sᵗ. It oscillates where r and s are complex."""

    _shares = (0.9, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05, 0.02, 0.01)

    def __init__(self, quadratic: Quadratic, start: Floats, steps: HeavyBall, beta: float) -> None:
        super().__init__(quadratic, start)
        self.max_stable_alpha *= steps.headroom({"beta": beta})
        self._steps, self._beta = steps, beta

    def gap_after(self, alpha: float, updates: Floats | float) -> Floats:
        with np.errstate(all="ignore"):
            times = np.round(updates)[..., None]
            errors = sum(weight * root**times for weight, root in self._terms(alpha))
            return np.asarray((self.gaps * np.square(np.real(errors))).sum(axis=-1))

    def _terms(self, alpha: float) -> list[tuple[Floats, Floats]]:
        first, p, q = self._steps.recurrence(alpha * self.curvatures, self._beta)
        spread = np.sqrt(p * p - 4 * q + 1e-24j)  # Never 0, which would make the two roots one
        r, s = (p + spread) / 2, (p - spread) / 2
        return [((first - s) / spread, r), ((r - first) / spread, s)]

    def _search(self, alpha: float, tol: float) -> int | None:
        """Within a few percent: the gap is sampled back from where even its peaks are within `tol`."""
        times = 2.0 ** np.arange(41)
        with np.errstate(all="ignore"):
            peaks = sum(
                np.abs(weight) * np.abs(root) ** times[:, None] for weight, root in self._terms(alpha)
            )
        if not (within := (self.gaps * np.square(peaks)).sum(axis=-1) <= tol).any():
            return None
        times = np.unique(np.round(times[within.argmax()] * np.geomspace(1 / 16, 1, 96)))
        above = np.flatnonzero(self.gap_after(alpha, np.asarray(times[:-1], dtype=np.float64)) > tol)
        return int(times[above[-1] + 1 if len(above) else 0])


def plain_descent(quadratic: Quadratic, start: Floats) -> Dynamics:
    return _dynamics(quadratic, start.tobytes(), None, 0.0)


def dynamics(problem: Problem, plan: Plan) -> Dynamics | None:
    """The dynamics of the plan's rule. None unless it is linear in the gradient, and J is quadratic."""
    steps, parameters = plan.method.steps, plan.settings.optimizer.parameters
    if problem.quadratic is None or steps.gain(parameters) is None:
        return None
    momentum = steps if isinstance(steps, HeavyBall) else None
    return _dynamics(problem.quadratic, plan.start.tobytes(), momentum, parameters.get("beta", 0.0))


@lru_cache(maxsize=8)
def _dynamics(quadratic: Quadratic, start: bytes, momentum: HeavyBall | None, beta: float) -> Dynamics:
    if momentum is None:
        return Dynamics(quadratic, np.frombuffer(start))
    return MomentumDynamics(quadratic, np.frombuffer(start), momentum, beta)


def steady_dynamics(problem: Problem, plan: Plan) -> Dynamics | None:
    """The dynamics, if the run's curve follows them but for noise: α is constant and θ not averaged."""
    steady = plan.settings.schedule.constant and not plan.settings.average
    return dynamics(problem, plan) if steady else None


def is_exact(problem: Problem, plan: Plan) -> bool:
    return type(steady_dynamics(problem, plan)) is Dynamics and not plan.noisy


def epochs_without_noise(problem: Problem, plan: Plan, tol: float) -> int | None:
    found = steady_dynamics(problem, plan)
    if found is None or (updates := found.updates_needed(plan.alpha, tol)) is None:
        return None
    return math.ceil(updates * plan.batching.batch_size / problem.m)  # A short batch counts by its share.


def forecast(problem: Problem, plan: Plan, tol: float) -> int | None:
    """The epochs that the run would take to converge, where theory can tell."""
    if tol < rounding_floor(problem):
        return None
    return epochs_without_noise(problem, plan, tol) if is_quiet(problem, plan, plan.alpha, tol) else None


def is_quiet(problem: Problem, plan: Plan, alpha: float, tol: float) -> bool:
    """Whether the batches' noise at this α lies far below `tol`."""
    if not plan.noisy:
        return True
    quadratic, gain = problem.quadratic, plan.method.steps.gain(plan.settings.optimizer.parameters)
    limit = plan.alpha_limit(problem)
    if quadratic is None or gain is None or limit is None or alpha > limit.alpha / 2:
        return False
    # Over a whole epoch the rows' errors cancel, along directions in which θ moves little meanwhile.
    curvatures, step = quadratic.spectrum.curvatures, gain * alpha / plan.batching.batch_size
    travel = step * curvatures * problem.m
    at_epoch_ends = plan.batching.checks_per_epoch == 1 and plan.settings.shuffle is True and gain == 1
    uncancelled = np.minimum(1, travel**2 / 6 if at_epoch_ends else travel / 2)
    if plan.settings.shuffle == "replacement":
        uncancelled = np.ones_like(travel)
    floor = (curvatures * uncancelled).sum() * step / 2 * quadratic.optimum_cost / quadratic.scale
    return bool(floor < tol / _FLOOR_MARGIN)


def rounding_floor(problem: Problem) -> float:
    """A gap that descent passes before its steps vanish in θ's last digit. Without a quadratic, a guess."""
    if (quadratic := problem.quadratic) is None:
        if problem.examples and problem.optimum_cost is not None:
            return rounded_up(1e-13 + _noise(problem), 1)
        return (
            1e-9 if problem.optimum_cost is None else rounded_up(1e-24 + 1e-14 * abs(problem.optimum_cost), 1)
        )
    spectrum = quadratic.spectrum
    size = spectrum.largest * float(quadratic.optimum @ quadratic.optimum) / quadratic.scale
    return rounded_up(100 * EPSILON**2 * size * min(spectrum.condition_number, 1e10), 1)


def _noise(problem: Problem) -> float:
    """In the gap beside θ*, which is all rounding."""
    if problem.optimum is None:
        return 0.0
    return 30 * float(
        problem.measure(problem.optimum * (1 + EPSILON * np.arange(1.0, 9)[:, None] ** 3))[1].max()
    )
