"""`gdlab plot`: what it draws, in which style, and at what size."""

import re
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from tests.command import answer, gdlab
from tests.samples import PORTLAND, cost, gradient, with_ones

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture(autouse=True, scope="module")
def runs(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("plot"))
        yield answer(
            "sweep alpha=0.03,0.1,0.3,5 batch_size=4,full epochs=300 tol=1e-2 parallel.n_jobs=1"
            " tracking.experiment=rates"
        )["runs"]


@pytest.fixture
def plotted(monkeypatch):
    """Runs the command, and returns the figure that it saved."""
    saved, save = [], Figure.savefig

    def keeping(figure, *arguments, **options):
        saved.append(figure)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", keeping)
    return lambda options: gdlab(f"plot {options}") and saved[-1]


def curves(figure):
    return {line.get_gid(): line for line in figure.axes[0].lines if line.get_gid()}


def test_the_courses_figure_shows_j_for_each_alpha_and_lets_a_diverging_one_go(plotted):
    figure = plotted("rates --where batch_size=full --y cost --linear --until 20 --size 3.3x2.5 -o new/j.pdf")
    raw, y = PORTLAND
    X, theta, costs = with_ones((raw - raw.mean(axis=0)) / raw.std(axis=0)), np.zeros(3), []
    for epoch in range(21):
        costs.append((epoch, cost(theta, X, y)))
        theta -= 0.1 * gradient(theta, X, y)
    np.testing.assert_allclose(curves(figure)["α=0.1"].get_xydata(), costs)

    (axes,), labels = figure.axes, [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels == ["α=0.03", "α=0.1", "α=0.3", "α=5 (diverged)"]
    assert (axes.get_xscale(), axes.get_yscale(), axes.get_xlim()[1]) == ("linear", "linear", 20)
    assert axes.get_ylim()[0] <= 0 < costs[0][1] < axes.get_ylim()[1] < 1.5 * costs[0][1]
    pdf = Path("new/j.pdf").read_bytes()
    assert list(map(float, re.search(rb"MediaBox \[ 0 0 (\S+) (\S+)", pdf).groups())) == pytest.approx(
        [237.6, 180]
    )
    assert b"/Type3" not in pdf


@pytest.mark.parametrize("unit", ["updates", "seconds"])
def test_a_curve_arrives_when_the_leaderboard_says(plotted, runs, unit):
    figure = plotted(f"rates --where alpha=0.1 --x {unit} --no-theory -o x.svg")
    assert len(curves(figure)) == 2
    for run in (run for run in runs if run["alpha"] == 0.1):
        time, gap = curves(figure)[f"batch={run['config']['batch_size']}"].get_data()
        assert time[np.argmax(gap <= 1e-2)] == pytest.approx(run["convergence"][unit])


def test_the_users_style_holds(plotted):
    Path("paper.mplstyle").write_text(
        "font.family: STIXGeneral\nfont.size: 7\nfigure.figsize: 3, 2\nsavefig.dpi: 100\ntext.usetex: True\n"
        "axes.facecolor: yellow\naxes.prop_cycle: cycler(color='rb') + cycler(linestyle=['-', '--'])\n"
    )
    with matplotlib.rc_context(fname="paper.mplstyle"):
        figure = plotted("rates --where alpha=0.1 --y cost -o styled.png")
    looks = {name: (line.get_color(), line.get_linestyle()) for name, line in curves(figure).items()}
    assert looks == {"batch=4": ("#ff0000", "-"), "batch=full": ("#0000ff", "--")}
    label, image = figure.axes[0].xaxis.label, Image.open("styled.png").convert("RGB")
    assert (label.get_fontname(), label.get_size(), image.size) == ("STIXGeneral", 7, (300, 200))
    assert image.getpixel((270, 20)) == (255, 255, 0)


@pytest.mark.parametrize(
    ("kind", "label"),
    [
        ("alpha", "α"),
        ("heat-map", "α"),
        ("paths", "θ₁ size, normalised"),
        ("progress", "epoch"),
        ("fit", "actual price"),
    ],
)
def test_each_kind_fills_its_size_and_no_text_is_cut(plotted, kind, label):
    with matplotlib.rc_context({"savefig.dpi": 100}):
        figure = plotted(f"rates --where alpha=0.03,0.1,0.3 --kind {kind} --size 7x5 -o kind.png")
    assert figure.axes[0].get_xlabel() == label
    ink = np.array(Image.open("kind.png").convert("L")) < 255
    assert ink.shape == (500, 700)
    for used in (ink.any(axis=0), ink.any(axis=1)):
        assert 0 < used.argmax() < 40
        assert 0 < used[::-1].argmax() < 40


def test_the_best_of_each_group_and_their_profile_over_datasets(plotted):
    runs = answer(
        "sweep dataset=portland,diabetes optimizer=gd,momentum alpha=0.03,0.3 tol=1e-2 parallel.n_jobs=1"
        " tracking.experiment=two"
    )["runs"]
    fewest = {}
    for run in runs:
        names = run["config"]["dataset"]["name"], run["config"]["optimizer"]["name"]
        fewest[names] = min(fewest.get(names, np.inf), run["convergence"]["epochs"])
    figure = plotted("two --where dataset=diabetes --best-per optimizer --no-theory -o best.svg")
    assert [name.split()[0] for name in curves(figure)] == ["momentum", "gd"]

    times = np.array(
        [[fewest[data, rule] for rule in ("gd", "momentum")] for data in ("portland", "diabetes")]
    )
    (axes,) = plotted("two --kind profile --x updates -o profile.svg").axes
    assert "updates" in axes.get_xlabel()
    steps = {tau for line in axes.lines for tau in line.get_xdata()[:-1]}
    assert steps == set((times / times.min(axis=1, keepdims=True)).flat)


def test_a_gif_moves_theta_and_the_line_with_each_update():
    overrides = "dataset.features=[size] alpha=0.3 epochs=20 tol=0 plots=false tracking.experiment=line"
    gdlab(f"plot {answer(f'run {overrides}')['runs'][0]['run_id']} --until 4 -o line.gif")
    gif, line_heights, path_ends = Image.open("line.gif"), [], []
    assert gif.n_frames == 5
    for frame in range(1, 5):
        gif.seek(frame)
        red, _, blue = np.array(gif.convert("RGB"), dtype=int)[: gif.height * 4 // 5].transpose(2, 0, 1)
        left, right = np.array_split(blue - red > 100, 2, axis=1)
        path_ends.append(left.nonzero()[1].max())
        line_heights.append(-right[:, right.shape[1] // 3].nonzero()[0].max())
    assert (np.diff([path_ends, line_heights]) > 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o no.jpg", "must end in"),
        ("--size wide -o no.pdf", "WIDTHxHEIGHT"),
        ("--size 330x250 -o no.pdf", "1 to 50 inches"),
        ("--kind alpha --linear -o no.pdf", "for curves"),
        ("--y val_cost -o no.pdf", "dataset.validation"),
        ("--where alpha=5 --kind fit -o no.pdf", "did not diverge"),
        ("--kind gap -o no.gif", "animates"),
    ],
)
def test_what_cannot_be_drawn_is_refused(options, message):
    assert message in gdlab(f"plot rates {options}", status=2).stderr
    assert not list(Path().glob("no.*"))
