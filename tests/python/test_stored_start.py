"""`init=run:RUN`"""

import pytest

from tests.command import answer, gdlab, winner_gives_its_result


def test_a_run_goes_on_from_a_stored_one_and_reproduces_without_it(folder):
    line = "run dataset=diabetes tol=1e-3 plots=false"
    (first,) = answer(f"{line} alpha=0.01 epochs=50 tracking.experiment=first")["runs"]
    init = f"init=run:{first['run_id'][:12]}"
    (raw,) = answer(f"{line} {init} dataset.normalize=false epochs=1 tracking.experiment=raw")["runs"]
    assert raw["config"]["init"] == first["theta"]
    (rest,), (whole,) = (
        answer(f"{line} alpha=0.01 {own} tracking.experiment=halves")["runs"]
        for own in (f"epochs=50 {init}", "epochs=100")
    )
    assert rest["theta"] == pytest.approx(whole["theta"], rel=1e-12)
    (later,) = answer(f"{line} {init} tracking.experiment=later")["runs"]
    assert (
        answer(f"inspect dataset=diabetes tol=1e-3 {init}")["predicted_epochs"]
        == later["convergence"]["epochs"]
    )
    assert "held-out" in gdlab(f"sweep dataset=diabetes dataset.folds=2 {init}", status=2).stderr

    gdlab("delete first --yes")
    assert [run["verdict"] for run in answer("reproduce later")["runs"]] == ["identical"]
    winner_gives_its_result("later")
    assert "No run" in gdlab(f"{line} {init}", status=2).stderr
