"""From many runs to one table: filters, the summary across datasets, its markup, and `tune`'s winners."""

import csv
import io
import shutil
import subprocess
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy.stats import rankdata

import gdlab as api
from gdlab.analysis.markup import latex_table, markdown_table
from gdlab.analysis.ranking import best_per, rank
from gdlab.analysis.summary import summarise
from gdlab.data import builtin
from gdlab.records.run import Run
from gdlab.report.figures.layout import WIDE
from gdlab.report.figures.profile import profile_chart
from tests.command import answer, gdlab

pytestmark = pytest.mark.usefixtures("folder")
AWKWARD = r'a|b_c $5 & 100% #1 {x} \input ~^ <b>[l](u) *e* `c` "q" --'


def summary_of(times):
    """`times` are by method, problem and seed. None did not converge."""
    runs = [
        Run(
            id=f"{method} {problem} {seed}",
            experiment="made up",
            params={"optimizer.name": str(method), "tol": 1e-3},
            metrics={"alpha": 1, "batch_size": 1} | ({} if time is None else {"epochs": time}),
            key="",
            setting=str(method),
            problem=str(problem),
            problem_name=str(problem),
            outcome="not_converged" if time is None else "converged",
            seed=str(seed),
        )
        for method, row in enumerate(times)
        for problem, seeds in enumerate(row)
        for seed, time in enumerate(seeds)
    ]
    return summarise(best_per(rank(runs), ["optimizer"]), ["optimizer"])


def lists_of(items, size):
    return st.lists(items, min_size=size, max_size=size)


@given(lists_of(lists_of(lists_of(st.none() | st.integers(1, 12), 3), 4), 3))
def test_scores_are_the_mean_of_the_profile_and_ranks_are_scipys(given_times):
    times = np.median(np.nan_to_num(np.array(given_times, dtype=float), nan=np.inf), axis=2)
    with np.errstate(invalid="ignore"):
        profiles = ((times / times.min(axis=0))[..., None] <= np.linspace(1, 4, 3001)).mean(axis=1)
    methods = summary_of(given_times).methods
    assert [each.score for each in methods] == sorted((each.score for each in methods), reverse=True)
    methods.sort(key=lambda method: method.label)
    assert [each.score for each in methods] == pytest.approx(profiles.mean(axis=1), abs=1e-3)
    assert [each.mean_rank for each in methods] == pytest.approx(rankdata(times, axis=0).mean(axis=1))
    assert [each.solved for each in methods] == np.isfinite(times).sum(axis=1).tolist()


def test_the_profile_steps_up_at_each_ratio():
    figure = profile_chart(summary_of([[[10], [10]], [[25], [None]]])).figure(WIDE)
    best, other = (line.get_xydata()[:-1].tolist() for line in figure.axes[0].lines)
    assert (best, other) == ([[1, 1]], [[1, 0], [2.5, 0.5]])


def test_a_sweep_over_datasets_ends_with_each_optimizers_best_times():
    scales = (0.3, 1, 1.5)
    line = "sweep dataset=portland,diabetes optimizer=gd,momentum alpha_scale=0.3,1,1.5"
    assert "Across 2 problems" in gdlab(line).stdout.rpartition("Run the winner")[2]
    found = answer("compare --best-per optimizer --across dataset")
    assert found["summary"] == answer(line)["summary"]
    assert len(found["ranking"]) == 4
    for method in found["summary"]:
        for cell, data in zip(method["problems"], (builtin.portland(), builtin.diabetes()), strict=True):
            *X, y = data.values()
            settings = [{"optimizer": method["label"], "alpha_scale": scale} for scale in scales]
            results = api.solve_many(np.transpose(X), y, settings)
            assert cell["epochs"] == min(result.convergence.epochs for result in results)
    rows = csv.DictReader(io.StringIO(gdlab("compare --best-per optimizer --across dataset --csv").stdout))
    assert [float(row["score"]) for row in rows] == [method["score"] for method in found["summary"]]
    assert len(answer("compare --across dataset")["summary"]) == 6
    gdlab("plot --kind profile -o profile.svg")
    assert "{label} ({score:.2f})".format(**found["summary"][0]) in Path("profile.svg").read_text()
    assert "several datasets" in gdlab("plot --kind profile --where dataset=diabetes -o p.svg", 2).stderr
    assert answer("compare --where dataset=diabetes")["summary"] is None


def test_a_setting_counts_where_it_is_the_same_run_as_another_but_not_where_it_was_not_run():
    gdlab("sweep dataset=portland,diabetes batch_size=32,full alpha=0.01 tol=0.1 tracking.experiment=a")
    gdlab("run dataset=diabetes batch_size=4 alpha=0.01 tol=0.1 tracking.experiment=b plots=false")
    found = answer("compare a b --across dataset")
    solved = {method["label"]: method["solved"] for method in found["summary"]}
    assert solved == {"batch_size=32": 2, "batch_size=full": 2, "batch_size=4": 1}
    assert "Not run, and so counted as unsolved: batch_size=4 on portland." in found["notes"]


