"""The compiled loop: batch, stochastic and mini-batch descent, for several runs over the same rows.

`kernel_for` compiles a copy of it for each rule, with the rule inlined. Every run goes through the
same instructions whatever its companions, so its bits are its own.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import overload

from gdlab.core.compiling import compiled, inlined, rebound
from gdlab.core.dots import column, dot, dots, eight_dots
from gdlab.core.lanes import (
    LANES,
    address,
    ahead,
    load,
    multiply_add,
    prefetch,
    repeated,
    store,
    where,
    zeros,
)
from gdlab.core.optimizer import Rule

GRADIENT, OLD_SUM, NEW_SUM, THETA = range(4)
"""The planes of `memory`, each with a row per run. The rule's own memory follows θ."""
LOOK_AHEAD = 32
"""How many rows early a shuffled row is asked for. `order` has that many spare entries."""

# Constants of each compiled copy, set by `kernel_for`.
rule: Any = None
VALUES, PARAMETERS, ROWS = 1, 0, 1
ALONE = ELEMENTWISE = SIMULTANEOUS = True


class Workspace(NamedTuple):
    """Pointers to the loop's arrays, with their sizes."""

    rows: Any
    order: Any
    tile: Any
    errors: Any
    memory: Any
    parameters: Any
    free: Any
    penalty: Any
    runs: int
    size: int
    width: int
    batch_size: int
    row_weight: float


