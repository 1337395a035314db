"""A run's settings made definite for one problem: no `auto`, no `full`, nothing that has no effect."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gdlab.core import checks, schedules
from gdlab.core.examples import Examples
from gdlab.core.function import PlainFunction
from gdlab.core.history import Goal
from gdlab.core.least_squares import LeastSquares
from gdlab.core.optimizer import Optimizer, Rule, Schedule
from gdlab.core.seeding import seeded
from gdlab.core.settings import Settings
from gdlab.core.step_size import Landscape
from gdlab.core.types import Floats
from gdlab.errors import InputError
from gdlab.plugins.code import Code

Problem = LeastSquares | PlainFunction

UNSHUFFLED = -1
MOST_EPOCHS, FEWEST_EPOCHS, ROWS_TO_READ = 10_000, 20, 10_000_000
"""What `epochs=auto` allows."""


class Pace(NamedTuple):
    """What runs must share to advance together."""

    rule: Rule
    batch_size: int
    updates_per_epoch: int
    checks_per_epoch: int
    order_seed: int
    average: bool
    format_1: bool

    @property
    def noisy(self) -> bool:
        return self.updates_per_epoch > 1

    def updates_at(self, check: Any) -> Any:
        """The number of updates made by a check, or by each in an array."""
        epochs, within = divmod(check, self.checks_per_epoch)
        return epochs * self.updates_per_epoch + within * self.updates_per_epoch // self.checks_per_epoch

    def checks_by(self, updates: int) -> int:
        """The number of the last check made within that many updates."""
        return ((updates + 1) * self.checks_per_epoch - 1) // self.updates_per_epoch


@dataclass(frozen=True, slots=True)
class Plan:
    settings: Settings
    pace: Pace
    alpha: float
    epochs: int
    start: Floats
    row_curvature: float
    random_code: tuple[Code, ...]
    """Those of the user's functions that draw random numbers."""

    @property
    def optimizer(self) -> Optimizer:
        return self.settings.optimizer

    @property
    def schedule(self) -> Schedule:
        return self.settings.schedule

    @property
    def seed(self) -> int | None:
        """The seed, if it affects the result."""
        matters = self.pace.order_seed != UNSHUFFLED or self.settings.init == "random" or self.random_code
        return self.settings.seed if matters else None

    @property
    def goal(self) -> Goal:
        settings, pace = self.settings, self.pace
        stops_early = pace.noisy or not pace.rule.steps.rebounds
        return Goal(settings.tol, settings.patience, pace.noisy and not settings.format_1, stops_early)

    def alphas(self, updates: Floats) -> Floats:
        clock = schedules.Clock(updates, self.pace.updates_per_epoch, self.epochs)
        return self.schedule.alphas(self.alpha, clock, waits=not self.settings.format_1)

    def seeded(self, update: int) -> AbstractContextManager[None]:
        return _seeded(self.random_code, self.settings.seed, update)

    def landscape(self, problem: Problem) -> Landscape:
        return _landscape(problem, self.start, self.pace.batch_size, self.row_curvature)

    def essence(self) -> dict[str, Any]:
        """Everything but the seed and the problem that affects the result."""
        settings, pace = self.settings, self.pace
        return {
            "optimizer": [pace.rule.code.digest, self.optimizer.parameters],
            "schedule": [self.schedule.code.digest, self.schedule.parameters, self.schedule.warmup],
            "batch_size": pace.batch_size,
            "alpha": self.alpha,
            "epochs": self.epochs,
            "tol": settings.tol and [settings.tol, settings.patience],
            "checks_per_epoch": pace.checks_per_epoch,
            "shuffle": pace.order_seed != UNSHUFFLED,
            "init": "random" if settings.init == "random" else bool(self.start.any()) and self.start.tolist(),
            "average": pace.average,
        }


def make_plan(settings: Settings, problem: Problem, examples: Examples | None) -> Plan:
    m, optimizer, schedule = problem.m, settings.optimizer, settings.schedule
    batch_size = min(settings.batch_size or m, m)
    updates_per_epoch = -(-m // batch_size)
    noisy = batch_size < m
    pace = Pace(
        optimizer.rule,
        batch_size,
        updates_per_epoch,
        min(settings.checks_per_epoch, updates_per_epoch),
        settings.seed if noisy and settings.shuffle else UNSHUFFLED,
        settings.average,
        settings.format_1,
    )
    epochs = settings.epochs or auto_epochs(m, noisy)
    checks.count("epochs", epochs, most=2**62 // updates_per_epoch)
    start = _start(settings, problem)
    used = [optimizer.rule.code, schedule.code]
    if isinstance(problem, PlainFunction):
        problem.check_gradient(start)
        used.append(problem.objective.code)
    random_code = tuple(code for code in used if code.draws_random_numbers)
    row_curvature = examples.largest_norm + settings.l2 if examples and noisy else 0.0

    if schedule.code.function is schedules.inverse_time and schedule.parameters["c1"] is not None:
        alpha = schedule.parameters["c1"] / schedule.parameters["c2"]
    elif settings.alpha is None:
        with _seeded(random_code, settings.seed, 0):
            land = _landscape(problem, start, batch_size, row_curvature)
        alpha = settings.alpha_scale * optimizer.rule.steps.auto(land, optimizer.parameters)
    else:
        alpha = settings.alpha_scale * settings.alpha
    plan = Plan(
        settings, pace, checks.number("alpha", alpha, above=0), epochs, start, row_curvature, random_code
    )
    if not schedule.code.built_in:
        plan.alphas(np.arange(2.0))  # A mistake in it shows before any work starts.
    return plan


def _seeded(random_code: tuple[Code, ...], seed: int, update: int) -> AbstractContextManager[None]:
    if not random_code:
        return nullcontext()
    return seeded(seed, update, [generator for code in random_code for generator in code.generators])


def auto_epochs(m: int, noisy: bool) -> int:
    return min(max(ROWS_TO_READ // m, FEWEST_EPOCHS), MOST_EPOCHS) if noisy else MOST_EPOCHS


def _start(settings: Settings, problem: Problem) -> Floats:
    if settings.init == "zeros":
        return np.zeros(problem.size)
    if settings.init == "random":
        return problem.random_start(np.random.default_rng(settings.seed))
    if len(settings.init) != problem.size:
        order = ", the intercept first" if problem.intercept else ""
        raise InputError(f"init has {len(settings.init)} values, but θ has {problem.size}{order}.")
    start = np.array(settings.init)
    with np.errstate(all="ignore"):
        if not np.isfinite(problem.measure(problem.pad(start[None]))).all():
            raise InputError(f"The cost is not finite at init={list(settings.init)}. Start elsewhere.")
    return start * problem.free[: problem.size] if isinstance(problem, LeastSquares) else start


def _landscape(problem: Problem, start: Floats, batch_size: int, row_curvature: float) -> Landscape:
    if isinstance(problem, PlainFunction):
        return problem.landscape(start)
    curvature = problem.spectrum.largest
    cost = float(problem.measure(problem.pad(start))[0])
    # A step of this length along the steepest direction changes the predictions by as much as they are off.
    distance = (2 * max(cost, problem.scale) / curvature) ** 0.5
    axis_curvature = float(problem.diagonal.max(initial=0.0)) or 1.0
    return Landscape(curvature, axis_curvature, distance, row_curvature, batch_size, problem.m)
