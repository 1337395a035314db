"""θ*, J*, normalising and curvature against NumPy's own algebra and certified values."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gdlab
from gdlab.core.problems.scaling import Scaling
from gdlab.diagnosis import conditioning
from tests import samples
from tests.command import answer
from tests.samples import DIABETES, PORTLAND, random_data


@settings(max_examples=150)
@given(
    m=st.integers(2, 20) | st.integers(2, 2500),
    n=st.integers(1, 30),
    l2=st.sampled_from([0, 0.2]),
    normalize=st.booleans(),
    intercept=st.booleans(),
    twin=st.booleans(),
)
def test_optimum_and_curvature(m, n, l2, normalize, intercept, twin):
    X, y = random_data(m, n, seed=m)
    X = np.column_stack([X, 2 * X[:, 0]]) if twin else X
    result = gdlab.solve(X, y, l2=l2, normalize=normalize, intercept=intercept, epochs=3, tol=0)

    rows = (X - intercept * X.mean(0)) / X.std(0) if normalize else X
    rows = samples.with_ones(rows) if intercept else rows
    penalty = np.diag([0.0] * intercept + [l2] * X.shape[1])
    stacked, targets = np.vstack([rows, np.sqrt(m * penalty)]), np.append(y, np.zeros(len(penalty)))
    best = np.linalg.lstsq(stacked, targets, rcond=1e-11)[0]

    def cost(theta):
        return np.sum((stacked @ theta - targets) ** 2) / (2 * m)

    problem = result.problem.quadratic
    assert result.optimum_cost == pytest.approx(cost(best), rel=1e-9, abs=1e-18)
    assert_allclose(rows @ problem.optimum, rows @ best, atol=1e-8)
    assert result.cost == pytest.approx(cost(result.theta_optimized), rel=1e-9, abs=1e-18)
    assert problem.rank == np.linalg.matrix_rank(rows, tol=1e-9)
    curvatures = np.linalg.eigvalsh(stacked.T @ stacked / m)
    assert problem.spectrum.largest == pytest.approx(curvatures[-1])
    assert problem.spectrum.smallest == pytest.approx(curvatures[curvatures > 1e-11][0], rel=1e-4)


@given(seed=st.integers(0, 99), intercept=st.booleans())
def test_normalising_has_an_inverse(seed, intercept):
    X, _ = random_data(30, 4, seed)
    scaling, theta = Scaling.fit(X + 1e3, intercept), np.arange(1.0, 5 + intercept)
    normalized = (X + 1e3 - scaling.mean) / scaling.std
    assert_allclose(normalized.std(axis=0), 1)
    assert_allclose(scaling.restore(normalized), X + 1e3)
    pad = samples.with_ones if intercept else np.asarray
    assert_allclose(pad(X + 1e3) @ scaling.to_data_units(theta), pad(normalized) @ theta, atol=1e-9)
    assert_allclose(scaling.from_data_units(scaling.to_data_units(theta)), theta)


def test_the_gap_keeps_its_digits_and_ignores_the_units_and_mean_of_y():
    X, y = PORTLAND
    plain, moved = (gdlab.solve(X, target, alpha=1, epochs=120, tol=0) for target in (y, 1e3 * y + 1e7))
    assert 0 < plain.gap < 1e-22
    assert_allclose(moved.history.gap[1:40], plain.history.gap[1:40], rtol=1e-6)


def test_a_constant_column_is_named_and_gets_no_weight():
    for normalize in (True, False):
        result = gdlab.solve(
            pd.DataFrame({"x": [1, 2, 3], "c": [5, 5, 5]}), [3, 5, 7], normalize=normalize, tol=1e-20
        )
        assert_allclose(result.theta, [1, 2, 0], atol=1e-8)
        assert conditioning.remarks(result.problem) == ["Constant, and so given no weight: c."]


def test_deficient_rank():
    X = pd.DataFrame({"x": [1, 2, 3, 4], "a": [1, 0, 1, 0], "b": [0, 1, 0, 1]})
    result = gdlab.solve(X, [3, 6, 7, 11])
    assert (result.outcome, result.optimum_cost) == ("converged", pytest.approx(0.03125))
    assert (
        "Collinear: a, b. The rank is 3 of 4, so θ is not unique" in conditioning.remarks(result.problem)[0]
    )


def test_rounding_in_a_large_column_is_no_new_direction():
    start = 1.7e9 + np.random.default_rng(0).uniform(0, 100, 50)
    assert gdlab.solve(np.column_stack([start, start * 1.1]), start % 7).problem.quadratic.rank == 2


def test_a_leaking_feature_is_pointed_out():
    X, y = random_data(100, 3)
    leaky = gdlab.solve(np.column_stack([X, 2 * y]), y, epochs=1)
    assert conditioning.remarks(leaky.problem) == [
        "The fit is exact on 100 rows, so a feature may leak the target: x4."
    ]
    assert conditioning.remarks(gdlab.solve(X, y, epochs=1).problem) == []


@pytest.mark.parametrize(
    ("X", "y", "theta"),
    [
        ([1, 2, 3], [[3], [5], [7]], [1, 2]),
        (np.array([1, 2, 3]), np.array([3, 5, 7]), [1, 2]),
        ([1000, 2000, 3000], [250, 450, 650], [50, 0.2]),
        ([1, 2, 3], [4, 4, 4], [4, 0]),
        ([1, 2, 3], [0, 0, 0], [0, 0]),
        ([[1, 2]], [3], [3, 0, 0]),
    ],
)
def test_small_exact_fits(X, y, theta):
    result = gdlab.solve(X, y)
    assert result.outcome == "converged"
    assert_allclose(result.theta, theta, atol=1e-9)
    assert result.cost == pytest.approx(0, abs=1e-18)


def test_validation_cost_comes_from_the_held_out_rows_alone():
    from gdlab.data import from_arrays

    split = from_arrays(*DIABETES, validation=0.25)
    for normalize in (True, False):
        result = gdlab.solve(*DIABETES, validation=0.25, l2=0.1, epochs=20, normalize=normalize)
        expected = [
            samples.cost(t, samples.with_ones(split.X_val), split.y_val) for t in result.history.theta
        ]
        assert_allclose(result.history.val_cost, expected)
        assert_allclose(result.problem.quadratic.factor.scaling.mean, split.X.mean(axis=0))


def test_nist_gives_seven_certified_digits(reference):
    for name, known in json.loads((reference / "nist/certified.json").read_text()).items():
        options = f"dataset.target=y dataset.degree={known['degree']} dataset.intercept={known['intercept']}"
        found = answer(f"inspect dataset=file dataset.path={reference}/nist/{name}.csv {options}")
        assert_allclose(
            found["optimum_theta"], np.array(known["coefficients"], float), rtol=1e-7, err_msg=name
        )


def test_real_tables_give_their_optimum(reference):
    for name, known in json.loads((reference / "tables/expected.json").read_text()).items():
        for fit in known["fits"]:
            features = json.dumps(fit["numeric"] + fit["categorical"])
            columns = (
                ""
                if name.endswith(".dat")
                else f"'dataset.target={fit['target']}' 'dataset.features={features}'"
            )
            missing = "median" if "median" in fit["missing"] else "drop"
            found = answer(
                f"inspect dataset=file dataset.path={reference}/tables/{name} {columns}"
                f" dataset.missing={missing}"
            )
            assert (found["rows"], found["rank"]) == (fit["rows_used"], fit["rank"])
            assert found["optimum_cost"] == pytest.approx(fit["J_star"], rel=1e-9)
            assert_allclose(found["optimum_theta"], list(fit["theta"].values()), rtol=1e-7)


def test_solve_loads_no_harness():
    code = (
        "import sys, gdlab; gdlab.solve([1, 2, 3], [3, 5, 8], epochs=2).diagnosis;"
        "print([name for name in ('hydra', 'mlflow', 'matplotlib', 'joblib') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
