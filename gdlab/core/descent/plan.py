"""A run's settings made definite for one problem: no `auto`, no `full`, nothing that has no effect."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from gdlab import require
from gdlab.core import schedules
from gdlab.core.descent.history import Goal
from gdlab.core.descent.settings import Settings, auto_epochs
from gdlab.core.engines.abreast import AbreastEngine, can_go_abreast
from gdlab.core.engines.compiled import CompiledEngine, can_compile
from gdlab.core.engines.engine import UNSHUFFLED, Batching, Engine
from gdlab.core.engines.lazy import LazyEngine, is_lazy
from gdlab.core.engines.numpy import NumpyEngine
from gdlab.core.engines.whole import WholeEngine
from gdlab.core.jit.randomness import RESHUFFLED, SHUFFLED_ONCE, WITH_REPLACEMENT, seeded
from gdlab.core.methods import Method, Unsuited, UpdateRule, WholeMethod
from gdlab.core.problems.problem import Problem
from gdlab.core.step_size import Limit
from gdlab.core.types import Floats
from gdlab.errors import InputError
from gdlab.plugins.code import Code

_SAMPLINGS: dict[object, int] = {"once": SHUFFLED_ONCE, "replacement": WITH_REPLACEMENT}
_WIDEST_SPARSE_HESSIAN = 2000


@dataclass(frozen=True, slots=True)
class Plan:
    settings: Settings
    batching: Batching
    alpha: float
    epochs: int
    start: Floats
    compiled: bool
    random_code: tuple[Code, ...]
    """Those of the user's functions that draw random numbers."""

    @property
    def method(self) -> Method:
        return self.settings.optimizer.method

    @property
    def noisy(self) -> bool:
        return self.batching.noisy

    @property
    def last_check(self) -> int:
        return self.epochs * self.batching.checks_per_epoch

    @property
    def goes_alone(self) -> bool:
        """So that no other run takes some of its random numbers, or has to keep its pace."""
        method = self.method
        return (
            bool(self.random_code)
            or "random" in method.requests
            or not (method.in_groups and (self.compiled or isinstance(method, UpdateRule)))
        )

    @property
    def hyperparameters(self) -> list[float]:
        return list(self.settings.optimizer.parameters.values())

    @property
    def seed(self) -> int | None:
        """The seed, if it affects the result."""
        matters = (
            self.batching.order_seed != UNSHUFFLED
            or self.settings.init == "random"
            or self.random_code
            or "random" in self.method.requests
        )
        return self.settings.seed if matters else None

    @property
    def goal(self) -> Goal:
        settings, stops_early = self.settings, self.noisy or not self.method.steps.rebounds
        return Goal(settings.tol, settings.patience, self.noisy and not settings.format_1, stops_early)

    def alphas(self, reads: Floats) -> Floats:
        """The α that holds after each of these counts."""
        clock = schedules.Clock(reads, self.batching.batches, self.epochs)
        return self.settings.schedule.alphas(self.alpha, clock, after_warmup=not self.settings.format_1)

    def seeded(self, update: int) -> AbstractContextManager[None]:
        return seeded(self.random_code, self.settings.seed, update)

    def generator(self) -> np.random.Generator | None:
        """For a method that asks for one. Its stream is not that of `init=random`."""
        return np.random.default_rng([self.settings.seed, 2]) if "random" in self.method.requests else None

    def reads_examples(self, problem: Problem) -> bool:
        """Otherwise it takes the short cut of a quadratic's summary rows."""
        return self.noisy or not self.compiled or problem.quadratic is None

    def engine(self, problem: Problem, short_cut: bool = True) -> Engine:
        method, batching, settings = self.method, self.batching, self.settings
        if self.compiled:
            summary = problem.quadratic if short_cut and not self.noisy else None
            kind = CompiledEngine
            if problem.nonzeros and is_lazy(method, settings.average):
                kind = LazyEngine
            elif not summary and can_go_abreast(problem, method, self.epochs):
                kind = AbreastEngine
            return kind(problem, method, batching, settings.average, summary)  # type: ignore[arg-type]
        if isinstance(method, UpdateRule):
            return NumpyEngine(problem, method, batching, settings.average)
        assert isinstance(method, WholeMethod)
        short_cut = short_cut and settings.engine == "auto"
        return WholeEngine(problem, method, batching, self.alpha, self.alphas, self.epochs, short_cut)

    def auto_alpha(self, problem: Problem) -> float:
        return _auto_alpha(self.settings, problem, self.start, self.batching.batch_size, self.random_code)

    def alpha_limit(self, problem: Problem) -> Limit | None:
        """It is exact only on a quadratic. A bound on the curvature gives a safe α, except for momentum."""
        if problem.curvature_bound is None or (self.method.memory and not problem.quadratic):
            return None
        landscape = problem.landscape(self.start, self.batching.batch_size)
        limit = self.method.steps.limit(landscape, self.settings.optimizer.parameters)
        return limit if problem.quadratic or limit is None else Limit(limit.alpha, exact=False)


