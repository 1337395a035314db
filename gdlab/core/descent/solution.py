"""A finished run: its θ, cost, history and convergence time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from gdlab.core.descent import monitor
from gdlab.core.descent.history import History
from gdlab.core.descent.plan import Plan
from gdlab.core.descent.putting_off import PutOff
from gdlab.core.problems.problem import Problem
from gdlab.core.problems.scores import scores
from gdlab.core.types import Floats, Integers

Outcome = Literal["converged", "not_converged", "diverged"]


@dataclass(frozen=True)
class Convergence:
    """When the stay within `tol` began that counted as convergence."""

    epochs: float
    updates: int
    seconds: float
    """An estimate: the batches read, times the measured time of one for a run that is alone."""


@dataclass(frozen=True)
class Trace:
    """The driver's raw account of a run, small enough to send between processes."""

    outcome: Outcome
    reads: int
    """Of one batch each."""
    convergence: Convergence | None
    seconds: float
    update_seconds: float | None
    """The time of one update, if it was measured."""
    digest: str
    """Of θ's bits at every check, kept in the history or not."""
    log: Floats
    updates: Integers
    """Those made by each row of the log."""
    last_theta: Floats | None = None
    val_costs: Floats | None = None
    """These two only where the log lacks some of θ's values."""
    put_off: PutOff = PutOff.NOTHING


@dataclass(frozen=True, repr=False)
class Solution:
    """θ is in the data's own units and starts with the intercept, where there is one."""

    problem: Problem = field(compare=False)
    plan: Plan
    trace: Trace

    @property
    def outcome(self) -> Outcome:
        return self.trace.outcome

    @property
    def features(self) -> Sequence[str]:
        return self.problem.names

    @property
    def path(self) -> Floats:
        """The θ being optimized, at each row of the history. For wide sparse data, only its first values."""
        return self.trace.log[:, monitor.FIRST_THETA :]

    @property
    def theta_optimized(self) -> Floats:
        return self.path[-1] if self.trace.last_theta is None else self.trace.last_theta

    @property
    def theta(self) -> Floats:
        return self.problem.to_data_units(self.theta_optimized)

    @property
    def theta_normalized(self) -> Floats:
        return self.problem.to_normalized(self.theta_optimized).copy()

    @property
    def theta_error(self) -> float | None:
        return self.problem.theta_error(self.theta_optimized)

    @property
    def scores(self) -> dict[str, float]:
        """R² and RMSE, accuracy and AUC, or the deviance; with `val_` in front, on the held-out rows."""
        return {} if self.outcome == "diverged" else scores(self.problem, self.theta_optimized)

    @property
    def optimum_theta(self) -> Floats | None:
        return None if self.problem.optimum is None else self.problem.to_data_units(self.problem.optimum)

    @property
    def cost(self) -> float:
        # A quadratic's closed form keeps more digits than a cost that stood in for it.
        return float(self._last_measures[0] if self.problem.quadratic else self.trace.log[-1, monitor.COST])

    @property
    def optimum_cost(self) -> float | None:
        return self.problem.optimum_cost

    @property
    def distance(self) -> float:
        """What `tol` is compared with: the gap, or else the gradient's norm."""
        return float(self._last_measures[1])

    @property
    def gap(self) -> float | None:
        return None if self.optimum_cost is None else self.distance

    @property
    def alpha(self) -> float:
        return self.plan.alpha

    @property
    def epochs(self) -> float:
        return self.trace.reads / self.plan.batching.batches

    @property
    def convergence(self) -> Convergence | None:
        return self.trace.convergence

    @property
    def seconds(self) -> float:
        """This run's share of the real solving time."""
        return self.trace.seconds

    @cached_property
    def _last_measures(self) -> Floats:
        if self.trace.put_off is PutOff.COSTS:
            return np.concatenate(self.problem.measure(self.path[-1:]))
        return np.asarray(self._measures[-1])

    @cached_property
    def _measures(self) -> Floats:
        """The cost and the distance at each row of the log, and the worst distance since the row before."""
        logged, problem = self.trace.log[:, monitor.COST : monitor.WORST_GAP + 1], self.problem
        if self.trace.put_off is PutOff.NOTHING:
            return logged
        if self.trace.put_off is PutOff.COSTS:
            costs, gaps = problem.measure(self.path)
            return np.column_stack([costs, gaps, gaps])
        if self.optimum_cost is not None:
            with np.errstate(over="ignore"):
                return np.column_stack([logged[:, 0], problem.gap(logged[:, 1:])])
        from gdlab.core.descent.driver import descend  # Only the same run again gives its gradients' norms.

        again = descend(problem, [self.plan])[0].log[:, monitor.COST : monitor.WORST_GAP + 1]
        return again[np.minimum(np.arange(len(logged)), len(again) - 1)]

    @cached_property
    def history(self) -> History:
        log, batching, whole = self.trace.log, self.plan.batching, self.trace.last_theta is None
        checks = log[:, monitor.CHECK].astype(np.int64)
        reads = batching.reads_at(checks)
        with self.plan.seeded(0):
            alphas = self.plan.alphas(reads.astype(np.float64))
        return History(
            check=checks,
            epoch=reads / batching.batches,
            update=self.trace.updates,
            alpha=alphas,
            cost=self._measures[:, 0],
            distance=self._measures[:, 1],
            worst_distance=self._measures[:, 2],
            val_cost=self.problem.validation_cost(self.path) if whole else self.trace.val_costs,
            theta=self.problem.to_data_units(self.path),
            has_gap=self.optimum_cost is not None,
        )
