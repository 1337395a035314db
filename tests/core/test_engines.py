"""The compiled engine against the NumPy one, and the interfaces that both go through."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gdlab
from tests.command import answer
from tests.samples import RULES, SCHEDULES, random_data

ENGINES = ("auto", "numpy")


@pytest.mark.parametrize("optimizer", RULES)
@settings(max_examples=15)
@given(
    m=st.integers(3, 40),
    n=st.integers(1, 20),
    own=st.fixed_dictionaries(
        {
            "batch_size": st.sampled_from([1, 3, 8, 17, "full"]),
            "schedule": st.sampled_from(SCHEDULES),
            "l2": st.sampled_from([0, 0.3]),
            "checks_per_epoch": st.sampled_from([1, 3]),
            "shuffle": st.sampled_from([True, False, "once", "replacement"]),
            **dict.fromkeys(["average", "intercept"], st.booleans()),
        }
    ),
)
def test_the_engines_agree(optimizer, m, n, own):
    X, y = random_data(m, n)
    own = own | {"optimizer": optimizer, "alpha": 0.003, "init": "random", "epochs": 4, "tol": 0}
    compiled, plain = (
        gdlab.solve(np.column_stack([X, np.ones(m)]), y, **own, engine=name) for name in ENGINES
    )
    assert (compiled.plan.compiled, plain.plan.compiled) == (True, False)
    assert_allclose(plain.path, compiled.path, rtol=1e-8, atol=1e-10)
    assert_allclose(plain.problem.cost(plain.path), compiled.history.cost, rtol=1e-8)


def test_a_numpy_runs_bits_depend_on_neither_companions_nor_workers(folder, no_workers):
    line = "dataset=diabetes engine=numpy optimizer=adam batch_size=50 epochs=60 average=true"
    together = answer(f"sweep {line} alpha=0.1,0.2,0.3 parallel.n_jobs=2")["runs"][1]
    (alone,) = answer(f"run {line} alpha=0.2 reuse=false plots=false")["runs"]
    assert alone["checks_digest"] == together["checks_digest"]
    assert not answer(f"run {line} alpha=0.2 engine=auto plots=false")["runs"][0]["reused"]


NEW_RULE = """

@steps(step_size.Adaptive(0.01))
def softsign(theta: Floats, gradient: Floats, alpha: float, softness: float = 0.5) -> Floats:
    return theta - alpha * gradient / (abs(gradient) + softness)
"""
ITS_USE = """
from gdlab.config.request import compose_points, parse_points
from tests.samples import PORTLAND, RULES

(config,), _ = parse_points(compose_points(["optimizer=softsign", "optimizer.softness=2"], sweep=False))
print(RULES[-1], config.settings.optimizer.parameters)
"""


def test_a_new_built_in_rule_is_one_function_and_one_file(folder):
    root = Path(gdlab.__file__).parents[1]
    for name in ("gdlab", "conf", "tests"):
        shutil.copytree(root / name, folder / name, ignore=shutil.ignore_patterns("*.nb?", "fixtures"))
    with (folder / "gdlab/core/rules.py").open("a") as rules:
        rules.write(NEW_RULE)
    (folder / "conf/optimizer/softsign.yaml").write_text("function: gdlab.core.rules:softsign\nsoftness: 0.5")
    assert (
        subprocess.check_output([sys.executable, "-c", ITS_USE], text=True) == "softsign {'softness': 2.0}\n"
    )
