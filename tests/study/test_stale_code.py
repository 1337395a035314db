"""The user's code runs as it is now, wherever its values come from."""

import importlib
import random
import shutil
import sqlite3
import sys
import types
from contextlib import closing
from pathlib import Path

import numba
import numpy as np
import pytest

import gdlab as api
from gdlab.plugins.importing import is_users_file
from tests.command import answer
from tests.samples import DIABETES, PORTLAND

pytestmark = pytest.mark.usefixtures("folder")

RULE = "\ndef mine(theta, gradient, alpha):\n    return theta - {} * alpha * gradient\n"
EPOCHS = {1: 252, 3: 82}
"""Of plain descent with α = 0.1 K."""


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.fixture
def set_k(folder, monkeypatch):
    """Puts K in an environment variable, a file, a package, and a module on the path."""
    monkeypatch.syspath_prepend(folder / "elsewhere")

    def set_k(value):
        monkeypatch.setenv("K", str(value))
        write("k.txt", str(value))
        for module in ("elsewhere/lab_constants.py", "pkg/constants.py", "loose/constants.py"):
            write(module, f"K = {value}")
        write("pkg/__init__.py", "")

    yield set_k
    sys.modules.pop("lab_constants", None)


@pytest.mark.parametrize(
    ("reference", "source", "engine"),
    [
        ("mine.py", "import os\nK = float(os.environ['K'])" + RULE.format("K"), "auto"),
        ("mine.py", "import lab_constants" + RULE.format("lab_constants.K"), "numpy"),
        ("mine.py", "K = float(open('k.txt').read())" + RULE.format("K"), "numpy"),
        ("mine.py", "import os" + RULE.format("float(os.getenv('K'))"), "numpy"),
        ("mine.py", RULE.format("float(open('k.txt').read())"), "numpy"),
        ("pkg/mine.py", "from .constants import K" + RULE.format("K"), "numpy"),
        ("pkg.mine", "from pkg import constants" + RULE.format("constants.K"), "numpy"),
        ("pkg.mine", "def k():\n    from .constants import K\n    return K" + RULE.format("k()"), "numpy"),
        ("loose/my-rules.v2.py", "from .constants import K" + RULE.format("K"), "numpy"),
        ("loose/random.py", "from constants import K" + RULE.format("K"), "numpy"),
    ],
)
def test_a_changed_value_is_computed_again(set_k, reference, source, engine):
    write(reference if reference.endswith(".py") else reference.replace(".", "/") + ".py", source)
    line = f"optimizer.function={reference}:mine alpha=0.1 engine={engine} parallel.n_jobs=1"
    found = []
    for k in (1, 1, 3):
        set_k(k)
        found += api.sweep(line)
    assert [(run.reused, run.convergence["epochs"]) for run in found] == [
        (False, 252),
        (True, 252),
        (False, 82),
    ]
    assert [row["epochs"] for row in answer("compare")["ranking"]] == [82]
    if engine == "auto":
        (old,) = answer(f"reproduce {found[0].run_id} --trust", status=1)["runs"]
        assert (old["verdict"], old["changes"]) == ("different", ["the optimizer code has changed"])


@pytest.mark.parametrize(
    ("k", "n_jobs"),
    [
        ("def k():\n    import lab_constants\n    return lab_constants.K", 1),
        ("import functools\n@functools.cache\ndef k():\n    return float(open('k.txt').read())", -1),
    ],
)
def test_what_a_first_call_imports_or_caches(set_k, k, n_jobs):
    """K matters only left of 0, where neither the probes nor the final θ lie."""
    write("mine.py", k + "\ndef mine(t):\n    return (t[0] - 1) ** 2 + k() * min(t[0], 0) ** 2")
    line = f"objective=mine init=[-50] alpha=0.02 parallel.n_jobs={n_jobs}"
    write("conf/objective/mine.yaml", "function: mine.py:mine")
    for value in (1, 20):
        set_k(value)
        importlib.invalidate_caches()
        session = importlib.import_module("lab_constants")
        if value == 20:
            assert answer("compare")["ranking"] == []
        truth = api.minimize(lambda t: (t[0] - 1) ** 2 + value * min(t[0], 0) ** 2, init=[-50], alpha=0.02)  # noqa: B023
        assert api.sweep(line)[0].convergence["epochs"] == truth.convergence.epochs
        assert sys.modules["lab_constants"] is session


def test_an_edit_shows_in_a_package_of_any_size():
    modules = [f"m{number}" for number in range(300)]
    for name in modules:
        write(f"pkg/{name}.py", "")
    write("pkg/__init__.py", f"from . import {', '.join(modules)}")
    write("pkg/deep/optimizers.py", RULE.format(1))
    write("pkg/deep/__init__.py", "")
    api.sweep("optimizer.function=pkg.deep.optimizers:mine engine=numpy parallel.n_jobs=1")
    write("unrelated.py", "")
    assert len(answer("compare")["ranking"]) == 1
    write("pkg/deep/optimizers.py", RULE.format(0.2))
    assert answer("compare")["notes"] == ["1 outdated run is set aside: pkg/**/*.py has changed."]


