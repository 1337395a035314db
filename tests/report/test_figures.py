"""What the figures draw, for real runs."""

import io
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.colors import to_hex
from PIL import Image

from gdlab.report.figures.canvas import GREY, encode
from gdlab.report.figures.layout import WIDE
from gdlab.report.figures.plane import plane_for
from gdlab.report.figures.progress import run_figure
from gdlab.report.figures.scales import number
from gdlab.report.figures.series import HUES
from gdlab.solver import solve
from gdlab.tracking import open_store
from tests.command import answer
from tests.report.pages import run_and_page, sweep_and_page

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def drawn(page):
    return {chart.name: SimpleNamespace(**vars(chart), figure=chart.figure(WIDE)) for chart in page.charts}


def swept(overrides):
    """The sweep's runs, its leaderboard's rows, and its report's charts by name."""
    runs, page = sweep_and_page(overrides)
    rows = next(part.rows for part in page.sections[0].parts if part.title == "Leaderboard")
    return runs, rows, drawn(page)


def ran(overrides):
    """The run, its history, and its report's charts by name."""
    result, _, history, page = run_and_page(overrides)
    return result, history, drawn(page)


def lines(chart, gid, panel=0):
    return [line for line in chart.figure.axes[panel].lines if line.get_gid() == gid]


def points(chart, gid, panel=0):
    (line,) = lines(chart, gid, panel)
    return line.get_xydata()


def legend(chart):
    return [" ".join(text.get_text().split()) for text in chart.figure.legends[0].get_texts()]


def test_a_run_shows_its_cost_alpha_and_normalised_theta(folder):
    _, history, charts = ran("experiment=lecture")
    cost, alpha, theta = charts["progress"].figure.axes
    np.testing.assert_array_equal(cost.lines[0].get_xydata(), np.column_stack([range(401), history.cost]))
    assert set(alpha.lines[0].get_ydata()) == {0.01}
    ends = [line.get_ydata()[-1] for line in theta.lines]
    assert ends == pytest.approx([294.860346, 47.973224, 24.359729])
    assert legend(charts["progress"])[-3:] == ["θ₀ intercept", "θ₁ size", "θ₂ bedrooms"]


@pytest.mark.parametrize(
    "overrides", ["epochs=20", "alpha=1e200", "alpha=1e40", "objective=parabola init=[4]"]
)
def test_the_figure_of_a_single_run_is_a_png_with_the_runs_line(folder, overrides):
    _, stored, history, page = run_and_page(overrides)
    assert all(chart.figure(WIDE).axes for chart in page.charts)
    image = Image.open(io.BytesIO(run_figure("$x", stored, history)))
    assert image.format == "PNG"
    assert HUES[0] in {to_hex(np.array(color) / 255) for _, color in image.getcolors(2**20)}


def test_a_single_run_imports_no_other_figure():
    script = "import sys, gdlab.report.figures.progress; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "gdlab.report.figures.progress" in modules
    assert not modules & {"matplotlib.pyplot", "gdlab.report.figures.paths", "jinja2"}


def test_theory_lies_on_batch_descent_and_the_limit_is_marked(folder):
    _, _, charts = swept("alpha=0.1,0.3,0.9,1.2")
    for label, theory in zip(legend(charts["gap"]), lines(charts["gap"], "theory"), strict=False):
        np.testing.assert_allclose(theory.get_xydata(), points(charts["gap"], label)[1:], rtol=1e-6)
    assert len(lines(charts["gap"], "theory")) == 4
    assert charts["gap"].figure.axes[0].get_ylim()[1] < 1e4, "the diverged run leaves the frame"

    alpha = charts["alpha"]
    np.testing.assert_array_equal(points(alpha, "results"), [[0.1, 252], [0.3, 82], [0.9, 26], [1.2, np.nan]])
    assert points(alpha, "limit")[0, 0] == pytest.approx(1.115261)
    assert points(alpha, "diverged")[:, 0].tolist() == [1.2]
    assert set(charts) == {"gap", "alpha", "paths"}


def test_each_rule_and_batch_size_has_its_own_limit(folder):
    _, _, charts = swept("optimizer=gd,momentum batch_size=2,full alpha=0.01,0.03,0.1 epochs=300 tol=1e-2")
    marked = {line.get_xdata()[0]: line.get_linestyle() for line in lines(charts["alpha"], "limit")}
    assert marked == {
        answer(f"inspect optimizer={rule} batch_size={size}")["alpha_limit"]: dashes
        for rule in ("gd", "momentum")
        for size, dashes in ((2, ":"), ("full", "--"))
    }
    assert len(lines(charts["gap"], "theory")) == sum("gd" in label for label in legend(charts["gap"]))


def test_a_band_spans_the_seeds_around_their_median(folder):
    runs, _, charts = swept("batch_size=1 alpha=0.05 epochs=10 tol=0 seed=0,1,2")
    low, middle, high = sorted(run["gap"] for run in runs)
    axes = charts["gap"].figure.axes[0]
    outline = axes.collections[0].get_paths()[0].vertices
    assert set(outline[outline[:, 0] == 10, 1]) == {low, high}
    assert axes.lines[0].get_ydata()[-1] == middle