def test_experiments_share_a_board_and_where_filters_it():
    gdlab("sweep alpha=0.1,0.3 tracking.experiment=a")
    gdlab("sweep alpha=0.3,0.5 optimizer=gd,momentum tracking.experiment=b")

    def kept(options):
        rows = answer(f"compare a b {options}")["ranking"]
        return sorted((row["config"]["optimizer"]["name"][0], row["alpha"]) for row in rows)

    assert kept("") == [("g", 0.1), ("g", 0.3), ("g", 0.5), ("m", 0.3), ("m", 0.5)]
    assert kept("--where optimizer=gd --where alpha=1e-1,0.5") == [("g", 0.1), ("g", 0.5)]
    assert kept("--where 'alpha=interval(0.4,1)' --where 'optimizer=glob(m*)' --where seed=7") == [("m", 0.5)]
    assert kept("--where optimizer.beta=0.9") == [("m", 0.3), ("m", 0.5)]
    for options, message in {
        "--where alpha=2": "They have 0.1, 0.3, 0.5",
        "--where alpah=2": "Did you mean 'alpha'",
        "--best-per optimiser": "Did you mean 'optimizer'",
        "--across dataset --by gap": "--by must be",
        "--latex --markdown": "Choose one",
    }.items():
        assert message in gdlab(f"compare a b {options}", status=2).stderr


def test_markdown_shows_users_text_as_it_is():
    texts, tags, parser = [], set(), HTMLParser()
    parser.handle_data, parser.handle_starttag = texts.append, lambda tag, _: tags.add(tag)
    table = markdown_table(f"# {AWKWARD}", ["#", AWKWARD], [["1", AWKWARD]])
    parser.feed(MarkdownIt().enable("table").render(table))
    assert [text for text in texts if text.strip()] == [f"# {AWKWARD}", "#", AWKWARD, "1", AWKWARD]
    assert tags == {"p", "table", "thead", "tbody", "tr", "th", "td"}


def test_latex_escapes_users_text():
    row = latex_table("title", ["α"], [["[a]_b & 5% \\x --"]]).splitlines()[7]
    assert row.strip() == r"{[}a{]}\_b \& 5\% \textbackslash{}x -{}- \\"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_pdflatex_takes_the_tables():
    gdlab("sweep alpha=0.1,0.001,5 epochs=300")
    tables = gdlab("compare --latex").stdout + latex_table(AWKWARD, ["±", "‖∇‖ θ*"], [[AWKWARD, AWKWARD]])
    Path("t.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{tables}\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], capture_output=True, text=True, input="")
    assert done.returncode == 0, done.stdout


def test_tune_gives_equal_budgets_and_reports_fresh_seeds():
    line = "tune dataset=portland,diabetes optimizer=gd,momentum batch_size=4 tol=0.01 epochs=100"
    line += " tune.trials=7 tune.seeds=2 seed=10"
    found = answer(line)
    configs = {run["run_id"]: run["config"] for run in found["runs"]}
    counts = Counter(
        (each["dataset"]["name"], each["optimizer"]["name"], each["seed"]) for each in configs.values()
    )
    assert len(counts) == 16
    assert {(seed, count) for (*_, seed), count in counts.items()} == {(10, 7), (11, 7), (12, 1), (13, 1)}
    assert len(found["ranking"]) == 4
    for row in found["ranking"]:
        assert {configs[run_id]["seed"] for run_id in row["run_ids"]} == {12, 13}
        place = f"--where dataset={row['config']['dataset']['name']} --where seed=10,11"
        trials = answer(f"compare {place} --where optimizer={row['config']['optimizer']['name']}")["ranking"]
        assert trials[0]["config"] == row["config"]

    later = answer("compare --best-per optimizer --across dataset")
    assert [row["run_ids"] for row in later["ranking"]] == [row["run_ids"] for row in found["ranking"]]
    assert later["summary"] == found["summary"]
    assert "owes something to luck" in gdlab("compare").stdout

    # A sweep makes no choice by its seeds, so what it reuses counts again.
    command = found["ranking"][0]["command"].removeprefix("gdlab run")
    gdlab(f"sweep {command} seed=10,11 tracking.experiment=diabetes+portland")
    assert 4 in [len(row["run_ids"]) for row in answer("compare --best-per optimizer")["ranking"]]


def test_tune_keeps_a_row_for_each_name_of_plain_descent():
    found = answer("tune dataset=portland,diabetes optimizer=batch,sgd tol=0.1 epochs=50 tune.trials=2")
    assert {method["label"] for method in found["summary"]} == {"batch", "sgd"}


def test_the_benchmark_has_eight_problems_and_momentum_wins_it():
    summary = answer("sweep experiment=benchmark alpha_scale=1,2 optimizer=gd,momentum")["summary"]
    assert [(method["label"], len(method["problems"])) for method in summary] == [("momentum", 8), ("gd", 8)]
