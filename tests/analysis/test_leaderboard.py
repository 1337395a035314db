"""Ranking, and what the leaderboard says about its own answer."""

import io
import sqlite3
from contextlib import closing
from statistics import median

import pandas as pd
import pytest

import gdlab as api
from tests.command import answer, gdlab, winner_gives_its_result
from tests.samples import DIABETES

pytestmark = pytest.mark.usefixtures("folder")
NOISY = "dataset=diabetes batch_size=8 alpha=0.003,0.01,0.03,0.06,2 'seed=range(5)' epochs=60"


def test_settings_rank_by_share_then_median_then_gap_with_the_diverged_last():
    ranking = answer(f"sweep {NOISY} tol=5e-3")["ranking"]
    expected = []
    for alpha in (0.003, 0.01, 0.03, 0.06):
        results = api.solve_many(
            *DIABETES,
            [{"alpha": alpha, "batch_size": 8, "seed": s, "epochs": 60, "tol": 5e-3} for s in range(5)],
        )
        epochs = [result.convergence.epochs for result in results if result.convergence]
        expected.append(
            (-len(epochs), median(epochs) if epochs else 1e9, median(r.gap for r in results), alpha)
        )
    assert len({share for share, *_ in expected}) > 1
    assert [entry["alpha"] for entry in ranking] == [alpha for *_, alpha in sorted(expected)] + [2]
    assert (ranking[0]["epochs"], ranking[-1]["epochs"], ranking[-1]["diverged"]) == (
        min(expected)[1],
        None,
        5,
    )
    assert answer("compare")["ranking"] == ranking


def test_a_looser_tol_ranks_as_a_fresh_sweep_would_and_a_tighter_one_is_unknown():
    def essentials(ranking):
        return {entry["alpha"]: (entry["converged"], entry["epochs"], entry["updates"]) for entry in ranking}

    fresh = answer(f"sweep {NOISY} tol=0.02 tracking.experiment=loose")["ranking"]
    for tol in (0, 1e-3):
        gdlab(f"sweep {NOISY} tol={tol} tracking.experiment=tight{tol}")
        assert essentials(answer("compare --tol 0.02")["ranking"]) == essentials(fresh)
    tighter = answer("compare loose --tol 1e-3")
    assert [(entry["converged"], entry["unknown"]) for entry in tighter["ranking"]] == [(0, 5)] * 4 + [(0, 0)]
    assert "unknown" in tighter["notes"][0]


def test_a_rebound_counts_at_any_tol():
    gdlab("sweep optimizer=rmsprop alpha=10 tol=0 epochs=1000")
    assert answer("compare --tol 1e-6")["ranking"][0]["converged"] == 0


def test_convergence_ranks_within_a_problem_and_validation_cost_across_them():
    runs = answer(
        "sweep dataset=diabetes dataset.validation=0.3 l2=0.01,1 dataset.degree=1,2 alpha=0.05,0.1"
    )["runs"]
    assert len({entry["problem"] for entry in answer("compare --by epochs")["ranking"]}) == 4
    by_cost = answer("compare --by val_cost")["ranking"]
    assert [entry["val_cost"] for entry in by_cost] == sorted(run["val_cost"] for run in runs)
    gdlab("sweep dataset=diabetes dataset.validation=0.3 dataset.seed=1")
    assert len({entry["problem"] for entry in answer("compare --by val_cost")["ranking"]}) == 2
    assert "Did you mean 'seconds'" in gdlab("compare --by second", status=2).stderr


@pytest.mark.parametrize(
    ("line", "present", "absent"),
    [
        ("alpha=0.01,0.1", ["largest alpha tried"], ["told apart"]),
        ("alpha=0.1,0.9,1.1", [], ["edge", "told apart", "coarse"]),
        (
            "dataset=synthetic batch_size=1 alpha=0.01,0.02 seed=0,1 tol=0.05",
            ["#1, #2 cannot be told apart", "checks_per_epoch=10"],
            [],
        ),
        ("dataset=synthetic batch_size=1 alpha=0.0001,0.01 tol=0.05", ["one seed"], []),
        ("alpha=0.1,0.01 epochs=260", ["just before its epochs ran out"], []),
        ("alpha=0.001,0.002 epochs=9", ["No setting converged", "too small"], ["winner"]),
    ],
)
def test_notes(line, present, absent):
    output = gdlab(f"sweep {line}").stdout
    assert [words for words in present + absent if words in output] == present


@pytest.mark.parametrize(("seconds", "said"), [(1.2, False), (3, True)])
def test_the_board_says_when_another_setting_is_clearly_quicker(seconds, said):
    winner = answer("sweep optimizer=newton,lbfgs dataset=diabetes")["ranking"][0]["run_ids"][0]
    with closing(sqlite3.connect("outputs/mlflow.db")) as db, db:
        update = "UPDATE latest_metrics SET value = IIF(run_uuid = ?, ?, 1) WHERE key = 'convergence/seconds'"
        db.execute(update, (winner, seconds))
    assert ("By seconds, #2 comes first: 1 s against" in gdlab("compare").stdout) == said


