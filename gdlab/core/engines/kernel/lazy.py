"""gd, SAGA and SVRG on sparse rows, where an update costs only its rows' non-zeros.

θ is kept as scale · (w − drift · mean). The penalty shrinks all of θ by changing `scale`, and a step along
the mean gradient changes `drift`. The intercept has no penalty, and is kept as it is. The state has a row
for each θⱼ with w and the mean, and a last two for `scale` and `drift`. Each run has a lane.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from gdlab.core.engines.kernel.updates import table_phase
from gdlab.core.engines.kernel.workspace import ALONE, VECTORS, terms
from gdlab.core.jit.lanes import LANES, ahead, lane, load, prefetch, store, total, where, with_lane, zeros
from gdlab.core.jit.sparse_dots import sparse_dot

_LARGEST_SCALE = 1e100
_ROWS_AHEAD = 2


def get(values, place):
    return zeros() + values[place] if ALONE else load(values, place * LANES)


def put(values, place, lanes):
    if ALONE:
        values[place] = lane(lanes, 0)
    else:
        store(values, place * LANES, lanes)


def product(space, first, last, vector):
    """Of those non-zeros with w (0) or with the mean (1)."""
    if ALONE:
        return zeros() + sparse_dot(
            space.rows, space.columns, first, last, ahead(space.state, vector), VECTORS, 0.0
        )
    return sparse_dot(
        space.rows, space.columns, first, last, ahead(space.state, vector * LANES), VECTORS, zeros()
    )


def add_row(space, first, last, to_w, to_mean):
    state = space.state
    for k in range(first, last):
        place, x = space.columns[k] * VECTORS, space.rows[k]
        if ALONE:
            state[place] += x * lane(to_w, 0)
            if VECTORS > 1:
                state[place + 1] += x * lane(to_mean, 0)
        else:
            put(state, place, get(state, place) + x * to_w)
            if VECTORS > 1:
                put(state, place + 1, get(state, place + 1) + x * to_mean)


def theta_at(space, j, scale, drift):
    w = get(space.state, j * VECTORS)
    return scale * (w - drift * get(space.state, j * VECTORS + 1) if VECTORS > 1 else w)


def update(space, begin, count, alpha, update):
    state, facts, intercept = space.state, space.facts, int(space.penalised[0] == 0)
    renews, moves = table_phase(space, update)
    scale, drift = get(state, space.size * VECTORS), get(state, (space.size + 1) * VECTORS)
    bias, errors = get(state, 0) if intercept else zeros(), zeros()
    for i in range(count):
        later, upcoming = space.order[begin + i + 4 * _ROWS_AHEAD], space.order[begin + i + _ROWS_AHEAD]
        prefetch(space.starts, later)
        prefetch(space.targets, later)
        if VECTORS > 1:
            prefetch(space.numbers, later * (1 if ALONE else LANES))
        row = space.order[begin + i]
        first, last = space.starts[row] + intercept, space.starts[row + 1]
        z = product(space, first, last, 0)
        if VECTORS > 1:
            z = z - drift * product(space, first, last, 1)
        error = (
            terms(bias + scale * z, zeros() + space.targets[row], facts.loss_parameters)[1] * facts.row_weight
        )
        # Here, the processor is waiting for the loss anyway. The range takes in a row's last cache line.
        for k in range(space.starts[upcoming], space.starts[upcoming + 1] + 2 * LANES, 2 * LANES):
            prefetch(space.rows, k)
            prefetch(space.rows, k + LANES)
            prefetch(space.columns, k)
        if VECTORS > 1:
            last_error = get(space.numbers, row)
            put(space.numbers, row, error if renews else last_error)
            error = error - last_error
        put(space.errors, i, error)
        errors = errors + error

    rate, share = zeros(), count / facts.batch_size
    if moves:
        for run in range(LANES):
            rate = with_lane(rate, run, alpha[min(run, space.runs - 1)])
    scale = scale * (1 - rate * (share * space.penalty[space.size - 1]))
    # Folding `scale` and `drift` into w keeps them from overflowing, and from costing w its digits.
    folds = (
        (abs(scale) < 1 / _LARGEST_SCALE) + (abs(scale) > _LARGEST_SCALE) + 1.0 * (VECTORS > 1 and begin == 0)
    )
    if total(folds):
        for j in range(intercept, space.size):
            put(state, j * VECTORS, where(folds, theta_at(space, j, scale, drift), get(state, j * VECTORS)))
        scale, drift = where(folds, zeros() + 1.0, scale), where(folds, zeros(), drift)
    step, gain = rate / scale, facts.batch_size / space.m if VECTORS > 1 and renews else 0.0
    if VECTORS > 1:
        drift = drift + step * share
    put(state, space.size * VECTORS, scale)
    put(state, (space.size + 1) * VECTORS, drift)

    for i in range(count):
        row, error = space.order[begin + i], get(space.errors, i)
        first, last = space.starts[row] + intercept, space.starts[row + 1]
        add_row(space, first, last, error * (drift * gain - step), error * gain)
    if intercept:
        mean = get(state, 1) if VECTORS > 1 else zeros()
        put(state, 0, bias - rate * (errors + share * mean))
        if VECTORS > 1:
            put(state, 1, mean + gain * errors)


def snapshot(space, snapshots, stride, update):
    scale, drift = get(space.state, space.size * VECTORS), get(space.state, (space.size + 1) * VECTORS)
    for j in range(space.size):
        theta = theta_at(space, j, scale, drift) if space.penalised[j] else get(space.state, 0)
        for run in range(space.runs):
            snapshots[run * stride + j] = lane(theta, run) + 0.0  # No −0, which only lanes would keep