def test_batch_descent_makes_no_progress_before_its_first_update(folder):
    _, _, charts = swept("batch_size=1,full alpha=0.05 checks_per_epoch=8 epochs=20 tol=0")
    (label,) = (label for label in legend(charts["gap"]) if "full" in label)
    start, waiting, moved = points(charts["gap"], label)[:3]
    assert waiting.tolist() == [1, start[1]]
    assert moved[1] < start[1]


def test_a_gap_of_zero_stays_in_view(folder):
    _, _, charts = swept("objective=parabola alpha=0.1,0.5")
    bottom, _ = charts["gap"].figure.axes[0].get_ylim()
    assert bottom < points(charts["gap"], "#1 α=0.5")[-1, 1] < 1e-6
    assert "exact 0" in charts["gap"].caption
    steps = points(charts["paths"], "#2 α=0.1")
    np.testing.assert_allclose(steps[:, 1], (steps[:, 0] - 4) ** 2)


def test_a_curve_does_not_rise_when_its_gap_reaches_zero(folder):
    _, _, charts = swept("objective=parabola alpha=0.1,0.499 patience=20")
    gaps = points(charts["gap"], "#1 α=0.499")[:, 1]
    assert gaps[-1] == gaps[-2] == gaps.min() < 1e-20


def test_a_setting_has_one_colour_throughout_and_in_mlflow(folder):
    _, rows, charts = swept("alpha=0.1,0.3,0.9")
    with open_store(None, create=False) as store:
        stored = {run.params["alpha"]: run.tags["mlflow.runColor"] for run in store.runs("test")}
    for row in rows:
        place, alpha = row.cells[:2]
        drawn = [lines(charts[name], f"#{place} α={alpha}")[0].get_color() for name in ("gap", "paths")]
        assert {row.color, *drawn} == {stored[alpha]}


def test_a_large_sweep_colours_a_telling_few(folder):
    _, rows, charts = swept("'alpha=logspace(0.01,2,20)' batch_size=2,4,full epochs=60 tol=1e-2")
    colored = [row for row in rows if row.color != GREY]
    assert [row.color for row in colored] == HUES
    assert colored[0] is rows[0]
    assert {row.cells[1] for row in colored} == {"2", "4", "full"}
    assert "other settings" in legend(charts["gap"])
    assert sum(row.prominent for row in rows) < 20 < len(rows)


def test_the_heat_map_has_a_cell_for_each_alpha_and_batch_size(folder):
    runs, _, charts = swept("alpha=0.03,0.1,3 batch_size=4,full tol=1e-2")
    axes = charts["heat-map"].figure.axes[0]
    alphas, sizes = ([text.get_text() for text in axis.get_ticklabels()] for axis in (axes.xaxis, axes.yaxis))
    cells = {(alphas[x], sizes[y]): text.get_text() for text in axes.texts for x, y in [text.get_position()]}
    assert cells == {
        (f"{run['config']['alpha']:g}", str(run["config"]["batch_size"])): (
            f"{run['convergence']['epochs']:g}" if run["convergence"] else "diverged"
        )
        for run in runs
    }


def test_without_convergence_alpha_is_judged_by_the_final_gap(folder):
    runs, _, charts = swept("alpha=0.01,0.1,0.5 tol=0 epochs=30")
    assert charts["alpha"].title == "Final gap against α"
    assert points(charts["alpha"], "results")[:, 1].tolist() == [run["gap"] for run in runs]


def test_validation_cost_comes_first_where_models_differ(folder):
    runs, _, charts = swept("dataset=diabetes dataset.validation=0.3 l2=0,0.1,1 epochs=50")
    assert list(charts) == ["validation", "gap"]
    assert points(charts["validation"], "models")[:, 1].tolist() == [run["val_cost"] for run in runs]
    assert [text.get_text() for text in charts["validation"].figure.axes[0].get_xticklabels()] == [
        "0",
        "0.1",
        "1",
    ]


def test_different_starts_end_in_different_minima(folder):
    runs, _, charts = swept("objective=himmelblau alpha=0.005 'init=[1,1],[-1,1],[-1,-2]'")
    paths = [points(charts["paths"], label) for label in legend(charts["paths"])[:3]]
    assert {(*path[0], *path[-1]) for path in paths} == {
        (*run["config"]["init"], *run["theta"]) for run in runs
    }
    assert not lines(charts["paths"], "optimum")
    assert charts["paths"].figure.axes[1].name == "3d"


def test_raw_and_normalised_features_have_a_landscape_each(folder):
    runs, _, charts = swept("dataset.features=[size] dataset.normalize=true,false epochs=50")
    scaled, raw = (points(charts[name], legend(charts[name])[0]) for name in ("paths", "paths-raw"))
    assert scaled[-1] == pytest.approx(runs[0]["theta_normalized"])
    assert raw[-1] == pytest.approx(runs[1]["theta"])


