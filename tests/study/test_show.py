"""`gdlab show`, against updates worked out by hand."""

from pathlib import Path

import numpy as np
import pytest

from tests.command import answer, gdlab
from tests.samples import PORTLAND, cost, gradient, with_ones

RAW, Y = with_ones(PORTLAND[0]), PORTLAND[1]
X = with_ones((PORTLAND[0] - PORTLAND[0].mean(axis=0)) / PORTLAND[0].std(axis=0))


@pytest.fixture(autouse=True, scope="module")
def store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("show"))
        yield


def ran(overrides):
    return answer(f"run tol=0 plots=false {overrides}")["runs"][0]


def steps_of(overrides, count=1000):
    """The last of them must be where the stored run ended."""
    run = ran(overrides)
    steps = answer(f"show {run['run_id']} --steps {count}")["steps"]
    assert steps[-1]["theta"] == pytest.approx(run["theta"], rel=1e-9)
    assert steps[-1]["update"] == run["updates"] == len(steps) - 1
    return steps


def test_three_points_on_a_line():
    """From θ = 0 the errors are −1, −2, −3, and then −1/3, −13/15, −7/5."""
    Path("line.csv").write_text("x,y\n1,1\n2,2\n3,3\n")
    run = ran("dataset=file dataset.path=line.csv dataset.normalize=false alpha=0.1 epochs=9")["run_id"]
    start, first, second = answer(f"show {run} --steps 2")["steps"]
    assert start["cost"] == pytest.approx(14 / 6)
    assert first["gradient"] == pytest.approx([-2, -14 / 3])
    assert first["theta"] == pytest.approx([0.2, 7 / 15])
    assert first["cost"] == pytest.approx((25 + 169 + 441) / 225 / 6)
    assert second["gradient"] == pytest.approx([-13 / 15, -94 / 45])
    text = " ".join(gdlab(f"show {run} --steps 1").stdout.split())
    assert "Update 1: α = 0.1; all 3 rows gradient θ (intercept) -2 0.2 x -4.66666667 0.466666667" in text


@pytest.mark.parametrize("size", [1, 3, 8])
def test_momentum_under_a_schedule_follows_from_the_rows_that_are_named(size):
    steps = steps_of(
        f"optimizer=momentum batch_size={size} alpha=0.1 l2=0.2 epochs=2 seed=5"
        " schedule=step schedule.every=1 schedule.factor=0.5"
    )
    theta, velocity, batches = np.zeros(3), np.zeros(3), -(-8 // size)
    for done, step in enumerate(steps[1:]):
        rows, alpha = np.array(step["rows"] or range(1, 9)) - 1, 0.1 * 0.5 ** (done // batches)
        slope = gradient(theta, X[rows], Y[rows], 0.2) * len(rows) / size
        velocity = 0.9 * velocity + slope
        theta = theta - alpha * velocity
        assert step["alpha"] == pytest.approx(alpha)
        assert step["gradient"] == pytest.approx(slope)
        assert step["memory"] == {"velocity": pytest.approx(velocity)}
        assert step["theta_normalized"] == pytest.approx(theta)
        assert RAW @ step["theta"] == pytest.approx(X @ theta)
        assert step["cost"] == pytest.approx(cost(theta, X, Y, 0.2))


def test_the_sequential_rule_shows_the_derivatives_that_it_used():
    steps = steps_of("optimizer=sequential alpha=0.5 epochs=1")
    assert steps[1]["theta_normalized"] == pytest.approx(-0.5 * np.array(steps[1]["gradient"]))
    assert steps[1]["gradient"] != pytest.approx(gradient(np.zeros(3), X, Y))


def test_an_average_is_shown_beside_its_iterate():
    *_, third, fourth = steps_of("batch_size=2 alpha=0.1 average=true epochs=1")
    iterates = [step["memory"]["iterate"] for step in (third, fourth)]
    assert iterates[1] == pytest.approx(iterates[0] - 0.1 * np.array(fourth["gradient"]))
    assert fourth["theta_normalized"] == pytest.approx(np.mean(iterates, axis=0))


def test_whole_methods_count_all_that_they_read():
    _, newton = steps_of("optimizer=newton epochs=3")
    assert newton["theta"] == pytest.approx(np.linalg.lstsq(RAW, Y)[0], rel=1e-6)
    assert (newton["alpha"], newton["rows"], newton["rows_read"]) == (None, None, 3 * 8)

    _, first, second = steps_of("optimizer=svrg batch_size=4 alpha=0.1 epochs=2 engine=numpy")
    theta, rows, full = (
        np.array(first["theta_normalized"]),
        np.array(second["rows"]) - 1,
        gradient(0 * X[0], X, Y),
    )
    assert theta == pytest.approx(-0.1 * full)
    direction = second["gradient"] - gradient(0 * theta, X[rows], Y[rows]) + full
    assert second["theta_normalized"] == pytest.approx(theta - 0.1 * direction)
    assert (first["rows_read"], second["rows_read"], first["epoch"]) == (8 + 4, 4, 1.5)


def test_the_update_that_overflows_is_the_last():
    shown = gdlab(f"show {ran('alpha=1e200')['run_id']} --steps 5")
    assert shown.stdout.split()[-3:] == ["J", "=", "inf"]
    assert shown.stderr == "The run made only 1 update.\n"


def test_a_users_code_needs_trust_only_for_its_steps():
    Path("halves.py").write_text(
        "def half(theta, gradient, alpha):\n    return theta - alpha * gradient / 2\n"
    )
    run = ran("+optimizer.function=halves.py:half optimizer.name=half engine=numpy alpha=0.2 epochs=3")
    assert answer(f"show {run['run_id'][:8]}").items() >= run.items()
    assert f"J = {run['cost']:.9g}" in gdlab(f"show {run['run_id']}").stdout
    assert "--trust" in gdlab(f"show {run['run_id']} --steps 1", status=2).stderr
    step = answer(f"show {run['run_id']} --steps 1 --trust")["steps"][1]
    assert step["theta_normalized"] == pytest.approx(0.1 * X.T @ Y / 8)


def test_steps_that_the_history_contradicts_get_a_notice():
    run = ran("alpha=0.25 epochs=3")["run_id"]
    assert gdlab(f"show {run} --steps 3").stderr == ""
    (file,) = Path("outputs").rglob(f"{run}/history.csv")
    lines = file.read_text().splitlines()
    lines[3] = lines[3].rpartition(",")[0] + ",1.5"
    file.write_text("\n".join(lines) + "\n")
    assert "By update 2, θ here differs" in gdlab(f"show {run} --steps 3").stderr
