"""What MLflow's own client finds with the views that each sweep saves."""

import json
import re
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gdlab.analysis.sources import Sources
from gdlab.records.description import as_markdown
from gdlab.report.figures.canvas import GREY
from gdlab.report.sweep import sweep_page
from gdlab.study import ledger
from gdlab.tracking import open_store
from gdlab.ui import rows
from gdlab.ui.app import Refresher
from tests.command import answer, gdlab
from tests.study.test_stored_formats import unpacked
from tests.tracking.samples import public_client, wait_until

STORE = "outputs/mlflow.db"
NOISY = "sweep batch_size=1 tol=1e-3 epochs=40 parallel.n_jobs=1"


def experiment_tags(name):
    return public_client(STORE).get_experiment_by_name(name).tags


def saved_view(name, title="Leaderboard"):
    views = (json.loads(text) for key, text in experiment_tags(name).items() if "ViewState.gdlab-" in key)
    return next(json.loads(view["state"]) for view in views if view["name"] == title)


def shown(name, title="Leaderboard"):
    client, view = public_client(STORE), saved_view(name, title)
    experiment_id = client.get_experiment_by_name(name).experiment_id
    return client.search_runs([experiment_id], view["searchFilter"], order_by=[view["orderByKey"]])


def charts(name):
    return [chart["metricKey"] for chart in saved_view(name)["compareRunCharts"]]


def assert_rows_are_the_leaderboard(name):
    ranking = [row for row in answer(f"compare {name}")["ranking"] if row["converged"] + row["not_converged"]]
    runs = shown(name)
    assert [run.info.run_id for run in runs] == [row["run_ids"][0] for row in ranking]
    for run, row in zip(runs, ranking, strict=True):
        assert run.info.run_name.startswith(f"#{row['rank']} ")
        assert run.data.metrics.get("median/epochs") == row["epochs"]
        assert run.data.tags["gdlab.result"].startswith(f"{row['converged']}/{len(row['run_ids'])} converged")
    assert len({run.data.tags["mlflow.runColor"] for run in runs[:10]}) == len(runs[:10])
    return runs


@given(
    st.lists(
        st.tuples(
            st.sets(st.sampled_from(["0.003", "0.02", "0.05", "0.08", "0.13", "9"]), min_size=2),
            st.sets(st.sampled_from("01234"), min_size=1, max_size=3),
            st.booleans(),
        ),
        min_size=2,
        max_size=3,
    )
)
@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_after_each_sweep_the_rows_are_the_leaderboard(sweeps):
    name = f"e{uuid.uuid4().hex}"
    for alphas, seeds, reuse in sweeps:
        grid = f"alpha={','.join(sorted(alphas))} seed={','.join(sorted(seeds))} reuse={reuse}"
        gdlab(f"{NOISY} {grid} tracking.experiment={name}")
        assert_rows_are_the_leaderboard(name)
    ranking = answer(f"compare {name}")["ranking"]
    everything = public_client(STORE).search_runs([shown(name)[0].info.experiment_id])
    assert sum(run.info.run_name.startswith("#") for run in everything) == len(ranking)
    assert len(shown(name, "Every seed")) == sum(len(row["run_ids"]) for row in ranking)
    assert len(shown(name, "Diverged and failed")) == sum(row["diverged"] for row in ranking)


def test_the_demo_has_its_question_its_leaderboard_and_the_reports_colours():
    gdlab("sweep experiment=batch_vs_sgd parallel.n_jobs=1 seed=0")
    runs = assert_rows_are_the_leaderboard("batch_vs_sgd")
    assert runs[0].info.run_name == "#1 full α=0.45"
    description = experiment_tags("batch_vs_sgd")["mlflow.note.content"].replace("&emsp;", "")
    assert description[1:].startswith("Which gets close to the optimum")
    assert "|1|full|0.45|1/1|173|" in description
    assert charts("batch_vs_sgd") == ["curve/gap", "curve/cost"]
    assert "metrics.`theta/bmi`" in saved_view("batch_vs_sgd")["selectedColumns"]
    with open_store(None, create=False) as store:
        listing = sweep_page("batch_vs_sgd", Sources(store)).sections[0].parts[0]
    colors = [(row.color, run) for row, run in zip(listing.rows, runs, strict=False) if row.color != GREY]
    assert [color for color, _ in colors] == [run.data.tags["mlflow.runColor"] for _, run in colors] != []


