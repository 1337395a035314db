"""Sparse rows against the dense NumPy engine on the same numbers."""

import pickle
import tracemalloc
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import gdlab
from gdlab.core.problems.iterative import NewtonCG
from gdlab.data import limits
from gdlab.errors import InputError
from tests.samples import RULES

solve, solve_many = gdlab.solve, gdlab.solve_many


@cache
def data(m=120, n=30, density=0.15, objective="logistic", seed=0):
    """With an empty row and an empty column."""
    generator = np.random.default_rng(seed)
    X = sparse.random_array((m, n), density=density, rng=generator, data_sampler=generator.standard_normal)
    X = sparse.csr_array(X * (np.arange(m) != 1)[:, None] * (np.arange(n) != 2))
    X.eliminate_zeros()
    z = X @ generator.normal(size=n) / np.sqrt(density * n)
    y = {"logistic": z > generator.logistic(size=m), "poisson": generator.poisson(np.exp(z / 2))}
    return X, 1.0 * y.get(objective, z + 2 + generator.normal(size=m))


def assert_agree(X, y, runs):
    runs = [{"normalize": False, "epochs": 6, "tol": 0, **run} for run in runs]
    dense = solve_many(X.toarray(), y, [{**run, "engine": "numpy"} for run in runs])
    for found, expected in zip(solve_many(X, y, runs), dense, strict=True):
        assert found.problem.nonzeros
        assert_allclose(found.optimum_cost, expected.optimum_cost, rtol=1e-11)
        assert found.scores == pytest.approx(expected.scores, rel=1e-8)
        for column in ("update", "alpha", "theta", "cost", "gap", "val_cost"):
            if (values := getattr(expected.history, column)) is not None:
                assert_allclose(getattr(found.history, column), values, atol=1e-9 * np.abs(values).max())


@settings(max_examples=25)
@given(
    st.fixed_dictionaries(
        {
            "optimizer": st.sampled_from(["gd", "saga", "svrg"]),
            "batch_size": st.sampled_from([1, 7, 50]),
            "l2": st.sampled_from([0.001, 0.3, 4]),
            "intercept": st.booleans(),
            "shuffle": st.sampled_from([True, False, "replacement"]),
            "schedule": st.sampled_from(["constant", "cosine"]),
            "checks_per_epoch": st.sampled_from([1, 3]),
            "validation": st.sampled_from([0, 0.2]),
            "init": st.sampled_from(["zeros", "random"]),
        }
    )
)
def test_lazy_updates_are_the_dense_ones(run):
    # With l2 = 4, the last α takes θ to 0 in each step.
    assert_agree(*data(), [{"objective": "logistic", "alpha": alpha, **run} for alpha in (0.01, 0.2, 0.25)])


@pytest.mark.parametrize("objective", ["least_squares", "logistic", "poisson", "huber"])
def test_every_loss_and_method_agrees_uncompiled(objective):
    runs = [{"optimizer": name} for name in ("cg", "lbfgs", "newton", "barzilai_borwein", "armijo")]
    runs += [{"optimizer": name, "batch_size": 50} for name in (*RULES, "saga", "svrg", "armijo")]
    common = {"objective": objective, "l2": 0.01, "engine": "numpy", "epochs": 4}
    assert_agree(*data(n=8, density=0.4, objective=objective), [{**common, **run} for run in runs])


@pytest.mark.parametrize("optimizer", ["adam", "polyak", "sequential", "armijo"])
def test_methods_that_move_every_value_agree_compiled(optimizer):
    common = {"objective": "logistic", "optimizer": optimizer, "l2": 0.01, "average": optimizer == "adam"}
    assert_agree(*data(), [{**common, "batch_size": size} for size in (1, 50)])


@pytest.mark.parametrize("optimizer", ["gd", "saga"])
def test_a_run_has_the_same_bits_alone_and_in_a_group_that_thins_out(optimizer):
    common = {"objective": "logistic", "optimizer": optimizer, "batch_size": 3, "l2": 0.1, "tol": 1e-2}
    runs = [{**common, "alpha": alpha, "epochs": 60} for alpha in np.geomspace(1e-3, 30, 11)]
    together = solve_many(*data(), runs)
    assert len({each.epochs for each in together}) > 3
    for run, found in zip(runs, together, strict=True):
        assert found.trace.digest == solve(*data(), **run).trace.digest


