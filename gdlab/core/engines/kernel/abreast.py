"""An update rule on dense rows with a run in each lane, so that no lane is spent on padding or on a sum.

Eight runs make a *team*, whose plane holds their θ₀, then their θ₁, and so on. Every sum keeps the order that
`dot` and `update_by_rule` give it, so a run has the same bits either way.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from gdlab.core.engines.kernel.reading import next_rows
from gdlab.core.engines.kernel.workspace import (
    GRADIENT,
    PARAMETERS,
    ROWS,
    THETA,
    VECTORS,
    Y_IN_DOT_PRODUCT,
    adapted_rule,
    plane,
    terms,
)
from gdlab.core.jit.compiling import inlined
from gdlab.core.jit.dots import AT_ONCE, column
from gdlab.core.jit.lanes import (
    LANES,
    ahead,
    load,
    load_numbers,
    multiply_add,
    repeated,
    stay_rolled,
    store,
    zeros,
)

_NARROW = 24
"""Up to this width, taking the rows' dot products one by one is quicker."""


def update_teams(space, begin, count, alpha, update):
    """θ ← rule(θ, (1/batch_size) Σ error · x + ridge, α) for each team."""
    for done in range(0, count, ROWS):
        rows, present = next_rows(space, begin + done, count - done), min(count - done, ROWS)
        # One of the rows of zeros that `update_by_rule` adds, since they turn a slope of −0 into 0
        read = present + (ROWS > 1 and present % LANES > 0)
        find_errors(space, rows, present, read)
        for team in range(0, space.runs, LANES):
            theta, gradient = plane(space, THETA, team), plane(space, GRADIENT, team)
            given = load_numbers(alpha, team), team_hyperparameters(space, team), update
            error = load(space.errors, team * ROWS)
            if ROWS > 1:
                add_to_gradient(space, team, rows, read, done, count / space.facts.batch_size)
                if done + ROWS >= count:
                    for j in range(space.size):
                        step(space, theta, j, load(gradient, j * LANES), given)
            elif space.facts.has_penalty:
                for j in range(space.size):
                    ridge = space.penalty[j] * load(theta, j * LANES)
                    step(space, theta, j, multiply_add(error, rows[j], ridge), given)
            else:
                for j in range(space.size):
                    ridge = np.copysign(0.0, load(theta, j * LANES))  # 0 · θⱼ, without a multiplication
                    step(space, theta, j, multiply_add(error, rows[j], ridge), given)


def find_errors(space, rows, present, read):
    """ℓ′(θᵀx, y) of each row, times its weight, for one team after another."""
    width, weight = space.width, space.facts.row_weight if ROWS > 1 else 1.0
    if ROWS == 1 or width <= _NARROW:
        for team in range(0, space.runs, LANES):
            for i in range(read):
                z = _dot(plane(space, THETA, team), ahead(rows, i * width), width)
                store(space.errors, team * ROWS + i * LANES, z * weight if Y_IN_DOT_PRODUCT else z)
    else:
        for first in range(0, read, AT_ONCE):
            for team in range(0, space.runs, LANES):
                four = _four_dots(plane(space, THETA, team), ahead(rows, first * width), width)
                for i in range(AT_ONCE):
                    z = four[i] * weight if Y_IN_DOT_PRODUCT else four[i]
                    store(space.errors, team * ROWS + (first + i) * LANES, z)
    if not Y_IN_DOT_PRODUCT:
        for i in range(present):
            y = zeros() + rows[i * width + space.size]
            for at in range(i * LANES, space.runs * ROWS, ROWS * LANES):
                _, error = terms(load(space.errors, at), y, space.facts.loss_parameters)
                store(space.errors, at, error * weight)


def add_to_gradient(space, team, rows, read, done, ridge_share):
    """A batch's gradient starts as its share of the ridge."""
    errors, gradient = ahead(space.errors, team * ROWS), plane(space, GRADIENT, team)
    before = gradient if done else plane(space, THETA, team)
    for j in range(0, space.size, AT_ONCE):
        slopes = column(before, j * LANES, LANES, repeated(zeros(), AT_ONCE))
        if not done:
            for k in range(AT_ONCE):
                slopes = tuple_setitem(slopes, k, ridge_share * space.penalty[j + k] * slopes[k])
        for i in range(read):
            stay_rolled()
            for k in range(AT_ONCE):
                x = rows[i * space.width + j + k]
                slopes = tuple_setitem(slopes, k, multiply_add(load(errors, i * LANES), x, slopes[k]))
        for k in range(AT_ONCE):
            store(gradient, (j + k) * LANES, slopes[k])


def step(space, theta, j, slope, given):
    stay_rolled()
    (alphas, values, update), stride = given, space.runs * space.width
    state = column(theta, j * LANES, stride, repeated(slope, VECTORS))
    moved = adapted_rule(
        state[0], slope, alphas, state[1:], values,
        update + 1, 0.0, space.facts.lowest, zeros() + space.penalised[j], space.random,
    )  # fmt: skip
    for k in range(VECTORS):
        store(theta, k * stride + j * LANES, moved[k])


def team_hyperparameters(space, team):
    values = repeated(load_numbers(space.free, 0), PARAMETERS)
    if PARAMETERS > 0:
        for k in range(PARAMETERS):
            values = tuple_setitem(values, k, load_numbers(space.parameters, k * space.runs + team))
    return values


@inlined
def _dot(theta, x, width):
    even, odd = _sums(theta, x, 0, width, 2, 2), _sums(theta, x, 1, width, 2, 2)
    return ((even[0] + even[2]) + (even[1] + even[3])) + ((odd[0] + odd[2]) + (odd[1] + odd[3]))


@inlined
def _four_dots(theta, rows, width):
    even = _added(_two_sums(theta, rows, 0, width), _two_sums(theta, rows, 2, width))
    return _added(even, _added(_two_sums(theta, rows, 1, width), _two_sums(theta, rows, 3, width)))


@inlined
def _two_sums(theta, rows, first, width):
    return _added(_sums(theta, rows, first, width, 0, width), _sums(theta, rows, first + 4, width, 0, width))


@inlined
def _sums(theta, x, first, width, theta_stride, x_stride):
    """Four sums over every eighth j from `first`, each a stride further on in θ and in x."""
    sums = column(theta, first * LANES, theta_stride * LANES, repeated(zeros(), AT_ONCE))
    for k in range(AT_ONCE):
        sums = tuple_setitem(sums, k, sums[k] * x[first + k * x_stride])
    for j in range(first + LANES, width, LANES):
        stay_rolled()
        for k in range(AT_ONCE):
            own = load(theta, (j + k * theta_stride) * LANES)
            sums = tuple_setitem(sums, k, multiply_add(own, x[j + k * x_stride], sums[k]))
    return sums


@inlined
def _added(a, b):
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]
