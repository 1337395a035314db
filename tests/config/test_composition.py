"""Overrides, grids and config files, against Hydra's own composition."""

from itertools import product

import pytest
from hydra import compose, initialize_config_dir
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from gdlab.config import folders, overrides
from gdlab.config.files import from_yaml, to_yaml
from gdlab.config.request import compose_points, parse_points
from gdlab.core.descent.settings import DEFAULTS, Settings
from gdlab.plugins import code

FILES = folders.config_files()
pytestmark = pytest.mark.usefixtures("folder")


def trees(*texts):
    return [point.tree for point in compose_points(texts, sweep=True)]


@pytest.mark.parametrize(
    "axes",
    [
        [["optimizer=sgd", "optimizer=adam"], ["alpha=0.1", "alpha=auto"], ["seed=0", "seed=1"]],
        [["batch_size=8", "batch_size=full"], ["optimizer=minibatch"], ["init=[1,2,3]", "init=random"]],
        [
            ["dataset=synthetic"],
            ["seed=1", "seed=2"],
            ["dataset.seed=${seed}"],
            ["dataset.rows=10", "dataset.rows=20"],
        ],
        [["alpha=0.5", "alpha=2"], ["schedule=inverse_time"], ["schedule.c1=${alpha}", "schedule.c1=3"]],
        [["optimizer=adam"], ["optimizer={beta1:0.5}", "optimizer={eps:1}"], ["optimizer.beta2=0.9"]],
        [["schedule=step"], ["~schedule.every"], ["++schedule.factor=0.1", "++schedule.factor=0.2"]],
        [["tune={trials:3}", "tune={seeds:1}"], ["epochs=${tune.trials}"], ["tune.trials=7"]],
        [["init=[1,2,3]"], ["init.0=5", "init.0=6"]],
    ],
)
def test_points_equal_hydras_own(axes):
    swept = [axis[0] + "".join("," + text.partition("=")[2] for text in axis[1:]) for axis in axes]
    with initialize_config_dir(str(FILES["config"].parent), version_base="1.3"):
        expected = [
            OmegaConf.to_container(compose("config", list(point)), resolve=True) for point in product(*axes)
        ]
        assert trees(*swept) == [tree | {"experiment": None} for tree in expected]


@pytest.mark.parametrize("name", [name for name in FILES if name not in ("config", "dataset/file")])
def test_every_config_file_composes_and_describes_itself(name):
    assert parse_points(compose_points([name.replace("/", "=")], sweep=True))[0]
    assert folders.description(FILES[name]).endswith((".", "?"))


def test_the_yaml_and_python_have_the_same_defaults():
    for group in ("optimizer", "schedule"):
        for name in folders.options(FILES, group):
            (tree,) = trees(f"{group}={name}")
            assert Settings.parse({key: tree[key] for key in DEFAULTS}) == Settings.parse({group: name})
            if group == "optimizer":
                settings = {
                    key
                    for key, default in code.signature(code.load(tree[group]["function"]).function)
                    if default is not code.REQUIRED
                }
                assert tree[group].keys() - {"name", "function"} == settings


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("alpha=range(0.01,0.1,0.01)", [0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.09]),
        ("alpha=logspace(1e-3,1,4)", [0.001, 0.01, 0.1, 1]),
        ("seed=range(5,0,-2)", [5, 3, 1]),
        ("dataset.target=NO2(ppm)", ["NO2(ppm)"]),
        ("dataset.target=NO2(ppm),CO(a,b)", ["NO2(ppm)", "CO(a,b)"]),
        ("dataset.target=price, in €", ["price, in €"]),
        ("dataset.target=007", ["007"]),
        ("dataset.target='a,b'", ["a,b"]),
        ("dataset.path=my data/[2024] café (1).csv", ["my data/[2024] café (1).csv"]),
        (r"dataset.path=C:\data\new.csv", [r"C:\data\new.csv"]),
        ("dataset.separator=,", [","]),
        ('dataset.features=[größe, "a, b", NO2(ppm)]', [["größe", "a, b", "NO2(ppm)"]]),
        ("dataset.features=['floor area',rooms],[rooms]", [["floor area", "rooms"], ["rooms"]]),
        ("dataset.exclude=prix (€)", [["prix (€)"]]),
        ("tracking.uri=postgresql://u:p,q@host/db?a=b&c=d", ["postgresql://u:p,q@host/db?a=b&c=d"]),
    ],
)
def test_what_is_typed(text, values):
    assert list(overrides.parse(text).choices) == values


_NAMES = st.text(st.characters(exclude_categories=["C"]), min_size=1).filter(
    lambda name: "${" not in name and name != "???"
)
_VALUES = (
    _NAMES
    | st.sampled_from(["1e3", "null", "True", "1_0", "a b", None])
    | st.integers(0, 99)
    | st.floats(0, 9)
)


@given(value=_VALUES | st.lists(_VALUES, max_size=3))
def test_a_value_survives_being_spelled_and_saved(value):
    assert overrides.parse(f"init={overrides.spelled(value)}").choices == [value]
    assert from_yaml(to_yaml({"init": value}).encode(), "file") == {"init": value}


def test_an_experiment_joins_grids_and_the_command_wins(folder):
    (folder / "experiments").mkdir()
    (folder / "experiments/mine.yaml").write_text(
        "tol: 1e-3\nhydra: {sweeper: {params: {seed: '0,1'}}}\n"
        "grids:\n- {optimizer: adam, alpha: [1, 2]}\n- {optimizer: momentum, optimizer.beta: 0.5, alpha: 3}\n"
    )
    found = [
        (t["seed"], t["optimizer"]["name"], t["alpha"], t["tol"]) for t in trees("+experiment=mine", "seed=7")
    ]
    assert found == [(7, "adam", 1, 1e-3), (7, "adam", 2, 1e-3), (7, "momentum", 3, 1e-3)]
    assert len(trees("experiment=experiments/mine.yaml")) == 6


def test_the_users_files_win_over_the_packaged_ones(folder):
    for place, beta in (("conf", 0.5), ("other", 0.7)):
        (folder / place / "optimizer").mkdir(parents=True)
        (folder / place / "optimizer/momentum.yaml").write_text(
            f"function: gdlab.core.rules:momentum\nbeta: {beta}"
        )
    assert trees("optimizer=momentum")[0]["optimizer"]["beta"] == 0.5
    assert (
        compose_points(["optimizer=momentum"], folders.ConfigSource.of(folder / "other"), sweep=False)[
            0
        ].tree["optimizer"]["beta"]
        == 0.7
    )


def test_a_setting_of_one_optimizer_is_swept_where_it_exists():
    found = [
        tree["optimizer"].get("beta")
        for tree in trees("optimizer=glob([gd,momentum])", "optimizer.beta=0.5,0.8")
    ]
    assert found == [None, None, 0.5, 0.8]


def test_an_added_key_may_serve_as_a_variable():
    configs, _ = parse_points(compose_points(["+rate=0.1,0.2", "alpha=${rate}"], sweep=True))
    assert [config.settings.alpha for config in configs] == [0.1, 0.2]
