"""Sparse sources, against the dense path and scikit-learn's reader."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from gdlab.data import Encoding, encode_file, from_arrays, limits
from gdlab.data.files import libsvm
from gdlab.data.new_rows import encode_rows
from gdlab.data.tables.frames import join
from gdlab.data.tables.rounding import table_digest
from gdlab.errors import InputError

WIDE = "1 2:1 20000:3\n0 2:2 7:-1\n1 7:4\n0\n"


def random_data(seed):
    generator = np.random.default_rng(seed)
    X = np.where(generator.random((40, 9)) < 0.3, generator.standard_normal((40, 9)), 0)
    X[:, 3], X[:, 5], X[0, [0, 8]] = 0, 2, 1
    return X, generator.integers(1, 4, 40).astype(float)


def assert_is_the_sparse_form(sparse, dense):
    assert isinstance(sparse.X, sp.csr_array) and isinstance(dense.X, np.ndarray)
    assert sparse.X.has_canonical_format and sparse.X.dtype == np.float64
    assert np.array_equal(sparse.X.toarray(), dense.X)
    for name in ("digest", "rounded_digest", "classes", "partition", "notes", "source", "target"):
        assert getattr(sparse, name) == getattr(dense, name), name


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_is_read_as_scikit_learn_reads_it(load, tmp_path, monkeypatch, zero_based):
    monkeypatch.setattr(libsvm, "_BLOCK_CHARACTERS", 500)
    X, y = random_data(0)
    X *= 10.0 ** np.random.default_rng(1).integers(-300, 300, X.shape)
    path = tmp_path / "a.svm"
    dump_svmlight_file(X, y, str(path), zero_based=zero_based, comment="é", query_id=np.arange(40))
    path.write_bytes(path.read_bytes() + b"\r\n +1\t1:+.5  2:5. 3:0 # \xff 4:1\r\n-1")
    X, y = load_svmlight_file(path, zero_based=zero_based)
    data = load(path, intercept=False)
    assert (data.X.tobytes(), data.y.tobytes()) == (X.toarray().tobytes(), y.tobytes())
    assert data.features[0] == ("c0" if zero_based else "c1")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1:2 3:4", "line 3, '1:2' is not a target"),
        ("1 2:x", "line 3, '2:x' is not INDEX:VALUE"),
        ("1 2", "line 3, '2' is not INDEX:VALUE"),
        ("1 1.5:2", "line 3, '1.5:2' is not INDEX:VALUE"),
        ("1 -1:2", "line 3, '-1:2' is out of order"),
        ("1 2:1 2:1", "line 3, '2:1' is out of order"),
        ("1 99999999999:1", "limit is 10,000,000 columns"),
        ("1 20000:nan", "Row 2, column 'c20000' holds nan"),
    ],
)
def test_a_bad_libsvm_line_is_named(load, monkeypatch, line, message):
    monkeypatch.setattr(libsvm, "_BLOCK_CHARACTERS", 1)
    with pytest.raises(InputError, match=message):
        load(f"0 1:1\n\n{line}\n", "a.svm")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"intercept": False},
        {"validation": 0.3, "seed": 4, "positive": 2},
        {"folds": 4, "fold": 2, "exclude": ["c2", "C9"]},
        {"features": ["c7", "c1"], "degree": 3},
        {"target": "c1", "categorical": ["y"]},
        {"na_values": [1], "missing": "median"},
    ],
)
def test_every_option_gives_the_dense_numbers(load, tmp_path, options):
    X, y = random_data(2)
    y[7] = np.nan
    lines = (
        " ".join([f"{t}", *(f"{j}:{v}" for j, v in enumerate(row, 1) if v)])
        for row, t in zip(X, y, strict=True)
    )
    (path := tmp_path / "a.svm").write_text("\n".join(lines))
    sparse, dense = load(path, sparse=True, **options), load(path, **options)
    assert_is_the_sparse_form(sparse, dense)
    encoding = Encoding.from_json(json.loads(json.dumps(sparse.encoding.to_json())))
    assert encoding == sparse.encoding
    if "categorical" not in options:
        assert np.array_equal(encode_file(encoding, path).toarray(), encode_file(dense.encoding, path))


@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csc_array, sp.coo_array, sp.dok_matrix, sp.lil_array])
def test_every_scipy_form_stays_sparse(kind):
    X, y = random_data(3)
    X = X.astype(np.float32)
    assert_is_the_sparse_form(from_arrays(kind(X), y), from_arrays(X, y))
    assert_is_the_sparse_form(from_arrays(X, y, sparse=True), from_arrays(kind(X), y, sparse=False))
    assert table_digest(join(kind(X), y)) == table_digest(join(X, y))


def test_a_matrix_is_shared_if_it_is_ready_and_never_changed():
    ready = sp.csr_array(np.eye(2))
    assert np.shares_memory(from_arrays(ready, [1, 2]).X.data, ready.data)
    untidy = sp.csr_array(([1.0, 2.0, 3.0], [1, 0, 1], [0, 3, 3]))
    X = from_arrays(untidy, [1, 2]).X
    assert (X.data.tolist(), X.indices.tolist()) == ([2, 4], [0, 1])
    assert (untidy.data.tolist(), untidy.indices.tolist()) == ([1, 2, 3], [1, 0, 1])
    with pytest.raises(InputError, match="Row 2, column 'y': y holds nan"):
        from_arrays(ready, [1, np.nan])


def test_an_npz_needs_a_target(load, tmp_path):
    X, y = random_data(4)
    sp.save_npz(bare := tmp_path / "X.npz", sp.csc_array(X))
    with pytest.raises(InputError, match=r"no target.*np.savez.*c1 to c9"):
        load(bare)
    np.savez(path := tmp_path / "data.npz", y=y, **np.load(bare))
    data = load(path, intercept=False)
    assert np.array_equal(data.X.toarray(), X) and np.array_equal(data.y, y)
    assert np.array_equal(encode_file(data.encoding, bare).toarray(), X)
    assert_is_the_sparse_form(load(bare, target="c2"), load(bare, target="c2", sparse=False))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"format": "coo", "shape": [10**12, 2], "row": [0], "col": [0]}, "GB of memory is free"),
        ({"format": "coo", "shape": [1, 10**12], "row": [0], "col": [0]}, "limit is 10,000,000 columns"),
        ({"format": "csc", "shape": [1, 1], "indices": [10**9], "indptr": [0, 1]}, "indices must be <"),
    ],
)
def test_a_tiny_npz_with_huge_numbers_is_refused(load, tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", data=[1.0], y=[1.0], **arrays)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "a.npz")


def test_ten_million_columns_take_no_memory_each(load):
    load(WIDE, "a.svm")
    tracemalloc.start()
    data = load(WIDE.replace("20000", "10000000"), "a.svm", exclude="c3", validation=0.25)
    stored = data.digest, pickle.dumps(data), json.dumps(data.encoding.to_json())
    row = data.encoding.encode_values({"c10000000": "2"})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5e6 and sum(map(len, stored)) < 2000
    assert (data.features[1:3], data.features[-1]) == (("c2", "c4"), "c10000000")
    assert (row.shape, row.indices.tolist()) == ((1, 9_999_999), [9_999_998])


def test_a_wide_file_can_be_narrowed_but_not_taken_apart(load):
    assert load(WIDE, "a.svm", features=["c20000", "c2"]).X.tolist() == [[3, 1], [0, 2], [0, 0], [0, 0]]
    with pytest.raises(InputError, match=r"10,000 columns\. dataset\.degree needs dense columns"):
        load(WIDE, "a.svm", degree=2)
    with pytest.raises(InputError, match="no column 'c0' among c1 to c20000"):
        load(WIDE, "a.svm", exclude="c0")


def test_new_rows_for_a_wide_run(load, write):
    encoding = load(WIDE, "a.svm", exclude="c1").encoding
    expected = sp.csr_array(([5.0, 6.0], [0, 5], [0, 2]), (1, 19_999))
    as_trained = sp.hstack([sp.csr_array([[9.0]]), expected])
    for rows in (
        encode_file(encoding, write("0 1:9 2:5 7:6\n", "narrow.svm")),
        encode_file(encoding, write("0 0:9 2:5 7:6 30000:9\n", "wide.svm")),
        encode_file(encoding, write("c7,name,c2\n6,a,5\n")),
        encoding.encode_values({"c7": "6", "C2": "5", "c30000": "9"}),
        encode_rows(encoding, pd.DataFrame({"c7": [6], "c2": [5]})),
        encode_rows(encoding, expected),
        encode_rows(encoding, sp.coo_array(expected.toarray()[0])),
        encode_rows(encoding, as_trained),
        encode_rows(encoding, as_trained.toarray()),
    ):
        assert rows.shape == expected.shape and not (rows != expected).nnz
    with pytest.raises(InputError, match="has 3 columns, but the run has c1 to c20000"):
        encode_rows(encoding, sp.csr_array((1, 3)))
    with pytest.raises(InputError, match="none of the columns c1 to c20000"):
        encode_rows(encoding, {"size": 1})
    with pytest.raises(InputError, match="Unknown column 'size'"):
        encoding.encode_values({"c2": "1", "size": "1"})
    with pytest.raises(InputError, match="'c7' needs a number"):
        encoding.encode_values({"c2": "1", "c7": "?"})


def test_many_levels_are_sparse(load):
    data = load("k,x,y\n" + "".join(f"k{i // 2:05},{i % 3},{i}\n" for i in range(20_004)))
    one_hot = pd.get_dummies(np.arange(20_004) // 2, drop_first=True, sparse=True, dtype=float)
    assert not (data.X[:, :-1] != one_hot.sparse.to_coo()).nnz
    row = data.encoding.encode_values({"k": "k00002", "x": "7"})
    assert {data.features[j]: row[0, j] for j in row.indices} == {"k_k00002": 1, "x": 7}


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{i} {i % 100 + 1}:1\n" for i in range(300)),
        "k,y\n" + "".join(f"k{i % 100},{i}\n" for i in range(300)),
    ],
    ids=["libsvm", "levels"],
)
def test_data_is_sparse_where_memory_is_short(load, monkeypatch, text):
    dense = load(text, "a.txt")
    monkeypatch.setattr(limits, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(limits, "_free_memory", lambda: 100_000)
    assert_is_the_sparse_form(load(text, "a.txt"), dense)
    monkeypatch.setattr(limits, "_free_memory", lambda: 15_000)
    with pytest.raises(InputError, match="300 non-zeros"):
        load(text, "a.txt")
