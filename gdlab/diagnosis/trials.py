"""Trial runs on a linear model, each within a fixed amount of work."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from gdlab.core.descent.driver import Group, grouped
from gdlab.core.descent.plan import Plan
from gdlab.core.problems.problem import Problem

_USUAL_NS, _MOST_NS = 2e8, 3e9
_UPDATE_NS, _CHECK_NS = 20, 100
"""What each costs beyond its arithmetic."""


class Winner(NamedTuple):
    plan: Plan
    epochs_to_converge: float
    epochs_run: float


def affordable_epochs(problem: Problem, plan: Plan, runs: int) -> int:
    """For that many trials like the plan: a fifth of a second's worth, or the plan's own within seconds."""
    batching, engine = plan.batching, plan.engine(problem)
    check = _CHECK_NS + problem.nanoseconds_per_check
    epoch = batching.batches * (_UPDATE_NS + engine.nanoseconds_per_read) + batching.checks_per_epoch * check
    most = _MOST_NS if problem.quadratic else _MOST_NS / 5  # Without theory, more kinds of fix are tried.
    return int(max(_USUAL_NS / (runs * epoch), min(plan.epochs, most / (runs * epoch)), 1))


def race(problem: Problem, plans: Sequence[Plan]) -> Winner | None:
    """The plan that converges first. Those that advance with it stop there."""
    winners: list[Winner] = []
    for indices in grouped(problem, plans):
        group, found = (
            Group(problem, {index: plans[index] for index in indices}, history_cells=1),
            len(winners),
        )
        with suppress(Exception):  # The user's code need not work with settings that the user never chose.
            while group.plans and len(winners) == found:
                for index, trace in group.advance().items():
                    epochs_run = trace.reads / plans[index].batching.batches
                    if trace.convergence and not _may_be_luck(
                        plans[index], trace.convergence.epochs, epochs_run
                    ):
                        winners.append(Winner(plans[index], trace.convergence.epochs, epochs_run))
    return min(winners, key=lambda winner: winner.epochs_to_converge, default=None)


def _may_be_luck(plan: Plan, arrival: float, epochs_run: float) -> bool:
    """At a constant α, a run that arrived just as its epochs ran out may be about to leave again."""
    return plan.settings.schedule.constant and epochs_run < 1.5 * arrival