def test_each_problem_has_its_winner_among_the_charted_rows_and_a_view_of_its_own():
    gdlab("sweep dataset=portland,diabetes 'alpha=logspace(0.1,0.4,12)' tol=1e-2 tracking.experiment=two")
    first = shown("two")[:10]
    assert [run.info.run_name.split()[:2] for run in first[:2]] == [["#1", "portland"], ["#1", "diabetes"]]
    assert len({run.data.tags["mlflow.runColor"] for run in first}) == 10
    assert charts("two") == ["curve/gap"]
    own = shown("two", "Only diabetes")
    assert [run.info.run_name.split()[:2] for run in own] == [[f"#{n}", "diabetes"] for n in range(1, 13)]
    with open_store(None, create=False) as store:
        second = sweep_page("two", Sources(store)).sections[-1].parts[0].rows[0]
    assert second.color == own[0].data.tags["mlflow.runColor"]


def test_all_winners_come_first_and_the_start_of_a_name_tells_the_rows_apart():
    line = "sweep epochs=3 parallel.n_jobs=1 tracking.experiment=many"
    gdlab(f"{line} 'l2=logspace(1e-3,1,11)' alpha=0.1,0.2")
    names = [run.info.run_name for run in shown("many")]
    assert [name.split()[0] for name in names] == ["#1"] * 11 + ["#2"] * 11
    assert names[1:3] == ["#1 l2=0.002 α=0.2", "#1 l2=0.00398 α=0.2"]

    line = "sweep epochs=3 parallel.n_jobs=1 tracking.experiment=unlike alpha=0.1"
    gdlab(f"{line} dataset=breast_cancer l2=0.01 batch_size=full,32")
    gdlab(f"{line} l2=0.012341,0.012349")
    assert [run.info.run_name for run in shown("unlike")] == [
        "#1 breast… b=32",
        "#1 portland l2=0.01234 gd full α=0.1",
        "#1 portland l2=0.01235 gd full α=0.1",
        "#2 breast… full",
    ]


def test_the_server_sets_runs_aside_as_soon_as_their_file_changes(monkeypatch):
    def seen():
        refresher.view("1")
        opening = experiment_tags("files")["mlflow.note.content"].splitlines()[0]
        return [run.info.run_name.split()[:2] for run in shown("files")], opening

    def write(name, last):
        Path(name).write_text(f"x,y\n1,2\n2,3\n3,7\n4,{last}\n")

    monkeypatch.setattr(Refresher, "_draw", lambda *_: None)
    write("s.csv", 8), write("t.csv", 9)
    gdlab("sweep dataset=file dataset.path=s.csv,t.csv parallel.n_jobs=1 tracking.experiment=files")
    refresher = Refresher(STORE)
    before = seen()
    write("s.csv", 80)
    assert seen()[0] == [["#1", "gd"]]
    assert "1 outdated run is set aside: s.csv has changed." in seen()[1]
    write("t.csv", 90)
    assert seen()[0] == [["outdated", "s"], ["outdated", "t"]]
    assert "No run is current" in seen()[1]
    write("s.csv", 8), write("t.csv", 9)
    assert seen() == before


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("dataset.validation=0.3 l2=0,1", ["curve/val_cost", "curve/cost", "curve/gap"]),
        ("dataset.validation=0.3 alpha=0.1,0.2", ["curve/gap", "curve/cost", "curve/val_cost"]),
        ("alpha=8,9", ["curve/gap", "curve/cost"]),
    ],
)
def test_the_chart_that_decides_comes_first(line, expected):
    gdlab(f"sweep {line}")
    assert (charts("portland"), len(shown("portland"))) == (expected, 2)


def test_what_the_user_has_written_in_the_ui_stays():
    gdlab("sweep alpha=0.1,0.2")
    client, (best, _) = public_client(STORE), shown("portland")
    client.update_run(best.info.run_id, name="#1 α=0.2, for the talk")
    text = experiment_tags("portland")["mlflow.note.content"]
    client.set_experiment_tag(best.info.experiment_id, "mlflow.note.content", f"Above\n\n{text}\n\nBelow")
    gdlab("sweep alpha=0.5")
    assert [run.info.run_name for run in shown("portland")] == [
        "#1 α=0.5",
        "#1 α=0.2, for the talk",
        "#3 α=0.1",
    ]
    assert re.fullmatch("(?s)Above.*From 3 runs.*Below", experiment_tags("portland")["mlflow.note.content"])


