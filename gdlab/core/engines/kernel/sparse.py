"""The compiled loop's parts for sparse rows, for methods that move every θⱼ in each update."""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

import numpy as np

from gdlab.core.engines.kernel.updates import step_arrays, step_lanes
from gdlab.core.engines.kernel.workspace import ELEMENTWISE, GRADIENT, NEEDS_COST, THETA, plane, rule, terms
from gdlab.core.jit.compiling import inlined
from gdlab.core.jit.lanes import LANES, lane, load, multiply_add, store, total, zeros
from gdlab.core.jit.sparse_dots import sparse_dot

_NONE = -1


@inlined
def row_dot(space, row, theta):
    return sparse_dot(space.rows, space.columns, space.starts[row], space.starts[row + 1], theta, 1, 0.0)


def row_terms(space, row, z):
    """ℓ and ℓ′, times the row's weight."""
    value, slope = terms(zeros() + z, zeros() + space.targets[row], space.facts.loss_parameters)
    return lane(value, 0) * space.facts.row_weight, lane(slope, 0) * space.facts.row_weight


def batch_cost(space, theta, begin, count):
    losses, penalties = 0.0, zeros()
    for i in range(begin, begin + count):
        losses += row_terms(space, space.order[i], row_dot(space, space.order[i], theta))[0]
    for j in range(0, space.width, LANES):
        penalties = multiply_add(load(space.penalty, j) * load(theta, j), load(theta, j), penalties)
    return losses + count / space.facts.batch_size * total(penalties) / 2


def update_by_rule(space, begin, count, alpha, update):
    """For one run. The gradient's plane is all 0 between updates."""
    theta, gradient, share = plane(space, THETA, 0), plane(space, GRADIENT, 0), count / space.facts.batch_size
    if NEEDS_COST:
        space.costs[0] = batch_cost(space, theta, begin, count)
    for i in range(begin, begin + count):
        row = space.order[i]
        error = row_terms(space, row, row_dot(space, row, theta))[1]
        for k in range(space.starts[row], space.starts[row + 1]):
            gradient[space.columns[k]] += error * space.rows[k]
    for j in range(0, space.width, LANES):
        slope = multiply_add(share * load(space.penalty, j), load(theta, j), load(gradient, j))
        if ELEMENTWISE:
            step_lanes(space, 0, j, load(space.free, j), slope, alpha[0], update)
        store(gradient, j, zeros() if ELEMENTWISE else slope)
    if not ELEMENTWISE:
        step_arrays(space, 0, alpha[0], update)
        for j in range(0, space.width, LANES):
            store(gradient, j, zeros())


def update_sequentially(space, begin, count, alpha, update):
    """For one run. The batch's non-zeros are first chained by column."""
    theta, z, cells = plane(space, THETA, 0), space.errors, 0
    for i in range(begin, begin + count):
        cells += space.starts[space.order[i] + 1] - space.starts[space.order[i]]
    heads, chain = np.full(space.size, _NONE), np.empty((cells, 3), np.int64)
    for i in range(count):
        row = space.order[begin + i]
        z[i] = row_dot(space, row, theta)
        for k in range(space.starts[row], space.starts[row + 1]):
            cells -= 1
            chain[cells, 0], chain[cells, 1], chain[cells, 2] = i, k, heads[space.columns[k]]
            heads[space.columns[k]] = cells
    for j in range(space.size):
        slope, cell = count / space.facts.batch_size * space.penalty[j] * theta[j], heads[j]
        while cell != _NONE:
            i, k, cell = chain[cell, 0], chain[cell, 1], chain[cell, 2]
            slope += row_terms(space, space.order[begin + i], z[i])[1] * space.rows[k]
        moved, cell = rule(theta[j], slope, alpha[0]), heads[j]
        while cell != _NONE:
            i, k, cell = chain[cell, 0], chain[cell, 1], chain[cell, 2]
            z[i] += (moved - theta[j]) * space.rows[k]
        theta[j] = moved
