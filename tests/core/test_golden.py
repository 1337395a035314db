"""Golden trajectories: what gdlab computes stays the same until its numerics version is raised.

Stored runs are reused for as long as that version holds. After a deliberate change, raise `NUMERICS` in
gdlab/version.py. `python -m tests.core.test_golden` adds the cases that the file lacks.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gdlab
from gdlab.data import builtin
from gdlab.version import NUMERICS
from tests.samples import OBJECTIVES, RULES, SCHEDULES

FILE = Path(__file__).parents[1] / f"fixtures/golden-{NUMERICS}.json"
GOLDEN = json.loads(FILE.read_text()) if FILE.exists() else {}

# Whole numbers over a power of two, so that the data has the same bits everywhere.
_CELLS = (np.arange(37 * 12).reshape(37, 12) ** 3 % 101 - 50) / 32
DATA = _CELLS[:, :-1], _CELLS[:, -1] + 2 * _CELLS[:, 0]


def fitted(data=DATA, **settings):
    return lambda: gdlab.solve(*data, **{"alpha": 0.01, "epochs": 12, "tol": 0, "seed": 3} | settings)


def minimised(name, **settings):
    return lambda: gdlab.minimize(name, **{"alpha": 0.001, "epochs": 30, "tol": 0} | settings)


def columns(table):
    cells = np.column_stack(list(table.values()) if isinstance(table, dict) else table.cells)
    return cells[:, :-1], cells[:, -1]


TO_THE_BIT = {
    **{f"{rule} {size}": fitted(optimizer=rule, batch_size=size) for rule in RULES for size in (1, 10)},
    **{f"{rule} ridge": fitted(optimizer=rule, batch_size=4, l2=0.3, average=True) for rule in RULES},
    **{f"{rule} rosenbrock": minimised("rosenbrock", optimizer=rule) for rule in RULES},
    "raw": fitted(batch_size=3, normalize=False, intercept=False, shuffle=False, checks_per_epoch=4),
    "averaged function": minimised("himmelblau", average=True),
}
# These pass through BLAS or NumPy's transcendental functions, whose last bits depend on the processor.
TO_ROUNDING = {
    **{f"{rule} full": fitted(optimizer=rule, alpha="auto", l2=0.1, init="random") for rule in RULES},
    **{f"{rule} auto": fitted(optimizer=rule, alpha="auto", batch_size=5) for rule in RULES},
    **{f"{name} schedule": fitted(schedule=name, batch_size=5, epochs=120) for name in SCHEDULES},
    **{f"{name} auto": minimised(name, alpha="auto", init="random") for name in OBJECTIVES},
    **{
        name: fitted(columns(getattr(builtin, name)()), batch_size=4, validation=0.25, degree=2, epochs=2)
        for name in ("portland", "diabetes", "synthetic")
    },
    "stop": fitted(alpha="auto", epochs=5000, tol=1e-6),
}


def golden(name):
    assert GOLDEN, f"{FILE.name} is missing: run python -m tests.core.test_golden"
    return GOLDEN.get(name) or pytest.skip("It is new. Pin it with python -m tests.core.test_golden")


def summary(result):
    return {"theta": result.theta.tolist(), "epochs": result.epochs, "digest": result.trace.digest}


@pytest.mark.parametrize("name", TO_THE_BIT)
def test_the_bits_are_unchanged(name):
    assert summary(TO_THE_BIT[name]()) == golden(name)


@pytest.mark.parametrize("name", TO_ROUNDING)
def test_the_result_is_unchanged(name):
    result = TO_ROUNDING[name]()
    assert result.epochs == golden(name)["epochs"]
    assert_allclose(result.theta, golden(name)["theta"], rtol=1e-9)


if __name__ == "__main__":
    cases = {name: GOLDEN.get(name) or summary(run()) for name, run in (TO_THE_BIT | TO_ROUNDING).items()}
    FILE.write_text(json.dumps(cases).replace("}, ", "},\n") + "\n")
