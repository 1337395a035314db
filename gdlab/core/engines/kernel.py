"""The compiled loop: batch, stochastic and mini-batch descent, for several runs over the same rows.

`kernel_for` compiles a copy of it for each method and loss, with both inlined. Every run goes through the
same instructions whatever its companions, so its bits are its own.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from numba import carray, types
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import overload

from gdlab.core.engines import averaging
from gdlab.core.jit.compiling import compiled, inlined, rebound
from gdlab.core.jit.dots import column, dot, dots, eight_dots
from gdlab.core.jit.lanes import (
    LANES,
    address,
    ahead,
    lane,
    load,
    multiply_add,
    prefetch,
    repeated,
    store,
    where,
    zeros,
)
from gdlab.core.jit.mean_loss import compiled_terms, first_lanes, targets
from gdlab.core.jit.randomness import shuffle
from gdlab.core.methods import Method, Sequential, UpdateRule
from gdlab.plugins.code import Code

GRADIENT, OLDER_SUM, NEWER_SUM, THETA = range(4)
"""The planes of `state`, each with a row per run. The method's memory follows θ."""
LOOK_AHEAD = 32
"""How many rows early a shuffled row is asked for. `order` has that many spare entries."""

# Constants of each compiled copy, set by `kernel_for`.
rule: Any = None
terms: Any = None
make_update: Any = None
VALUES, PARAMETERS, ROWS = 1, 0, 1
ALONE = ELEMENTWISE = Y_IN_DOT_PRODUCT = True


class Workspace(NamedTuple):
    """Pointers to the loop's arrays, with their sizes."""

    rows: Any
    order: Any
    tile: Any
    errors: Any
    state: Any
    parameters: Any
    free: Any
    penalty: Any
    runs: int
    size: int
    width: int
    batch_size: int
    row_weight: float
    loss_parameters: Any
    in_order: bool


