"""`gdlab reproduce`, and records as data."""

import json
import shutil
from pathlib import Path

import pytest

import gdlab as api
from tests.command import answer, gdlab

pytestmark = pytest.mark.usefixtures("folder")
FILE = "dataset=file dataset.path=d.csv"


def saved(folder, line):
    """A copy of a new run's artifacts, as it might be sent to someone."""
    run = api.run(f"{line} plots=false")
    (artifacts,) = folder.glob(f"outputs/**/{run.run_id}")
    return Path(shutil.copytree(artifacts, folder / "sent"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def verdicts(line, status=0):
    return [(run["verdict"], run["changes"]) for run in answer(f"reproduce {line}", status)["runs"]]


def test_an_experiment_reproduces_without_todays_conf_and_stays_as_it_was(folder):
    line = "optimizer=adam,gd batch_size=3,full alpha=0.1,50 init=random"
    line += " schedule=cosine epochs=9000 dataset.validation=0.25"
    runs = api.sweep(line)
    (folder / "conf").mkdir()
    (folder / "conf/config.yaml").write_text("not: [even YAML")
    files = {path: path.read_bytes() for path in folder.glob("outputs/**/*") if path.is_file()}
    assert verdicts("portland") == [("identical", [])] * 8
    assert "identical to the record" in gdlab(f"reproduce {runs[0].run_id[:10]}").stdout
    assert {path: path.read_bytes() for path in files} == files


def test_rounding_is_equal_and_more_is_different(folder):
    sent = saved(folder, "alpha=0.01 epochs=400 tol=0")
    assert verdicts("sent/config.yaml") == [("identical", [])]
    rows = (sent / "history.csv").read_text().splitlines()
    for factor, verdict, status in ((1 + 1e-12, "equal", 0), (1 + 1e-6, "different", 1)):
        cells = rows[9].split(",")
        cells[4] = repr(float(cells[4]) * factor)
        (sent / "history.csv").write_text("\n".join([*rows[:9], ",".join(cells), *rows[10:]]))
        assert verdicts("sent", status) == [(verdict, [])]


def test_changes_are_named(folder):
    sent = saved(folder, "alpha=0.1")
    record = json.loads((sent / "result.json").read_text())
    record["code"]["solver"], record["versions"]["numpy"] = "older", "1.0"
    (sent / "result.json").write_text(json.dumps(record))
    edit(sent / "config.yaml", "alpha: 0.1", "alpha: 0.2")
    ((verdict, changes),) = verdicts("sent", status=1)
    assert (verdict, changes[:2]) == (
        "different",
        ["the config has changed (alpha)", "the solver code has changed"],
    )
    assert changes[2].startswith("numpy was 1.0, now ")


def test_changed_missing_and_moved_data(folder):
    (folder / "d.csv").write_text("x,y\n1,3\n2,5\n3,8\n")
    run = api.run(f"{FILE} plots=false").run_id
    (folder / "d.csv").rename("moved.csv")
    assert "--data" in gdlab(f"reproduce {run}", status=2).stderr
    assert verdicts(f"{run} --data moved.csv") == [("identical", [])]
    (folder / "d.csv").write_text("x,y\n1,3\n2,5\n3,8.000000000001\n")
    assert verdicts(run, status=1) == [("different", ["the data has changed"])]


def test_a_bare_config_is_run_and_nothing_is_compared(folder):
    (saved(folder, "alpha=0.1") / "config.yaml").rename("alone.yaml")
    (folder / "short.yaml").write_text("alpha: 1e-1\ndataset: portland\n")
    for name in ("alone.yaml", "short.yaml"):
        output = gdlab(f"reproduce {name}").stdout
        assert "Converged in 252 epochs" in output
        assert "nothing was compared" in output


def test_a_record_is_data(folder, monkeypatch, no_workers):
    config = saved(folder, "alpha=0.1 engine=numpy") / "config.yaml"
    original = config.read_text()
    config.write_text(original + f"tracking:\n  uri: sqlite:///{folder}/elsewhere.db\n")
    assert verdicts("sent") == [("identical", [])]
    assert not (folder / "elsewhere.db").exists()

    monkeypatch.setenv("RATE", "0.1")
    config.write_text(original.replace("alpha: 0.1", "alpha: ${oc.decode:${oc.env:RATE}}"))
    assert "oc.env:RATE" in gdlab("reproduce sent", status=2).stderr

    (folder / "theirs.py").write_text(
        "open('ran', 'w').close()\ndef gd(theta, gradient, alpha):\n    return theta - alpha * gradient\n"
    )
    for built_in in ("gdlab.core.rules:gd", "gdlab.core.schedules:constant", "gdlab.data.builtin:portland"):
        config.write_text(original.replace(built_in, "theirs.py:gd"))
        assert "--trust" in gdlab("reproduce sent", status=2).stderr
    config.write_text(original.replace("gdlab.core.rules:gd", "gdlab.core.rules:steps"))
    assert "Unknown function" in gdlab("reproduce sent", status=2).stderr
    assert not (folder / "ran").exists()
    config.write_text(original.replace("gdlab.core.rules:gd", "theirs.py:gd"))
    assert verdicts("sent --trust")[0][0] == "identical"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("result.json", "{", "damaged"),
        ("history.csv", "a\nb", "damaged"),
        ("result.json", '{"format": 4}', "Upgrade gdlab"),
        ("result.json", '{"format": 1, "config": {"a": 1}, "data": 3}', "'data' is not a mapping"),
        ("config.yaml", "- 1", "no keys"),
    ],
)
def test_a_record_that_cannot_be_read(folder, name, content, message):
    (saved(folder, "alpha=0.1") / name).write_text(content)
    assert message in gdlab("reproduce sent", status=2).stderr
