"""Convergence time: the rule itself, and what it must achieve on noisy runs."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gdlab
from tests.samples import DIABETES, PORTLAND, heavy_tailed, random_data

NOISY = {
    "diabetes, SGD": (DIABETES, {"batch_size": 1, "alpha": 0.001, "epochs": 1200}),
    "diabetes, Adam": (DIABETES, {"batch_size": 32, "optimizer": "adam", "alpha": 0.3, "epochs": 1200}),
    "portland": (PORTLAND, {"batch_size": 1, "alpha": 0.05, "epochs": 400}),
    "heavy tails": (heavy_tailed(), {"batch_size": 4, "alpha": 0.004, "epochs": 200}),
    "one feature, there at once": (random_data(200, 1), {"batch_size": 1, "alpha": 0.02, "epochs": 200}),
    "momentum, checked often": (
        random_data(500, 20),
        {"batch_size": 8, "optimizer": "momentum", "alpha": 0.001, "checks_per_epoch": 10, "epochs": 100},
    ),
}


def by_definition(gaps, tol, patience, noisy):
    """The arrival, and the check at which the run stops."""
    start, earlier = None, 0
    for end, gap in enumerate(gaps):
        if start is not None and (np.mean if noisy else np.max)(gaps[start : end + 1]) > tol:
            start, earlier = None, max(earlier, end - start)
        if start is None and gap <= tol:
            start = end
        if start is not None and gap <= tol:
            stay = gaps[start : end + 1]
            patient = (len(stay) >= patience and stay[-patience:].max() <= tol) or len(stay) >= 4 * patience
            last_chance = end == len(gaps) - 1 and (not noisy or len(stay) >= 4 * earlier)
            if patient and (end >= 2 * start or last_chance):
                return start, end
    return None, len(gaps) - 1


@given(
    optimizer=st.sampled_from(["gd", "momentum", "adam"]),
    batch_size=st.sampled_from([1, 3, "full"]),
    scale=st.sampled_from([0.3, 1, 1.5]),
    epochs=st.sampled_from([20, 40, 150]),
    patience=st.integers(1, 9),
)
def test_the_rule(optimizer, batch_size, scale, epochs, patience):
    settings = {"optimizer": optimizer, "batch_size": batch_size, "alpha_scale": scale, "epochs": epochs}
    whole = gdlab.solve(*PORTLAND, **settings, tol=0).history
    tols = [1e-6, *np.geomspace(1e-3, 0.1, 15)]
    results = gdlab.solve_many(*PORTLAND, [settings | {"tol": tol, "patience": patience} for tol in tols])
    for tol, result in zip(tols, results, strict=True):
        arrival, end = by_definition(whole.gap, tol, patience, noisy=batch_size != "full")
        assert (result.convergence and result.convergence.epochs, result.epochs) == (arrival, end)
        assert whole.arrival(result.plan.goal) == arrival


def times(name, seeds, **changes):
    """The epochs to converge for each seed; NaN where it does not."""
    data, settings = NOISY[name]
    results = gdlab.solve_many(*data, [settings | changes | {"seed": seed} for seed in range(seeds)])
    return np.array([result.convergence.epochs if result.convergence else np.nan for result in results])


@cache
def mean_gap(name):
    """The epochs, the mean gap of many seeds at each, and the floor that it ends on."""
    data, settings = NOISY[name]
    results = gdlab.solve_many(*data, [settings | {"tol": 0, "seed": 1000 + seed} for seed in range(60)])
    gaps = np.mean([result.history.gap for result in results], axis=0)
    return results[0].history.epoch, gaps, gaps[-len(gaps) // 4 :].mean()


@pytest.mark.parametrize("name", NOISY)
def test_more_epochs_change_no_time_in_the_first_half_of_the_budget(name):
    budget, tol = NOISY[name][1]["epochs"], 1.5 * mean_gap(name)[2]
    short, long = (times(name, 20, tol=tol, epochs=epochs) for epochs in (budget, 8 * budget))
    early = short < budget / 2
    assert early.sum() > 10
    assert short[early].tolist() == long[early].tolist()


@pytest.mark.parametrize("name", NOISY)
@pytest.mark.parametrize("headroom", [2.1, 5])
def test_above_a_low_floor_seeds_converge_where_their_mean_gap_crosses_tol(name, headroom):
    epochs, gaps, floor = mean_gap(name)
    found = times(name, 60, tol=headroom * floor)
    assert np.isfinite(found).mean() >= 0.95
    assert np.nanmedian(found) == pytest.approx(epochs[np.argmax(gaps <= headroom * floor)], rel=0.25)


@pytest.mark.parametrize("name", NOISY)
def test_below_a_high_floor_few_seeds_are_lucky(name):
    assert np.isfinite(times(name, 150, tol=mean_gap(name)[2] / 2.05)).mean() < 0.05


def test_sgd_on_diabetes_arrives_near_208_epochs_whatever_the_budget():
    found = [times("diabetes, SGD", 5, tol=1e-3, epochs=epochs).tolist() for epochs in (1000, 2000, 8000)]
    assert found[0] == found[1] == found[2]
    assert np.median(found[0]) == pytest.approx(208, rel=0.1)
