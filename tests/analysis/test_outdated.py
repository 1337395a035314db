"""An outdated run never wins, and a run that is not outdated stays."""

import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.command import answer, gdlab, winner_gives_its_result

pytestmark = pytest.mark.usefixtures("folder")

SCHEDULE = """
import os
from pathlib import Path

from helper import HELPED

TYPED = {}
SET = float(os.environ["FACTOR"])


def mine(alpha, clock):
    return alpha * TYPED * HELPED * SET * float(Path("factor.txt").read_text())
"""


def table(last=9, leak=False):
    rows = [(1, 2, 3), (2, 1, 5), (3, 5, 8), (4, 3, last), (6, 4, 12)]
    return "".join(f"{a},{b}," + f"{c}," * leak + f"{c}\n" for a, b, c in [("a", "b", "y"), *rows]).replace(
        "y,y", "z,y"
    )


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def sweep(line):
    return answer(f"sweep dataset=file tracking.experiment=e parallel.n_jobs=1 {line}")


def board():
    found = answer("compare e")
    return [row["alpha"] for row in found["ranking"]], [
        note for note in found["notes"] if "set aside" in note
    ]


EDITS = {
    "source": lambda k: write("mine.py", SCHEDULE.format(k)),
    "helper": lambda k: write("helper.py", f"HELPED = {k}"),
    "file": lambda k: write("factor.txt", str(k)),
    "data": lambda k: write("d.csv", table(9 / k)),
    "copy": lambda k: write("e.csv", table(9 / k)),
    "option": lambda k: write(
        "conf/optimizer/heavy.yaml", f"function: gdlab.core.rules:momentum\nbeta: {k / 2}"
    ),
    "experiment": lambda k: write("experiments/x.yaml", "tol: 1e-4\n" + f"l2: {1 - k}" * (k < 1)),
}
SWEEPS = st.tuples(
    st.sampled_from(["dataset.path=d.csv", "dataset.path=e.csv"]),
    st.sampled_from(
        ["schedule=mine", "schedule=mine", "optimizer=heavy", "batch_size=2 seed=0,1,2 tol=0.01"]
    ),
    st.sampled_from(["alpha=0.1", "alpha=0.3", "alpha=0.2,0.5"]),
    st.sampled_from(["", "", "experiment=x", "reuse=false"]),
).map(" ".join)
FACTORS = st.sampled_from([1, 0.5])


@settings(max_examples=6, phases=[Phase.generate])
@given(
    st.lists(
        SWEEPS | st.tuples(st.sampled_from([*EDITS, "variable", "move"]), FACTORS), min_size=4, max_size=7
    )
)
def test_the_winners_command_gives_its_result_after_any_sweeps_and_edits(tmp_path_factory, steps):
    with chdir(tmp_path_factory.mktemp("project")), patch.dict(os.environ, FACTOR="1"):
        write("conf/schedule/mine.yaml", "function: mine.py:mine")
        for edit in EDITS.values():
            edit(1)
        for step in ["dataset.path=d.csv schedule=mine alpha=0.4 experiment=x", *steps]:
            if isinstance(step, str):
                swept = {row["label"] for row in sweep(step)["ranking"]}
                assert len(winner_gives_its_result("e")) >= len(swept)
                continue
            what, factor = step
            if what == "move":
                os.chdir(Path.cwd().rename(f"{Path.cwd()}-moved"))
            elif what == "variable":  # Only running the code shows this one.
                os.environ["FACTOR"] = str(factor)
                sweep("dataset.path=d.csv schedule=mine alpha=0.05")
            else:
                EDITS[what](factor)
            winner_gives_its_result("e")


def test_a_fixed_rule_sets_aside_all_runs_of_the_old_one():
    rule = "def mine(theta, gradient, alpha):\n    return theta - {} * alpha * gradient\n"
    line = "dataset.path=d.csv optimizer.function=mine.py:mine engine=numpy"
    write("d.csv", table())
    write("mine.py", rule.format(2))
    sweep(f"{line} alpha=0.3,0.4")
    write("mine.py", rule.format(1))
    note = "2 outdated runs are set aside: mine.py has changed."
    assert board() == ([], [note])
    assert "`gdlab compare --outdated`" in gdlab("compare").stdout
    assert [row["command"] for row in answer("compare --outdated")["ranking"]] == [None, None]
    assert note in sweep(f"{line} alpha=0.1")["notes"]
    assert board() == ([0.1], [note])
    assert note in Path(gdlab("report").stdout.strip()).read_text()
    write("mine.py", rule.format(2))
    assert board() == ([0.4, 0.3], ["1 outdated run is set aside: mine.py has changed."])


