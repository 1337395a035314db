"""Runs that take a lane each have the bits that they have alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gdlab
from gdlab.core.engines import abreast, compiled
from gdlab.core.engines.kernel import ABREAST
from tests.samples import random_data


def same_alone(X, y, runs):
    """Whether they went abreast."""
    layouts, advance = set(), compiled.CompiledEngine._advance

    def spy(engine, layout, *rest):
        found = advance(engine, layout, *rest)
        layouts.add(layout)
        return found

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiled.CompiledEngine, "_advance", spy)
        patch.setattr(abreast, "_FEWEST_CELLS", 0)
        together = gdlab.solve_many(X, y, runs)
    for run, found in zip(runs, together, strict=True):
        assert found.trace.digest == gdlab.solve(X, y, **run).trace.digest
    return ABREAST in layouts


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    kind=st.sampled_from([("adam", "least_squares"), ("gd", "logistic")]),
    n=st.integers(1, 45),
    batch_size=st.sampled_from([1, 1, 2, 7, 32, 33, 70, "full"]),
    count=st.sampled_from([8, 15, 30]),
    shared=st.fixed_dictionaries(
        {
            "l2": st.sampled_from([0, 0.1]),
            "average": st.booleans(),
            "shuffle": st.booleans(),
            "intercept": st.booleans(),
            "schedule": st.sampled_from(["constant", "cosine"]),
        }
    ),
)
def test_company_changes_no_bit(kind, n, batch_size, count, shared):
    (optimizer, objective), (X, y) = kind, random_data(150, n)
    runs = [
        shared
        | {"optimizer": optimizer, "objective": objective, "batch_size": batch_size, "tol": 0}
        | {"alpha": 0.001 * (k + 1), "epochs": 2 + k % 3, "init": [0.01 * k] * (n + shared["intercept"])}
        | ({"optimizer.beta1": 0.5 + k / 100} if optimizer == "adam" else {})
        for k in range(count)
    ]
    reads_the_rows = objective == "logistic" or batch_size != "full"
    assert same_alone(X, np.arange(150.0) % 2 if objective == "logistic" else y, runs) == reads_the_rows


def drifting(theta, gradient, alpha, *, penalised):
    return theta - alpha * (gradient + 0.1 * penalised) / (1 + alpha)


def tempered(theta, gradient, alpha):
    return theta - np.log1p(alpha) * gradient


@pytest.mark.parametrize(
    ("rule", "constant", "went"),
    [(drifting, False, True), (drifting, True, False), (tempered, False, False)],
)
def test_a_users_rule_goes_abreast_only_where_its_bits_stay(rule, constant, went):
    X, y = random_data(50, 3)
    X[:, 1] *= not constant
    runs = [{"optimizer": rule, "alpha": 0.003 * k, "batch_size": 1, "epochs": 2} for k in range(1, 9)]
    assert same_alone(X, y, runs) == went


def soft_threshold(theta, gradient, alpha):
    moved = theta - alpha * gradient
    return np.sign(moved) * np.maximum(np.abs(moved) - 0.1 * alpha, 0.0)


@pytest.mark.parametrize("batch_size", [1, 3])
def test_zeros_keep_their_signs(batch_size):
    generator = np.random.default_rng(0)
    X = 1.0 * (generator.random((200, 4)) < 0.3)
    run = {"optimizer": soft_threshold, "batch_size": batch_size, "normalize": False, "checks_per_epoch": 20}
    runs = [run | {"alpha": 0.01 * k, "epochs": 10} for k in range(1, 9)]
    assert same_alone(X, 2 * X[:, 0] + generator.normal(size=200), runs)
