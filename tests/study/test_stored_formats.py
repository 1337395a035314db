"""A store written in each released format still opens, ranks, predicts and reproduces."""

import gzip
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from gdlab.records.format_1_code import source_has_changed
from tests.command import answer, gdlab, winner_gives_its_result

pytestmark = pytest.mark.usefixtures("no_workers")
FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1 = FIXTURES / "format-1"


def test_format_1(folder):
    shutil.copytree(FORMAT_1 / "artifacts", folder / "outputs/artifacts")
    (folder / "outputs/mlflow.db").write_bytes(gzip.decompress((FORMAT_1 / "mlflow.db.gz").read_bytes()))
    shutil.copy(FORMAT_1 / "flats.csv", folder)

    ranking = answer("compare flats")["ranking"]
    found = [(each["config"]["optimizer"]["name"], each["alpha"], each["epochs"]) for each in ranking]
    assert found == [("momentum", 0.05, 14), ("gd", 0.05, None), ("gd", 9, None), ("momentum", 9, None)]
    assert answer("compare flats --tol 0.1")["ranking"][0]["epochs"] == 10
    assert answer("predict d4435bd4 area=60 district=centre")["predictions"] == [pytest.approx(1018.14775)]
    verdicts = [run["verdict"] in ("identical", "equal") for run in answer("reproduce flats")["runs"]]
    assert verdicts == [True] * 4
    assert "momentum" in Path(gdlab("report flats").stdout.strip()).read_text()

    Path("flats.csv").write_text(Path("flats.csv").read_text().replace("north", "None"))
    (run,) = answer("reproduce d4435bd4", status=1)["runs"]
    assert re.search("reads it differently .*'None' is a level", run["changes"][0])


