"""When a run has converged, and when it has diverged.

A *stay* is a stretch of checks that the gap spends within `tol`. At full batch, one check above `tol` ends
it. A noisy run's stay lasts while its mean gap is within `tol`, so that one spike does not restart the
clock. A run has converged once a stay is long enough, and its convergence time is that stay's start.
"""
# mypy: allow-untyped-calls

from typing import Any

import numpy as np

from gdlab.core.descent.history import Goal
from gdlab.core.jit.compiling import compiled, inlined
from gdlab.core.types import Floats, Integers

RUNNING, CONVERGED, NOT_CONVERGED, DIVERGED = range(4)
NEVER = -1

SPIKY_STAY = 4
"""A stay with a recent spike must last this many times `patience`, since the mean of a few is luck."""
LAST_STAY = 4
"""A stay that the epochs cut short must be this many times as long as any earlier one."""

OVERFLOW = 1e300
EXPLODED = 1e6
"""A cost this many times its start, and still reaching new highs, will not come back."""
NEW_HIGHS = 5
FAR_ABOVE = 10.0
"""A run that ends this many times above its start, having peaked late, was on its way there."""

STATUS = np.dtype(
    [
        # The goal
        ("tol", "f8"), ("patience", "i8"), ("forgives_spikes", "?"), ("stops_early", "?"),
        ("last_check", "i8"), ("may_recover", "?"),
        # The present stay, the checks in a row within tol, and the longest stay that has ended
        ("arrival", "i8"), ("stay_total", "f8"), ("streak", "i8"), ("longest_stay", "i8"),
        # The cost's way up
        ("start_cost", "f8"), ("peak", "f8"), ("peak_check", "i8"), ("new_highs", "i8"),
        # How far the run has come
        ("outcome", "i8"), ("check", "i8"), ("logged", "i8"), ("digest", "u8"), ("worst_gap", "f8"),
    ],
    align=True,
)  # fmt: skip
"""What is known about a run between checks."""


def new_status(goal: Goal, last_check: int, may_recover: bool) -> tuple[float, ...]:
    return (*goal, last_check, may_recover, NEVER) + (0,) * 12


@inlined
def follow_stay(status: Any, check: int, gap: float, checks: int, worst_gap: float) -> None:
    """Take in the gap at a check. In a thinned history it stands for several `checks`, with their worst."""
    tol = status.tol
    if worst_gap <= tol:
        status.streak += checks
    else:
        status.streak = 1 if gap <= tol else 0
    if status.arrival != NEVER:
        status.stay_total += checks * gap
        length = check - status.arrival + 1
        if worst_gap > tol and not status.forgives_spikes:
            status.arrival = NEVER
        elif gap > tol and status.stay_total > length * tol:
            status.arrival, status.longest_stay = NEVER, max(status.longest_stay, length - 1)
    if status.arrival == NEVER and gap <= tol and tol > 0:
        status.arrival, status.stay_total = check, gap


@inlined
def has_converged(status: Any, check: int) -> bool:
    if status.arrival == NEVER or status.streak == 0:
        return False
    length = check - status.arrival + 1
    if status.streak < status.patience and length < SPIKY_STAY * status.patience:
        return False
    if status.stops_early and check >= 2 * status.arrival:
        return True
    return bool(check == status.last_check and length >= LAST_STAY * status.longest_stay)


@inlined
def has_exploded(status: Any, check: int, cost: float, scale: float) -> bool:
    """`screened_costs` relies on this: it takes a height of `EXPLODED`, or at the end of `FAR_ABOVE`."""
    height = (cost - status.start_cost) / max(abs(status.start_cost), scale)
    if height > status.peak:
        status.peak, status.peak_check = height, check
        status.new_highs += 1
    if height < EXPLODED:
        status.new_highs = 0
    if check == status.last_check:
        return bool(height > EXPLODED or (height > FAR_ABOVE and 2 * status.peak_check > check))
    # A falling α can bring a run back from any finite height.
    return bool(status.new_highs >= NEW_HIGHS and not status.may_recover)


def arrival_row(goal: Goal, checks: Integers, gaps: Floats, worst_gaps: Floats) -> int | None:
    """The row of a history at which a run with this goal converges, if it does."""
    status = np.array([new_status(goal, checks[-1], may_recover=False)], dtype=STATUS)
    arrival = _replay(status, checks, gaps.copy(), worst_gaps.copy())
    return None if arrival == NEVER else int(checks.searchsorted(arrival))


@compiled
def _replay(statuses: Any, checks: Integers, gaps: Floats, worst_gaps: Floats) -> int:
    status, previous = statuses[0], -1
    for i, check in enumerate(checks):
        follow_stay(status, check, gaps[i], check - previous, worst_gaps[i])
        if has_converged(status, check):
            return int(status.arrival)
        previous = check
    return NEVER
