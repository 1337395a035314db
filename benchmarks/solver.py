"""`solve` and `solve_many` beside scikit-learn, JAX and NumPy, each on one thread.

gdlab's time is its whole call: checking, normalising, finding the optimum, and the cost after each epoch.
The peers get normalised data for free.
"""

import os
from functools import partial
from statistics import geometric_mean

import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import SGDRegressor

import gdlab
from benchmarks.measuring import heading, row, side_by_side

SHAPES = [(442, 10, 10), (20_000, 8, 10), (1_000_000, 20, 10), (100_000, 100, 10)]
OTHER_SHAPES = [(442, 10, 500), (5_000, 37, 10), (300_000, 3, 10), (20_000, 500, 10), (300, 3_000, 10)]
"""Rows, columns and epochs."""
RUNS = 32


def data(m, n):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(m, n))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, X @ generator.normal(size=n) / np.sqrt(n) + generator.normal(size=m)


def alphas(X):
    return np.geomspace(0.01, 0.1, RUNS) / (X.shape[1] + 1)


def cost(theta, X, y):
    return np.mean((theta[0] + X @ theta[1:] - y) ** 2) / 2


def agree(result, theta, X, y):
    """The sides shuffle differently, so their costs agree only to within the noise."""
    assert abs(result.cost - cost(np.asarray(theta), X, y)) < 0.15 * result.history.cost[0]


def scikit_learn(X, y, alpha, epochs):
    model = SGDRegressor(penalty=None, learning_rate="constant", eta0=alpha, max_iter=epochs, tol=None)
    model.fit(X, y)
    return np.append(model.intercept_, model.coef_)


def grid(X, epochs, **settings):
    return [{"alpha": alpha, "epochs": epochs, "tol": 0, **settings} for alpha in alphas(X).tolist()]


def one_run(X, y, epochs):
    own = grid(X, epochs, batch_size=1)[0]
    (ours, theirs), (result, theta) = side_by_side(
        lambda: gdlab.solve(X, y, **own), lambda: scikit_learn(X, y, own["alpha"], epochs)
    )
    agree(result, theta, X, y)
    return theirs / ours


def many_runs(X, y, epochs):
    """scikit-learn's time does not depend on α, so one of its runs stands for each."""
    settings = grid(X, epochs, batch_size=1)
    (ours, theirs), (results, theta) = side_by_side(
        lambda: gdlab.solve_many(X, y, settings), lambda: scikit_learn(X, y, settings[0]["alpha"], epochs)
    )
    agree(results[0], theta, X, y)
    return theirs / (ours / RUNS)


def jax_descent(optimizer, batch_size):
    import jax
    import optax

    @jax.jit
    def descend(rows, y, order, rates):
        def run(alpha):
            rule = {"gd": optax.sgd, "adam": optax.adam}[optimizer](alpha)

            def update(state, batch):
                theta, memory = state
                x = rows[batch]
                steps, memory = rule.update((x @ theta - y[batch]) @ x / batch_size, memory)
                return (optax.apply_updates(theta, steps), memory), None

            start = jax.numpy.zeros(rows.shape[1])
            return jax.lax.scan(update, (start, rule.init(start)), order)[0][0]

        return jax.vmap(run)(rates)

    return descend


def against_jax(optimizer, batch_size, X, y, epochs):
    import jax

    descend, generator, m = jax_descent(optimizer, batch_size), np.random.default_rng(0), len(y)
    rows, targets = jax.device_put((np.column_stack([np.ones(m), X]), y))

    def peer():
        # NumPy shuffles much faster than JAX does. The peer is spared the short last batch.
        order = [generator.permutation(m)[: m - m % batch_size] for _ in range(epochs)]
        return descend(rows, targets, np.reshape(order, (-1, batch_size)), alphas(X)).block_until_ready()

    settings = grid(X, epochs, batch_size=batch_size, optimizer=optimizer)
    (ours, theirs), (results, thetas) = side_by_side(lambda: gdlab.solve_many(X, y, settings), peer)
    agree(results[0], thetas[0], X, y)
    return theirs / ours


def batch_descent(X, y, epochs=1000):
    rows = np.column_stack([np.ones(len(y)), X])

    def peer():
        theta, costs = np.zeros(rows.shape[1]), []
        for _ in range(epochs):
            errors = rows @ theta - y
            costs.append(errors @ errors / (2 * len(y)))
            theta -= 0.01 * (errors @ rows) / len(y)
        return costs

    (ours, theirs), (history, costs) = side_by_side(
        lambda: gdlab.solve(X, y, alpha=0.01, epochs=epochs, tol=0).history, peer
    )
    assert_allclose(history.cost[:-1], costs, rtol=1e-9)
    return theirs / ours


CONTESTS = {
    "One SGD run, against scikit-learn": one_run,
    "32 α values of SGD, per run, against scikit-learn": many_runs,
    **{
        f"32 α values, {optimizer} at batch size {size}, against JAX": partial(against_jax, optimizer, size)
        for optimizer in ("gd", "adam")
        for size in (1, 32)
    },
}


def main():
    if hasattr(os, "sched_setaffinity"):  # XLA keeps threads of its own whatever it is told.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for shapes in (SHAPES, OTHER_SHAPES):
        sets = [(*data(m, n), epochs) for m, n, epochs in shapes]
        heading(
            "Times faster", *(f"{m:,} × {n:,}, {epochs} epochs" for m, n, epochs in shapes), "Geometric mean"
        )
        for name, contest in CONTESTS.items():
            ratios = [contest(*work) for work in sets]
            row(name, *(f"{ratio:.1f}×" for ratio in [*ratios, geometric_mean(ratios)]))
    heading("Times faster", "1,000,000 × 20")
    row("Batch descent, 1,000 epochs, against a NumPy loop", f"{batch_descent(*data(1_000_000, 20)):.0f}×")