@pytest.mark.parametrize("more", ["schedule=constant", "schedule=cosine", "average=true", "optimizer=adam"])
def test_a_stochastic_path_shows_each_update_and_meets_the_record(folder, more):
    result, history, charts = ran(
        f"dataset.features=[size] dataset.normalize=false batch_size=1 epochs=9 {more}"
    )
    wandering, smooth = (points(charts["paths"], line.get_gid()) for line in _paths(charts["paths"]))
    assert len(wandering) == 9 * 8 + 1
    np.testing.assert_array_equal(wandering[::8], history.theta)
    assert smooth[0].tolist() == [0, 0]
    assert smooth[-1, 1] == pytest.approx(result["optimum_theta"][1], rel=0.1)
    assert "recomputed" in charts["paths"].caption


def _paths(chart):
    return [line for line in chart.figure.axes[0].lines if line.get_gid() not in (None, "optimum")][::-1]


def test_a_path_beyond_the_historys_width_reaches_the_optimum(folder):
    _, history, charts = ran("dataset=synthetic dataset.columns=200")
    (path,) = (line.get_xydata() for line in _paths(charts["paths"]))
    assert len(path) == len(history)
    assert np.abs(path[-1]).max() < 1e-3 * np.abs(path[0]).max()
    assert "θ has 201 values, so this is a slice" in charts["paths"].caption
    assert legend(charts["progress"])[-1] == "25 more"


@pytest.mark.parametrize("columns", [1, 2, 5])
@pytest.mark.parametrize("settings", [{}, {"normalize": False}, {"intercept": False}, {"l2": 0.3}])
def test_the_contours_are_those_of_the_cost(columns, settings):
    random = np.random.default_rng(0)
    result = solve(random.normal(2, 3, (30, columns)), random.normal(size=30), epochs=1, **settings)
    problem = result.problem
    plane = plane_for(problem, result.theta_optimized[None])
    spots = random.normal(size=(4, len(plane.directions)))
    costs, _ = problem.measure(plane.origin + spots @ plane.directions)
    np.testing.assert_allclose(plane.cost(spots), costs)


def test_a_function_without_a_known_minimum_gets_a_slice_and_no_gap(folder):
    (folder / "mine.py").write_text(
        "import math\n\ndef bowl(t):\n    return ((t - [1, 5, 0, 3, 0]) ** 2).sum() - math.log(t[1] + 0.1)\n"
    )
    result, _, charts = ran(
        "+objective.function=mine.py:bowl objective.name=bowl init=[0,0,0,0,0] alpha=0.05"
    )
    assert charts["gap"].title == "Gradient norm by epoch"
    contours = charts["paths"].figure.axes[0]
    assert (contours.get_xlabel(), contours.get_ylabel()) == ("θ₁", "θ₃")
    assert contours.get_xlim()[0] < -0.1, "the frame reaches beyond the function's domain"
    assert _paths(charts["paths"])[0].get_xydata()[-1].tolist() == result["theta"][1:4:2]


def test_one_column_gets_the_fitted_curve_with_held_out_rows_apart(folder):
    result, _, charts = ran("dataset.features=[size] dataset.degree=2 dataset.validation=0.25")
    x, y = points(charts["fit"], "fit").T
    np.testing.assert_allclose(y, np.polyval(result["theta"][::-1], x))
    assert [len(points(charts["fit"], part)) for part in ("training rows", "held-out rows")] == [6, 2]


def test_many_rows_are_sampled_for_predicted_against_actual(folder):
    _, _, charts = ran("dataset=synthetic dataset.rows=3000 dataset.noise=0 dataset.intercept=true tol=1e-12")
    actual, predicted = points(charts["fit"], "training rows").T
    np.testing.assert_allclose(predicted, actual, atol=1e-4)
    assert len(actual) == 2000
    assert "2,000 of the 3,000" in charts["fit"].caption


def test_names_stay_text(folder):
    (folder / "odd.csv").write_text("$\\x$,_a<b>,é$^$\n1,4,2\n2,1,3\n3,5,7\n5,2,8\n", encoding="utf-8")
    _, _, charts = ran("dataset=file dataset.path=odd.csv dataset.intercept=false")
    assert legend(charts["progress"])[-2:] == ["θ₁ $\\x$", "θ₂ _a<b>"]
    assert charts["fit"].figure.axes[0].get_xlabel() == "actual é$^$"
    for chart in charts.values():  # As formulas, these names would not even parse.
        assert ElementTree.fromstring(encode(chart.figure, WIDE, "svg")).tag.endswith("svg")


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.02, "0.02"), (1532.4, "1,532"), (-2.345, "−2.35"), (3e-6, "3×10⁻⁶"), (1e12, "10¹²")],
)
def test_numbers_are_written_plainly(value, text):
    assert number(value) == text
