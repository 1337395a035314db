"""The rules for stopping a run, and which checks its history keeps."""
# mypy: allow-untyped-calls

from typing import Any

import numpy as np

from gdlab.core.compiling import compiled, inlined
from gdlab.core.kernel import mix
from gdlab.core.types import Floats, Integers

RUNNING, CONVERGED, NOT_CONVERGED, DIVERGED = range(4)
NEVER = -1

OVERFLOW = 1e300
EXPLODED = 1e6
"""A cost this many times its start, and still setting records, will not come back."""
RECORDS = 5
FAR_ABOVE = 10.0
"""A run that ends this many times above its start, having peaked late, was on its way there."""

CHECK, COST, GAP, WORST_GAP, FIRST_THETA = range(5)
"""The columns of a log. WORST_GAP is the greatest gap since the previous row."""

WATCH = np.dtype(
    [
        ("tol", "f8"), ("patience", "i8"), ("last_check", "i8"), ("stops_early", "?"), ("may_recover", "?"),
        ("outcome", "i8"), ("check", "i8"), ("arrival", "i8"), ("logged", "i8"), ("digest", "u8"),
        ("start_cost", "f8"), ("peak", "f8"), ("peak_check", "i8"), ("records", "i8"), ("worst_gap", "f8"),
    ],
    align=True,
)  # fmt: skip
"""What is known about a run between chunks."""


def new_watch(
    tol: float, patience: int, last_check: int, stops_early: bool, may_recover: bool
) -> tuple[float, ...]:
    return (tol, patience, last_check, stops_early, may_recover, RUNNING, 0, NEVER, 0, 0, 0.0, 0.0, 0, 0, 0.0)


@inlined
def _arrival(arrival: int, check: int, gap: float, tol: float) -> int:
    """The check since which the gap has stayed within `tol`."""
    if tol == 0 or gap > tol:
        return NEVER
    return check if arrival == NEVER else arrival


@inlined
def _settled(arrival: int, check: int, patience: int, stops_early: bool, out_of_epochs: bool) -> bool:
    """Whether the run has stayed for `patience` checks, and for as long as it took to arrive."""
    stayed = arrival != NEVER and check - arrival + 1 >= patience
    return stayed and (out_of_epochs or (stops_early and check >= 2 * arrival))


@inlined
def _exploded(watch: Any, check: int, cost: float, scale: float) -> bool:
    height = (cost - watch.start_cost) / max(abs(watch.start_cost), scale)
    if height > watch.peak:
        watch.peak, watch.peak_check = height, check
        watch.records += 1
    if height < EXPLODED:
        watch.records = 0
    if check == watch.last_check:
        return bool(height > EXPLODED or (height > FAR_ABOVE and 2 * watch.peak_check > check))
    # A falling α can bring a run back from any finite height.
    return bool(watch.records >= RECORDS and not watch.may_recover)


@inlined
def _kept(check: int, dense: int) -> bool:
    """Every one of the first `dense` checks (a power of two), then dense/8 in each doubling."""
    stride = 1
    while check > stride * dense:
        stride *= 2
    return stride == 1 or check % (4 * stride) == 0


@compiled
def judge(
    watches: Any,
    first_check: int,
    costs: Floats,
    gaps: Floats,
    thetas: Floats,
    scale: float,
    dense: int,
    log: Floats,
) -> None:
    """Take each run through its new checks until it ends, writing the kept ones to the top of its log."""
    size, bits = log.shape[2] - FIRST_THETA, thetas.view(np.uint64)
    for run in range(len(watches)):
        watch = watches[run]
        watch.logged = 0
        for i in range(costs.shape[1]):
            check, cost, gap = first_check + i, costs[run, i], gaps[run, i]
            watch.check = check
            if check == 0:
                watch.start_cost = cost
            elif not (abs(cost) < OVERFLOW and gap < OVERFLOW):
                watch.outcome = DIVERGED
                break
            fingerprint = np.uint64(0)
            for j in range(size):
                fingerprint += mix(bits[run, i, j] + np.uint64(j))
            watch.digest = mix(watch.digest + fingerprint)

            watch.arrival = _arrival(watch.arrival, check, gap, watch.tol)
            if _settled(watch.arrival, check, watch.patience, watch.stops_early, check == watch.last_check):
                watch.outcome = CONVERGED
            elif _exploded(watch, check, cost, scale):
                watch.outcome = DIVERGED
            elif check == watch.last_check:
                watch.outcome = NOT_CONVERGED

            watch.worst_gap = max(watch.worst_gap, gap)
            if watch.outcome != RUNNING or _kept(check, dense):
                row = watch.logged
                log[run, row, CHECK], log[run, row, COST] = check, cost
                log[run, row, GAP], log[run, row, WORST_GAP] = gap, watch.worst_gap
                for j in range(size):
                    log[run, row, FIRST_THETA + j] = thetas[run, i, j]
                watch.logged, watch.worst_gap = row + 1, 0.0
            if watch.outcome != RUNNING:
                break


@compiled
def replay(
    checks: Integers, gaps: Floats, worst_gaps: Floats, tol: float, patience: int, stops_early: bool
) -> int:
    """The row of a history at which a run with this `tol` converges, or NEVER."""
    arrival, row = NEVER, NEVER
    for i in range(len(checks)):
        before = arrival if worst_gaps[i] <= tol else NEVER
        arrival = _arrival(before, checks[i], gaps[i], tol)
        if before == NEVER:
            row = i
        if _settled(arrival, checks[i], patience, stops_early, i == len(checks) - 1):
            return row
    return NEVER
