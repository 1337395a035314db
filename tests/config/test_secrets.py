"""What the environment passes to the user's code is used and noticed, but never stored."""

import json
from pathlib import Path
from urllib.parse import quote_plus

import pytest

from gdlab.config.request import compose_points, parse_points
from gdlab.config.secrets import scrub
from tests.command import answer, gdlab, winner_gives_its_result
from tests.config.test_hydra_habits import config, write
from tests.tracking.samples import public_client

pytestmark = pytest.mark.usefixtures("folder")
SECRET = "s3cr3t-1234567"
HERE = "plots=false parallel.n_jobs=1"

CODE = """
import gdlab

def denied(token):
    raise RuntimeError({"token": token})

@gdlab.loss
def scaled(z, y, k):
    return k * (z - y) ** 2 / 2, k * (z - y), k

def fetch(token, options=None):
    scale = len(token) + len(repr(options))
    return {"x": [1, 2, 3, 4], "y": [scale * y for y in (2, 3.9, 6.2, 8)]}

def bowl(theta, token):
    if abs(theta[0]) > 50:
        raise OSError(f"403 for https://127.0.0.1/?key={token}")
    return (theta[0] - 1) ** 2

def late(alpha, clock, factor):
    return alpha * (1 + (factor - 1) * ((clock.t > 3) & (clock.t < 9)))
"""


@pytest.fixture(autouse=True)
def code(folder, monkeypatch):
    write("mine.py", CODE)
    monkeypatch.setenv("API_TOKEN", SECRET)


def assert_nowhere(*outputs):
    files = [path for path in Path("outputs").rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []
    assert SECRET not in repr(outputs)


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        ("token: ${oc.env:API_TOKEN}", ""),
        ("token: x\noptions: {headers: ['Bearer ${oc.env:API_TOKEN}'], rows: '${seed}'}", ""),
        ("token: ${key}", "'+key=${oc.env:API_TOKEN}'"),
    ],
)
def test_a_datasets_token(arguments, extra, monkeypatch):
    write("conf/dataset/remote.yaml", f"function: mine.py:fetch\n{arguments}")
    line = f"run dataset=remote {extra} {HERE}"
    (run,) = answer(line)["runs"]
    assert "${oc.env:API_TOKEN}" in repr(run["config"])
    assert_nowhere(run, answer("compare"), gdlab(f"{line} --cfg job").stdout)
    for target in (run["run_id"], f"outputs/artifacts/{run['run_id']}"):
        assert "--trust" in gdlab(f"reproduce {target}", 2).stderr
        (again,) = answer(f"reproduce {target} --trust")["runs"]
        assert (again["verdict"], again["changes"]) == ("identical", [])
    assert answer(line)["runs"][0]["reused"]

    monkeypatch.setenv("API_TOKEN", "other")
    assert "the data has changed" in gdlab(f"reproduce {run['run_id']} --trust", 1).stdout
    assert answer(line)["runs"][0]["theta"] != run["theta"]
    assert len(answer("compare")["ranking"]) == 1
    monkeypatch.delenv("API_TOKEN")
    assert "API_TOKEN" in gdlab(f"reproduce {run['run_id']} --trust", 2).stderr


def test_an_objectives_token_stays_out_of_its_name_and_its_errors():
    write("conf/objective/bowl.yaml", "function: mine.py:bowl\ntoken: ${oc.env:API_TOKEN}")
    printed = gdlab(f"sweep objective=bowl init=[0] alpha=0.1,9 {HERE} --json", 1)
    swept = json.loads(printed.stdout)
    assert "key=<API_TOKEN>" in printed.stderr
    assert "key=<" in swept["runs"][1]["diagnosis"]
    assert_nowhere(printed.output, gdlab("compare").output)
    assert winner_gives_its_result()[0]["command"]


@pytest.mark.parametrize("secret", ["abc123xyz\n", " abc\\123'xyz", 'abc/é+123"xyz', "abc123\nxyz789"])
def test_a_secret_is_found_however_it_is_spelled(secret):
    in_bytes, twice = lambda text: repr(text.encode()), lambda text: repr(repr(text))
    for spell in (str, str.strip, repr, ascii, json.dumps, quote_plus, in_bytes, twice):
        assert scrub(f"no:{spell(secret)}.", {secret: "<T>"}).translate(dict.fromkeys(b"'\"\\b")) == "no:<T>."