def test_seconds_at_another_tol_follow_the_rows_read():
    gdlab("sweep dataset=diabetes optimizer=cg tol=0 epochs=2000")  # It stops updating long before that.
    loose, tight = (answer(f"compare --tol {tol}")["ranking"][0] for tol in (0.1, 1e-6))
    assert loose["epochs"] < tight["epochs"]
    assert loose["seconds"] / loose["epochs"] == pytest.approx(tight["seconds"] / tight["epochs"])


def test_boards_are_named_by_the_parameter_of_the_loss():
    line = "dataset=diabetes objective=huber objective.delta=1,2 l2=0,1 dataset.validation=0.3"
    assert "diabetes objective.delta=2: by validation cost" in gdlab(f"sweep {line}").stdout


def test_the_table_shows_what_varies_and_the_command_runs_the_winner():
    output = gdlab("sweep optimizer=gd,adam,rmsprop alpha=0.3,30").stdout
    assert output.splitlines()[1].split() == [
        "#",
        "optimizer",
        "α",
        "converged",
        "epochs",
        "updates",
        "seconds",
        "gap",
        "why",
        "not",
    ]
    command = output.partition("Run the winner: gdlab ")[2].splitlines()[0]
    assert answer(command)["runs"][0]["run_id"] == answer("compare")["ranking"][0]["run_ids"][0]


def test_a_long_board_accounts_for_every_setting():
    output = gdlab("sweep 'alpha=logspace(0.01,10,90)'").stdout
    assert "and 50 more" in output
    assert gdlab("compare --all").stdout.count("diverged") == 29
    exported = pd.read_csv(io.StringIO(gdlab("compare --csv").stdout))
    assert exported["rank"].tolist() == list(range(1, 91))
    assert exported["diverged"].tolist() == [0] * 61 + [1] * 29


def test_a_setting_is_no_rival_of_itself_and_the_command_gives_the_row_shown():
    gdlab("sweep alpha=0.3 tol=1e-3,1e-4 epochs=100,200")
    found = answer("compare --tol 1e-2")
    assert not [note for note in found["notes"] if "told apart" in note]
    best = found["ranking"][0]
    assert (
        answer(best["command"].removeprefix("gdlab "))["runs"][0]["convergence"]["epochs"] == best["epochs"]
    )


def test_seeds_share_a_row_though_auto_depends_on_their_start():
    (row,) = answer("sweep optimizer=adam init=random 'seed=range(5)'")["ranking"]
    assert (len(row["run_ids"]), row["label"]) == (5, "adam batch=full α=auto init=random")
    assert row["ranges"]["epochs"][0] < row["epochs"]
    winner_gives_its_result()


@pytest.mark.parametrize("alphas", ["0.50001,0.50002", "0.5,0.500000000001", "'logspace(0.5,0.5001,5)'"])
def test_close_values_are_told_apart(alphas):
    rows = gdlab(f"sweep alpha={alphas}").stdout.partition("\n\n")[0].splitlines()[2:]
    assert len({row.split()[1] for row in rows}) == len(rows) > 1
    assert len({row["label"] for row in answer("compare")["ranking"]}) == len(rows)


def test_settings_from_different_sweeps_have_different_labels():
    for patience in (3, 4):
        gdlab(f"sweep alpha=0.5 patience={patience}")
    labels = {row["label"] for row in answer("compare")["ranking"]}
    assert labels == {f"gd batch=full α=0.5 patience={patience}" for patience in (3, 4)}


def test_runs_without_a_validation_cost_are_counted():
    gdlab("sweep dataset=diabetes dataset.validation=0,0.3 alpha=0.1,0.2")
    assert "2 runs are left out, for want of held-out rows." in answer("compare --by val_cost")["notes"]
    assert "2 runs are left out" in gdlab("compare --by val_cost --csv").stderr


def test_with_tol_0_nothing_is_said_to_fall_short():
    output = (
        gdlab("sweep alpha=0.1,0.5 tol=0 epochs=300").stdout + gdlab("run tol=0 epochs=9 plots=false").stdout
    )
    assert "not converged" not in output.lower()
    assert "2 runs (2 ran all epochs)" in output


def test_the_closest_setting_gets_a_fix_that_was_tried():
    line = "sweep dataset=diabetes optimizer=adam alpha=0.01,0.02 epochs=20"
    for output in (gdlab(line).stdout, gdlab("compare").stdout):
        assert "No setting converged. For adam batch=full α=0.02: α = 0.02 is too small" in output
        assert " Try alpha=" in output
    assert all(run["reused"] and run["fix"] for run in answer(line)["runs"])


@pytest.mark.parametrize("checks", [1, 10])
@pytest.mark.parametrize("epochs", [100, 1000])
def test_the_winner_on_a_real_table_depends_on_neither_budget_nor_checks(reference, epochs, checks):
    line = f"sweep dataset=file dataset.path={reference}/tables/insurance.csv batch_size=32 alpha=0.02,0.045"
    ranking = answer(f"{line} 'seed=range(10)' tol=1e-3 epochs={epochs} checks_per_epoch={checks}")["ranking"]
    assert [(row["alpha"], row["converged"]) for row in ranking] == [(0.045, 10), (0.02, 10)]
