"""One update of each run in the compiled loop, for each kind of method."""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from numba import carray
from numba.cpython.unsafe.tuple import tuple_setitem

from gdlab.core.engines.kernel.reading import batch_cost, find_errors, next_rows
from gdlab.core.engines.kernel.workspace import (
    ELEMENTWISE,
    GRADIENT,
    LOOK_AHEAD,
    NEEDS_COST,
    PARAMETERS,
    ROWS,
    THETA,
    VECTORS,
    Y_IN_DOT_PRODUCT,
    adapted_rule,
    plane,
    row,
    rule,
    terms,
)
from gdlab.core.jit.compiling import inlined
from gdlab.core.jit.dots import column, dot
from gdlab.core.jit.lanes import (
    LANES,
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


def update_by_rule(space, begin, count, alpha, update):
    """θ ← rule(θ, (1/batch_size) Σ error · x + ridge, α) for each run, taking ROWS rows at a time."""
    width, ridge_share = space.width, count / space.facts.batch_size if ROWS > 1 else 1.0
    if NEEDS_COST:
        for run in range(space.runs):
            space.costs[run] = batch_cost(space, plane(space, THETA, run), begin, count)
    for done in range(0, count, ROWS):
        rows = next_rows(space, begin + done, count - done)
        find_errors(space, rows, count - done)
        for j in range(0, width, LANES):
            x = column(rows, j, width, repeated(zeros(), ROWS))
            ridge, free = ridge_share * load(space.penalty, j), load(space.free, j)
            for run in range(space.runs):
                theta, gradient = plane(space, THETA, run), plane(space, GRADIENT, run)
                slope = load(gradient, j) if done else ridge * load(theta, j)
                for i in range(ROWS):
                    slope = multiply_add(space.errors[run * ROWS + i], x[i], slope)
                if ELEMENTWISE and done + ROWS >= count:
                    step_lanes(space, run, j, free, slope, alpha[run], update)
                else:
                    store(gradient, j, slope)
    if not ELEMENTWISE:
        for run in range(space.runs):
            step_arrays(space, run, alpha[run], update)


def update_sequentially(space, begin, count, alpha, update):
    """Move θ₀, then take θ₁'s derivative at the new θ₀, and so on."""
    for run in range(space.runs):
        theta = plane(space, THETA, run)
        for i in range(count):
            space.errors[i] = dot(theta, row(space, begin + i), space.width)
        for j in range(space.size):
            slope = count / space.facts.batch_size * space.penalty[j] * theta[j]
            for i in range(count):
                x, product = row(space, begin + i), space.errors[i]
                error = product
                if not Y_IN_DOT_PRODUCT:
                    error = lane(
                        terms(zeros() + product, zeros() + x[space.size], space.facts.loss_parameters)[1], 0
                    )
                slope += space.facts.row_weight * error * x[j]
            moved = rule(theta[j], slope, alpha[run])
            for i in range(count):
                space.errors[i] += (moved - theta[j]) * row(space, begin + i)[j]
            theta[j] = moved


@inlined
def table_phase(space, update):
    """SAGA renews its table of errors as it moves θ. SVRG renews it in one epoch, and then moves θ."""
    renews = space.cycle == 0 or update // -(-space.m // space.facts.batch_size) % space.cycle == 0
    return renews, space.cycle == 0 or not renews


def update_with_table(space, begin, count, alpha, update):
    width, facts = space.width, space.facts
    (renews, moves), share = table_phase(space, update), count / facts.batch_size
    for done in range(0, count, ROWS):
        rows = next_rows(space, begin + done, count - done)
        find_errors(space, rows, count - done)
        for i in range(min(ROWS, count - done)):
            table = ahead(space.numbers, space.order[begin + done + i] * space.runs)
            for run in range(0, space.runs, LANES):
                prefetch(space.numbers, space.order[begin + done + i + LOOK_AHEAD] * space.runs + run)
            for run in range(space.runs):
                error = space.errors[run * ROWS + i]
                space.errors[run * ROWS + i] = error - table[run]
                table[run] = error if renews else table[run]
        for j in range(0, width, LANES):
            x = column(rows, j, width, repeated(zeros(), ROWS))
            for run in range(space.runs):
                theta, mean = plane(space, THETA, run), plane(space, THETA + 1, run)
                change = load(plane(space, GRADIENT, run), j) if done else zeros()
                for i in range(ROWS):
                    change = multiply_add(space.errors[run * ROWS + i], x[i], change)
                if done + ROWS < count:
                    store(plane(space, GRADIENT, run), j, change)
                    continue
                if moves:
                    slope = change + share * multiply_add(
                        load(space.penalty, j), load(theta, j), load(mean, j)
                    )
                    moved = load(theta, j) - alpha[run] * slope
                    store(theta, j, where(load(space.free, j), moved, load(theta, j)))
                if renews:
                    store(mean, j, multiply_add(facts.batch_size / space.m, change, load(mean, j)))


def step_lanes(space, run, j, free, slope, alpha, update):
    theta, stride = ahead(plane(space, THETA, run), j), space.runs * space.width
    values = column(theta, 0, stride, repeated(slope, VECTORS))
    moved = adapted_rule(
        values[0], slope, alpha, values[1:], hyperparameters(space, run),
        update + 1, space.costs[run], space.facts.lowest, load(space.penalised, j), space.random,
    )  # fmt: skip
    store(theta, 0, where(free, moved[0], values[0]))
    for k in range(1, VECTORS):
        store(theta, k * stride, moved[k])


def step_arrays(space, run, alpha, update):
    """For a rule that needs the whole vector, such as its norm."""
    theta, slope = plane(space, THETA, run), carray(plane(space, GRADIENT, run), space.size)
    stride = space.runs * space.width
    values = repeated(slope, VECTORS)
    for k in range(VECTORS):
        # The rule gets copies, since it may hand one back in another's place. They reuse the errors' room.
        values = tuple_setitem(values, k, carray(ahead(space.errors, k * space.size), space.size))
        for j in range(space.size):
            values[k][j] = theta[k * stride + j]
    moved = adapted_rule(
        values[0], slope, alpha, values[1:], hyperparameters(space, run),
        update + 1, space.costs[run], space.facts.lowest, carray(space.penalised, space.size), space.random,
    )  # fmt: skip
    for k in range(VECTORS):
        for j in range(space.size):
            if k or space.free[j]:
                theta[k * stride + j] = moved[k][j]


def hyperparameters(space, run):
    values = repeated(0.0, PARAMETERS)
    if PARAMETERS > 0:
        for k in range(PARAMETERS):
            values = tuple_setitem(values, k, space.parameters[k * space.runs + run])
    return values
