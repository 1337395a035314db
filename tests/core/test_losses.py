"""Logistic, Poisson and Huber regression, against plain NumPy, other libraries and published answers."""

import math
import warnings
from unittest.mock import patch

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog, minimize
from scipy.special import expit, huber, log_ndtr, xlogy
from sklearn import metrics
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import GammaRegressor, LogisticRegression, SGDClassifier

import gdlab
from gdlab.core.jit.lanes import address, load, store
from gdlab.core.problems import optimum
from gdlab.core.problems.newton import Newton

LOSSES = {
    "logistic": (lambda z, y: np.logaddexp(0, z) - y * z, lambda z, y: expit(z) - y),
    "poisson": (lambda z, y: np.exp(z) - y * z + xlogy(y, y) - y, lambda z, y: np.exp(z) - y),
    "huber": (lambda z, y: huber(0.7, z - y), lambda z, y: np.clip(z - y, -0.7, 0.7)),
}
RULES = ["gd", "sequential", "momentum", "nesterov", "adagrad", "rmsprop", "adam"]


def sample(name, m=61, n=9, seed=0, size=1.0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((m, n))
    z = X @ random.standard_normal(n) / math.sqrt(n)
    if name == "logistic":
        return X, np.append([0.0, 1.0], (z + random.logistic(size=m) > 0)[2:])
    if name == "poisson":
        return X, np.append(1.0, random.poisson(size * np.exp(z))[1:])
    return X, size * (z + random.standard_t(2, m))


def objective(name):
    return {"name": "huber", "delta": 0.7} if name == "huber" else name


def quietly(X, y, runs):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return gdlab.solve_many(X, y, runs)


def test_exp_and_log_on_lanes_are_numpys():
    @numba.njit
    def apply(x, out):
        for i in range(0, len(x), 8):
            lanes = load(address(x), i)
            for k, value in enumerate(
                (np.exp(lanes), np.log(lanes), np.log1p(lanes), np.logaddexp(0.0, lanes))
            ):
                store(address(out), k * len(x) + i, value)

    random, edges = np.random.default_rng(0), [0, -1, 1, np.inf, -np.inf, np.nan, 5e-324, 709.78]
    wide = 10.0 ** random.uniform(-320, 308, 4000) * random.choice([-1, 1], 4000)
    x = np.concatenate([edges, random.uniform(-700, 720, 4000), random.normal(0, 2, 4000), wide])
    apply(x, out := np.empty((4, len(x))))
    with np.errstate(all="ignore"):
        assert_allclose(out, [np.exp(x), np.log(x), np.log1p(x), np.logaddexp(0, x)], rtol=7e-16, atol=1e-306)


@pytest.mark.parametrize("engine", ["auto", "numpy"])
@pytest.mark.parametrize("batch_size", [1, 20, 61])
@pytest.mark.parametrize("name", LOSSES)
def test_the_updates_are_the_lectures(name, batch_size, engine):
    (X, y), (value, slope) = sample(name), LOSSES[name]
    rows, theta, ridge = np.column_stack([np.ones(61), X]), np.zeros(10), np.append(0, [0.1] * 9)
    for start in list(range(0, 61, batch_size)) * 3:
        x, t = rows[start : start + batch_size], y[start : start + batch_size]
        theta = theta - 0.02 * (slope(x @ theta, t) @ x + len(t) * ridge * theta) / batch_size
    given = {"alpha": 0.02, "epochs": 3, "tol": 0, "shuffle": False, "normalize": False, "l2": 0.1}
    result = gdlab.solve(X, y, objective=objective(name), batch_size=batch_size, engine=engine, **given)
    assert_allclose(result.theta, theta, rtol=1e-11)
    assert result.cost == pytest.approx(value(rows @ theta, y).mean() + ridge @ theta**2 / 2, rel=1e-13)


def test_stochastic_descent_takes_scikit_learns_steps():
    X, y = sample("logistic")
    given = {"alpha": 0.05, "epochs": 3, "tol": 0, "shuffle": False, "normalize": False, "l2": 0.1}
    result = gdlab.solve(X, np.where(y, "yes", "no"), objective="logistic", optimizer="sgd", **given)
    peer = SGDClassifier(
        "log_loss", alpha=0.1, learning_rate="constant", eta0=0.05, max_iter=3, tol=None, shuffle=False
    )
    assert_allclose(result.theta, np.append(peer.fit(X, y).intercept_, peer.coef_), rtol=1e-10)


@pytest.mark.parametrize("batch_size", [1, 20])
def test_a_run_has_the_same_bits_alone_and_in_company(batch_size):
    X, y = sample("logistic")
    runs = [
        {
            "objective": "logistic",
            "batch_size": batch_size,
            "alpha": 0.01 * k,
            "epochs": 9,
            "l2": k % 2 * 0.1 + 0.1,
        }
        for k in range(1, 23)
    ]
    for run, together in list(zip(runs, gdlab.solve_many(X, y, runs), strict=True))[::7]:
        assert_array_equal(gdlab.solve(X, y, **run).trace.log, together.trace.log)


@given(
    st.sampled_from(list(LOSSES)),
    st.integers(0, 999),
    st.sampled_from([0, 1e-3, 1]),
    st.booleans(),
    st.booleans(),
)
def test_no_other_minimiser_gets_below_the_optimum(name, seed, l2, normalize, intercept):
    (X, y), (value, slope) = sample(name, 80, 4, seed), LOSSES[name]
    X = np.column_stack([X * [1, 30, 0.1, 1] + [0, 0, 2, 0], X[:, 0] + X[:, 3], np.full(80, 2.0)])
    given = {"l2": l2, "normalize": normalize, "intercept": intercept, "epochs": 1, "engine": "numpy"}
    result = gdlab.solve(X, y, objective=objective(name), **given)
    model, best = result.problem, result.problem.optimum
    rows = model.examples.X

    def cost(theta):
        z = rows @ theta
        return value(z, y).mean() + model.penalty @ theta**2 / 2, slope(
            z, y
        ) @ rows / 80 + model.penalty * theta

    assert cost(best)[0] == pytest.approx(result.optimum_cost, rel=1e-13)
    assert np.abs(cost(best)[1] * model.free).max() < 1e-9
    with np.errstate(all="ignore"):
        assert (
            minimize(cost, best + 1e-3 * model.free, jac=True, tol=1e-14).fun
            > result.optimum_cost - 1e-13 * model.scale
        )


@given(st.integers(0, 999), st.sampled_from([1e-6, 1e-3, 0.1]), st.sampled_from([0, 1e-6]))
def test_huber_is_certified_with_hardly_a_row_within_delta(seed, delta, l2):
    X, y = sample("huber", 40, 6, seed)
    X = np.column_stack([X[:, :3] + 100 * X[:, [0]], X[:, 3:] > 1.3])
    model = gdlab.solve(
        X, y, objective={"name": "huber", "delta": delta}, l2=l2, epochs=1, engine="numpy"
    ).problem
    assert np.abs(model.gradient(model.optimum[None])).max() < 1e-7 * delta


@pytest.mark.parametrize("l2", [0, 0.01])
def test_an_optimum_found_by_way_of_a_sample_has_all_its_digits(l2, monkeypatch):
    generator, starts, rough_minimum = np.random.default_rng(0), [], Newton.rough_minimum
    monkeypatch.setattr(Newton, "rough_minimum", lambda *given: starts.append(1) or rough_minimum(*given))
    X = generator.normal(size=(9000, 4))
    y = 1.0 * (generator.logistic(size=len(X)) < X @ [2, -1, 0, 0.5])
    y[::16] = y[::16] if l2 else X[::16, 0] > 0  # The sample alone can then be separated.
    runs = [{"objective": "logistic", "l2": each, "epochs": 1} for each in (l2, 1)]
    alone, after_another = gdlab.solve(X, y, **runs[0]), gdlab.solve_many(X, y, runs)[0]
    assert len(starts) == 3
    assert np.abs(alone.problem.gradient(alone.problem.optimum)).max() < 1e-12
    assert_array_equal(alone.optimum_theta, after_another.optimum_theta)


def test_the_optimum_and_the_scores_are_scikit_learns():
    X, y = load_breast_cancer(return_X_y=True)
    result = gdlab.solve(X, y, objective="logistic", l2=0.01, optimizer="lbfgs", tol=1e-12, validation=0.2)
    (Z, t), (Z_val, t_val) = (
        (each.X[:, 1:], each.y) for each in (result.problem.examples, result.problem.held_out)
    )
    peer = LogisticRegression(C=1 / (0.01 * len(t)), tol=1e-12, solver="newton-cholesky").fit(Z, t)
    assert_allclose(result.theta_normalized, np.append(peer.intercept_, peer.coef_), atol=1e-5)
    assert result.scores == pytest.approx(
        {
            "accuracy": peer.score(Z, t),
            "auc": metrics.roc_auc_score(t, peer.decision_function(Z)),
            "val_accuracy": peer.score(Z_val, t_val),
            "val_auc": metrics.roc_auc_score(t_val, peer.decision_function(Z_val)),
        }
    )
    assert result.history.val_cost[-1] == pytest.approx(
        metrics.log_loss(t_val, peer.predict_proba(Z_val)), 1e-5
    )
    assert result.history.gap[0] * metrics.log_loss(t, np.full(len(t), t.mean())) == pytest.approx(
        math.log(2) - result.optimum_cost
    )


@pytest.mark.parametrize("name", ["least_squares", "huber", "poisson"])
def test_the_other_scores(name):
    X, y = sample("poisson")
    result = gdlab.solve(X, y, objective=name, epochs=5, validation=0.3)
    expected = {}
    for prefix, rows in (("", result.problem.examples), ("val_", result.problem.held_out)):
        z = rows.X @ result.theta_normalized
        if name == "poisson":
            expected[f"{prefix}deviance"] = len(z) * metrics.mean_poisson_deviance(rows.y, np.exp(z))
        else:
            expected[f"{prefix}r2"] = metrics.r2_score(rows.y, z)
            expected[f"{prefix}rmse"] = metrics.root_mean_squared_error(rows.y, z)
    assert result.scores == pytest.approx(expected)


def test_a_path_of_penalties_starts_each_search_from_the_last(monkeypatch):
    starts, find = [], optimum.find_optimum
    monkeypatch.setattr(
        "gdlab.core.problems.generalized.find_optimum",
        lambda model, start, near: starts.append(near) or find(model, start, near),
    )
    runs = [{"objective": "logistic", "l2": l2, "epochs": 1} for l2 in (1, 0.1, 0.01)]
    results = gdlab.solve_many(*sample("logistic"), runs)
    assert_array_equal(starts[1:], [result.problem.optimum for result in results[:2]])


@given(st.integers(0, 9999), st.integers(4, 30), st.booleans())
@settings(max_examples=80)
def test_separation_is_found_where_a_linear_programme_finds_it(seed, m, coarse):
    X, y = sample("logistic", m, 3, seed)
    X = np.round(X) if coarse else X
    margins = (2 * y - 1)[:, None] * np.column_stack([np.ones(m), X])
    lifted = -linprog(-margins.sum(axis=0), -margins, np.zeros(m), bounds=(-1, 1)).fun > 1e-7
    whole = linprog(np.zeros(4), -margins, -np.ones(m), bounds=(None, None)).success
    (result,) = quietly(X, y, [{"objective": "logistic", "epochs": 1}])
    assert (result.optimum_theta is None, result.optimum_cost < 1e-13) == (lifted, whole)


@pytest.mark.parametrize("name", ["logistic", "poisson"])
def test_one_column_that_separates_is_named_and_the_infimum_is_that_of_the_other_rows(name):
    X, y = sample(name, 200, 3)
    rare = np.arange(200) >= 195
    y[rare] = 0
    with pytest.warns(UserWarning, match="that x4 can single out"):
        result = gdlab.solve(np.column_stack([X, rare]), y, objective=name, tol=1e-2)
    rest = gdlab.solve(X[~rare], y[~rare], objective=name, epochs=1)
    assert result.optimum_cost == pytest.approx(rest.optimum_cost * 195 / 200, abs=1e-13)
    assert (result.outcome, result.optimum_theta, result.diagnosis.cause) == ("converged", None, "separable")
    fixed = gdlab.solve(np.column_stack([X, rare]), y, objective=name, **{"tol": 1e-2} | result.diagnosis.fix)
    assert (fixed.outcome, fixed.optimum_theta is None) == ("converged", False)


def test_the_breast_cancer_data_separates_whole():
    with pytest.warns(UserWarning, match="The classes can be separated"):
        assert (
            gdlab.solve(*load_breast_cancer(return_X_y=True), objective="logistic", epochs=1).optimum_cost
            == 0
        )


@pytest.mark.parametrize("engine", ["auto", "numpy"])
def test_nothing_overflows_at_a_z_of_a_thousand(engine):
    with warnings.catch_warnings(action="error"):
        given = {"init": [0, 1000], "epochs": 1, "alpha": 1, "normalize": False, "engine": engine}
        result = gdlab.solve([[-1], [1], [1], [-1]], [0, 1, 0, 1], objective="logistic", **given)
    assert result.history.cost.tolist() == [500, 499.75]


@given(
    st.sampled_from(list(LOSSES)), st.integers(0, 999), st.sampled_from([0.05, 1, 5000]),
    st.sampled_from([1, 8, "full"]), st.sampled_from(["zeros", "random"]), st.booleans(),
)  # fmt: skip
@settings(max_examples=25)
def test_auto_does_not_diverge(name, seed, size, batch_size, init, normalize):
    X, y = sample(name, 40, 5, seed, size)
    X[0] *= 4
    given = {"objective": name, "batch_size": batch_size, "init": init, "normalize": normalize, "epochs": 30}
    runs = [
        given | {"optimizer": rule, "engine": "numpy"}
        for rule in RULES
        if (rule, batch_size) != ("sequential", 1)
    ]
    for result in quietly(X * [1, 10, 1, 1, 0.1] + 1, y, runs):
        assert result.outcome != "diverged"
        assert result.history.gap.max() < 10 * (result.history.gap[0] + 1)


@pytest.mark.parametrize(
    ("name", "y", "more", "message"),
    [
        ("logistic", ["a", "b", "c", "a"], {}, "3 classes, 'a', 'b', 'c'.*dataset.positive"),
        ("logistic", [1, 1, 1, 1], {}, "only '1'"),
        ("logistic", [0, 1, 0, 1], {"positive": 2}, "dataset.positive is '2'"),
        ("poisson", [1, -2, 3, 0], {}, "goes down to -2"),
        ("poisson", [0, 0, 0, 0], {}, "0 throughout"),
        ({"name": "huber", "delta": 0}, [1, 2, 3, 5], {}, "objective.delta must be"),
        ("rosenbrock", [1, 2, 3, 5], {}, "use minimize"),
    ],
)
def test_a_wrong_target_or_loss_is_refused(name, y, more, message):
    with pytest.raises(gdlab.InputError, match=message):
        gdlab.solve([[1], [2], [3], [4]], y, objective=name, **more)


def test_any_two_values_are_the_same_classes():
    X, y = sample("logistic")
    spellings = [2 * y - 1, y.astype(bool), np.where(y, "Yes", "no").tolist(), np.where(y, 4, 2)]
    results = [gdlab.solve(X, each, objective="logistic", epochs=3).theta for each in [y, *spellings]]
    three = np.where(y, "a", np.where(X[:, 0] > 0, "b", "c"))
    results.append(gdlab.solve(X, three, objective="logistic", positive="a", epochs=3).theta)
    results.append(-gdlab.solve(X, y.astype(bool), objective="logistic", positive=False, epochs=3).theta)
    assert_allclose(results, [results[0]] * 7, rtol=1e-12)


@gdlab.loss
def branching_huber(z, y, width=0.7):
    if abs(z - y) <= width:
        return (z - y) ** 2 / 2, z - y, 1
    return width * (abs(z - y) - width / 2), math.copysign(width, z - y), 0


def test_a_users_loss_may_branch():
    runs = [
        {"objective": loss, "batch_size": 1, "epochs": 9} for loss in (branching_huber, objective("huber"))
    ]
    own, built_in = gdlab.solve_many(*sample("huber"), runs)
    assert own.plan.compiled
    assert_allclose(own.trace.log, built_in.trace.log, rtol=1e-9)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (gdlab.loss(lambda z, y: ((z - y) ** 2, z - y, 2)), "first derivative .* does not fit"),
        (gdlab.loss(lambda z, y: ((z - y) ** 2, 2 * (z - y), 1)), "second derivative .* does not fit"),
        (gdlab.loss(lambda z, y: (z - y) ** 2), "returns its value, and"),
        (lambda z, y: (z - y) ** 2, "put @gdlab.loss above it"),
    ],
)
def test_a_mistake_in_a_users_loss_is_named(function, message):
    with pytest.raises(gdlab.InputError, match=message):
        gdlab.solve(*sample("huber"), objective=function)


