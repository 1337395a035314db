"""`gdlab report`: the page, its files, and what it does without the data."""

import json
import re
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from gdlab.report.figures.canvas import GREY, Chart, encode
from gdlab.report.figures.layout import NARROW
from gdlab.report.page import render
from gdlab.tracking import open_store
from tests.command import answer, gdlab
from tests.report.pages import sweep_and_page

TABLE = "<b>x</b>,y\n1,2\n2,3\n3,7\n5,8\n"
RULE = """
from pathlib import Path

Path("loaded").touch()


def half(theta, gradient, alpha):
    return theta - alpha * gradient / 2
"""


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.sources, self._texts = html, set(), [], []
        self.feed(self.html)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self._texts.append(data)


class Report(Parsed):
    def __init__(self, arguments=""):
        result = answer(f"report {arguments}")
        self.path, self.files = Path(result["report"]), [Path(path) for path in result["figures"]]
        self.figures = [path.stem.removeprefix(f"{self.path.stem}-") for path in self.files]
        super().__init__(self.path.read_text(encoding="utf-8"))


@pytest.fixture
def undrawn(monkeypatch):
    """For tests that ask only which figures there are: drawing takes most of a report's time."""
    monkeypatch.setattr(Chart, "figure", lambda chart, layout: Figure((0.1, 0.1)))


def words(page):
    """A page's text, which needs no figure to be drawn."""
    blank = dict.fromkeys((chart.name for chart in page.charts), b"")
    return Parsed(render(page, blank, blank, "png")).text


def sweep(overrides, status=0):
    return answer(f"sweep {overrides} parallel.n_jobs=1", status)["runs"]


def run(overrides):
    return answer(f"run {overrides} plots=false")["runs"][0]["run_id"]


def test_a_sweeps_page_gives_the_answer_first(folder, undrawn):
    runs = sweep("alpha=0.001,0.3,0.9,1.2 epochs=200")
    report = Report()
    assert report.path == Path("outputs/reports/portland.html")
    expected = [
        "gd batch=full α=0.9 comes first",
        "It converges in 26 epochs. The next, gd batch=full α=0.3, converges in 82 epochs.",
        "gdlab run alpha=0.9 epochs=200",
        "No seed affects this setting",
        "1 setting: slower.",
        "1 setting: α too small.",
        "1 setting: diverged.",
        "Leaderboard",
        "Gap by epoch",
    ]
    places = [report.text.index(text) for text in expected]
    assert places == sorted(places)
    assert all(item["diagnosis"] in report.text for item in runs if item["diagnosis"])


@pytest.mark.parametrize(("format", "media"), [("png", "image/png"), ("svg", "image/svg+xml")])
def test_the_page_holds_its_figures_and_is_logged_with_the_winner(folder, format, media):
    _, winner = sweep("alpha=0.3,0.9")
    report = Report(f"--format {format} --output site/")
    assert report.files == [Path(f"site/portland-{name}.{format}") for name in ("gap", "paths")]
    images = [
        b64decode(source.removeprefix(f"data:{media};base64,"), validate=True) for source in report.sources
    ]
    assert images == [path.read_bytes() for path in report.files]
    assert not report.tags & {"script", "link"}
    assert not re.search(r"https?:|url\(|@import", report.html)
    with open_store(None, create=False) as store:
        assert store.read_artifact(winner["run_id"], "sweep-report/report.html") == report.path.read_bytes()
    assert [path.name for path in folder.glob("outputs/**/sweep-report/*")] == ["report.html"]


def test_a_runs_page_has_its_verdict_and_theta(folder):
    run_id = run("experiment=lecture")
    report = Report(run_id[:6])
    assert report.figures == ["progress", "gap", "fit", "paths"]
    for text in (
        "Ran its 400 epochs",
        "is too small",
        "J = 130.772",
        "size 0.1274962 0.1519288 47.97322",
    ):
        assert text in report.text
    with open_store(None, create=False) as store:
        assert store.read_artifact(run_id, "report/report.html") == report.path.read_bytes()


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ("alpha=0.01,0.1 tol=0 epochs=20", "α=0.1 gets closest"),
        ("alpha=0.001,0.002 epochs=20", "No setting converged The closest, gd batch=full α=0.002, ends at"),
        ("alpha=3,1e200", "Every setting diverged or failed."),
        ("batch_size=4 alpha=0.1 tol=1e-2 seed=0,1,2", "3 of its 3 seeds converged"),
        ("dataset=diabetes dataset.validation=0.3 l2=1,10", "1 setting: worse on held-out rows."),
    ],
)
def test_the_answer_fits_the_sweep(folder, overrides, said):
    _, page = sweep_and_page(overrides)
    assert said in words(page)
    assert all(encode(chart.figure(NARROW), NARROW) for chart in page.charts)


def test_an_experiment_shows_its_leaders_theta(folder):
    text = words(sweep_and_page("experiment=lecture")[1])
    assert "θ θ* θ, normalised (intercept) −5.280103 0.006701229 294.8603 size 0.1274962 0.1519288" in text
    assert text.index("Parameters of #1") < text.index("Leaderboard")


