"""Runs on sparse data: what they record, and how they are ranked, reproduced and used."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

import gdlab
from gdlab.data import limits
from gdlab.jobs.rebuilding import Rebuilder, changes_since
from tests.command import answer
from tests.command import gdlab as command

QUICK = "optimizer=lbfgs engine=numpy tol=1e-12 plots=false parallel.n_jobs=1"
FILE = f"dataset=file dataset.path=a.svm {QUICK}"


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = sp.random_array((300, 40), density=0.1, random_state=0).toarray()
    y = X @ np.arange(40) + np.cos(np.arange(300))
    dump_svmlight_file(X, y, "a.svm", zero_based=False)
    return X, y


def test_sparsity_counts_only_where_it_changes_the_scaling(data):
    def identities(overrides):
        configs = [gdlab.run(f"{FILE} {overrides} dataset.sparse={each}").config for each in ("true", "auto")]
        jobs = Rebuilder(None, trust=False).jobs([(config, None) for config in configs])
        return len({job.setting for job in jobs}), len({job.loaded.id for job in jobs})

    assert identities("l2=0") == (2, 1)
    assert identities("l2=1") == (2, 2)
    assert identities("l2=1 dataset.normalize=false") == (1, 1)
    assert len(answer("compare")["ranking"]) == 5


def test_runs_reproduce_whatever_memory_is_free(data, monkeypatch):
    (dense,) = answer(f"run {FILE} l2=0.1")["runs"]
    with monkeypatch.context() as short:
        short.setattr(limits, "_ALWAYS_FITS", 0)
        short.setattr(limits, "_free_memory", lambda: 60_000)
        (sparse,) = answer(f"run {FILE} l2=0.1")["runs"]
        assert "GB of memory is free" in command(f"reproduce {dense['run_id']}", status=2).output
    assert sparse["cost"] != pytest.approx(dense["cost"])
    assert "identical" in str(answer(f"reproduce {sparse['run_id']}"))
    (again,) = answer(f"run {FILE} l2=0.1 dataset.sparse=true")["runs"]
    assert again["run_id"] == sparse["run_id"]


def test_a_record_without_the_key_was_dense(data):
    code = "from sklearn.datasets import load_svmlight_file\ndef get(): return load_svmlight_file('a.svm')\n"
    Path("source.py").write_text(code)
    function = f"dataset.function=source.py:get {QUICK}"
    assert gdlab.run(function).config["dataset"]["sparse"] is True
    record = gdlab.run(f"{function} dataset.sparse=false")
    del record.config["dataset"]["sparse"]
    (job,) = Rebuilder(None, trust=True).jobs([(record.config, record)])
    assert not job.loaded.data.sparse and not changes_since(record, job)


def test_a_report_draws_a_sparse_column(data):
    (run,) = answer(f"run {FILE} dataset.sparse=true dataset.features=c40")["runs"]
    command(f"plot {run['run_id']} --kind fit -o fit.svg")
    assert 'id="training rows"' in Path("fit.svg").read_text()


def test_predictions_are_those_of_least_squares(data):
    X, y = data
    design = np.column_stack([np.ones(300), X])
    theta = np.linalg.lstsq(design, y)[0]
    (run,) = answer(f"run {FILE} dataset.sparse=true")["runs"]
    typed = answer(f"predict {run['run_id']} c12=1 c30=2")["predictions"]
    assert typed == pytest.approx([theta[0] + theta[12] + 2 * theta[30]], abs=1e-3)
    from_file = answer(f"predict {run['run_id']} --input a.svm")["predictions"]
    assert from_file == pytest.approx(design @ theta, abs=1e-3)
    for given, sparse in ((sp.csr_matrix(X), "auto"), (X, True)):
        result = gdlab.solve(given, y, optimizer="lbfgs", engine="numpy", tol=1e-12, sparse=sparse)
        assert result.encoding.sparse
        assert result.predict(sp.coo_array(X)) == pytest.approx(design @ theta, abs=1e-3)
