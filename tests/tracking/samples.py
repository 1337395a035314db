"""Entries to store, and ways to look at a store from outside."""

import itertools
import subprocess
import sys
import textwrap
import time
import uuid
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from gdlab.records import names
from gdlab.records.entry import Curve, Entry
from gdlab.tracking.environment import configure_mlflow
from gdlab.tracking.location import locate, mlflow_uri

_clock = itertools.count(time.time_ns() // 1_000_000, 10)


def entry(key=None, tags=(), **changes):
    """A small run, which started after all those made before it."""
    started = next(_clock)
    usual = Entry(
        id=uuid.uuid4().hex,
        name="gd α=0.1",
        failed=False,
        started_ms=started,
        ended_ms=started + 5,
        params={"alpha": "0.1", "optimizer.name": "gd"},
        tags={names.KEY: key or uuid.uuid4().hex, "gdlab.outcome": "converged", **dict(tags)},
        metrics={"final/gap": 1e-30, "theta/0": -294.86},
        curves={"curve/gap": Curve([0, 1, 5], [1.0, 0.1, 0.0])},
        artifacts={"config.yaml": b"alpha: 0.1\n", "history.csv": b"0,1\r\n\xff"},
    )
    return replace(usual, **changes)


def entries(count, **changes):
    return [entry(**changes) for _ in range(count)]


def spooled():
    return sorted(Path("outputs/spool").glob("*/*.json"))


def public_client(uri):
    configure_mlflow()
    from mlflow import MlflowClient

    return MlflowClient(mlflow_uri(locate(str(uri))))


def assert_whole(store, experiment):
    """Every run that the store shows has all that `entry` gave it. Returns the runs."""
    runs, model = store.runs(experiment), entry()
    for run in runs:
        assert run.params == model.params
        assert run.metrics == {**model.metrics, "curve/gap": 0.0}
        assert store.read_artifact(run.id, "history.csv") == model.artifacts["history.csv"]
    return runs


@contextmanager
def python(code, *arguments):
    """A process that runs the code, with `open_store`, `entry` and `entries` at hand."""
    preamble = (
        f"import os, sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})\n"
        "from gdlab.tracking import open_store\n"
        "from tests.tracking.samples import entries, entry\n"
    )
    command = [sys.executable, "-u", "-c", preamble + textwrap.dedent(code), *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(code, *arguments):
    with python(code, *arguments) as process:
        return finish(process)


def finish(process):
    output, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    return output.strip()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.002)
