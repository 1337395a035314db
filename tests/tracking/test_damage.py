"""Runs whose files are lost or damaged are computed again, or else named."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from gdlab.records import names
from gdlab.tracking import open_store
from gdlab.tracking.damage import find_damage
from gdlab.ui.publishing import refresh
from tests.command import answer, gdlab
from tests.faults.stored import query
from tests.faults.user_code import write_objective
from tests.tracking.samples import entries, entry

SWEEP = "sweep alpha=0.1,0.2,0.3 parallel.n_jobs=1"
HARMS = {
    "missing": Path.unlink,
    "emptied": lambda file: file.write_bytes(b""),
    "cut": lambda file: file.write_bytes(b"".join(file.read_bytes().splitlines(True)[:9])),
    "one digit": lambda file: file.write_bytes(file.read_bytes().replace(b"7", b"8", 1)),
}


def ids(line=SWEEP):
    return [run["run_id"] for run in answer(line)["runs"]]


def harm(run_id, file, how):
    HARMS[how](Path("outputs/artifacts", run_id, file))


@pytest.mark.parametrize(
    ("file", "how", "has_checksum"),
    [
        ("config.yaml", "missing", True),
        ("result.json", "one digit", True),
        ("result.json", "emptied", False),
        ("history.csv", "cut", False),
    ],
)
def test_a_sweep_computes_the_damaged_run_again_and_no_other(file, how, has_checksum):
    before = ids()
    if not has_checksum:
        query(f"DELETE FROM tags WHERE key = '{names.CHECKSUM}'")
    harm(before[1], file, how)
    assert f"1 run is computed again: {file} of run {before[1][:8]} is" in gdlab(SWEEP).stderr
    after = ids()
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, False, True]
    assert {run["source"] for run in answer("reproduce portland")["runs"]} == set(after)


def test_the_other_commands_name_it_and_go_on():
    lost, *sound = ids()
    harm(lost, "history.csv", "cut")
    fact = f"history.csv of run {lost[:8]} is cut short"
    assert fact in gdlab("compare --tol 1e-3").stdout
    assert {row["run_ids"][0] for row in answer("compare --tol 1e-3")["ranking"]} == set(sound)
    reproduced = answer("reproduce portland", status=1)
    assert ([run["verdict"] for run in reproduced["runs"]], reproduced["unreadable"]) == (
        ["identical"] * 2,
        [fact],
    )
    assert fact in gdlab(f"reproduce {lost}", status=1).stderr
    query("DELETE FROM latest_metrics WHERE key = 'epoch'")
    with open_store(None, create=False) as store:
        assert fact in "".join(refresh(store, "portland"))


def test_without_any_artifacts_every_command_copes():
    first = ids(SWEEP)
    shutil.rmtree("outputs/artifacts")
    assert "3 runs are left out" in gdlab("compare --tol 1e-3").stdout
    assert "Not reproduced" in gdlab("reproduce portland", status=1).stderr
    assert "is missing" in gdlab("report").stderr
    [run] = answer("run alpha=0.1 plots=false")["runs"]
    assert (run["reused"], run["outcome"]) == (False, "converged")
    assert set(ids(SWEEP)).isdisjoint(first)


def test_a_lost_record_does_not_outdate_the_other_runs_of_an_objective():
    write_objective(Path(), "bowl", "def bowl(theta): return float(theta @ theta)")
    line = f"{SWEEP} objective=bowl init=[1]"
    before = ids(line)
    harm(before[0], "result.json", "missing")
    assert ids(line)[1:] == before[1:]


def test_damage_is_found_in_every_store(store, name):
    files = dict.fromkeys(names.RECORD_FILES, b"whole")
    lost = replace(entry(), artifacts={names.CONFIG_FILE: b"whole"})
    lost_id, changed, _ = store.write(name, [lost, *entries(2, artifacts=files)], once=False)
    store.write_artifacts(changed, {names.HISTORY_FILE: b"whale"})
    assert {run_id: error.fact for run_id, error in find_damage(store, store.runs(name)).items()} == {
        lost_id: f"result.json of run {lost_id[:8]} is missing",
        changed: f"history.csv of run {changed[:8]} is damaged",
    }