def test_code_that_knows_its_own_folder_may_move(folder, monkeypatch):
    write("first/k.txt", "1")
    here = "import os, pathlib\nHERE, ALSO = pathlib.Path(__file__).parent, os.path.dirname(__file__)"
    write("first/mine.py", here + RULE.format("float((HERE / ALSO / 'k.txt').read_text())"))
    for name, reused in (("first", False), ("second", True)):
        monkeypatch.chdir(folder / name)
        (run,) = api.sweep("optimizer.function=mine.py:mine engine=numpy parallel.n_jobs=1")
        assert run.reused == reused
        shutil.copytree(folder / name, folder / ("third" if reused else "second"))


def test_workers_see_the_present_environment_and_modules(set_k):
    write(
        "mine.py",
        "import os, lab_constants\ndef mine(alpha, clock):\n"
        "    return alpha * (int(os.environ['K']) * lab_constants.K) ** 0.5",
    )
    for k, epochs in EPOCHS.items():
        set_k(k)
        assert api.sweep("schedule.function=mine.py:mine alpha=0.1")[0].convergence["epochs"] == epochs


constants = types.ModuleType("constants")
K = 1.0


@numba.njit
def scaled(gradient):
    return K * gradient


def by_attribute(theta, gradient, alpha):
    return theta - constants.K * alpha * gradient


def by_helper(theta, gradient, alpha):
    return theta - alpha * scaled(gradient)


@pytest.mark.parametrize("rule", [by_attribute, by_helper])
def test_solve_sees_a_changed_value(rule, monkeypatch):
    for k, epochs in EPOCHS.items():
        constants.K = float(k)
        monkeypatch.setitem(globals(), "K", float(k))
        assert api.solve(*PORTLAND, optimizer=rule, alpha=0.1).convergence.epochs == epochs


@pytest.mark.parametrize(
    "source",
    [
        "import numpy as np\nC = np.loadtxt('c.txt')\ndef mine(t):\n    return (t[0] - C) ** 2",
        "import numpy as np\ndef mine(t):\n    return (t[0] - np.loadtxt('c.txt')) ** 2",
        # SQLite opens its file unseen, and only points left of 0, where no probe lies, depend on it.
        "import sqlite3\ndef mine(t):\n"
        "    [(c,)] = sqlite3.connect('c.db').execute('PRAGMA user_version')\n"
        "    return (t[0] - c) ** 2 if t[0] < 0 else t[0]",
    ],
)
def test_an_objective_that_reads_a_file(source):
    write("mine.py", source)
    line = "+objective.function=mine.py:mine objective.name=mine init=[-1] parallel.n_jobs=1"

    def sweep(centre, alphas):
        write("c.txt", str(centre))
        with closing(sqlite3.connect("c.db")) as db:
            db.execute(f"PRAGMA user_version = {centre}")
        return [(run.reused, round(run.theta[0])) for run in api.sweep(f"{line} alpha={alphas}")]

    assert sweep(-2, "0.3,0.4") == [(False, -2)] * 2
    assert sweep(-2, "0.3") == [(True, -2)]
    assert sweep(-3, "0.1") == [(False, -3)]
    assert [row["alpha"] for row in answer("compare")["ranking"]] == [0.1]
    assert sweep(-3, "0.1,0.3") == [(True, -3), (False, -3)]


GENERATOR = np.random.default_rng()


def shaken(theta, gradient, alpha):
    return theta - alpha * gradient * (1 + np.random.normal()) + random.random() / 1e3


def by_generator(theta, gradient, alpha):
    return theta - alpha * gradient + GENERATOR.normal(size=len(theta))


@pytest.mark.parametrize(("rule", "engine"), [(shaken, "auto"), (shaken, "numpy"), (by_generator, "numpy")])
def test_a_rule_that_draws_random_numbers_follows_the_seed(rule, engine):
    shared = {"optimizer": rule, "engine": engine, "alpha": 0.01, "tol": 0}
    runs = [shared | {"seed": seed, "epochs": epochs} for seed, epochs in ((0, 300), (1, 300), (0, 700))]
    first, other, longer = (result.history.cost for result in api.solve_many(*DIABETES, runs))
    assert api.solve(*DIABETES, **runs[0]).history.cost.tolist() == first.tolist() == longer[:301].tolist()
    assert first[-1] != other[-1]
    # The caller's own random numbers are not fixed by it.
    assert len({(api.solve(*DIABETES, **runs[0]), np.random.random())[1] for _ in range(2)}) == 2


def test_seeds_of_a_random_rule_are_separate_runs_that_reproduce(no_workers):
    write("mine.py", "from numpy.random import rand" + RULE.format("rand()"))
    runs = api.sweep("optimizer.function=mine.py:mine alpha=0.5 seed=0,1,2 engine=numpy")
    assert len({run.cost for run in runs}) == 3
    assert [len(row["run_ids"]) for row in answer("compare")["ranking"]] == [3]
    assert {run["verdict"] for run in answer("reproduce portland --trust")["runs"]} == {"identical"}


def test_a_project_in_shared_memory_is_the_users():
    assert is_users_file("/dev/shm/project/rules.py")
    assert not is_users_file("/dev/urandom")
