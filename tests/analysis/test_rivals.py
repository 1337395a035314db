"""What counts as one method, and which of a search's figures leads."""

from dataclasses import replace
from pathlib import Path

import pytest

from gdlab.analysis.caveats import edges
from gdlab.analysis.ranking import best_per, rank
from gdlab.analysis.rejudging import rejudged
from gdlab.analysis.summary import summarise
from gdlab.records.run import Run
from gdlab.tracking import open_store
from gdlab.tracking.lookup import read_runs
from tests.command import answer, gdlab


def run_of(optimizer, batch_size, epochs=5, alpha=1, seed=None, trial=False):
    setting = f"{optimizer} {batch_size} {alpha}"
    return Run(
        id=f"{setting} {seed}",
        experiment="made up",
        params={"optimizer.name": optimizer, "batch_size": batch_size, "alpha": alpha, "tol": 1e-3},
        metrics={"alpha": alpha, "batch_size": 100 if batch_size == "full" else batch_size, "epochs": epochs},
        key="",
        setting=setting,
        outcome="converged",
        seed=seed,
        noisy=batch_size != "full",
        trial=trial,
    )


@pytest.mark.parametrize(
    ("sizes", "labels"),
    [
        ({"gd": ["full", 1, 8, 32]}, {"batch", "sgd", "minibatch"}),
        ({"gd": ["full", 1], "adam": ["full"]}, {"batch", "sgd", "adam"}),
        ({"gd": [1], "adam": ["full"]}, {"sgd", "adam"}),
        ({"gd": ["full"], "saga": [1]}, {"gd", "saga"}),
        ({"gd": [4], "adam": [4]}, {"gd", "adam"}),
        ({"gd": ["full", 1], "adam": ["full", 1]}, {"gd", "adam"}),
    ],
)
def test_plain_descent_goes_by_its_batch_size_unless_its_rivals_share_that(sizes, labels):
    ranking = rank([run_of(optimizer, size) for optimizer in sizes for size in sizes[optimizer]])
    summary = summarise(best_per(ranking, ["optimizer"]), ["optimizer"])
    assert {method.label for method in summary.methods} == labels


def test_a_winners_fresh_seeds_lead_and_are_not_pooled_with_those_that_chose_it():
    trials = [run_of("gd", 1, epochs, alpha, "0", trial=True) for epochs, alpha in [(2, 1), (3, 2)]]
    full = run_of("gd", "full", 9)

    def order(runs):
        return [(each.spread("epochs").median, each.trial) for each in rank(runs).boards[0].standings]

    fresh = run_of("gd", 1, 6, seed="1")
    assert order([*trials, full, fresh]) == [(6, False), (9, False), (2, True), (3, True)]
    assert order([*trials, full]) == [(2, True), (3, True), (9, False)]  # As the search itself sees them


@pytest.mark.usefixtures("folder")
def test_minibatch_counts_on_a_dataset_so_small_that_it_is_batch_descent():
    line = "tune dataset=portland,diabetes optimizer=batch,minibatch,sgd tol=0.1 epochs=50 tune.trials=2"
    summary = answer(line)["summary"]
    portland = {method["label"]: method["problems"][0]["epochs"] for method in summary}
    assert portland["minibatch"] == portland["batch"] > 0
    assert answer("compare --best-per optimizer --across dataset")["summary"] == summary
    rows = answer("compare --where optimizer=sgd")["ranking"]
    assert {row["config"]["batch_size"] for row in rows} == {1}
    assert "Leave out --best-per dataset" in gdlab("compare --best-per dataset --across dataset", 2).stderr
    assert answer("compare --best-per dataset")["summary"] is None
    assert "--where seed=N" in gdlab("compare --best-per seed", 2).stderr


def test_the_summary_says_when_a_method_failed_or_had_another_tol():
    gd, adam = run_of("gd", "full"), run_of("adam", "full")
    failed = summarise(rank([gd, replace(adam, outcome="failed")]))
    assert failed.notes[0].startswith("Failed with an error, which counts as not converging: adam on")
    stricter = summarise(rank([gd, replace(adam, params=adam.params | {"tol": 1e-6})]))
    assert stricter.notes[-1].endswith("add --tol 0.001.")


def test_a_failed_run_still_bounds_the_grid_at_another_tol():
    slow, best, last = (run_of("gd", "full", epochs, alpha) for epochs, alpha in [(9, 1), (5, 2), (9, 3)])
    failed = replace(last, outcome="failed", params=last.params | {"tol": 1e-6})
    (board,) = rank([slow, best, failed], tol=1e-3).boards
    assert edges(board, board.winner) == {}


@pytest.mark.usefixtures("folder")
def test_an_automatic_alpha_is_not_named_by_one_folds():
    rows = answer("sweep dataset=diabetes dataset.folds=2 l2=0,1 epochs=5")["ranking"]
    assert {row["label"] for row in rows} == {"gd batch=full α=auto", "gd batch=full α=auto l2=1"}
    gdlab("plot --y val_cost -o folds.svg")
    assert "l2=0 " in Path("folds.svg").read_text().replace("<", " ")


@pytest.mark.parametrize("tol", [1e-3, 1e-9])
def test_a_failed_run_has_the_tol_that_its_rivals_get(folder, tol):
    gdlab("sweep alpha=0.1")
    with open_store(None, create=False) as store:
        (run,) = read_runs(store, "portland")
        rival, failed = (rejudged(each, tol, store) for each in (run, replace(run, outcome="failed")))
    assert (failed.outcome, failed.params) == ("failed", rival.params)
