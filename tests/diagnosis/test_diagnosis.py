"""Each diagnosis names the right cause, and its fix works when tried."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gdlab
from gdlab.diagnosis import diagnose, trials
from tests.samples import DIABETES, PORTLAND, RULES, heavy_tailed, ill_conditioned, random_data

DATA = [PORTLAND, DIABETES, heavy_tailed()]
ILL_CONDITIONED = ill_conditioned()
DECAY = {"name": "exponential", "rate": 0.8}


def with_fix(data, own):
    fix = gdlab.solve(*data, **own).diagnosis.fix
    return gdlab.solve(*data, **own | {key.removeprefix("dataset."): value for key, value in fix.items()})


def test_an_alpha_on_the_limit_is_not_said_to_be_above_it():
    first = gdlab.solve(*PORTLAND)
    limit = first.plan.alpha_limit(first.problem).alpha
    assert "α = 1.115 is at the limit" in str(diagnose(gdlab.solve(*PORTLAND, alpha=limit, epochs=50)))


def assert_no_slower_than_more_epochs(data, own, fixed):
    needed, tol = fixed.convergence.epochs, fixed.plan.settings.tol
    waiting = gdlab.solve(*data, **own | {"epochs": int(2 * needed + 20), "tol": tol}).convergence
    assert waiting is None or waiting.epochs >= needed


@pytest.mark.parametrize(
    ("own", "cause", "words"),
    [
        ({"alpha": 1.2}, "alpha_too_large", "above the limit for gd at full batch, α < 1.115"),
        ({"alpha": 1.1153, "epochs": 50}, "alpha_too_large", "above the limit"),
        ({"alpha": 1.114, "epochs": 200}, "alpha_too_large", "near the limit"),
        ({"alpha": 2.5, "optimizer": "momentum"}, "alpha_too_large", "momentum at full batch, α < 2.119"),
        ({"alpha": 3, "batch_size": 2}, "alpha_too_large", "safe bound for gd at batch size 2"),
        ({"alpha": 0.01, "epochs": 400}, "alpha_too_small", "would take 2,534 epochs"),
        ({"alpha": 0.01, "optimizer": "adam", "epochs": 400}, "alpha_too_small", "auto is 23"),
        ({"optimizer": "sgd"}, "noise_floor", "Stuck at the noise floor"),
        ({"optimizer": "rmsprop", "alpha": 10}, "overshooting", "keep overshooting"),
        ({"schedule": DECAY}, "decayed_too_soon", "α fell from 0.558"),
        ({"schedule": {"name": "inverse_time", "c1": 0.1, "c2": 1}}, "decayed_too_soon", "α fell from 0.1"),
        ({"normalize": False}, "badly_scaled", "condition number 5.4e+07; 8.7 once normalised"),
        ({"epochs": 45}, "out_of_epochs", "within 1e-06, but not for long enough"),
        ({"tol": 1e-40}, "rounding", "lost in float64's rounding"),
        ({"tol": 1e-40, "optimizer": "momentum"}, "rounding", "lost in float64's rounding"),
        ({"tol": 0, "epochs": 100}, "no_tolerance", "tol=0"),
    ],
)
def test_causes(own, cause, words):
    diagnosis = gdlab.solve(*PORTLAND, **own).diagnosis
    assert diagnosis.cause == cause
    assert words in str(diagnosis)
    assert with_fix(PORTLAND, own).outcome == "converged"


@settings(max_examples=60)
@given(
    data=st.sampled_from(range(len(DATA))).map(lambda index: DATA[index]),
    own=st.fixed_dictionaries(
        {
            "optimizer": st.sampled_from(RULES),
            "batch_size": st.sampled_from([1, 32, "full"]),
            "alpha_scale": st.sampled_from([1e-3, 0.1, 1, 1.9, 30]),
            "schedule": st.sampled_from(["constant", DECAY]),
            "tol": st.sampled_from([1e-3, 1e-6, 1e-40]),
            "normalize": st.booleans(),
            "epochs": st.sampled_from([1, 200]),
        }
    ),
)
def test_every_shortfall_has_a_fix_that_works_and_beats_waiting(data, own):
    if own["batch_size"] == 1 and own["optimizer"] not in ("gd", "momentum", "adam"):
        own = own | {"batch_size": 2}  # Spares compiling another loop
    result = gdlab.solve(*data, **own)
    if result.outcome != "converged":
        fixed = with_fix(data, own)
        assert fixed.outcome == "converged"
        assert_no_slower_than_more_epochs(data, own, fixed)
    elif result.theta_error > 0.05:
        assert with_fix(data, own).theta_error < 0.05
    else:
        assert result.diagnosis is None


def test_a_fit_that_converged_before_theta_did():
    generator = np.random.default_rng(0)
    x = generator.normal(size=100)
    data = np.column_stack([x, x + 1e-6 * generator.normal(size=100)]), 2 * x
    result = gdlab.solve(*data)
    assert result.outcome == "converged"
    assert "The fit converged but θ did not" in str(result.diagnosis)
    assert "θ* = (2, 0)" in str(result.diagnosis)
    assert "x1 and x2 are nearly collinear" in str(result.diagnosis)
    for own in ({}, {"normalize": False, "optimizer": "sgd"}):
        fixed = with_fix(data, own)
        assert (fixed.outcome, fixed.diagnosis) == ("converged", None)


def forecast(diagnosis):
    found = re.search(r"would take (?:about )?([\d,]+) epochs", diagnosis.finding)
    return found and int(found[1].replace(",", ""))


@settings(max_examples=60)
@given(
    data=st.sampled_from(range(len(DATA))).map(lambda index: DATA[index]),
    optimizer=st.sampled_from(["gd", "sequential"])
    | st.fixed_dictionaries(
        {"name": st.sampled_from(["momentum", "nesterov"]), "beta": st.sampled_from([0.5, 0.9, 0.99])}
    ),
    own=st.fixed_dictionaries(
        {
            "batch_size": st.sampled_from([4, "full"]),
            "alpha_scale": st.sampled_from([0.01, 0.2, 1]),
            "tol": st.sampled_from([1e-2, 1e-4, 1e-9]),
        }
    ),
)
def test_a_forecast_is_within_twice_the_truth_or_left_out(data, optimizer, own):
    diagnosis = diagnose(gdlab.solve(*data, optimizer=optimizer, **own, epochs=10))
    if epochs := diagnosis and forecast(diagnosis):
        truth = gdlab.solve(*data, optimizer=optimizer, **own, epochs=5 * epochs).convergence.epochs
        assert 0.5 <= epochs / truth <= 2


@pytest.mark.parametrize("optimizer", ["momentum", "nesterov"])
@pytest.mark.parametrize("data", [DIABETES, ILL_CONDITIONED])
def test_momentum_is_forecast_and_never_told_to_drop_it(data, optimizer):
    own = {"optimizer": optimizer, "epochs": 50}
    diagnosis = gdlab.solve(*data, **own).diagnosis
    truth = gdlab.solve(*data, optimizer=optimizer, epochs=10**6).convergence.epochs
    assert forecast(diagnosis) == pytest.approx(truth, rel=0.2)
    assert "optimizer" not in diagnosis.fix
    assert with_fix(data, own).convergence.epochs <= truth


def still(theta, gradient, alpha):
    return theta + 0 * gradient


def weight_decay(theta, gradient, alpha):
    return theta - alpha * (gradient + 0.5 * theta)


def plain(theta, gradient, alpha):
    return theta - alpha * gradient


def uphill(theta, gradient, alpha):
    return theta + alpha * gradient


def by_sign(theta, gradient, alpha):
    return theta - alpha * np.sign(gradient)


@pytest.mark.parametrize("batch_size", [2, "full"])
@pytest.mark.parametrize(
    ("own", "cause", "words"),
    [
        ({"optimizer": still}, "no_movement", "θ was at its start at every check"),
        ({"optimizer": weight_decay, "alpha": 0.05}, "levelled_off", "The gap has levelled off"),
        ({"optimizer": weight_decay, "schedule": DECAY, "alpha": 0.3}, "levelled_off", "has levelled off"),
        ({"optimizer": plain, "alpha": 1e-9}, "alpha_too_small", "α = 1e-09 is too small"),
        ({"optimizer": "adam", "alpha": 1e-9}, "alpha_too_small", "α = 1e-09 is too small"),
        ({"optimizer": "sequential", "alpha": 1e-9}, "alpha_too_small", "α = 1e-09 is too small"),
        ({"optimizer": uphill, "alpha": 1e-5}, "rising", "The gap is rising"),
        ({"optimizer": uphill}, "exploded", "The cost grew"),
    ],
)
def test_no_cause_is_claimed_without_evidence(own, cause, words, batch_size):
    engine = "numpy" if own["optimizer"] in (still, weight_decay, uphill) else "auto"  # Spares compiling
    own = own | {"batch_size": batch_size, "epochs": 1000, "engine": engine}
    diagnosis = gdlab.solve(*PORTLAND, **own).diagnosis
    assert (diagnosis.cause, words in diagnosis.finding) == (cause, True)
    assert not diagnosis.fix or with_fix(PORTLAND, own).convergence


@pytest.mark.parametrize(
    "result",
    [
        lambda: gdlab.solve(*PORTLAND, optimizer="sgd"),
        lambda: gdlab.solve(*PORTLAND, optimizer="sgd", epochs=1_000_000),
        lambda: gdlab.solve(*DIABETES, batch_size=8, alpha=0.03, epochs=400, tol=1e-4),
        lambda: gdlab.solve(*PORTLAND, optimizer=by_sign, alpha=7),
        lambda: gdlab.minimize("rosenbrock", optimizer="rmsprop", alpha=0.01, epochs=3000),
    ],
)
def test_the_range_that_a_gap_hovers_in_is_the_historys(result):
    result = result()
    found = re.search(r"hovers between (\S+) and (\S+) from epoch ([\d,]+) on", diagnose(result).finding)
    low, high, start = (float(text.replace(",", "")) for text in found.groups())
    shown = result.history.gap[result.history.epoch >= start]
    assert low <= shown.min() < 1.11 * low
    assert high >= shown.max() > high / 1.11


def test_a_theta_that_bounces_at_one_height_overshoots():
    assert gdlab.minimize("parabola", alpha=1).diagnosis.cause == "overshooting"


def test_runs_that_are_not_shown_take_no_trials(monkeypatch):
    monkeypatch.setattr(trials, "race", None)
    results = gdlab.solve_many(*DIABETES, [{"optimizer": rule, "epochs": 20} for rule in RULES])
    assert [bool(diagnose(result).fix) for result in results] == [rule == "gd" for rule in RULES]


@pytest.mark.parametrize(
    "result",
    [
        lambda: gdlab.solve(*random_data(97, 1), batch_size=32, alpha=0.0078, epochs=100, tol=0.01),
        lambda: gdlab.solve(*DIABETES, batch_size=1, alpha=1e-5, average=True, epochs=300, tol=0.01),
        lambda: gdlab.solve(*DIABETES, optimizer="adam", epochs=30),
        lambda: gdlab.solve(*DIABETES, tol=1e-28, epochs=13_000),
        lambda: gdlab.minimize("parabola", optimizer="momentum", epochs=20),
    ],
)
def test_a_run_that_is_still_on_its_way_is_not_called_stuck(result):
    assert diagnose(result()).cause in ("out_of_epochs", "alpha_too_small")


def test_an_adaptive_alpha_that_is_as_good_as_auto_is_not_called_too_small():
    assert gdlab.solve(*DIABETES, optimizer="adagrad", alpha=25, epochs=30).diagnosis.cause == "out_of_epochs"


@pytest.mark.parametrize("name", ["himmelblau", "rosenbrock"])
def test_a_plain_functions_fix_has_a_tol_within_reach(name):
    own = {"tol": 1e-40, "epochs": 1000, "optimizer": "momentum"}
    assert gdlab.minimize(name, **own | gdlab.minimize(name, **own).diagnosis.fix).outcome == "converged"