def test_a_secret_cut_short_is_found_and_a_short_value_is_left():
    token = "".join(map(str, range(200)))
    assert scrub(f"12 of {token:.199}…", {token: "<T>", "12": "<N>", "": "<UNSET>"}) == "12 of <T>…"


@pytest.mark.parametrize("command", ["run", "sweep", "tune", "inspect"])
def test_the_error_that_ends_a_command_shows_no_secret(command, monkeypatch):
    monkeypatch.setenv("API_TOKEN", f"{SECRET}\\\n")
    write("conf/dataset/remote.yaml", "function: mine.py:denied\ntoken: ${oc.env:API_TOKEN}")
    assert "{'token': '<API_TOKEN>'}" in gdlab(f"{command} dataset=remote", 2).stderr


def test_a_label_copies_no_secret_but_may_ask_the_environment(monkeypatch):
    monkeypatch.setenv("USER", "somebody")
    write(
        "conf/dataset/remote.yaml",
        "function: mine.py:fetch\ntoken: ${oc.env:API_TOKEN}\noptions: ${oc.env:USER}",
    )
    found = config(
        "run dataset=remote 'tracking.tags.a=${dataset.token}' 'tracking.tags.b=${oc.env:USER}'"
        " 'tracking.tags.c=${seed}' 'tracking.experiment=of-${tracking.tags.a}'"
    )["tracking"]
    assert found["tags"] == {"a": "<API_TOKEN>", "b": "somebody", "c": 0}
    assert found["experiment"] == "of-<API_TOKEN>"


def test_a_loss_takes_a_number_from_the_environment(monkeypatch):
    write("conf/objective/scaled.yaml", "function: mine.py:scaled\nk: ${oc.env:API_TOKEN}")
    assert "must be a number, not '<API_TOKEN>'" in gdlab("run objective=scaled", 2).stderr
    monkeypatch.setenv("API_TOKEN", "0.987654321")
    (parsed,), _ = parse_points(compose_points(["objective=scaled"], sweep=False))
    assert parsed.loss.parameters == {"k": 0.987654321}
    assert parsed.params["objective.k"] == "${oc.env:API_TOKEN}"


def test_a_changed_value_is_noticed_where_no_probe_shows_it(monkeypatch):
    write("conf/schedule/late.yaml", "function: mine.py:late\nfactor: ${oc.env:FACTOR}")
    runs = []
    for factor in ("1", "0.5", "1"):
        monkeypatch.setenv("FACTOR", factor)
        runs += answer(f"run schedule=late alpha=0.3 {HERE}")["runs"]
        assert [row["run_ids"] for row in answer("compare")["ranking"]] == [[runs[-1]["run_id"]]]
    assert [run["reused"] for run in runs] == [False, False, True]
    assert runs[0]["theta"] != runs[1]["theta"]


def test_a_record_resolves_nothing_for_gdlabs_own_keys():
    write("saved.yaml", "dataset: {name: portland, target: '${oc.env:API_TOKEN}'}")
    assert SECRET not in gdlab("reproduce saved.yaml --trust", 2).output


@pytest.mark.parametrize("options", ['{"price ($)": price}', "{1: a, b: {2.5: c}}", "{a.b: 1, a: 2}"])
def test_any_mapping_reaches_the_function_and_is_recorded(options):
    write("conf/dataset/remote.yaml", f"function: mine.py:fetch\ntoken: x\noptions: {options}")
    (run,) = answer(f"run dataset=remote {HERE}")["runs"]
    expected = {'{"p': {"price ($)": "price"}, "{1:": {1: "a", "b": {2.5: "c"}}, "{a.": {"a.b": 1, "a": 2}}
    assert run["optimum_theta"][1] == pytest.approx(2.03 * (1 + len(repr(expected[options[:3]]))))
    for target in (run["run_id"], f"outputs/artifacts/{run['run_id']}"):
        (again,) = answer(f"reproduce {target} --trust")["runs"]
        assert (again["verdict"], again["changes"]) == ("identical", [])
    client = public_client("outputs/mlflow.db")
    copy = client.create_run("0").info.run_id
    for key, value in client.get_run(run["run_id"]).data.params.items():
        client.log_param(copy, key, value)  # MLflow checks the key.
    assert winner_gives_its_result()[0]["command"]
