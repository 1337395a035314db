"""Divergence, `auto` and the history."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gdlab
from gdlab.diagnosis import theory
from tests.samples import DIABETES, PORTLAND, RULES, heavy_tailed, random_data


def test_a_run_that_touches_tol_and_rebounds_has_not_converged():
    result = gdlab.solve(*PORTLAND, optimizer="rmsprop", alpha=10)
    assert result.history.gap.min() < 1e-6
    assert result.outcome == "not_converged"
    assert gdlab.solve(*PORTLAND, optimizer="rmsprop", alpha=10, schedule="cosine").outcome == "converged"


def test_divergence_stops_early_keeps_finite_values_and_names_the_limit():
    X, y = [10, 20, 30, 40], [21, 41, 61, 81]
    result = gdlab.solve(X, y, normalize=False, alpha=0.01)
    assert (result.outcome, result.epochs < 20) == ("diverged", True)
    assert "α < 0.002664" in str(result.diagnosis)
    assert_allclose(
        gdlab.solve(X, y, normalize=False, alpha=0.002, epochs=50_000, tol=0).theta, [1, 2], atol=1e-6
    )


@pytest.mark.parametrize("schedule", ["constant", "inverse_time"])
@pytest.mark.parametrize(
    ("batch_size", "alpha", "epochs"), [(1, 10, 50), (1, 1e300, 5), ("full", 0.6, 30), (32, 5, 1)]
)
def test_an_exploded_cost_is_divergence(batch_size, alpha, epochs, schedule):
    result = gdlab.solve(*DIABETES, batch_size=batch_size, alpha=alpha, epochs=epochs, schedule=schedule)
    assert result.outcome == "diverged"
    assert np.isfinite([*result.history.cost, *result.history.gap, *result.history.theta.ravel()]).all()


@pytest.mark.parametrize(
    "settings",
    [{"optimizer": "adam", "alpha": 1e7}, {"alpha": 20, "schedule": {"name": "inverse_time", "c2": 2}}],
)
def test_an_overshoot_that_recovers_is_not_divergence(settings):
    result = gdlab.solve(*PORTLAND, **settings)
    assert result.history.cost.max() > 1e6 * result.history.cost[0]
    assert result.outcome == "converged"


def test_sgd_by_default_finds_the_slope_of_large_numbers():
    result = gdlab.solve([1000, 2000, 3000, 4000], [200, 400, 600, 800], optimizer="sgd")
    assert result.theta[1] == pytest.approx(0.2, rel=1e-4)


@pytest.mark.parametrize("optimizer", ["gd", "momentum", "adagrad", "adam"])
@pytest.mark.parametrize(
    ("X", "y"), [([-1.5, -0.5, 0.5, 1.5], np.array([-0.003, -0.001, 0.001, 0.003])), PORTLAND]
)
def test_auto_takes_the_same_epochs_in_any_units(optimizer, X, y):
    small, large = (gdlab.solve(X, factor * y, optimizer=optimizer) for factor in (1, 1000))
    assert small.convergence.epochs == pytest.approx(large.convergence.epochs, rel=0.02)
    assert small.theta[1] == pytest.approx(small.optimum_theta[1], rel=1e-3)


@pytest.mark.parametrize("data", [PORTLAND, DIABETES, heavy_tailed(), random_data(20, 60)])
@pytest.mark.parametrize("normalize", [True, False])
def test_auto_is_stable_and_makes_progress(data, normalize):
    settings = [
        {
            "optimizer": rule,
            "batch_size": size,
            "normalize": normalize,
            "epochs": 2500 if size == "full" else 500,
            "tol": 1e-3,
        }
        for rule in RULES
        for size in (1, 5, "full")
    ]
    for own, result in zip(settings, gdlab.solve_many(*data, settings), strict=True):
        assert result.outcome != "diverged", own
        assert result.gap < (0.2 if normalize else result.history.gap[0]), own


@pytest.mark.parametrize("optimizer", ["gd", "momentum", "nesterov"])
def test_the_stated_limit_is_where_divergence_starts(optimizer):
    plan, problem = (result := gdlab.solve(*DIABETES, optimizer=optimizer, epochs=1)).plan, result.problem
    limit = plan.alpha_limit(problem).alpha
    outcomes = [
        gdlab.solve(*DIABETES, optimizer=optimizer, alpha=share * limit).outcome for share in (0.99, 1.01)
    ]
    assert outcomes == ["converged", "diverged"]


@given(
    seed=st.integers(0, 50),
    m=st.sampled_from([5, 40]),
    scale=st.floats(0.05, 1.95),
    tol=st.sampled_from([1e-2, 1e-6, 1e-10]),
    l2=st.sampled_from([0, 0.05]),
    init=st.sampled_from(["zeros", "random"]),
    normalize=st.booleans(),
)
def test_theory_predicts_batch_descents_epochs_exactly(seed, m, scale, tol, l2, init, normalize):
    result = gdlab.solve(
        *random_data(m, 8, seed),
        alpha_scale=scale,
        tol=tol,
        l2=l2,
        init=init,
        normalize=normalize,
        epochs=10**6,
    )
    modes = theory.dynamics(result.problem, result.plan)
    assert modes.updates_needed(result.alpha, tol) == result.convergence.epochs


def test_a_long_history_is_thinned_but_loses_no_peak():
    settings = {"optimizer": "sgd", "tol": 0}
    long = gdlab.solve(*PORTLAND, **settings, epochs=1_000_000).history
    assert len(long) < 200_000
    assert_array_equal(long.check[:100_000], np.arange(100_000))
    assert long.check[-1] == 1_000_000
    thinned = np.diff(long.check, prepend=-1) > 1
    assert (long.worst_distance[thinned] >= long.gap[thinned]).all()
    assert long.worst_distance[thinned].mean() > 1.5 * long.gap[thinned].mean()


@pytest.mark.parametrize("period", [2, 3, 4, 8])
def test_a_thinned_history_shows_every_point_of_a_cycle(period):
    history = gdlab.solve(*PORTLAND, alpha=1e-9, epochs=400_000, tol=0).history
    late = history.check > 200_000
    assert np.diff(history.check[late]).mean() > 7
    shares = np.bincount(history.check[late] % period) / late.sum()
    assert_allclose(shares, 1 / period, rtol=0.1)


def test_starting_points():
    at_optimum = gdlab.solve(*PORTLAND, init=gdlab.solve(*PORTLAND).problem.optimum)
    assert (at_optimum.convergence.epochs, at_optimum.epochs) == (0, 4)
    first, again, other = (
        gdlab.solve(*PORTLAND, init="random", seed=seed).history.cost[0] for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": 0}, "alpha must be 'auto' or a number above 0"),
        ({"alpha": float("nan")}, "alpha must be"),
        ({"batch_size": 0}, "batch_size must be 'full' or a whole number"),
        ({"batch_size": True}, "batch_size must be"),
        ({"epochs": 1.5}, "epochs must be"),
        ({"alhpa": 1}, "Did you mean 'alpha'"),
        ({"optimizer": "adm"}, "Did you mean 'adam'"),
        (
            {"optimizer": {"name": "momentum", "beta": 1}},
            "optimizer.beta must be a number of at least 0 and below 1",
        ),
        ({"schedule": {"name": "step", "evry": 1}}, "Did you mean 'schedule.every'"),
        ({"init": [1, 2]}, "init has 2 values, but θ has 3"),
        ({"init": [1e200, 0, 0]}, "not finite"),
        ({"normalize": "no"}, "normalize must be true or false"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(gdlab.InputError, match=message):
        gdlab.solve(*PORTLAND, **settings)


@pytest.mark.parametrize(
    ("X", "message"), [([1, np.nan, 3], "nan"), ([1e200, 2e200, 0], "overflow"), ([1e-200, 0, 0], "vanish")]
)
def test_bad_arrays(X, message):
    with pytest.raises(gdlab.InputError, match=message):
        gdlab.solve(X, [1, 2, 3])