def test_a_loss_that_is_not_convex_has_no_gap():
    @gdlab.loss
    def cauchy(z, y):
        r = z - y
        return np.log1p(r * r) / 2, r / (1 + r * r), (1 - r * r) / (1 + r * r) ** 2

    result = gdlab.solve(*sample("huber"), objective=cauchy, engine="numpy")
    assert (result.outcome, result.gap, result.optimum_theta) == ("converged", None, None)


LINE = np.array([[-2.0], [-1], [1], [2]]), [0, 0, 1, 1]


@gdlab.loss(target="classes", link="logit")
def as_lectured(z, y):
    h = 1 / (1 + np.exp(-z))
    return -y * np.log(h) - (1 - y) * np.log(1 - h), h - y, h * (1 - h)


@gdlab.loss(link="log")
def gamma(z, y):
    ratio = y * np.exp(-z)
    return ratio - np.log(ratio) - 1, 1 - ratio, ratio


@gdlab.loss(target="classes")
def probit(z, y):
    sign = 2 * y - 1
    chance = (1 + math.erf(sign * z / math.sqrt(2))) / 2
    ratio = math.exp(-z * z / 2) / math.sqrt(2 * math.pi) / chance
    return -math.log(chance), -sign * ratio, ratio * (ratio + sign * z)


