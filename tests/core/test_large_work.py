"""Work that is put off, or shared among threads, gives the same bits as work done plainly."""

import pickle
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

from gdlab import solve, solve_many
from gdlab.core import threads
from gdlab.core.problems.examples import Examples
from gdlab.core.problems.loss import LEAST_SQUARES
from gdlab.data import from_arrays
from gdlab.plugins import code
from gdlab.solver import model_of, parse_loss
from tests.samples import random_data


def assert_same(found, expected):
    assert (found.cost, found.gap, found.outcome) == (expected.cost, expected.gap, expected.outcome)
    assert_array_equal(found.optimum_theta, expected.optimum_theta)
    for column, values in vars(expected.history).items():
        assert_array_equal(getattr(found.history, column), values)


def data(objective, m, n):
    X, y = random_data(m, n)
    X[:, 1] = 7.0
    return X, 1.0 * (y > np.median(y)) if objective == "logistic" else y


@pytest.mark.parametrize("objective", ["least_squares", "logistic"])
def test_threads_change_no_bit(objective):
    X, y = data(objective, 70_001, 15)
    results = []
    for count in (1, 3):
        with threadpool_limits(count):
            results.append(solve(X, y, objective=objective, l2=0.01, epochs=3))
    assert_same(*results)
    assert results[1].cost == pytest.approx(results[1].problem.cost(results[1].theta_optimized), rel=1e-12)


@pytest.mark.parametrize(
    ("of_blas", "lent", "in_threads"), [(3, 0, True), (3, 1, False), (1, 0, False), (1, 2, True)]
)
def test_blocks_get_the_threads_that_are_lent_or_else_those_of_blas(of_blas, lent, in_threads):
    with threadpool_limits(of_blas), threads.lent(lent), threads.one_blas_thread():
        found = list(threads.by_blocks(lambda rows: (rows.start, threading.get_ident()), (10**6, 8), 1000))
    assert [start for start, _ in found] == list(range(0, 10**6, 1000))
    assert {ident != threading.get_ident() for _, ident in found} == {in_threads}


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("shape", [(200, 90), (90, 200)])
@pytest.mark.parametrize("objective", ["least_squares", "logistic"])
def test_an_optimum_that_was_put_off_is_that_of_the_data_as_it_was_given(objective, shape, normalize):
    X, y = data(objective, *shape)
    run = {"objective": objective, "l2": 0.1, "batch_size": 1, "alpha": 1e-6, "epochs": 3}
    eager, lazy = (solve(X, y, **run, normalize=normalize, tol=tol) for tol in (1e-30, 0))
    assert not lazy.problem.examples.is_factored
    X[:], y[:] = 0, 0
    assert_same(lazy, eager)


@pytest.mark.parametrize(
    ("objective", "alphas"),
    [("least_squares", (0.1, 1.5)), ("logistic", (1, 1e4)), ("poisson", (0.01, 3))],
)
def test_runs_whose_costs_are_put_off_end_as_they_would_have(objective, alphas):
    X, y = data(objective, 60, 5)
    y = np.floor(np.abs(y) / y.std()) if objective == "poisson" else y
    runs = [
        {"objective": objective, "l2": 1e-5, "batch_size": 1, "alpha": alpha, "epochs": 1 + k % 3 * 6}
        for k, alpha in enumerate(np.geomspace(*alphas, 60).tolist())
    ]
    eager, lazy = (solve_many(X, y, [run | {"tol": tol} for run in runs]) for tol in (1e-30, 0))
    assert {result.outcome for result in eager} == {"diverged", "not_converged"}
    for found, expected in zip(lazy, eager, strict=True):
        assert_same(found, expected)


def test_costs_are_read_from_the_rows_only_when_they_are_asked_for(monkeypatch):
    measured, mean_loss = [], Examples.mean_loss
    monkeypatch.setattr(
        Examples, "mean_loss", lambda *given: measured.append(len(given[2])) or mean_loss(*given)
    )
    result = solve(*data("logistic", 200, 5), objective="logistic", l2=0.1, alpha=0.1, epochs=50, tol=0)
    assert result.cost < np.log(2)
    assert measured == [1, 1]  # The gap's scale, and the last cost
    assert result.history.cost[-1] == result.cost
    assert 51 in measured


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from(["least_squares", "logistic", "poisson", "huber"]),
    st.integers(1, 4),
    st.booleans(),
    st.floats(-3, 2),
)
def test_no_cost_is_above_its_ceiling(objective, n, normalize, power):
    X, y = random_data(30, n)
    y = {"logistic": 1.0 * (y > np.median(y)), "poisson": np.floor(np.abs(y))}.get(objective, y)
    model = model_of(from_arrays(X, y), parse_loss(objective, code.load), normalize, True).penalised(0.5)
    thetas = np.random.default_rng(n).normal(size=(20, n + 1)) * 10**power
    assert not (model.cost(thetas) > model.cost_ceiling(thetas)).any()


def test_a_worker_that_gets_only_the_first_rows_keeps_the_scale_of_all():
    X, y = random_data(140_000, 3)
    y[-1000:] *= 100
    model = model_of(from_arrays(X, y), LEAST_SQUARES, normalize=True, intercept=True)
    sent, sample = pickle.loads(pickle.dumps((model, model.examples.sample)))
    assert sample.count < len(y) - 1000
    assert sent.with_examples(sample).scale == pytest.approx(y.var() / 2)


@pytest.mark.parametrize("validation", [0, 0.25])
def test_a_pickled_result_keeps_its_scores_though_the_data_was_edited(validation):
    X, y = random_data(200, 5)
    result = solve(X, y, validation=validation, tol=0, alpha=0.1, epochs=50)
    y += 10
    assert pickle.loads(pickle.dumps(result)).scores == result.scores