def test_only_so_many_rows_are_numbered_and_all_hold_their_result(monkeypatch):
    monkeypatch.setattr(rows, "MOST_NUMBERED", 2)
    gdlab("sweep alpha=0.1,0.2")
    gdlab("sweep alpha=0.5")
    runs = shown("portland")
    assert [run.info.run_name for run in runs] == ["#1 α=0.5", "#2 α=0.2", "α=0.1"]
    assert all(run.data.metrics["median/epochs"] == run.data.metrics["convergence/epochs"] for run in runs)


def test_the_server_ranks_what_a_command_has_left_and_after_a_deletion_and_draws_the_leaders(monkeypatch):
    gdlab("sweep alpha=0.1,0.2")
    monkeypatch.setattr(ledger, "_ALWAYS_READ", -100)
    (winner,) = answer("run alpha=0.5 plots=false")["runs"]
    assert len(shown("portland")) == 2
    refresher, client = Refresher(STORE), public_client(STORE)
    assert refresher.view("1")["state"] == saved_view("portland")
    assert refresher.view("0") == {}
    assert len(assert_rows_are_the_leaderboard("portland")) == 3
    wait_until(lambda: all("gdlab.figure" in run.data.tags for run in shown("portland")))
    assert "run.png" in [file.path for file in client.list_artifacts(winner["run_id"])]
    client.delete_run(winner["run_id"])
    refresher.view("1")
    assert len(assert_rows_are_the_leaderboard("portland")) == 2


@pytest.mark.parametrize(("most_read", "rows_shown"), [(0, 3), (1, 5)])
def test_a_sweep_ranks_a_file_only_if_it_holds_few_runs_more(most_read, rows_shown, monkeypatch):
    gdlab("sweep alpha=0.1,0.2,0.3")
    monkeypatch.setattr(ledger, "_MOST_READ", most_read)
    gdlab("sweep alpha=0.4,0.5")
    assert len(shown("portland")) == rows_shown


def test_runs_of_format_1_get_rows_an_axis_in_epochs_and_names_for_theta():
    unpacked(1, Path())
    with open_store(None, create=False) as store:
        experiment_id = store.experiment_id("noisy")
    Refresher(STORE).view(experiment_id)
    best, *_ = assert_rows_are_the_leaderboard("noisy")
    steps = [
        [point.step for point in public_client(STORE).get_metric_history(best.info.run_id, key)]
        for key in ("epoch", "curve/gap")
    ]
    assert steps[0] == steps[1]
    assert best.data.metrics["theta/size"] == best.data.metrics["theta/1"]
    assert best.data.tags["mlflow.note.content"].startswith(
        f"**Converged in {best.data.metrics['median/epochs']:g} "
    )


def test_any_column_name_gives_a_metric_that_every_store_takes():
    columns = ["price ($)", "Price [€]", "a/../b", "面積", "%", "intercept"]
    lines = [",".join(str((row * k) ** 2 % 31) for k in range(1, 8)) for row in range(20)]
    Path("d.csv").write_text("\n".join([",".join([*columns, "y"]), *lines]))
    (run,) = answer("run dataset=file dataset.path=d.csv plots=false")["runs"]
    client = public_client(STORE)
    thetas = {
        key: x for key, x in client.get_run(run["run_id"]).data.metrics.items() if key.startswith("theta/")
    }
    assert sorted(thetas.values()) == sorted(run["theta"])
    assert thetas["theta/面積"] == run["theta"][4]
    for key, value in thetas.items():
        client.log_metric(run["run_id"], key, value)  # MLflow checks the key.


def test_text_stays_text_in_a_description():
    assert (
        as_markdown("α is too small: try batch_size=32 (or 1).")
        == "α is too small: try batch_size=32 (or 1)."
    )
    risky = as_markdown("# <b>_x_</b> ![a](http://b) www.c.d `e`\n| f")
    assert not re.search(r"[<>\[\]`|\n_]|://|www\.|^#", risky)
