"""What a result offers: predictions, a table, a figure, a fix, and a start for the next run."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gdlab
from tests.command import answer
from tests.samples import DIABETES, PORTLAND

RNG = np.random.default_rng(0)
FLATS = pd.DataFrame({"area": RNG.uniform(30, 120, 60), "district": RNG.choice(["a", "b", "c"], 60)})
RENT = 0.05 * FLATS.area**2 + 80 * (FLATS.district == "b") + RNG.normal(0, 5, 60)


def test_predictions_from_raw_columns_are_those_of_least_squares():
    result = gdlab.solve(FLATS, RENT, degree=2, tol=1e-16, epochs=100_000)
    X = np.column_stack([FLATS.area, FLATS.area**2, pd.get_dummies(FLATS.district)])
    expected = X @ np.linalg.lstsq(X, RENT)[0]
    for rows in (FLATS, FLATS[["district", "area"]].assign(other=1), FLATS.to_numpy(), FLATS.to_dict("list")):
        assert result.predict(rows) == pytest.approx(expected, rel=1e-5)
    for row in (FLATS.iloc[7], FLATS.iloc[7].to_dict(), FLATS.iloc[7].tolist()):
        assert result.predict(row) == pytest.approx(expected[7:8], rel=1e-5)
    assert np.isnan(result.predict({"area": [np.nan, 50], "district": ["a", "a"]})).tolist() == [True, False]
    assert pickle.loads(pickle.dumps(result)).predict(FLATS).tolist() == result.predict(FLATS).tolist()


def test_a_run_on_arrays_takes_columns_by_position():
    line, plane = gdlab.solve([1, 2, 4], [3, 5, 9]), gdlab.solve(*PORTLAND)
    assert [*line.predict(3), *line.predict([5, 6])] == pytest.approx([7, 11, 13])
    assert plane.predict(pd.DataFrame({"b": [1650], "a": [3]})) == pytest.approx(plane.theta @ [1, 1650, 3])


def test_a_classifier_predicts_as_the_command_does(folder):
    table = FLATS.assign(kind=np.where(RENT + RNG.normal(0, 80, 60) > 300, "dear", "cheap"))
    table.to_csv("flats.csv", index=False)
    record = gdlab.run("dataset=file dataset.path=flats.csv objective=logistic l2=0.01 plots=false")
    expected = answer(f"predict {record.run_id} --input flats.csv")
    result = gdlab.solve(FLATS, table.kind, objective="logistic", l2=0.01)
    assert result.predict(FLATS) == pytest.approx(expected["predictions"])
    assert result.classify(FLATS).tolist() == expected["classes"]
    assert gdlab.solve(FLATS, table.kind, objective="logistic", l2=0.01, init=record).convergence.epochs == 0


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: gdlab.solve(*PORTLAND).predict([[1, 2, 3]]), "3 columns, but the run has 2"),
        (lambda: gdlab.solve(FLATS, RENT).predict({"area": 50, "district": "d"}), "never saw 'd'"),
        (lambda: gdlab.solve(FLATS, RENT).predict(FLATS.add_prefix("_")), "no column 'area'"),
        (lambda: gdlab.solve(*PORTLAND).classify([1, 2]), "fitted numbers"),
        (lambda: gdlab.solve(*PORTLAND, alpha=9).predict([1, 2]), "diverged"),
        (lambda: gdlab.minimize("parabola").predict([1]), "plain function"),
        (lambda: gdlab.solve(*PORTLAND, init=gdlab.solve(*PORTLAND, alpha=9)), "diverged"),
        (lambda: gdlab.solve(*PORTLAND, init=gdlab.solve(*DIABETES)), "'x3'.* which this one lacks"),
        (lambda: gdlab.solve(*PORTLAND, **{"dataset.path": "a"}), "Unknown setting"),
    ],
)
def test_refusals(use, message):
    with pytest.raises(gdlab.InputError, match=message):
        use()


@settings(max_examples=15)
@given(st.integers(0, 999), st.booleans(), st.booleans(), st.booleans(), st.integers(1, 2))
def test_a_run_starts_with_the_predictions_of_its_init(seed, normalized, normalize, intercept, degree):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(3, 2, (2, 30, 3)), rng.normal(size=(2, 30))
    X[1] = X[1] * rng.uniform(0.1, 9, 3) + rng.normal(0, 9, 3)
    earlier = gdlab.solve(X[0], y[0], normalize=normalized, intercept=intercept, epochs=50)
    later = gdlab.solve(X[1], y[1], normalize=normalize, degree=degree, init=earlier, epochs=1)
    errors = X[1] @ earlier.theta[-3:] + intercept * earlier.theta[0] - y[1]
    assert later.history.cost[0] == pytest.approx(np.mean(errors**2) / 2)


def test_two_halves_make_a_whole_run():
    own = {"alpha": 0.001, "tol": 0}
    for solve in (
        lambda **own: gdlab.solve(*PORTLAND, **own),
        lambda **own: gdlab.minimize("rosenbrock", **own),
    ):
        halves = solve(**own, epochs=20, init=solve(**own, epochs=20))
        assert halves.theta == pytest.approx(solve(**own, epochs=40).theta, rel=1e-12)


@pytest.mark.parametrize(
    ("own", "key"),
    [
        ({"normalize": False}, "dataset.normalize"),
        ({"normalize": False, "init": "random"}, "init"),
        ({"alpha": 9, "schedule": {"name": "cosine", "warmup": 2}}, "schedule.warmup"),
        ({"alpha": 9, "schedule.warmup": 2}, "schedule.warmup"),
        ({"alpha_scale": 9}, "alpha_scale"),
        ({"optimizer": "sgd", "alpha": 0.1, "epochs": 50}, "alpha"),
        ({"epochs": 3}, "epochs"),
        ({"epochs": 500, "tol": 0}, "tol"),
    ],
)
def test_a_fix_goes_back_into_solve(own, key):
    fix = gdlab.solve(*PORTLAND, **own).diagnosis.fix
    assert key in fix
    assert gdlab.solve(*PORTLAND, **own | fix).outcome == "converged"


def test_the_table_keeps_names_as_text():
    name = "<script>a & b</script>"
    result = gdlab.solve(FLATS.rename(columns={"area": name}), RENT, epochs=2)
    html = result._repr_html_()
    assert "<script>" not in html
    assert f"<td>&lt;script&gt;a &amp; b&lt;/script&gt;</td><td>{result.theta[1]:.6g}</td>" in html
    assert "Not converged after 2 epochs" in html


def test_the_frame_and_the_figure_hold_the_history():
    result = gdlab.solve(*PORTLAND, validation=0.2)
    frame = result.history.to_frame()
    assert frame.filter(like="theta").iloc[-1].tolist() == result.theta.tolist()
    cost, held_out, *_ = result.plot().axes[0].lines
    assert cost.get_xydata().tolist() == frame[["epoch", "cost"]].to_numpy().tolist()
    assert held_out.get_ydata().tolist() == frame.val_cost.tolist()