def make_plan(settings: Settings, problem: Problem) -> Plan:
    m, method, schedule = problem.m, settings.optimizer.method, settings.schedule
    batch_size = min(settings.batch_size, m)
    batches = -(-m // batch_size)
    noisy = batch_size < m
    checks_per_epoch = min(settings.checks_per_epoch, batches)
    order_seed = settings.seed if noisy and settings.shuffle else UNSHUFFLED
    sampling = _SAMPLINGS.get(settings.shuffle, RESHUFFLED) if noisy else RESHUFFLED
    batching = Batching(batch_size, batches, checks_per_epoch, order_seed, sampling)
    method.validate(settings.optimizer.name, noisy, not schedule.constant, settings.average)
    if problem.nonzeros and method.needs_hessian and problem.size > _WIDEST_SPARSE_HESSIAN:
        raise Unsuited(
            f"{settings.optimizer.name} needs the Hessian, of {problem.size:,} × {problem.size:,} numbers,"
            f" and on sparse data the limit is {_WIDEST_SPARSE_HESSIAN:,} columns. Use lbfgs or cg."
        )
    epochs = settings.epochs or auto_epochs(
        m, noisy, problem.loss is not None and problem.loss.is_least_squares, problem.nonzeros
    )
    require.count("epochs", epochs, most=2**62 // batches)
    start = _start(settings, problem)
    used = (method.code, schedule.code, problem.code)
    random_code = tuple(code for code in used if code and code.draws_random_numbers)

    alpha = schedule.own_alpha or settings.alpha_scale * (
        settings.alpha or _auto_alpha(settings, problem, start, batch_size, random_code)
    )
    compiled = settings.engine == "auto" and can_compile(problem, method, batching)
    plan = Plan(
        settings, batching, require.number("alpha", alpha, above=0), epochs, start, compiled, random_code
    )
    if not schedule.code.built_in:
        plan.alphas(np.arange(2.0))  # A mistake in it shows before any work starts.
    return plan


def _auto_alpha(
    settings: Settings, problem: Problem, start: Floats, batch_size: int, random_code: tuple[Code, ...]
) -> float:
    with seeded(random_code, settings.seed, 0):
        landscape = problem.landscape(start, batch_size)
    return settings.optimizer.method.steps.auto(landscape, settings.optimizer.parameters)


def _start(settings: Settings, problem: Problem) -> Floats:
    if settings.init == "zeros":
        start = np.zeros(problem.size)
    elif settings.init == "random":
        start = problem.random_start(np.random.default_rng(settings.seed))
    elif len(settings.init) == problem.size:
        start = problem.constrained(np.array(settings.init))
        with np.errstate(all="ignore"):
            if not np.isfinite(problem.measure(start[None])).all():
                raise InputError(f"The cost is not finite at init={list(settings.init)}. Start elsewhere.")
    else:
        order = ", the intercept first" if problem.intercept else ""
        raise InputError(f"init has {len(settings.init)} values, but θ has {problem.size}{order}.")
    problem.validate_gradient(start)
    return start