def test_normalising_divides_by_the_largest_value_and_the_optimum_is_scikit_learns():
    X, y = data()
    largest = np.abs(X.toarray()).max(axis=0) + (np.arange(30) == 2)
    peer = LogisticRegression(C=1 / (0.01 * len(y)), tol=1e-12, solver="newton-cholesky").fit(X / largest, y)
    found = solve(X, y, objective="logistic", l2=0.01, optimizer="lbfgs", tol=1e-12)
    assert_allclose(found.optimum_theta, np.append(peer.intercept_, peer.coef_ / largest), atol=1e-7)
    assert found.outcome == "converged"
    assert found.theta_error < 1e-4


def test_without_a_penalty_the_least_cost_is_known_but_not_theta():
    X, y = data(40, 100, objective="least_squares")
    found = solve(X, y, epochs=2)
    assert found.optimum_theta is None
    assert found.optimum_cost == pytest.approx(0, abs=1e-13)
    with pytest.warns(UserWarning, match="can be separated"):
        assert solve(X, 1.0 * (y > 2), objective="logistic", epochs=2).optimum_cost < 1e-13


def test_a_wide_run_keeps_its_whole_last_theta_and_builds_nothing_dense():
    X, y = data(300, 50_000, 0.0004)
    run = {"objective": "logistic", "l2": 0.01, "batch_size": 1, "epochs": 80, "tol": 0, "validation": 0.2}
    expected = solve(X, y, **run | {"epochs": 1})
    tracemalloc.start()
    found = solve(X, y, **run)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 300 * 50_000 / 4
    assert found.history.theta.shape == (81, 32)
    assert_array_equal(found.history.theta[-1], found.theta[:32])
    assert_allclose(found.history.val_cost[1], found.problem.validation_cost(expected.theta_optimized[None]))
    assert_allclose(found.problem.cost(found.theta_optimized), found.cost)
    assert_array_equal(
        pickle.loads(pickle.dumps(found.problem.examples)).X.data, found.problem.examples.X.data
    )
    with pytest.raises(InputError, match=r"newton needs the Hessian.*Use lbfgs"):
        solve(X, y, optimizer="newton", l2=0.01)


@settings(max_examples=15)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["least_squares", "logistic", "poisson"]),
    st.sampled_from([0, 1e-3]),
)
def test_the_least_cost_is_the_dense_one_however_the_columns_are_scaled(seed, objective, l2):
    X, y = data(200, 10, 0.4, objective, seed)
    X = sparse.csr_array(X * 10 ** np.random.default_rng(seed).uniform(-5, 5, 10))
    run = {"objective": objective, "l2": l2, "normalize": False, "epochs": 1, "engine": "numpy"}
    assert solve(X, y, **run).optimum_cost == pytest.approx(
        solve(X.toarray(), y, **run).optimum_cost, rel=1e-11
    )


def test_a_wide_run_is_diagnosed_without_its_path():
    X, y = data(300, 1500, 0.01)
    common = {"objective": "logistic", "l2": 0.01, "batch_size": 1, "epochs": 60}
    found = solve_many(X, y, [{**common, "alpha": 1e-5}, {**common, "alpha": 0.1, "normalize": False}])
    assert [each.diagnosis.cause for each in found] == ["alpha_too_small", "noise_floor"]
    assert (
        solve(X, y, **common, alpha=0.1).diagnosis.cause != "alpha_too_small"
    )  # Its gap falls only by chance.


@pytest.mark.parametrize(
    ("X", "needed"),
    [
        (np.broadcast_to(np.arange(3000.0)[:, None], (3000, 3000)), "0.3"),
        (sparse.eye_array(3, 10**7, format="csr"), "2.4"),
    ],
)
def test_memory_for_the_optimum_is_asked_for_before_any_work(X, needed, monkeypatch):
    monkeypatch.setattr(limits, "_free_memory", lambda: 10**8)
    with pytest.raises(InputError, match=f"needs about {needed} GB more, and 0.1 GB of memory is free"):
        solve(X, np.arange(X.shape[0], dtype=float))


@pytest.mark.parametrize("certified", [True, False])
def test_without_a_tol_the_optimum_is_sought_only_when_a_gap_is_read(certified, monkeypatch):
    searches, minimum = [], NewtonCG.minimum
    monkeypatch.setattr(
        NewtonCG, "minimum", lambda *given: searches.append(1) or (minimum(*given) if certified else None)
    )
    run = {"objective": "logistic", "l2": 0.01, "batch_size": 1, "epochs": 9, "alpha": 0.3}
    lazy = solve(*data(), **run, tol=0)
    assert lazy.cost < np.log(2)
    assert not searches
    eager = solve(*data(), **run, tol=1e-30)
    assert lazy.gap == eager.gap
    assert_array_equal(lazy.history.distance, eager.history.distance)
    assert_array_equal(lazy.history.worst_distance, eager.history.worst_distance)
