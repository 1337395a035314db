"""Whatever is typed takes effect or is refused, alike from Python and the command line."""

import numpy as np
import pytest

import gdlab as api
from gdlab.config.request import compose_points, parse_points
from tests.command import answer, gdlab

pytestmark = pytest.mark.usefixtures("folder")


def write(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)


def configs(line):
    return parse_points(compose_points(line.split(), sweep=True))[0]


@pytest.mark.parametrize(
    "top",
    [
        "",
        "# @package _global_\n# Why?\n",
        "# Why?\n# @package _global_\n",
        "# Why?\r\n\r\n#@package _global_ \r\n",
        "# It needs no @package line.\n",
        "---\n# Why?\n# @package _global_\n",
    ],
)
def test_an_experiment_counts_wherever_its_header_stands(folder, top):
    write(
        folder, "experiments/mine.yaml", f"{top}alpha: 0.25\nhydra: {{sweeper: {{params: {{l2: '0,1'}}}}}}\n"
    )
    assert [(each.settings.alpha, each.settings.l2) for each in configs("experiment=mine")] == [
        (0.25, 0),
        (0.25, 1),
    ]


def test_so_does_an_option_of_a_group(folder):
    write(
        folder,
        "conf/optimizer/pairs.yaml",
        "# Two.\n# @package _global_\noptimizer: {name: gd}\nbatch_size: 2\n",
    )
    assert configs("optimizer=pairs")[0].settings.batch_size == 2


@pytest.mark.parametrize(
    ("experiment", "line", "sizes"),
    [
        ("batch_size: 4", "optimizer=sgd", [1]),
        ("batch_size: 4", "optimizer=sgd,adam,batch", [1, 4, "full"]),
        ("batch_size: 4", "optimizer=sgd batch_size=2", [2]),
        ("batch_size: 4", "optimizer=sgd schedule={warmup:1}", [1]),
        ("grids: [{batch_size: '2,4'}]", "optimizer=sgd,gd", [1, 2, 1, 4]),
        ("batch_size: 4\ngrids: [{optimizer: 'sgd,gd'}]", "", [1, 4]),
        ("grids: [{optimizer: minibatch, batch_size: 4}]", "", [4]),
        ("defaults: [override /optimizer: minibatch]\nbatch_size: 4", "", [4]),
    ],
)
def test_a_shorthand_wins_over_the_batch_size_of_an_experiment(folder, experiment, line, sizes):
    write(folder, "experiments/mine.yaml", experiment)
    found = configs(f"experiment=mine {line}")
    assert [each.tree["batch_size"] for each in found] == sizes
    for each in found:
        (point,) = compose_points(each.command.replace("'", "").split()[2:], sweep=False)
        assert point.tree["batch_size"] == each.tree["batch_size"]


@pytest.mark.parametrize(
    "settings",
    [{"batch_size": 1}, {"optimizer": "sgd"}, {"l2": 10}, {"shuffle": False}, {"checks_per_epoch": 2}],
)
def test_a_plain_function_refuses_what_needs_rows(settings):
    with pytest.raises(api.InputError, match="plain function of θ") as refusal:
        api.minimize("rosenbrock", **settings)
    ((key, value),) = settings.items()
    assert str(refusal.value) in gdlab(f"run objective=rosenbrock {key}={value}", status=2).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run objective=rosenbrock dataset=diabetes", "plain function of θ"),
        ("run objective=rosenbrock dataset.normalize=false", "plain function of θ"),
        ("sweep objective=rosenbrock,parabola batch_size=1,full", "plain function of θ"),
        ("sweep objective=rosenbrock optimizer=glob(a*) l2=4", "plain function of θ"),
        ("sweep objective=rosenbrock optimizer=glob(*) batch_size=4", "plain function of θ"),
        ("run experiment=both", "plain function of θ"),
        ("run +optimiser.beta=0.5", "Did you mean 'optimizer'?"),
        ("run ++a.b.c=1", "Unknown key 'a'"),
        ("run +objective.delta=1", "objective"),
        ("run +experiment.alpha=1", "only chooses a file"),
        ("run experiment=nested", "only chooses a file"),
        ("run hydra.run.dir=here", "cannot follow hydra.run.dir"),
        ("sweep --json --csv", "Choose one"),
        ("run dataset=file dataset.path=d.csv dataset.sheet=2", "dataset.sheet"),
        ("run dataset=file dataset.path=d.npy dataset.separator=tab", "dataset.separator"),
        ("run dataset=file dataset.path=d.npy dataset.footer=1", "dataset.footer"),
    ],
)
def test_refusals(folder, line, message):
    write(
        folder,
        "experiments/both.yaml",
        "defaults: [override /objective: parabola, override /dataset: diabetes]",
    )
    write(folder, "experiments/nested.yaml", "# @package experiment\nalpha: 1")
    write(folder, "d.csv", "x,y\n1,2\n2,3\n3,5\n")
    np.save(folder / "d.npy", [[1, 2], [2, 3], [3, 5]])
    assert message in gdlab(line, status=2).stderr
    assert not (folder / "outputs").exists()


@pytest.mark.parametrize(
    "line",
    [
        "objective=least_squares,parabola dataset=diabetes batch_size=8 l2=1",
        "objective=parabola optimizer=glob([*gd,*batch])",
    ],
)
def test_keys_about_rows_apply_to_the_points_that_have_some(line):
    (row,) = [row for row in answer(f"sweep {line} alpha=0.01")["ranking"] if row["problem"] == "parabola"]
    assert (
        answer(row["command"].removeprefix("gdlab ") + " plots=false")["runs"][0]["convergence"]["epochs"]
        == row["epochs"]
    )


def test_an_alpha_that_c1_replaces_is_mentioned():
    assert (
        "schedule.c1 replaces α" in gdlab("sweep schedule=inverse_time schedule.c1=100 alpha=0.1,0.2").stderr
    )
    with pytest.warns(UserWarning, match="schedule.c1 replaces α"):
        api.minimize("parabola", schedule={"name": "inverse_time", "c1": 1, "c2": 10}, alpha=0.3)
