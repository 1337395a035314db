"""`solve` and `solve_many` beside scikit-learn, JAX and NumPy, each on one thread.

gdlab's time is its whole call. With `tol=0` that leaves the optimum and all costs but the last until a result
needs them; the peers compute neither, and get normalised data for free.
"""

import os
from functools import partial
from statistics import geometric_mean

import numpy as np
from numpy.testing import assert_allclose

import gdlab
from benchmarks import peers
from benchmarks.measuring import heading, row, side_by_side

SHAPES = [
    (442, 10, 10), (442, 10, 500), (5_000, 37, 10), (20_000, 8, 10), (300_000, 3, 10),
    (1_000_000, 20, 10), (100_000, 100, 10), (20_000, 500, 10), (300, 3_000, 10),
]  # fmt: skip
"""Rows, columns and epochs."""
RUNS = 32
LOGISTIC = {"objective": "logistic", "l2": peers.L2}


def data(m, n):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(m, n))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, X @ generator.normal(size=n) / np.sqrt(n) + generator.normal(size=m)


def grid(X, epochs, **settings):
    alphas = np.geomspace(0.01, 0.1, RUNS) / (X.shape[1] + 1)
    if settings.get("optimizer") == "saga":  # Up to the step that scikit-learn takes
        alphas = alphas[::-1] * 10
    return [{"alpha": alpha, "epochs": epochs, "tol": 0, **settings} for alpha in alphas.tolist()]


def agree(result, theta):
    """The sides shuffle differently, so their costs agree only to within the noise."""
    assert abs(result.cost - result.problem.cost(np.asarray(theta))) < 0.15 * result.history.cost[0]


def against_scikit_learn(runs, X, y, epochs, **settings):
    """Its time does not depend on α, so one of its runs stands for each."""
    own, y = grid(X, epochs, batch_size=1, **settings)[:runs], 1.0 * (y > 0) if "objective" in settings else y
    (ours, theirs), (results, theta) = side_by_side(
        lambda: gdlab.solve_many(X, y, own), lambda: peers.scikit_learn(X, y, own[0])
    )
    agree(results[0], theta)
    return theirs / (ours / runs)


def against_jax(X, y, epochs, **settings):
    own, y = grid(X, epochs, **settings), 1.0 * (y > 0) if "objective" in settings else y
    (ours, theirs), (results, thetas) = side_by_side(
        lambda: gdlab.solve_many(X, y, own), peers.jax_grid(X, y, own)
    )
    agree(results[0], thetas[0])
    return theirs / ours


def batch_descent(X, y, epochs):
    (ours, theirs), (history, costs) = side_by_side(
        lambda: gdlab.solve(X, y, alpha=0.01, epochs=epochs, tol=0).history,
        partial(peers.numpy_loop, np.column_stack([np.ones(len(y)), X]), y, 0.01, epochs),
    )
    assert_allclose(history.cost[:-1], costs, rtol=1e-9)
    return theirs / ours


def logistic_optimum(X, y):
    y = 1.0 * (y > 0)
    (ours, theirs), (result, theta) = side_by_side(
        lambda: gdlab.solve(X, y, epochs=1, **LOGISTIC), lambda: peers.newton_cholesky(X, y)
    )
    assert_allclose(result.optimum_cost, result.problem.cost(theta), atol=1e-8)
    return theirs / ours


LEAST_SQUARES_CONTESTS = {
    "One SGD run, against scikit-learn": partial(against_scikit_learn, 1),
    "32 α of SGD, per run, against scikit-learn": partial(against_scikit_learn, RUNS),
    **{
        f"32 α of {rule} at batch {size}, against JAX": partial(against_jax, optimizer=rule, batch_size=size)
        for size in (1, 32)
        for rule in ("gd", "adam")
    },
}
LOGISTIC_CONTESTS = {
    **{
        f"Logistic, {runs} α of {name}, per run, against scikit-learn": partial(
            against_scikit_learn, runs, optimizer=method, **LOGISTIC
        )
        for runs in (1, RUNS)
        for name, method in (("SGD", "gd"), ("SAGA", "saga"))
    },
    **{
        f"Logistic, 32 α at batch {size}, against JAX": partial(
            against_jax, optimizer="gd", batch_size=size, **LOGISTIC
        )
        for size in (32, "full")
    },
}
CHECKED = {"optimizer": "gd", "tol": 1e-300}
"""A `tol` that no run reaches, so that the call finds the optimum and checks every epoch."""
CHECKED_CONTESTS = {
    "One SGD run, against scikit-learn": partial(against_scikit_learn, 1, **CHECKED),
    "32 α of gd at batch 1, against JAX": partial(against_jax, batch_size=1, **CHECKED),
    "32 α of gd at batch 32, against JAX": partial(against_jax, batch_size=32, **CHECKED),
    "Logistic, 32 α at batch 32, against JAX": partial(against_jax, batch_size=32, **CHECKED, **LOGISTIC),
}


def contests(named):
    if hasattr(os, "sched_setaffinity"):  # XLA keeps threads of its own whatever it is told.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    sets = [(*data(m, n), epochs) for m, n, epochs in SHAPES]
    shapes = (f"{m:,} × {n:,}" + f", {epochs} epochs" * (epochs != 10) for m, n, epochs in SHAPES)
    heading("Times faster", "Geometric mean", *shapes)
    for name, contest in named.items():
        ratios = [contest(*work) for work in sets]
        row(name, f"**{geometric_mean(ratios):.1f}**", *(f"{ratio:.2g}" for ratio in ratios))


def main():
    contests(LEAST_SQUARES_CONTESTS | LOGISTIC_CONTESTS)
    contests(CHECKED_CONTESTS)
    heading("Work", "Peer", "Times faster")
    ratio = batch_descent(*data(1_000_000, 20), epochs=200)
    row("200 epochs of batch descent, 1,000,000 × 20", "A NumPy loop", f"{ratio:.0f}×")
    ratio = logistic_optimum(*data(100_000, 50))
    row("The logistic optimum, 100,000 × 50", "scikit-learn's `newton-cholesky`", f"{ratio:.1f}×")