@gdlab.loss(target="classes")
def hinge(z, y, power=1.0):
    sign = 2 * y - 1
    short, within = np.maximum(1 - sign * z, 0.0), np.where(sign * z < 1, 1.0, 0.0)
    return short**power / power, -sign * within * short ** (power - 1), (power - 1) * within


def fitted_plainly(X, y, objective, **settings):
    with patch("gdlab.core.descent.driver.seconds_per_read", return_value=0.0):  # Timing would compile.
        return quietly(X, y, [{"objective": objective, "engine": "numpy", **settings}])[0]


def test_a_loss_that_overflows_is_blamed_and_not_alpha():
    result = fitted_plainly(*LINE, as_lectured, optimizer="momentum", alpha=30, tol=0)
    assert result.optimum_cost is None
    assert "as_lectured() gives" in str(result.diagnosis)
    assert not result.diagnosis.fix
    with pytest.raises(gdlab.InputError, match="gives inf at z = 0 and y = 800"):
        fitted_plainly(
            [[1], [2]], [800, 1], gdlab.loss(lambda z, y: (np.log(np.cosh(z - y)), np.tanh(z - y), 0))
        )


def test_losses_are_probed_only_where_they_can_be_computed():
    X, y = sample("logistic")
    prices = 1e5 * np.exp(X[:, 0] + X[:, 1] ** 2 / 5)
    theirs = GammaRegressor(alpha=0, tol=1e-12, solver="newton-cholesky").fit(X, prices)
    assert_allclose(
        fitted_plainly(X, prices, gamma, optimizer="lbfgs").optimum_theta[1:], theirs.coef_, rtol=1e-6
    )
    result = fitted_plainly(X, y, probit, optimizer="lbfgs")
    signed = (2 * y - 1)[:, None] * np.column_stack([np.ones(len(X)), X])
    best = minimize(lambda theta: -log_ndtr(signed @ theta).mean(), np.zeros(10), tol=1e-12)
    assert (result.outcome, result.optimum_cost) == ("converged", pytest.approx(best.fun))


def test_a_margin_stops_theta_and_a_kink_is_named():
    squared = fitted_plainly(*LINE, {"function": hinge, "power": 2})
    assert (squared.outcome, squared.problem.separation, squared.diagnosis) == ("converged", None, None)
    kinked = fitted_plainly(*sample("logistic"), hinge, l2=0.01, epochs=200)
    assert (kinked.diagnosis.cause, kinked.diagnosis.fix) == ("kink", {})


def test_poisson_fits_a_constant_count():
    result = gdlab.solve(sample("poisson")[0], np.full(61, 5.0), objective="poisson", tol=1e-12)
    assert (result.outcome, result.theta[0]) == ("converged", pytest.approx(math.log(5)))
