import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from gdlab.data import from_arrays
from gdlab.errors import InputError

COLUMN = np.array([[1.0], [2.0], [3.0]])


@pytest.mark.parametrize(
    "X",
    [
        [1, 2, 3],
        [[1], [2], [3]],
        range(1, 4),
        COLUMN.astype(np.int8),
        COLUMN.astype(object),
        np.hstack([COLUMN, COLUMN])[:, :1],
        pd.Series([1, 2, 3]),
        pl.Series([1, 2, 3]),
    ],
)
@pytest.mark.parametrize("y", [[3, 5, 7], [[3], [5], [7]], pd.DataFrame({"y": [3, 5, 7]})])
def test_every_kind_of_array_becomes_floats(X, y):
    data = from_arrays(X, y)
    assert data.digest == from_arrays(COLUMN, np.array([3.0, 5.0, 7.0])).digest
    assert (data.features, data.X.tolist(), data.y.tolist()) == (("x1",), COLUMN.tolist(), [3, 5, 7])


@pytest.mark.parametrize("y", [np.zeros(3), [0, 0, 0]])
def test_a_ready_array_is_not_copied_and_keeps_constant_columns(y):
    X = np.array([[1, 5], [1e300, 5], [-1e300, 5]])
    data = from_arrays(X, y)
    assert data.X is X and data.features == ("x1", "x2")


@pytest.mark.parametrize("library", [pd, pl])
def test_data_frames_keep_names_and_encode_text(library):
    frame = library.DataFrame(
        {"id": [1, 2, 3], "new": [True, False, True], "kind": ["b", "a", "b"], "price": [3.5, 5, 7]}
    )
    data = from_arrays(frame[["id", "new", "kind"]], frame["price"])
    assert (data.features, data.target) == (("id", "new", "kind_b"), "price")
    assert data.X.tolist() == [[1, 1, 1], [2, 0, 0], [3, 1, 1]]


def test_a_categorical_dtype_is_one_hot_even_for_numbers():
    frame = pd.DataFrame({"zip": pd.Categorical([20, 10, 30])})
    assert from_arrays(frame, [1, 2, 3]).features == ("zip_20", "zip_30")


def test_degree_and_validation():
    data = from_arrays(np.arange(10), np.arange(10), degree=2, validation=0.2)
    assert (data.features, len(data.y)) == (("x1", "x1^2"), 8)
    assert data.X_val.tolist() == [[value, value**2] for value in data.y_val]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.array([[1, 2], [3, np.nan]]), np.ones(2), "Row 2, column 'x2': X holds nan"),
        (np.ones((2, 1)), np.array([-np.inf, 1]), "Row 1, column 'y': y holds -inf"),
        ([1, None, 3], [1, 2, 3], "Row 2, column 'x1'"),
        (pd.DataFrame({"a": pd.array([1, None], "Int64")}), [1, 2], "Row 2, column 'a'"),
        (pl.DataFrame({"a": [1, None]}), [1, 2], "Row 2, column 'a'"),
        (np.ma.array([1, 2], mask=[0, 1]), [1, 2], "Row 2, column 'x1'"),
        ([1, 2], ["a", "b"], "Row 1, column 'y': 'a' is not a number"),
        ([[1, 2], [3]], [1, 2], "row 2 has 1 value, row 1 has 2"),
        ({"a": [1, 2], "b": [1]}, [1, 2], "'b' of X has 1 value"),
        (np.ones((3, 1)), np.ones(2), "X has 3 rows, but y has 2"),
        ([1, 2], np.ones((2, 2)), "y must be one column"),
        ([], [], "X is empty"),
        (np.ones((2, 0)), np.ones(2), "X is empty"),
        (np.ones((2, 2, 2)), [1, 2], r"shape \(2, 2, 2\)"),
        ("data.csv", [1], "a single str"),
        ([1j, 2], [1, 2], "complex"),
        (scipy.sparse.csr_array((1, 10_000_001)), np.ones(1), "10,000,000 columns"),
    ],
)
def test_bad_arrays_are_refused_with_the_place(X, y, message):
    with pytest.raises(InputError, match=message):
        from_arrays(X, y)
