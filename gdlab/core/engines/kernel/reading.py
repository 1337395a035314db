"""Reading a batch in the compiled loop: its rows, their errors and its cost."""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from gdlab.core.engines.kernel.workspace import (
    ALONE,
    LOOK_AHEAD,
    ROWS,
    THETA,
    Y_IN_DOT_PRODUCT,
    plane,
    row,
    terms,
)
from gdlab.core.jit.dots import dot, dots, eight_dots
from gdlab.core.jit.lanes import LANES, lane, load, multiply_add, prefetch, store, total, where, zeros
from gdlab.core.jit.mean_loss import first_lanes, targets
from gdlab.core.jit.randomness import draw_order


def prepare_order(space, epoch):
    """SVRG's snapshots read every row in turn, and do not count among the shuffled passes."""
    if space.facts.seed < 0 or space.ordered_epoch[0] == epoch:
        return
    space.ordered_epoch[0] = epoch
    if space.cycle and epoch % space.cycle == 0:
        for i in range(space.m):
            space.order[i] = i
    else:
        snapshots = epoch // space.cycle + 1 if space.cycle else 0
        draw_order(space.order, space.m, space.facts.seed, epoch - snapshots, space.facts.sampling)


def next_rows(space, position, available):
    """ROWS rows side by side, with zeros from the batch's end to a multiple of eight."""
    if ROWS > 1 and space.facts.seed < 0 and available >= ROWS:
        return row(space, position)
    for i in range(min(ROWS, available)):
        upcoming = row(space, position + i + LOOK_AHEAD)
        for j in range(0, space.width, LANES):
            prefetch(upcoming, j)
            if ROWS > 1:
                store(space.tile, i * space.width + j, load(row(space, position + i), j))
    filled = min(ROWS, -(-available // LANES) * LANES)
    for j in range(available * space.width, filled * space.width, LANES):
        store(space.tile, j, zeros())
    return space.tile if ROWS > 1 else row(space, position)


def find_errors(space, rows, available):
    """ℓ′(θᵀx, y), times the row's weight. It is taken for eight rows or runs at once."""
    if ROWS > 1:
        y, present = targets(rows, space.width, space.size), first_lanes(available)
        for run in range(space.runs):
            errors = eight_dots(plane(space, THETA, run), rows, space.width)
            store(space.errors, run * ROWS, errors * space.facts.row_weight if Y_IN_DOT_PRODUCT else errors)
        if not Y_IN_DOT_PRODUCT:  # In a loop of their own, the runs' long chains of steps overlap.
            for run in range(space.runs):
                errors = terms(load(space.errors, run * ROWS), y, space.facts.loss_parameters)[1]
                store(space.errors, run * ROWS, where(present, errors, zeros()) * space.facts.row_weight)
    elif ALONE and not Y_IN_DOT_PRODUCT:
        z = zeros() + dot(rows, plane(space, THETA, 0), space.width)
        space.errors[0] = lane(terms(z, zeros() + rows[space.size], space.facts.loss_parameters)[1], 0)
    else:
        dots(rows, plane(space, THETA, 0), space.runs, space.width, space.errors)
        if not Y_IN_DOT_PRODUCT:
            for run in range(0, space.runs, LANES):
                z = where(first_lanes(space.runs - run), load(space.errors, run), zeros())
                store(space.errors, run, terms(z, zeros() + rows[space.size], space.facts.loss_parameters)[1])


def batch_cost(space, theta, begin, count):
    """Like the gradient, it counts a short batch by its share."""
    losses = penalties = zeros()
    for done in range(0, count, ROWS):
        rows = next_rows(space, begin + done, count - done)
        if ROWS > 1:
            z, y = eight_dots(theta, rows, space.width), targets(rows, space.width, space.size)
        else:
            z, y = zeros() + dot(theta, rows, space.width), zeros() + rows[space.size]
        values = z * z / 2 if Y_IN_DOT_PRODUCT else terms(z, y, space.facts.loss_parameters)[0]
        losses = losses + where(first_lanes(count - done), values, zeros())
    for j in range(0, space.width, LANES):
        penalties = multiply_add(load(space.penalty, j) * load(theta, j), load(theta, j), penalties)
    ridge = count / space.facts.batch_size * total(penalties) / 2
    return total(losses) * space.facts.row_weight + ridge + space.facts.cost_offset
