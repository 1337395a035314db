"""Each diagnosis names the right cause, and its fix works when tried."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gdlab
from tests.samples import DIABETES, PORTLAND, RULES, heavy_tailed

DATA = [PORTLAND, DIABETES, heavy_tailed()]
DECAY = {"name": "exponential", "rate": 0.8}


def with_fix(data, own):
    fix = gdlab.solve(*data, **own).diagnosis.fix
    return gdlab.solve(*data, **own | {key.removeprefix("dataset."): value for key, value in fix.items()})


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
        ({"epochs": 45}, "out_of_epochs", "only just reached"),
        ({"tol": 0, "epochs": 100}, "no_tolerance", "tol=0"),
    ],
)
def test_causes(own, cause, words):
    diagnosis = gdlab.solve(*PORTLAND, **own).diagnosis
    assert diagnosis.cause == cause
    assert words in str(diagnosis)
    assert with_fix(PORTLAND, own).outcome == "converged"


@settings(max_examples=120)
@given(
    data=st.sampled_from(range(len(DATA))).map(lambda index: DATA[index]),
    own=st.fixed_dictionaries(
        {
            "optimizer": st.sampled_from(RULES),
            "batch_size": st.sampled_from([1, 32, "full"]),
            "alpha_scale": st.sampled_from([1e-3, 0.1, 1, 1.9, 30]),
            "schedule": st.sampled_from(["constant", DECAY]),
            "tol": st.sampled_from([1e-3, 1e-6]),
            "normalize": st.booleans(),
            "epochs": st.sampled_from([1, 200]),
        }
    ),
)
def test_every_shortfall_has_a_fix_that_works(data, own):
    result = gdlab.solve(*data, **own)
    if result.outcome != "converged":
        assert with_fix(data, own).outcome == "converged"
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
