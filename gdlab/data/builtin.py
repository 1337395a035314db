"""The datasets that come with gdlab. Each is a plain function, as a user's own would be."""

import importlib.util
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gdlab import require
from gdlab.core.types import Floats
from gdlab.data.limits import validate_size
from gdlab.data.tables.frames import join
from gdlab.data.tables.table import Table
from gdlab.errors import InputError


def portland() -> dict[str, list[int]]:
    """Andrew Ng's houses from CS229 lecture 2, simplified. Size is in square feet, price in $1000s."""
    return {
        "size": [2104, 1416, 1534, 852, 1940, 1752, 1212, 1668],
        "bedrooms": [3, 2, 3, 2, 4, 3, 2, 3],
        "price": [400, 232, 315, 178, 370, 342, 240, 325],
    }


def _scikit_learns_folder() -> Path:
    """Its files are read directly, since importing it is slow."""
    package = importlib.util.find_spec("sklearn")
    if package is None or package.origin is None:
        raise InputError("This data comes with scikit-learn, which is not installed.")
    return Path(package.origin).parent / "datasets" / "data"


def breast_cancer() -> dict[str, Floats]:
    """The Wisconsin diagnostic data of Wolberg, Street and Mangasarian. As in scikit-learn, benign is 1."""
    *X, y = np.loadtxt(_scikit_learns_folder() / "breast_cancer.csv", delimiter=",", skiprows=1).T
    measures = ["radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity"]
    measures += ["concave points", "symmetry", "fractal dimension"]
    names = [form.format(name) for form in ("mean {}", "{} error", "worst {}") for name in measures]
    return {**dict(zip(names, X, strict=True)), "benign": y}


def diabetes() -> dict[str, Floats]:
    """Efron, Hastie, Johnstone and Tibshirani's data."""
    folder = _scikit_learns_folder()
    X, y = (np.loadtxt(folder / f"diabetes_{part}.csv.gz") for part in ("data_raw", "target"))
    names = ("age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6")
    return {**dict(zip(names, X.T, strict=True)), "progression": y}


def synthetic(
    rows: int = 1000,
    columns: int = 10,
    noise: float = 1.0,
    condition: float = 10.0,
    seed: int = 0,
    response: str = "real",
) -> Table:
    """y = θᵀx + noise · ε, with θ and ε standard normal, on standardised features that are correlated.

    A `binary` y is 1 where that is above 0, with logistic ε. `counts` are Poisson, with a mean of
    exp(1 + θᵀx/√columns).
    """
    from threadpoolctl import threadpool_limits

    from gdlab.data.correlated import correlated_features, reachable_condition

    validate_size(rows, columns, "Lower dataset.rows or dataset.columns.")
    random = np.random.default_rng(seed)
    with threadpool_limits(1):
        X = correlated_features(rows, columns, condition, random)
        theta = random.standard_normal(columns + 1)
        if response == "real":
            y = random.normal(theta[0], noise, rows)
            y += X @ theta[1:]
        elif response == "binary":
            y = (random.logistic(theta[0], noise, rows) + X @ theta[1:] > 0).astype(np.float64)
        else:
            y = random.poisson(np.exp(1 + X @ theta[1:] / np.sqrt(columns))).astype(np.float64)
    table = join(X, y)
    if (reached := reachable_condition(rows, columns, condition)) == condition:
        return table
    note = f"The condition number is {reached:.4g}: {rows:,} × {columns:,} data cannot have {condition:g}."
    return replace(table, notes=(note,))


def validate_synthetic(
    rows: object, columns: object, noise: object, condition: object, seed: int, response: object
) -> dict[str, Any]:
    if response == "counts" and noise != 1:
        raise InputError(
            "dataset.noise does not apply to counts, whose variance is their mean. Leave it out."
        )
    return {
        "rows": require.count("dataset.rows", rows, least=2),
        "columns": require.count("dataset.columns", columns),
        "noise": require.number("dataset.noise", noise, least=0),
        "condition": require.number("dataset.condition", condition, least=1),
        "seed": seed,
        "response": require.choice("dataset.response", response, ("real", "binary", "counts")),
    }
