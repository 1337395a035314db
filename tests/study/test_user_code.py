"""The user's own rules, schedules, datasets and objectives."""

import importlib
import sys
import textwrap

import pytest

import gdlab as api
from tests.command import answer, gdlab


@pytest.fixture
def define(folder):
    def define(group, source, settings=""):
        (folder / "mine.py").write_text("import numpy as np\n" + textwrap.dedent(source).lstrip("\n"))
        (folder / "conf" / group).mkdir(parents=True, exist_ok=True)
        (folder / f"conf/{group}/mine.yaml").write_text(f"function: mine.py:mine\n{settings}")

    return define


def test_a_rule_sweeps_and_an_edit_is_computed_again(define):
    rule = """
        def mine(theta, gradient, alpha, velocity, beta=0.9):
            velocity = beta * velocity + gradient
            return theta - alpha * velocity, velocity
    """
    define("optimizer", rule, "beta: 0.9")
    line = "optimizer=mine,momentum optimizer.beta=0.5,0.8 alpha=0.1 parallel.n_jobs=1 engine=numpy"
    runs = api.sweep(line)
    assert [run.theta for run in runs[:2]] == [run.theta for run in runs[2:]]
    assert runs[0].config["optimizer"]["name"] == "mine"
    define("optimizer", rule.replace("+ gradient", "+ gradient / 2"), "beta: 0.9")
    edited = api.sweep(line)
    assert [run.reused for run in edited] == [False, False, True, True]
    assert edited[0].convergence["epochs"] > runs[0].convergence["epochs"]
    assert len(answer("compare")["ranking"]) == 4


def test_a_rule_may_call_a_vectorised_helper(define):
    define(
        "optimizer",
        """
        import numba

        @numba.vectorize
        def tripled(x):
            return 3 * x

        def mine(theta, gradient, alpha):
            return theta - alpha * tripled(gradient)
        """,
    )
    # The worker loads what the command has compiled.
    assert api.sweep("optimizer=mine alpha=0.1")[0].convergence["epochs"] == 82


def test_an_edit_to_a_neighbouring_module_is_seen(define, folder, monkeypatch, no_workers):
    define("schedule", "from rates import SHARE\ndef mine(alpha, clock):\n    return SHARE * alpha\n")
    epochs = []
    for share in (1, 0.1):
        (folder / "rates.py").write_text(f"SHARE = {share}\n")
        epochs.append(api.run("schedule=mine alpha=0.1 plots=false").convergence["epochs"])
        monkeypatch.syspath_prepend(folder)
        importlib.import_module("rates")  # As in a notebook
    del sys.modules["rates"]
    assert epochs == [252, 2534]


def test_a_dataset(define):
    define(
        "dataset",
        "def mine(slope):\n    x = np.arange(9.0)\n    return {'x': x, 'y': 1 + slope * x}\n",
        "slope: 2",
    )
    runs = api.sweep("dataset=mine dataset.slope=2,3")
    assert [run.theta for run in runs] == [pytest.approx([1, 2]), pytest.approx([1, 3])]


def test_an_objective_without_a_known_minimum(define, no_workers):
    define(
        "objective",
        "def mine(theta, centre):\n    print(theta)\n    return np.sum((theta - centre) ** 2) + 5\n",
        "centre: 1",
    )
    (run,) = answer("run objective=mine objective.centre=3 init=[0,0]")["runs"]
    assert (run["outcome"], run["gap"], run["optimum_cost"]) == ("converged", None, None)
    assert run["theta"] == pytest.approx([3, 3])
    assert "gradient norm" in gdlab("compare").stdout
    assert "init=[0,0]" in gdlab("run objective=mine", status=2).stderr


@pytest.mark.parametrize(
    ("group", "source", "message"),
    [
        ("optimizer", "def mine(theta, gradient, alpha):\n    return theta - alhpa * gradient", "line 3"),
        ("optimizer", "def mine(theta, gradient, alpha)\n    return theta", "line 2"),
        (
            "optimizer",
            "def mine(theta, gradient, alpha, v):\n    return theta",
            "line 2: mine() must return theta, v",
        ),
        ("optimizer", "def mine(theta, gradient):\n    return theta", "positional arguments"),
        (
            "optimizer",
            "import json\ndef mine(theta, gradient, alpha):\n    json.dumps(1)\n    return theta",
            "line 4: Numba",
        ),
        ("optimizer", "def main(theta, gradient, alpha):\n    return theta", "Did you mean 'main'?"),
        ("schedule", "def mine(alpha, clock):\n    return alpha / clock.time", "line 3"),
        (
            "schedule",
            "def mine(alpha, clock):\n    return -alpha",
            "line 2: the schedule gave an α that is negative",
        ),
        ("dataset", "def mine():\n    return 1 / 0", "line 3"),
        ("objective", "def mine(theta):\n    return theta[7]", "line 3"),
        ("objective", "import gdlab\n@gdlab.objective\ndef mine(theta):\n    return theta", "one number"),
        (
            "objective",
            "import gdlab\n@gdlab.objective(3, np.sin)\ndef mine(t):\n    return sum(t)",
            "not fit",
        ),
        ("objective", "import gdlab\n@gdlab.objective(minimum=5)\ndef mine(t):\n    return 3", "below its"),
        ("schedule", "import gdlab\ngdlab.run('schedule=mine')", "__main__"),
    ],
)
def test_a_mistake_points_at_the_users_line(define, folder, group, source, message):
    define(group, source)
    error = gdlab(f"run {group}=mine init=[0,0,0]", status=2).stderr
    assert message in error
    assert "mine.py" in error
    assert not (folder / "outputs").exists()
