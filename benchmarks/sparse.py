"""An epoch of logistic SGD and of SAGA on sparse rows, beside scikit-learn's.

An epoch's time is what a longer call takes beyond a shorter one, and gdlab's includes its check of the cost.
A LIBSVM file named by GDLAB_SPARSE_FILE, such as news20, is measured too: its first class against the rest.
"""

import os
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import normalize

import gdlab
from benchmarks import peers
from benchmarks.measuring import heading, row, side_by_side

SHORT, LONG = 2, 22
"""Epochs."""
RUNS = 32


def like_rcv1(m=20_000, n=47_000, per_row=74):
    """Rows of length 1, whose columns are as unevenly common as words."""
    generator = np.random.default_rng(0)
    drawn = (np.unique((n ** generator.random(3 * per_row)).astype(np.int32) - 1) for _ in range(m))
    columns = np.array([generator.permutation(each)[:per_row] for each in drawn])
    values, starts = generator.random(columns.size), np.arange(0, columns.size + 1, per_row, dtype=np.int32)
    X = normalize(sparse.csr_array((values, columns.ravel(), starts), (m, n)).sorted_indices())
    return X, 1.0 * (4 * X @ generator.normal(size=n) > generator.logistic(size=m))


def grid(method, epochs, runs=1):
    common = {"objective": "logistic", "optimizer": method, "batch_size": 1, "l2": peers.L2, "epochs": epochs}
    alphas = np.geomspace(0.05 if method == "gd" else 1.0, 0.01, runs).tolist()
    return [{**common, "tol": 0, "normalize": False, "intercept": False, "alpha": alpha} for alpha in alphas]


def scikit_learn(method, X, y, epochs):
    return peers.scikit_learn(X, y, grid(method, epochs)[0])


def own(method, runs, X, y, epochs):
    return gdlab.solve_many(X, y, grid(method, epochs, runs))[0]


def contest(method, X, y):
    """Each side's seconds for an epoch and for the longer call, per run."""
    sides = (partial(scikit_learn, method), partial(own, method, 1), partial(own, method, RUNS))
    calls = [partial(side, X, y, epochs) for side in sides for epochs in (SHORT, LONG)]
    times, (_, theta, _, result, *_) = side_by_side(*calls, budget=10)
    assert abs(result.cost - result.problem.cost(theta)) < 0.02 * result.history.cost[0]
    short, long = (np.reshape(times, (3, 2)) / [[1], [1], [RUNS]]).T
    return (long - short) / (LONG - SHORT), long


def main():
    datasets = {"Like rcv1": like_rcv1()}
    if path := os.environ.get("GDLAB_SPARSE_FILE"):
        X, y = load_svmlight_file(path)
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        datasets[Path(path).name] = sparse.csr_array(normalize(X)), 1.0 * (y == y.min())
    heading(
        "Data", "Method", "An epoch, alone", f"Of {RUNS} α", f"A call of {LONG} epochs, alone", f"Of {RUNS} α"
    )
    for name, (X, y) in datasets.items():
        for method in ("gd", "saga"):
            ratios = [theirs / each for theirs, *ours in contest(method, X, y) for each in ours]
            row(name, method, *(f"{ratio:.1f}×" for ratio in ratios))

    heading("Ten times the non-zeros", "Time of a call")
    for name, more in (("More rows", {"m": 200_000}), ("Longer rows", {"per_row": 740})):
        calls = [partial(own, "saga", 1, *like_rcv1(**shape), LONG) for shape in ({}, more)]
        small, large = side_by_side(*calls)[0]
        row(name, f"{large / small:.1f}×")
