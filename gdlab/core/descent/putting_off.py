"""What runs without a `tol` can leave undone, until a result is asked for it."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from gdlab.core.descent.plan import Plan
from gdlab.core.descent.stopping import EXPLODED, FAR_ABOVE
from gdlab.core.problems.problem import Problem
from gdlab.core.types import Floats


class PutOff(Enum):
    NOTHING = auto()
    GAPS = auto()
    """The log holds costs in their place, so J* is not needed."""
    COSTS = auto()
    """And the gaps. The log holds θ at every check, and only the last cost."""


def what_can_wait(problem: Problem, plans: Sequence[Plan], whole_checks: int) -> PutOff:
    """A history keeps `whole_checks` before it is thinned."""
    if any(plan.settings.tol for plan in plans):
        return PutOff.NOTHING
    if all(plan.last_check <= whole_checks and problem.costs_can_wait(plan.noisy) for plan in plans):
        return PutOff.COSTS
    return PutOff.GAPS if problem.gaps_can_wait else PutOff.NOTHING


def screened_costs(problem: Problem, thetas: Floats, is_last: np.ndarray) -> Floats:
    """The cost at a run's last check. At any other, 0 if it is too low for divergence, and else infinity.

    A run that diverges by these may not truly do so, but any other run truly does not.
    """
    # Half, so that rounding has no say.
    limits = np.where(is_last, FAR_ABOVE, EXPLODED) * problem.scale / 2
    with np.errstate(all="ignore"):
        costs = problem.cost_ceiling(thetas)
    if (needed := is_last | ~(costs <= limits)).any():
        costs[needed] = problem.checked_cost(thetas[needed])
    return np.where(costs <= limits, np.where(is_last, costs, 0.0), np.inf)
