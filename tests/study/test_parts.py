"""A sweep that is worked through in parts gives what it gives as a whole."""

import gc
import weakref
from pathlib import Path

import pytest

import gdlab as package
from gdlab.config import request, walking
from gdlab.core.problems.quadratic import Quadratic
from gdlab.data import loader
from gdlab.jobs import loading, parts
from gdlab.study.parallel import pool
from tests.command import answer, gdlab

SMALL = "dataset=synthetic dataset.rows=60 dataset.columns=3 epochs=30"


@pytest.fixture
def in_parts(monkeypatch):
    """A part for each problem, and optionally for each few points."""

    def begin(points=request.MOST_AT_ONCE):
        monkeypatch.setattr(parts, "PART_BYTES", 0)
        monkeypatch.setattr(request, "MOST_AT_ONCE", points)
        monkeypatch.setattr(walking, "_SAMPLE", 20)

    return begin


@pytest.fixture
def loads(monkeypatch):
    """Each model's examples, weakly, and how many earlier ones were alive when it was made."""
    made, model_of = [], loading.model_of

    def watched(*arguments):
        alive, model = sum(each() is not None for each, _ in made), model_of(*arguments)
        made.append((weakref.ref(model.examples), alive))
        return model

    monkeypatch.setattr(loading, "model_of", watched)
    return made


def write_table(name, target="y"):
    Path(name).write_text(f"a,b,{target}\n" + "".join(f"{i},{i * i % 7},{i % 5 + i}\n" for i in range(30)))


def outcome(line):
    found = answer(line)
    runs = [(run["config"], run["theta"], run["checks_digest"], run["diagnosis"]) for run in found["runs"]]
    return runs, [(row["problem"], row["label"], row["command"]) for row in found["ranking"]]


def stored_labels(uri):
    from gdlab.tracking import lookup, open_store

    with open_store(uri, create=False) as store:
        return {run.key: run.label for run in lookup.read_runs(store, "synthetic")}


@pytest.mark.parametrize("points", [1000, 5])
def test_parts_give_the_same_runs_labels_and_order_and_reuse_the_whole(folder, in_parts, points):
    line = f"sweep {SMALL} alpha=0.1,0.100001 l2=0,0.5 batch_size=full,8 seed=0,1 dataset.seed=0,1 tol=0"
    whole, labels = outcome(line), stored_labels(None)
    in_parts(points)
    assert "24 reused" in gdlab(line).stdout
    (folder / "outputs").rename("earlier")
    assert outcome(line) == whole
    assert stored_labels(None) == labels


def test_each_dataset_is_loaded_once_and_let_go_before_the_next(folder, in_parts, loads):
    in_parts()
    gdlab(f"sweep {SMALL} l2=0,1 'dataset.seed=range(4)' tol=0")
    assert [alive for _, alive in loads] == [0, 0, 0, 0]


def test_a_diagnosis_keeps_no_problem_alive(folder, in_parts, monkeypatch):
    made, alive, begin = weakref.WeakSet(), [], Quadratic.__init__

    def watched(self, *arguments):
        alive.append(len(made))
        made.add(self)
        begin(self, *arguments)

    monkeypatch.setattr(Quadratic, "__init__", watched)
    in_parts()
    assert "6 not converged" in gdlab(f"sweep {SMALL} 'l2=range(1,7)' alpha=1e-4").stdout
    assert max(alive) <= 2


def test_an_ordinary_sweep_loads_nothing_again_for_its_advice(folder, loads):
    assert "alpha=" in gdlab(f"sweep {SMALL} dataset.seed=0,1 alpha=50").stdout
    assert len(loads) == 2


def test_a_problem_that_was_let_go_still_gets_its_advice(folder, in_parts):
    line = f"sweep {SMALL} dataset.seed=0,1 alpha=50 reuse=false"
    whole = gdlab(line).stdout
    in_parts()
    assert gdlab(line).stdout == whole


def test_the_folds_of_a_file_read_it_once(folder, in_parts, monkeypatch):
    reads, read = [], loader._read
    monkeypatch.setattr(loader, "_read", lambda file: reads.append(file) or read(file))
    write_table("t.csv")
    in_parts()
    done = gdlab("sweep dataset=file dataset.path=t.csv dataset.folds=3 dataset.degree=1,2 epochs=9 tol=0")
    assert len(reads) == 1
    assert "6 runs" in done.stdout
    assert done.stderr.count("The target is 'y'") == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dataset=file dataset.path=t.csv,other.csv dataset.target=y", "'y'"),
        ("dataset=file dataset.path=t.csv,absent.csv", "absent.csv"),
        ("dataset=file dataset.path=t.csv 'alpha=range(9,-1,-1)' 'seed=range(9)'", "alpha"),
        ("dataset=file dataset.path=t.csv optimizer=gd,lbfgs batch_size=4,full 'seed=range(9)'", "lbfgs"),
    ],
)
def test_a_mistake_in_a_later_part_shows_before_anything_is_written(folder, in_parts, line, message):
    write_table("t.csv")
    write_table("other.csv", target="z")
    in_parts(points=3)
    assert message in gdlab(f"sweep {line}", status=2).stderr
    assert not Path("outputs").exists()


def test_a_large_grid_is_composed_only_as_far_as_it_is_run(folder, in_parts, monkeypatch):
    composed, point = [], request.Composer.point
    monkeypatch.setattr(request.Composer, "point", lambda *given: composed.append(1) or point(*given))
    in_parts(points=50)
    with request.open_sweep(["alpha=logspace(1e-3,1,1000)", "batch_size=1", "seed=range(1000)"]) as sweep:
        first = next(sweep.chunks)
    assert sweep.size == 1_000_000
    assert len(composed) < 100
    assert [(number, config.settings.seed) for number, config in first] == [(1000 * i, 0) for i in range(50)]


def test_the_workers_file_goes_with_its_problem(folder, in_parts, no_workers, monkeypatch):
    files, share = [], pool.Local.share

    def counted(self, examples):
        share(self, examples)
        gc.collect()
        files.append(len(list(self._scratch.iterdir())))

    monkeypatch.setattr(pool, "_SHARED_CELLS", 0)
    monkeypatch.setattr(pool.Local, "share", counted)
    in_parts()
    package.sweep(f"{SMALL} dataset.seed=range(6) batch_size=8 tol=0 parallel.n_jobs=2")
    assert files == [1, 2] * 3