def descend(
    rows, order, shuffled_epoch, scratch, memory, parameters, free, penalty, alphas, checks, snapshots,
    size, batch_size, row_weight, seed, average, first, last,
):  # fmt: skip
    """Make updates `first` to `last`, copying θ to `snapshots` whenever the count reaches one of `checks`."""
    m, width = rows.shape
    space = Workspace(
        address(rows), address(order), address(scratch), ahead(address(scratch), LANES * width),
        address(memory), address(parameters), address(free), address(penalty),
        1 if ALONE else len(alphas), size, width, batch_size, row_weight,
    )  # fmt: skip
    epoch, batch = divmod(first, -(-m // batch_size))
    begin, update, taken, alpha_stride = batch * batch_size, first, 0, alphas.shape[1]
    while True:
        if taken < len(checks) and update == checks[taken]:
            _snapshot(space, ahead(address(snapshots), taken * width), len(checks) * width, average, update)
            taken += 1
        if update == last:
            return
        if seed >= 0 and shuffled_epoch[0] != epoch:
            shuffle(space.order, m, seed, epoch)
            shuffled_epoch[0] = epoch
        stop = checks[taken] if taken < len(checks) else last
        while update < stop and begin < m:
            alpha = ahead(address(alphas), update - first if alpha_stride > 1 else 0)
            count = 1 if ROWS == 1 else min(batch_size, m - begin)
            if SIMULTANEOUS:
                _update_together(space, begin, count, alpha, alpha_stride)
            else:
                _update_in_turn(space, begin, count, alpha, alpha_stride)
            begin, update = begin + count, update + 1
            if average:
                _add_to_average(space, update)
        if begin == m:
            begin, epoch = 0, epoch + 1


def _update_together(space, begin, count, alpha, alpha_stride):
    """θ ← rule(θ, (1/batch_size) Σ (hθ(x) − y) x + ridge, α) for each run, taking ROWS rows at a time."""
    width, ridge_share = space.width, count / space.batch_size if ROWS > 1 else 1.0
    for done in range(0, count, ROWS):
        rows = _next_rows(space, begin + done, count - done)
        _find_errors(space, rows)
        for j in range(0, width, LANES):
            x = column(rows, j, width, repeated(zeros(), ROWS))
            ridge, free = ridge_share * load(space.penalty, j), load(space.free, j)
            for run in range(space.runs):
                theta, gradient = _plane(space, THETA, run), _plane(space, GRADIENT, run)
                slope = load(gradient, j) if done else ridge * load(theta, j)
                for i in range(ROWS):
                    slope = multiply_add(space.errors[run * ROWS + i], x[i], slope)
                if ELEMENTWISE and done + ROWS >= count:
                    _step_lanes(space, ahead(theta, j), free, slope, alpha[run * alpha_stride], run)
                else:
                    store(gradient, j, slope)
    if not ELEMENTWISE:
        for run in range(space.runs):
            _step_arrays(space, alpha[run * alpha_stride], run)


def _next_rows(space, position, available):
    """ROWS rows side by side, with zeros after the batch's end."""
    for i in range(min(ROWS, available)):
        upcoming = _row(space, position + i + LOOK_AHEAD)
        for j in range(0, space.width, LANES):
            prefetch(upcoming, j)
            if ROWS > 1:
                store(space.tile, i * space.width + j, load(_row(space, position + i), j))
    for j in range(available * space.width, ROWS * space.width, LANES):
        store(space.tile, j, zeros())
    return space.tile if ROWS > 1 else _row(space, position)


def _find_errors(space, rows):
    """hθ(x) − y, eight at once where possible: for eight rows, or else for eight runs."""
    if ROWS > 1:
        for run in range(space.runs):
            errors = eight_dots(_plane(space, THETA, run), rows, space.width)
            store(space.errors, run * ROWS, errors * space.row_weight)
    else:
        dots(rows, _plane(space, THETA, 0), space.runs, space.width, space.errors)


def _update_in_turn(space, begin, count, alpha, alpha_stride):
    """Move θ₀, then take θ₁'s derivative at the new θ₀, and so on."""
    for run in range(space.runs):
        theta = _plane(space, THETA, run)
        for i in range(count):
            space.errors[i] = dot(theta, _row(space, begin + i), space.width)
        for j in range(space.size):
            slope = count / space.batch_size * space.penalty[j] * theta[j]
            for i in range(count):
                slope += space.row_weight * space.errors[i] * _row(space, begin + i)[j]
            moved = rule(theta[j], slope, alpha[run * alpha_stride])
            for i in range(count):
                space.errors[i] += (moved - theta[j]) * _row(space, begin + i)[j]
            theta[j] = moved


def _step_lanes(space, theta, free, slope, alpha, run):
    plane = space.runs * space.width
    values = column(theta, 0, plane, repeated(slope, VALUES))
    moved = _as_tuple(rule(*((values[0], slope, alpha) + values[1:] + _settings(space, run))))  # noqa: RUF005
    store(theta, 0, where(free, moved[0], values[0]))
    for k in range(1, VALUES):
        store(theta, k * plane, moved[k])


def _step_arrays(space, alpha, run):
    """For a rule that needs the whole vector, such as its norm."""
    theta, slope = _plane(space, THETA, run), carray(_plane(space, GRADIENT, run), space.size)
    plane = space.runs * space.width
    values = repeated(slope, VALUES)
    for k in range(VALUES):
        # Copies, since the rule may hand one back in another's place. The errors have served.
        values = tuple_setitem(values, k, carray(ahead(space.errors, k * space.size), space.size))
        for j in range(space.size):
            values[k][j] = theta[k * plane + j]
    moved = _as_tuple(rule(*((values[0], slope, alpha) + values[1:] + _settings(space, run))))  # noqa: RUF005
    for k in range(VALUES):
        for j in range(space.size):
            if space.free[j]:
                theta[k * plane + j] = moved[k][j]


def _as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


@overload(_as_tuple, jit_options={"forceinline": True})
def _compiled_as_tuple(result):
    return (lambda result: result) if isinstance(result, types.BaseTuple) else (lambda result: (result,))


def _settings(space, run):
    settings = repeated(0.0, PARAMETERS)
    if PARAMETERS > 0:
        for k in range(PARAMETERS):
            settings = tuple_setitem(settings, k, space.parameters[run * PARAMETERS + k])
    return settings


@inlined
def _row(space, position):
    return ahead(space.rows, space.order[position] * space.width)


@inlined
def _plane(space, plane, run):
    return ahead(space.memory, (plane * space.runs + run) * space.width)


@inlined
def _add_to_average(space, update):
    """Sum θ since the last power of two but one: between half and three quarters of the run so far."""
    theta, old, new = _plane(space, THETA, 0), _plane(space, OLD_SUM, 0), _plane(space, NEW_SUM, 0)
    for j in range(0, space.runs * space.width, LANES):
        store(new, j, load(new, j) + load(theta, j))
        if update & (update - 1) == 0:
            store(old, j, load(new, j))
            store(new, j, zeros())


@inlined
def _snapshot(space, snapshots, stride, average, update):
    forgotten = 1
    while average and 2 * forgotten <= update:
        forgotten *= 2
    for run in range(space.runs):
        for j in range(0, space.width, LANES):
            theta = load(_plane(space, THETA, run), j)
            if average and update:
                summed = load(_plane(space, OLD_SUM, run), j) + load(_plane(space, NEW_SUM, run), j)
                theta = summed / (update - forgotten // 2)
            store(snapshots, run * stride + j, theta)


@inlined
def mix(bits):
    """SplitMix64's scrambling of 64 bits."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def shuffle(order, m, seed, epoch):
    """Fisher and Yates's shuffle. It depends on the seed and the epoch alone."""
    state = mix(mix(np.uint64(seed) + np.uint64(1)) + np.uint64(epoch))
    for i in range(m):
        state += np.uint64(0x9E3779B97F4A7C15)
        j = (mix(state) >> np.uint64(32)) * np.uint64(i + 1) >> np.uint64(32)
        order[i] = order[j]
        order[j] = i


@cache
def kernel_for(of: Rule, single_row: bool, alone: bool, elementwise: bool) -> Callable[..., None]:
    for helper in of.code.compiled_helpers:
        helper.recompile()  # It may hold the former values of its globals.
    names = globals() | {
        "rule": inlined(of.code.function),
        "VALUES": 1 + len(of.memory),
        "PARAMETERS": len(of.defaults),
        "ROWS": 1 if single_row else LANES,
        "ALONE": alone,
        "ELEMENTWISE": elementwise,
        "SIMULTANEOUS": of.steps.simultaneous,
    }
    for part in (
        _update_together,
        _next_rows,
        _find_errors,
        _update_in_turn,
        _step_lanes,
        _step_arrays,
        _settings,
    ):
        names[part.__name__] = inlined(rebound(part, names))
    return compiled(rebound(descend, names), f"_{of.code.digest[:16]}_{single_row:d}{alone:d}{elementwise:d}")