@pytest.mark.parametrize("moved", [False, True])
def test_removing_a_column_sets_aside_the_runs_at_any_l2(folder, moved, monkeypatch):
    (folder / "first").mkdir()
    monkeypatch.chdir(folder / "first")
    write("d.csv", table(leak=True))
    sweep("dataset.path=d.csv l2=0,0.1 alpha=0.3")
    if moved:
        monkeypatch.chdir(shutil.copytree(folder / "first", folder / "second"))
        assert [run["reused"] for run in sweep("dataset.path=d.csv l2=0 alpha=0.3")["runs"]] == [True]
    write("d.csv", table())
    sweep("dataset.path=./d.csv l2=1 alpha=0.1")
    assert board() == ([0.1], ["2 outdated runs are set aside: d.csv has changed."])


def test_an_edit_spares_the_runs_of_a_copy_and_those_that_it_does_not_touch():
    for name in ("d.csv", "e.csv"):
        write(name, table())
        sweep(f"dataset.path={name} alpha=0.3")
    sweep("dataset.path=d.csv dataset.features=[b] dataset.target=a alpha=0.2")
    assert board() == ([0.3, 0.2], [])
    write("d.csv", table(last=10).replace(",", ";"))
    sweep("dataset.path=d.csv alpha=0.1")
    assert board() == ([0.3, 0.2, 0.1], ["1 outdated run is set aside: d.csv has changed."])


def test_runs_whose_file_is_elsewhere_stay(folder):
    write("d.csv", table())
    sweep("dataset.path=d.csv alpha=0.3")
    (folder / "d.csv").unlink()
    assert board() == ([0.3], [])
    assert "The winner's command needs d.csv, which is not here." in answer("compare e")["notes"]


def test_a_rule_that_has_moved_sets_aside_the_runs_from_its_old_place():
    rule = "def mine(theta, gradient, alpha):\n    return theta - {} * alpha * gradient\n"
    write("d.csv", table())
    for place, factor in (("mine.py", 1), ("rules/mine.py", 0.2)):
        write(place, rule.format(factor))
        write("conf/optimizer/mine.yaml", f"function: {place}:mine")
        sweep("dataset.path=d.csv optimizer=mine engine=numpy alpha=0.5")
    assert [row["label"].split()[-2] for row in answer("compare")["ranking"]] == [
        "function=mine.py:mine",
        "function=rules/mine.py:mine",
    ]
    Path("mine.py").unlink()
    note = "1 outdated run is set aside: mine.py:mine is gone, and optimizer=mine names rules/mine.py:mine."
    assert board() == ([0.5], [note])


def test_a_function_s_data_is_judged_by_its_numbers_whichever_model_comes_next():
    # Polars opens its file unseen.
    write("mine.py", "import polars\ndef mine():\n    return polars.read_csv('d.csv')\n")
    write("conf/dataset/mine.yaml", "function: mine.py:mine")
    line = "sweep dataset=mine tracking.experiment=e parallel.n_jobs=1"
    write("d.csv", table(leak=True))
    gdlab(f"{line} alpha=0.3")
    write("mine.py", Path("mine.py").read_text() + "# A comment")
    gdlab(f"{line} alpha=0.2 dataset.exclude=[a]")
    assert board() == ([0.3, 0.2], [])
    write("d.csv", table())
    gdlab(f"{line} alpha=0.1 dataset.exclude=[b]")
    assert board() == ([0.1], ["2 outdated runs are set aside: the data from mine.py:mine has changed."])


@pytest.mark.parametrize(
    "dataset", ["dataset=synthetic", "dataset.function=mine.py:mixed dataset.name=mixed"]
)
def test_generated_data_is_the_same_problem_on_another_processor(dataset):
    write(
        "mine.py",
        "import numpy as np\ndef mixed():\n    draw = np.random.default_rng(0).normal\n"
        "    X = draw(size=(200, 30)) @ draw(size=(30, 5))\n"
        "    return X, X @ draw(size=5) + draw(size=200)\n",
    )
    line = f"sweep {dataset} dataset.validation=0.2 tracking.experiment=e"
    words = [sys.executable, "-m", "gdlab", *line.split(), "alpha=0.3"]
    subprocess.run(words, env=os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}, check=True, capture_output=True)
    gdlab(f"{line} alpha=0.1")
    assert board() == ([0.3, 0.1], [])
    for measure in ("epochs", "val_cost"):
        assert [row["rank"] for row in answer(f"compare --by {measure}")["ranking"]] == [1, 2]
    assert {run["verdict"] for run in answer("reproduce e --trust")["runs"]} <= {"identical", "equal"}


def test_a_command_outlives_its_experiment_file():
    write(
        "experiments/x.yaml", "defaults: [override /optimizer: momentum]\noptimizer: {beta: 0.5}\ntol: 1e-3"
    )
    gdlab("sweep experiment=x alpha=0.1")
    Path("experiments/x.yaml").unlink()
    assert "optimizer.beta=0.5" in winner_gives_its_result()[0]["command"]
