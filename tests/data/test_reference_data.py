"""Real tables give the fits that were computed independently."""

import json

import numpy as np
import pytest

from gdlab.errors import InputError


def least_squares(data, intercept=True):
    """θ in the data's units, and J."""
    mean, scale = data.X.mean(axis=0) * intercept, data.X.std(axis=0)
    A, b = (data.X - mean) / scale, data.y - data.y.mean() * intercept
    weights = np.linalg.lstsq(A, b)[0]
    slopes = weights / scale
    theta = [data.y.mean() - mean @ slopes, *slopes] if intercept else list(slopes)
    return theta, np.mean((A @ weights - b) ** 2) / 2


def test_every_expected_fit(load, reference):
    for name, table in json.loads((reference / "tables/expected.json").read_text()).items():
        for number, fit in enumerate(table["fits"]):
            headerless = name.endswith(".dat")
            data = load(
                reference / "tables" / name,
                target=None if headerless else fit["target"],
                features=fit["numeric"] + fit["categorical"] if number else None,
                missing="median" if "median" in fit["missing"] else "drop",
            )
            theta, cost = least_squares(data)
            names = fit["numeric"] if headerless else data.features
            assert len(data.y) == fit["rows_used"]
            assert cost == pytest.approx(fit["J_star"], rel=1e-9)
            assert dict(zip(["(intercept)", *names], theta, strict=True)) == pytest.approx(fit["theta"])


def test_nist_sets_give_seven_certified_digits(load, reference):
    for name, model in json.loads((reference / "nist/certified.json").read_text()).items():
        options = {"target": "y", "degree": model["degree"], "intercept": model["intercept"]}
        theta, _ = least_squares(load(reference / f"nist/{name}.csv", **options), model["intercept"])
        assert theta == pytest.approx([float(value) for value in model["coefficients"]], rel=1e-7), name


def test_course_data(load, reference):
    assert least_squares(load(reference / "course/ex1data1.txt"))[1] == pytest.approx(4.476971, abs=1e-6)
    theta, _ = least_squares(load(reference / "course/ex1data2.txt"))
    assert theta == pytest.approx([89_600, 139.2, -8738], rel=1e-3)


def test_awkward_tables(load, reference):
    for name, table in json.loads((reference / "awkward/expected.json").read_text()).items():
        options = dict(option.removeprefix("dataset.").split("=") for option in table["options"])
        try:
            data = load(reference / "awkward" / name, **options)
        except InputError as error:
            assert table["or_refused_naming"] in str(error)
        else:
            assert (len(data.y), least_squares(data)[1]) == pytest.approx(
                (table["rows"], table["optimum_cost"])
            )
