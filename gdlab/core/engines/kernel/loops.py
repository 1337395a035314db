"""The compiled loops over epochs and batches."""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from gdlab.core.engines import averaging, engine
from gdlab.core.engines.kernel.reading import batch_cost, prepare_order
from gdlab.core.engines.kernel.workspace import (
    ABREAST,
    ALONE,
    LOOK_AHEAD,
    NEWER_SUM,
    OLDER_SUM,
    REPORTED,
    ROWS,
    THETA,
    Workspace,
    make_update,
    plane,
    run_loop,
)
from gdlab.core.jit.compiling import inlined
from gdlab.core.jit.dots import dot
from gdlab.core.jit.lanes import (
    LANES,
    address,
    ahead,
    load,
    store,
)

STEP, ROWS_READ, UPDATES, BATCHES = range(4)
"""The numbers that a line search keeps."""
_add_to_sums, _tail_average = inlined(averaging.add_to_sums), inlined(averaging.tail_average)
_reads_for = inlined(engine.reads_for)


def run_reads(
    rows, index, order, ordered_epoch, scratch, masks, state, numbers, parameters, alphas, checks, snapshots,
    made, cycle, facts, random, first, last,
):  # fmt: skip
    """Make reads `first` to `last`, copying θ to `snapshots` whenever the count reaches one of `checks`.

    The last axis of `parameters` and `alphas` is the run.
    """
    m, width, runs = len(order) - LOOK_AHEAD, masks.shape[1], 1 if ALONE else alphas.shape[1]
    tile = max(ROWS, LANES) * width
    space = Workspace(
        address(rows), address(index[0]), address(index[1]), address(index[2]),
        address(order), address(ordered_epoch),
        address(scratch), ahead(address(scratch), tile + engine.GROUP_SIZE),
        ahead(address(scratch), tile), address(state), address(numbers), address(parameters),
        address(masks), ahead(address(masks), width), ahead(address(masks), 2 * width),
        m, runs, snapshots.shape[2], width, cycle, facts, random,
    )  # fmt: skip
    run_loop(space, alphas, checks, snapshots, made, first, last)


def run_batches(space, alphas, checks, snapshots, made, first, last):
    """One read of each batch."""
    m, batch_size, size = space.m, space.facts.batch_size, space.size
    epoch, batch = divmod(first, -(-m // batch_size))
    begin, update, taken = batch * batch_size, first, 0
    while True:
        if taken < len(checks) and update == checks[taken]:
            snapshot(space, ahead(address(snapshots), taken * size), len(checks) * size, update)
            taken += 1
        if update == last:
            return
        prepare_order(space, epoch)
        stop = checks[taken] if taken < len(checks) else last
        while update < stop and begin < m:
            alpha = ahead(address(alphas), (update - first) * space.runs if len(alphas) > 1 else 0)
            count = 1 if ROWS == 1 else min(batch_size, m - begin)
            make_update(space, begin, count, alpha, update)
            begin, update = begin + count, update + 1
            if space.facts.average:
                add_to_average(space, update)
        if begin == m:
            begin, epoch = 0, epoch + 1


def run_searches(space, alphas, checks, snapshots, made, first, last):
    """Armijo's rule for one run. θ is an update ahead of what is reported, until its reads are due."""
    m, batch_size, width, numbers = space.m, space.facts.batch_size, space.width, space.numbers
    theta, reported = plane(space, THETA, 0), plane(space, REPORTED, 0)
    gradient, trial = plane(space, THETA + 2, 0), plane(space, THETA + 3, 0)
    alpha, c, shrink, growth = alphas[0, 0], space.parameters[0], space.parameters[1], 2 ** (batch_size / m)
    for taken in range(len(checks)):
        while _reads_for(int(numbers[ROWS_READ]), m, batch_size) <= checks[taken]:
            epoch, batch = divmod(int(numbers[BATCHES]), -(-m // batch_size))
            begin, count = batch * batch_size, min(batch_size, m - batch * batch_size)
            prepare_order(space, epoch)
            make_update(space, begin, count, address(alphas), 0)  # It leaves the gradient and the cost.
            gradient[space.size] = 0.0  # Opposite y
            share, squares = count / batch_size, dot(gradient, gradient, width)
            eta = min(numbers[STEP] * growth, alpha) if numbers[BATCHES] else alpha
            numbers[ROWS_READ] += count
            while True:
                for j in range(0, width, LANES):
                    store(trial, j, load(theta, j) - eta / share * load(gradient, j))
                numbers[ROWS_READ] += count
                if (
                    batch_cost(space, trial, begin, count) <= space.costs[0] - c * eta * squares / share
                    or not eta
                ):
                    break
                eta *= shrink
            for j in range(0, width, LANES):
                store(reported, j, load(theta, j))
                store(theta, j, load(trial, j))
            numbers[STEP], numbers[UPDATES], numbers[BATCHES] = eta, numbers[BATCHES], numbers[BATCHES] + 1
        snapshot(space, ahead(address(snapshots), taken * space.size), 0, 0)
        made[taken] = numbers[UPDATES]


def keep_gradient(theta, gradient, alpha, memory, parameters, step, cost, lowest, penalised, random):
    """A line search's stand-in for a rule."""
    return theta, memory[0], gradient, memory[2]


def add_to_average(space, update):
    theta, older, newer = plane(space, REPORTED, 0), plane(space, OLDER_SUM, 0), plane(space, NEWER_SUM, 0)
    for j in range(0, space.runs * space.width, LANES):
        sums = _add_to_sums(load(older, j), load(newer, j), load(theta, j), update)
        store(older, j, sums[0])
        store(newer, j, sums[1])


def snapshot(space, snapshots, stride, update):
    averaged = space.facts.average and update > 0
    for run in range(space.runs):
        lane, step = (run % LANES, LANES) if ABREAST else (0, 1)
        theta = ahead(plane(space, REPORTED, run - lane), lane)
        older = ahead(plane(space, OLDER_SUM, run - lane), lane)
        newer = ahead(plane(space, NEWER_SUM, run - lane), lane)
        for j in range(space.size):
            value = _tail_average(older[j * step], newer[j * step], update) if averaged else theta[j * step]
            snapshots[run * stride + j] = value if space.free[j] else 0.0