@pytest.mark.parametrize(
    ("overrides", "column"),
    [
        ("alpha=0.3,0.9 epochs=100,200", "epochs"),
        ("alpha=0.3,0.9 tol=0 epochs=5", "gap"),
        ("objective=himmelblau alpha=0.001,0.002 epochs=5", "gap"),
        ("dataset.validation=0.25 l2=1,10", "val_cost"),
    ],
)
def test_the_deciding_column_is_the_one_that_gives_the_order(folder, overrides, column):
    board = sweep_and_page(overrides)[1].sections[0].parts[0]
    assert board.headings[board.deciding] == column


def test_a_large_report_says_what_it_leaves_out_and_what_lists_it(folder, monkeypatch):
    monkeypatch.setattr("gdlab.report.sweep.MOST_ROWS", 16)
    monkeypatch.setattr("gdlab.report.sweep.MOST_BOARDS", 2)
    _, page = sweep_and_page("dataset=diabetes l2=0,1,2 'alpha=logspace(0.001,0.1,20)' epochs=3")
    (first, *_, theta), _ = (section.parts for section in page.sections)
    assert [row.cells[0] for row in first.rows[:8]] == list("12345678")
    assert all(row.color != GREY for row in first.rows[8:])
    assert len(theta.rows) == 8
    for said in (
        "Only the first 2 of the 3 leaderboards are shown: `gdlab compare test --all` lists them all.",
        f"This page leaves out {20 - len(first.rows)} more: gdlab compare test --all lists all.",
        f"This page leaves out 3 more: {theta.command} lists all.",
    ):
        assert said in words(page)
    assert gdlab(first.command.removeprefix("gdlab ")).stdout.count("0/1") == 60
    assert len(json.loads(gdlab(theta.command.removeprefix("gdlab ")).stdout)["runs"][0]["theta"]) == 11


def test_each_problem_has_its_own_section(folder):
    _, page = sweep_and_page("l2=0,0.1")
    assert [chart.name for chart in page.charts] == ["gap", "paths", "gap-2", "paths-2"]
    assert words(page).count("Leaderboard") == 2


def test_names_stay_text_and_make_safe_files(folder, undrawn):
    (folder / "table.csv").write_text(TABLE)
    run_id = run("dataset=file dataset.path=table.csv 'tracking.experiment=\"../<i>é\"'")
    whole, single = Report(), Report(run_id)
    assert whole.path.parent == Path("outputs/reports")
    assert re.fullmatch(r"i-é-\w{6}\.html", whole.path.name)
    assert "../<i>é" in whole.text
    assert "<b>x</b>" in single.text
    assert not single.tags & {"b", "i"}


def test_figures_that_need_the_data_go_when_it_does(folder, undrawn):
    table = folder / "table.csv"
    table.write_text(TABLE)
    run_id = run("dataset=file dataset.path=table.csv")
    table.rename("moved.csv")
    missing = Report(run_id)
    assert missing.figures == ["progress", "gap"]
    assert "table.csv, is missing" in missing.text
    assert Report(f"{run_id} --data moved.csv").figures == ["progress", "gap", "fit", "paths"]

    table.write_text(TABLE + "6,9\n")
    assert "The data has changed" in gdlab("report").stderr
    assert Report().figures == ["gap"]


def test_foreign_code_is_loaded_only_with_trust(folder, undrawn):
    (folder / "mine.py").write_text(RULE)
    sweep("optimizer.function=mine.py:half alpha=0.5")
    (folder / "loaded").unlink()
    untrusted = Report()
    assert not (folder / "loaded").exists()
    assert untrusted.figures == ["gap"]
    assert "mine.py:half" in untrusted.text
    assert Report("--trust").figures == ["gap", "paths"]

    (folder / "mine.py").write_text(RULE.replace("/ 2", "/ 3"))
    assert "The optimizer has changed" in Report("--trust").text


def test_a_failed_run_shows_its_error(folder):
    (folder / "mine.py").write_text(
        "def cliff(t):\n    assert t[0] < 1, 'too <far>'\n    return (t[0] - 3) ** 2\n"
    )
    (failed,) = sweep("+objective.function=mine.py:cliff objective.name=cliff init=[0] alpha=0.2", status=1)
    whole, single = Report(), Report(failed["run_id"])
    assert whole.figures == single.figures == []
    assert "1 setting: failed." in whole.text
    assert "AssertionError: too <far>" in single.text


def test_a_damaged_history_costs_only_its_curve(folder):
    first, _ = sweep("alpha=0.3,0.9")
    (history,) = folder.glob(f"outputs/**/{first['run_id']}/**/history.csv")
    history.write_text("nonsense")
    report = Report()
    assert report.figures == ["gap", "paths"]
    assert f"history.csv of run {first['run_id'][:8]} is damaged" in report.text


def test_a_store_that_takes_no_files_does_not_prevent_the_page(folder, undrawn):
    sweep("alpha=0.9")
    (history,) = folder.glob("outputs/**/history.csv")
    history.with_name("sweep-report").touch()
    result = gdlab("report")
    assert "not logged to MLflow" in result.stderr
    assert "26 epochs" in Path(result.stdout.strip()).read_text(encoding="utf-8")


def test_a_place_that_cannot_be_written_is_named(folder, undrawn):
    sweep("alpha=0.9")
    (folder / "taken").touch()
    assert "Cannot write taken/page.html" in gdlab("report --output taken/page.html", status=2).stderr
