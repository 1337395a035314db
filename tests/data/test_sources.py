"""Configs, built-in datasets, datasets made by code, and the loader's sharing."""

import gc
import subprocess
import sys
import tracemalloc
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from gdlab.data import DatasetConfig, DatasetLoader
from gdlab.errors import InputError

CONF = Path(__file__).parents[2] / "conf" / "dataset"


def config(group, **options):
    return DatasetConfig.parse(yaml.safe_load((CONF / f"{group}.yaml").read_text()) | options)


def load_group(group, **options):
    return DatasetLoader().load(config(group, **options))


def condition_number(X):
    A = np.column_stack([np.ones(len(X)), (X - X.mean(axis=0)) / X.std(axis=0)])
    values = np.linalg.svd(A, compute_uv=False)
    return (values[0] / values[-1]) ** 2


def test_portland_has_the_lectures_optimum():
    data = load_group("portland")
    residual = np.linalg.lstsq(np.column_stack([np.ones(8), data.X]), data.y)[1]
    assert (data.features, data.target, data.notes) == (("size", "bedrooms"), "price", ())
    assert residual[0] / 16 == pytest.approx(98.875955)


def test_diabetes_is_scikit_learns():
    from sklearn.datasets import load_diabetes

    data, expected = load_group("diabetes"), load_diabetes(scaled=False)
    assert np.array_equal(data.X, expected.data) and np.array_equal(data.y, expected.target)
    assert list(data.features) == expected.feature_names


def test_arrays_and_built_in_data_import_no_table_library():
    script = (
        "import sys; from gdlab.data import *; from_arrays([1, 2], [3, 4]);"
        "DatasetLoader().load(DatasetConfig.parse({'function': 'gdlab.data.builtin:diabetes'}));"
        "print(*{'polars', 'pandas', 'pyarrow', 'sklearn', 'scipy', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.integers(2, 60), st.integers(1, 40), st.floats(1, 1e8), st.integers(0, 99))
def test_synthetic_has_the_condition_number_or_says_why_not(rows, columns, condition, seed):
    data = load_group("synthetic", rows=rows, columns=columns, condition=condition, seed=seed)
    assert data.X.std(axis=0) == pytest.approx(np.ones(columns))
    if data.notes:
        assert columns == 1 or rows <= columns
        condition = float(data.notes[0].split()[4].rstrip(":"))
    assert condition_number(data.X) == pytest.approx(condition, rel=1e-3 if data.notes else 1e-6)


@pytest.mark.parametrize("noise", [0, 3])
def test_synthetic_noise_is_the_residuals_deviation(noise):
    data = load_group("synthetic", rows=20_000, noise=noise)
    residual = np.linalg.lstsq(np.column_stack([np.ones(20_000), data.X]), data.y)[1]
    assert np.sqrt(residual[0] / 20_000) == pytest.approx(noise, rel=0.02, abs=1e-9)


def test_synthetic_depends_on_its_seed_and_not_on_threads():
    def digest(threads, seed=0):
        with threadpool_limits(threads):
            return load_group("synthetic", rows=3000, columns=150, seed=seed).digest

    assert digest(1) == digest(4) != digest(1, seed=1)


def test_synthetic_needs_no_second_copy():
    load_group("synthetic")
    tracemalloc.start()
    data = load_group("synthetic", rows=200_000, columns=20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * data.X.nbytes


def test_data_beyond_memory_is_refused_at_once():
    with pytest.raises(InputError, match=r"80,000\.00 GB.*dataset\.rows"):
        load_group("synthetic", rows=1e12)


@pytest.mark.parametrize(
    ("group", "options", "message"),
    [
        ("portland", {"degre": 2}, "Did you mean 'dataset.degree'"),
        ("portland", {"path": "a.csv"}, "Unknown key 'dataset.path'"),
        ("portland", {"degree": 0}, "dataset.degree must be"),
        ("portland", {"validation": 1}, "dataset.validation must be"),
        ("portland", {"normalize": "yes"}, "true or false"),
        ("portland", {"missing": "mean"}, "dataset.missing"),
        ("portland", {"features": [["size"]]}, "dataset.features must be a name"),
        ("synthetic", {"row": 5}, "Did you mean 'dataset.rows'"),
        ("synthetic", {"condition": 0.5}, "dataset.condition must be"),
        ("file", {}, "set dataset.path"),
        ("file", {"path": "a", "format": "parket"}, "Did you mean 'parquet'"),
        ("file", {"path": "a", "encoding": "utf-9"}, "dataset.encoding"),
        ("file", {"path": "a", "header": 0}, "dataset.header must be 'true', 'false' or"),
        ("file", {"path": "a", "separator": "semi-colon"}, "Did you mean 'semicolon'"),
    ],
)
def test_bad_configs(group, options, message):
    with pytest.raises(InputError, match=message):
        config(group, **options)


def test_equal_configs_hash_alike():
    assert len({config("synthetic", rows=1e3, exclude="x1"), config("synthetic", exclude=["x1"])}) == 1


@pytest.mark.parametrize(
    "result",
    ["[[v] for v in x], y", "{'x1': x, 'y': y}", "__import__('pandas').DataFrame({'x1': x, 'y': y})"],
)
def test_a_users_function(write, result):
    code = write(
        f"def make(shift, seed):\n x, y = [1, 2, 4], [shift[0], seed, 0]\n return {result}", "mine.py"
    )
    data = DatasetLoader().load(DatasetConfig.parse({"function": f"{code}:make", "shift": [5], "seed": 7}))
    assert (data.features, data.X.tolist(), data.y.tolist()) == (("x1",), [[1], [2], [4]], [5, 7, 0])


@pytest.mark.parametrize(
    ("body", "message"), [("1 / 0", "line 2.*ZeroDivisionError"), ("pass", r"result of make\(\) .* NoneType")]
)
def test_a_users_function_is_blamed(write, body, message):
    code = write(f"def make():\n {body}", "mine.py")
    with pytest.raises(InputError, match=message):
        DatasetLoader().load(DatasetConfig.parse({"function": f"{code}:make"}))


def test_one_loader_reads_a_file_once_and_shares_arrays(write):
    path, loader = write("a,b,y\n1,2,3\n2,1,5\n4,4,4\n5,7,1\n"), DatasetLoader()
    plain = config("file", path=str(path))
    first = loader.load(plain)
    path.unlink()
    assert loader.load(replace(plain, normalize=False, intercept=False)).X is first.X
    other = loader.load(replace(plain, target="a", degree=2, validation=0.25, na_values=("9",)))
    assert other.features == ("b", "b^2", "y", "y^2")


def test_a_dataset_does_not_keep_its_table_alive(write):
    loader = DatasetLoader()
    data = loader.load(config("file", path=str(write("x,y\n1,2\n2,5\n"))))
    table = weakref.ref(next(iter(loader._tables.values())))
    del loader
    gc.collect()
    assert table() is None and data.X.base is None and data.y.base is None


def test_the_digest_covers_numbers_and_names(load):
    texts = ["x,y\n1,2\n2,5\n", "x,y\n1,2\n2,6\n", "x,y\n1,2\n3,5\n", "z,y\n1,2\n2,5\n"]
    assert len({load(text).digest for text in texts}) == 4