def run_updates(
    rows, order, shuffled_epoch, scratch, state, parameters, free, penalty, alphas, checks, snapshots,
    loss_parameters, batch_size, row_weight, seed, average, first, last,
):  # fmt: skip
    """Make updates `first` to `last`, copying θ to `snapshots` whenever the count reaches one of `checks`."""
    (m, width), size = rows.shape, snapshots.shape[2]
    space = Workspace(
        address(rows), address(order), address(scratch), ahead(address(scratch), LANES * width),
        address(state), address(parameters), address(free), address(penalty),
        1 if ALONE else len(alphas), size, width, batch_size, row_weight, loss_parameters, seed < 0,
    )  # fmt: skip
    epoch, batch = divmod(first, -(-m // batch_size))
    begin, update, taken, alpha_stride = batch * batch_size, first, 0, alphas.shape[1]
    while True:
        if taken < len(checks) and update == checks[taken]:
            _snapshot(space, ahead(address(snapshots), taken * size), len(checks) * size, average, update)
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
            make_update(space, begin, count, alpha, alpha_stride)
            begin, update = begin + count, update + 1
            if average:
                _add_to_average(space, update)
        if begin == m:
            begin, epoch = 0, epoch + 1


def _update_by_rule(space, begin, count, alpha, alpha_stride):
    """θ ← rule(θ, (1/batch_size) Σ error · x + ridge, α) for each run, taking ROWS rows at a time."""
    width, ridge_share = space.width, count / space.batch_size if ROWS > 1 else 1.0
    for done in range(0, count, ROWS):
        rows = _next_rows(space, begin + done, count - done)
        _find_errors(space, rows, count - done)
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
    if ROWS > 1 and space.in_order and available >= ROWS:
        return _row(space, position)
    for i in range(min(ROWS, available)):
        upcoming = _row(space, position + i + LOOK_AHEAD)
        for j in range(0, space.width, LANES):
            prefetch(upcoming, j)
            if ROWS > 1:
                store(space.tile, i * space.width + j, load(_row(space, position + i), j))
    for j in range(available * space.width, ROWS * space.width, LANES):
        store(space.tile, j, zeros())
    return space.tile if ROWS > 1 else _row(space, position)


def _find_errors(space, rows, available):
    """ℓ′(θᵀx, y), times the row's weight. It is taken for eight rows or runs at once."""
    if ROWS > 1:
        y, present = targets(rows, space.width, space.size), first_lanes(available)
        for run in range(space.runs):
            errors = eight_dots(_plane(space, THETA, run), rows, space.width)
            if not Y_IN_DOT_PRODUCT:
                errors = where(present, terms(errors, y, space.loss_parameters)[1], zeros())
            store(space.errors, run * ROWS, errors * space.row_weight)
    elif ALONE and not Y_IN_DOT_PRODUCT:
        z = zeros() + dot(rows, _plane(space, THETA, 0), space.width)
        space.errors[0] = lane(terms(z, zeros() + rows[space.size], space.loss_parameters)[1], 0)
    else:
        dots(rows, _plane(space, THETA, 0), space.runs, space.width, space.errors)
        if not Y_IN_DOT_PRODUCT:
            for run in range(0, space.runs, LANES):
                z = where(first_lanes(space.runs - run), load(space.errors, run), zeros())
                store(space.errors, run, terms(z, zeros() + rows[space.size], space.loss_parameters)[1])


def _update_sequentially(space, begin, count, alpha, alpha_stride):
    """Move θ₀, then take θ₁'s derivative at the new θ₀, and so on."""
    for run in range(space.runs):
        theta = _plane(space, THETA, run)
        for i in range(count):
            space.errors[i] = dot(theta, _row(space, begin + i), space.width)
        for j in range(space.size):
            slope = count / space.batch_size * space.penalty[j] * theta[j]
            for i in range(count):
                row, product = _row(space, begin + i), space.errors[i]
                error = product
                if not Y_IN_DOT_PRODUCT:
                    error = lane(
                        terms(zeros() + product, zeros() + row[space.size], space.loss_parameters)[1], 0
                    )
                slope += space.row_weight * error * row[j]
            moved = rule(theta[j], slope, alpha[run * alpha_stride])
            for i in range(count):
                space.errors[i] += (moved - theta[j]) * _row(space, begin + i)[j]
            theta[j] = moved


def _step_lanes(space, theta, free, slope, alpha, run):
    plane = space.runs * space.width
    values = column(theta, 0, plane, repeated(slope, VALUES))
    moved = _as_tuple(rule(*((values[0], slope, alpha) + values[1:] + _parameters(space, run))))  # noqa: RUF005
    store(theta, 0, where(free, moved[0], values[0]))
    for k in range(1, VALUES):
        store(theta, k * plane, moved[k])


def _step_arrays(space, alpha, run):
    """For a rule that needs the whole vector, such as its norm."""
    theta, slope = _plane(space, THETA, run), carray(_plane(space, GRADIENT, run), space.size)
    plane = space.runs * space.width
    values = repeated(slope, VALUES)
    for k in range(VALUES):
        # The rule gets copies, since it may hand one back in another's place. They reuse the errors' room.
        values = tuple_setitem(values, k, carray(ahead(space.errors, k * space.size), space.size))
        for j in range(space.size):
            values[k][j] = theta[k * plane + j]
    moved = _as_tuple(rule(*((values[0], slope, alpha) + values[1:] + _parameters(space, run))))  # noqa: RUF005
    for k in range(VALUES):
        for j in range(space.size):
            if space.free[j]:
                theta[k * plane + j] = moved[k][j]


def _as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


@overload(_as_tuple, jit_options={"forceinline": True})
def _compiled_as_tuple(result):
    return (lambda result: result) if isinstance(result, types.BaseTuple) else (lambda result: (result,))


def _parameters(space, run):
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
    return ahead(space.state, (plane * space.runs + run) * space.width)


_add_to_sums, _tail_average = inlined(averaging.add_to_sums), inlined(averaging.tail_average)


@inlined
def _add_to_average(space, update):
    theta, older, newer = _plane(space, THETA, 0), _plane(space, OLDER_SUM, 0), _plane(space, NEWER_SUM, 0)
    for j in range(0, space.runs * space.width, LANES):
        sums = _add_to_sums(load(older, j), load(newer, j), load(theta, j), update)
        store(older, j, sums[0])
        store(newer, j, sums[1])


@inlined
def _snapshot(space, snapshots, stride, average, update):
    for run in range(space.runs):
        theta, older, newer = (
            _plane(space, THETA, run),
            _plane(space, OLDER_SUM, run),
            _plane(space, NEWER_SUM, run),
        )
        for j in range(space.size):
            averaged = average and update > 0
            snapshots[run * stride + j] = _tail_average(older[j], newer[j], update) if averaged else theta[j]


UPDATES = {UpdateRule: _update_by_rule, Sequential: _update_sequentially}
"""The compiled form of each kind of method that has one."""


@cache
def kernel_for(
    method: Method, loss: Code | None, on_lanes: bool, single_row: bool, alone: bool, elementwise: bool
) -> Callable[..., None]:
    """Without a `loss` it is least squares, whose error hθ(x) − y is a single dot product."""
    for helper in method.code.compiled_helpers:
        helper.recompile()  # It may hold the former values of its globals.
    names = globals() | {
        "rule": inlined(method.code.function),
        "terms": loss and compiled_terms(loss, on_lanes),
        "Y_IN_DOT_PRODUCT": loss is None,
        "VALUES": 1 + len(method.memory),
        "PARAMETERS": len(method.parameters),
        "ROWS": 1 if single_row else LANES,
        "ALONE": alone,
        "ELEMENTWISE": elementwise,
    }
    for part in (_next_rows, _find_errors, _step_lanes, _step_arrays, _parameters):
        names[part.__name__] = inlined(rebound(part, names))
    names["make_update"] = inlined(rebound(UPDATES[type(method)], names))
    functions = method.code.digest[:16] + (f"{loss.digest[:16]}{on_lanes:d}" if loss else "")
    return compiled(rebound(run_updates, names), f"_{functions}_{single_row:d}{alone:d}{elementwise:d}")
