"""What happens at each check: a run may stop, and its history may gain a row."""
# mypy: allow-untyped-calls

from typing import Any

import numpy as np

from gdlab.core.descent import stopping
from gdlab.core.jit.compiling import compiled, inlined
from gdlab.core.jit.randomness import mix
from gdlab.core.types import Floats

CHECK, COST, GAP, WORST_GAP, FIRST_THETA = range(5)
"""The columns of a log. WORST_GAP is the greatest gap since the previous row."""


@inlined
def _is_kept(check: int, dense: int, scattered: bool) -> bool:
    """Each of the first `dense` checks (a power of two), then one in each of dense/8 blocks per doubling.

    Its place in the block is scattered, so that a θ that cycles is not always caught at the same point.
    """
    if check <= dense:
        return True
    size = 8
    while 4 * check > size * dense:
        size *= 2
    block, place = divmod(check - 1, size)
    return bool(place == (np.int64(mix(np.uint64(block)) % np.uint64(size)) if scattered else size - 1))


@compiled
def take_checks(
    statuses: Any,
    first_check: int,
    costs: Floats,
    gaps: Floats,
    thetas: Floats,
    scale: float,
    dense: int,
    scattered: bool,
    log: Floats,
) -> None:
    """Take each run through its new checks until it ends, writing the kept ones to the top of its log."""
    size, bits = thetas.shape[2], thetas.view(np.uint64)
    for run in range(len(statuses)):
        status = statuses[run]
        status.logged = 0
        for i in range(costs.shape[1]):
            check, cost, gap = first_check + i, costs[run, i], gaps[run, i]
            status.check = check
            if check == 0:
                status.start_cost = cost
            elif not (abs(cost) < stopping.OVERFLOW and gap < stopping.OVERFLOW):
                status.outcome = stopping.DIVERGED
                break
            fingerprint = np.uint64(0)
            for j in range(size):
                fingerprint += mix(bits[run, i, j] + np.uint64(j))
            status.digest = mix(status.digest + fingerprint)

            stopping.follow_stay(status, check, gap, 1, gap)
            if stopping.has_converged(status, check):
                status.outcome = stopping.CONVERGED
            elif stopping.has_exploded(status, check, cost, scale):
                status.outcome = stopping.DIVERGED
            elif check == status.last_check:
                status.outcome = stopping.NOT_CONVERGED

            status.worst_gap = max(status.worst_gap, gap)
            if status.outcome != stopping.RUNNING or _is_kept(check, dense, scattered):
                row = status.logged
                log[run, row, CHECK], log[run, row, COST] = check, cost
                log[run, row, GAP], log[run, row, WORST_GAP] = gap, status.worst_gap
                for j in range(log.shape[2] - FIRST_THETA):
                    log[run, row, FIRST_THETA + j] = thetas[run, i, j]
                status.logged, status.worst_gap = row + 1, 0.0
            if status.outcome != stopping.RUNNING:
                break
