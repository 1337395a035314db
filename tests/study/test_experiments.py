"""Each packaged experiment answers its question."""

from pathlib import Path

import numpy as np
import pytest

from tests.command import answer, gdlab

pytestmark = pytest.mark.usefixtures("folder")


def ranking(name):
    return answer(f"sweep experiment={name}")["ranking"]


@pytest.mark.parametrize("budget", ["", "epochs=1000", "epochs=1000 checks_per_epoch=10"])
def test_batch_vs_sgd_has_all_three_converge_and_one_winner_whatever_the_budget_and_checks(budget):
    rows = ranking(f"batch_vs_sgd {budget}")
    assert (rows[0]["config"]["batch_size"], rows[0]["alpha"], rows[0]["epochs"]) == ("full", 0.45, 173)
    sizes = {row["config"]["batch_size"] for row in rows if row["converged"] == len(row["run_ids"])}
    assert sizes == {1, 32, "full"}


def test_the_readme_shows_the_demos_table():
    shown = (
        (Path(__file__).parents[2] / "README.md").read_text().partition("```text\n")[2].partition("```")[0]
    )
    printed = [line.split()[:5] for line in gdlab("sweep experiment=batch_vs_sgd").stdout.splitlines()]
    rows = [line.split()[:5] for line in shown.splitlines() if "…" not in line]
    assert len(rows) > 5
    assert [row for row in rows if row not in printed] == []


def test_alpha_runs_from_a_crawl_to_divergence():
    assert [entry["alpha"] for entry in ranking("alpha")] == [0.9, 0.3, 1.1, 0.1, 0.03, 0.01, 0.003, 1.2]


def test_only_scaled_features_converge():
    assert all(entry["converged"] == entry["config"]["dataset"]["normalize"] for entry in ranking("scaling"))


def test_only_decaying_schedules_get_below_the_noise_floor():
    winners = {
        entry["config"]["schedule"]["name"] for entry in ranking("sgd_schedules") if entry["converged"]
    }
    assert winners == {"exponential", "inverse_time", "cosine"}


def test_larger_batches_want_a_larger_alpha():
    best = {entry["config"]["batch_size"]: entry["alpha"] for entry in reversed(ranking("batch_size"))}
    assert best[1] < best[8] < best[64] < best[512] < best[4096]


def test_sgd_arrives_within_the_first_of_a_million_rows_epochs():
    best, *others = ranking("million_rows")
    assert best["epochs"] < 0.1
    assert min(entry["epochs"] for entry in others if entry["config"]["batch_size"] == "full") > 5


def test_momentum_beats_plain_descent_among_the_optimizers():
    best = {
        entry["config"]["optimizer"]["name"]: entry["epochs"] for entry in reversed(ranking("optimizers"))
    }
    assert len(best) == 16
    assert best["newton"] < best["cg"] < best["saga"] < best["momentum"]
    assert best["momentum"] < best["gd"] / 5


def test_saga_and_svrg_go_through_the_noise_floor():
    rows = {row["config"]["optimizer"]["name"]: row for row in reversed(ranking("variance_reduction"))}
    assert (rows["saga"]["epochs"], rows["svrg"]["epochs"], rows["gd"]["converged"]) == (40, 59, 0)
    assert rows["gd"]["gap"] > 1e-7


def test_whole_methods_go_to_workers_are_reused_and_reproduce(no_workers):
    line = "sweep dataset=diabetes 'optimizer=glob([lbfgs,newton,saga])' batch_size=full parallel.n_jobs=2"
    first = answer(line)["runs"]
    assert [run["outcome"] for run in first] == [
        "converged"
    ] * 2  # Without saga, which a full batch does not suit
    assert all(run["reused"] for run in answer(line)["runs"])
    assert "identical to the record" in gdlab(f"reproduce {first[0]['run_id']}").stdout


def test_updating_in_turn_is_faster_on_correlated_features():
    first, second = ranking("simultaneous_update")
    assert (first["config"]["optimizer"]["name"], second["converged"]) == ("sequential", 1)


def test_four_starts_reach_four_minima():
    assert (
        len({tuple(np.round(run["theta"], 2)) for run in answer("sweep experiment=local_minima")["runs"]})
        == 4
    )
