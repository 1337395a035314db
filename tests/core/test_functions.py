"""Plain functions of θ."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

import gdlab
from gdlab.core import objectives
from tests.samples import OBJECTIVES, RULES


@pytest.mark.parametrize("name", OBJECTIVES)
@given(seed=st.integers(0, 999))
def test_stated_gradients(name, seed):
    function = getattr(objectives, name)
    theta = np.random.default_rng(seed).normal(size=function.objective.dimensions)
    assert_allclose(function.objective.gradient(theta), approx_fprime(theta, function), rtol=1e-4, atol=1e-4)


def test_the_parabola_closes_on_four_by_a_fixed_share():
    result = gdlab.minimize("parabola", alpha=0.1, epochs=10, tol=0)
    assert_allclose(result.history.theta[:, 0], 4 - 4 * 0.8 ** np.arange(11))
    assert gdlab.minimize("parabola", alpha=1.1).outcome == "diverged"


def test_starting_points_reach_different_minima():
    starts = {
        (1, 1): (3, 2),
        (-1, 1): (-2.805118, 3.131312),
        (-1, -2): (-3.779310, -3.283186),
        (1, -3): (3.584428, -1.848126),
    }
    for start, minimum in starts.items():
        result = gdlab.minimize("himmelblau", init=start)
        assert_allclose(result.theta, minimum, atol=1e-4)
        assert result.optimum_theta is None


@pytest.mark.parametrize("name", OBJECTIVES)
@pytest.mark.parametrize("optimizer", RULES)
def test_auto_never_diverges(name, optimizer):
    for seed in range(3):
        result = gdlab.minimize(name, optimizer=optimizer, init="random", seed=seed, epochs=400)
        assert result.cost < result.history.cost[0]


def test_without_a_known_minimum_the_gradient_decides_and_no_gap_is_invented():
    result = gdlab.minimize(lambda theta: math.cosh(theta[0] - 1) + (theta[1] + 2) ** 2 - 7, init=[0, 0])
    assert (result.outcome, result.gap, result.optimum_cost, result.history.gap) == (
        "converged",
        None,
        None,
        None,
    )
    assert_allclose(result.theta, [1, -2], atol=1e-6)
    assert result.history.distance[0] == pytest.approx(math.hypot(math.sinh(1), 4))


def test_a_function_with_no_minimum():
    result = gdlab.minimize(lambda theta: -math.exp(theta[0]), init=[1], alpha=1)
    assert (result.outcome, result.diagnosis.cause) == ("diverged", "unbounded")


@pytest.mark.parametrize("settings", [{"alpha": 0.1}, {"epochs": 500}, {"alpha": 1e-6, "epochs": 100}])
def test_the_fix_works_on_rosenbrock(settings):
    fix = gdlab.minimize("rosenbrock", **settings).diagnosis.fix
    assert gdlab.minimize("rosenbrock", **settings | fix).outcome == "converged"