def unpacked(number, folder):
    """What a released gdlab left in a project's folder; its `made-by.sh` has the commands."""
    with tarfile.open(FIXTURES / f"format-{number}-project.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def project_1(folder):
    return unpacked(1, folder)


def rows(line):
    return [(row["alpha"], row["converged"], row["epochs"]) for row in answer(line)["ranking"]]


def test_noisy_runs_of_format_1_rank_as_a_sweep_does_today_and_join_its_rows(project_1):
    line = "sweep batch_size=1 alpha=0.05,0.08,0.13 tol=1e-3 epochs=300"
    recorded = [run["convergence"] for run in answer("reproduce noisy")["runs"]]
    ranked = rows("compare noisy")
    assert max(time["epochs"] for time in recorded if time) > 250
    assert max(epochs or 0 for *_, epochs in ranked) < 30
    assert ranked == rows(f"{line} seed=0,1,2 tracking.experiment=today")
    winner_gives_its_result("noisy")
    gdlab(f"{line} seed=2,3 tracking.experiment=noisy")
    assert [len(row["run_ids"]) for row in answer("compare noisy")["ranking"]] == [4, 4, 4]


@pytest.mark.parametrize("name", ["noisy", "long", "warm", "function", "own", "synthetic"])
def test_runs_of_format_1_reproduce_over_the_updates_that_they_made(project_1, name):
    for run in answer(f"reproduce {name} --trust")["runs"]:
        assert run["verdict"] in ("identical", "equal")
        assert not [change for change in run["changes"] if "changed" in change]


def test_runs_of_format_1_whose_schedule_ran_during_the_warm_up_are_set_aside(project_1):
    found = answer("compare warm")
    assert [row["config"]["schedule"]["name"] for row in found["ranking"]] == ["constant"]
    assert "1 outdated run is set aside: this version of gdlab computes them differently." in found["notes"]
    assert len(answer("compare warm --outdated")["ranking"]) == 2


def test_a_command_of_format_1_with_keys_that_were_ignored_is_corrected(project_1):
    winner_gives_its_result("function")


@pytest.mark.parametrize(
    ("name", "line"),
    [("own", "dataset=wave optimizer=half"), ("synthetic", "dataset=synthetic dataset.rows=50")],
)
def test_new_runs_share_a_board_with_those_of_format_1(project_1, name, line):
    gdlab(f"sweep {line} dataset.validation=0.2 alpha=0.2 tracking.experiment={name} parallel.n_jobs=1")
    for measure in ("epochs", "val_cost"):
        assert [row["rank"] for row in answer(f"compare {name} --by {measure}")["ranking"]] == [1, 2]


def test_an_edit_outdates_runs_of_format_1(project_1):
    (project_1 / "rule.py").write_text((project_1 / "rule.py").read_text().replace("/ 2", "/ 3"))
    found = answer("compare own")
    assert (found["experiment"], found["ranking"]) == ("own", [])
    assert found["notes"] == ["1 outdated run is set aside: rule.py has changed."]


@pytest.mark.parametrize("edited", [False, True])
def test_data_of_format_1_counts_while_its_function_is_untouched(project_1, edited):
    if edited:
        Path("source.py").write_text(Path("source.py").read_text().replace("% 3", "% 4"))
    gdlab("sweep dataset=wave dataset.validation=0.2 dataset.degree=2 tracking.experiment=own")
    found = answer("compare own")
    assert len(found["ranking"]) == 2 - edited
    assert any("0.1 recorded too little" in note for note in found["notes"]) == edited


def test_a_digest_of_format_1_covers_the_modules_beside_the_file(folder):
    Path("pkg").mkdir()
    for name, text in {
        "rule.py": "import numpy, pkg.b\nfrom a import C\ndef f():\n    import later",
        "a.py": "C = 1",
        "later.py": "",
        "pkg/__init__.py": "from . import c",
        "pkg/b.py": "from .d import D",
        "pkg/c.py": "# c",
        "pkg/d.py": "D = 2",
    }.items():
        Path(name).write_text(text)
    recorded = "a42fd8aced68308d3c2e238fe6075dc0"  # By gdlab 0.1
    assert not source_has_changed("rule.py:f", recorded)
    Path("pkg/d.py").write_text("D = 3")
    assert source_has_changed("rule.py:f", recorded)


def test_format_2(folder):
    unpacked(2, folder)
    expected = {
        "flats": [(0.05, 1, 89), (0.05, 0, None), (9, 0, None), (9, 0, None)],
        "noisy": [(0.05, 3, 23), (0.13, 0, None)],
        "long": [(0.2, 0, None)],
        "warm": [(pytest.approx(0.5576, abs=1e-4), 1, 57)],
        "function": [(0.1, 1, 38)],
        "own": [(0.5, 1, 27)],
    }
    for name, ranking in expected.items():
        assert rows(f"compare {name}") == ranking
        assert {run["verdict"] for run in answer(f"reproduce {name} --trust")["runs"]} <= {
            "identical",
            "equal",
        }
    assert answer("predict bbd97de7 area=60 district=centre")["predictions"] == [pytest.approx(1021.83247)]
    assert "momentum" in Path(gdlab("report flats").stdout.strip()).read_text()
    line = "sweep dataset=file dataset.path=flats.csv optimizer=momentum alpha=0.05 epochs=100 tol=1e-3"
    assert answer(line)["runs"][0]["reused"]
    Path("rule.py").write_text("")
    assert answer("compare own")["notes"] == ["1 outdated run is set aside: rule.py has changed."]


def test_an_abridged_run(folder):
    unpacked("2-abridged", folder)
    assert rows("compare portland --tol 3e-5") == [(0.01, 1, 206)]  # As a run with that tol has it
    assert answer("reproduce portland")["runs"][0]["verdict"] in ("identical", "equal")


def test_format_3(folder):
    unpacked(3, folder)
    assert rows("compare words") == [(pytest.approx(2.615, abs=1e-3), 1, 8)]
    assert answer("predict 0ec0cd19 c3=1 c20000=2")["predictions"] == [pytest.approx(0.414298874)]
    assert answer("reproduce words")["runs"][0]["verdict"] in ("identical", "equal")
    assert "largest of 20,001 values" in gdlab("show 0ec0cd19").stdout
