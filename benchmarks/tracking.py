"""Whole tracked commands beside the stock app in `stock/`, each with all cores.

Both sides read the same CSV file, run every epoch, and write to a store that one earlier run has created.
"""

import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np
from mlflow import MlflowClient
from sklearn.datasets import load_diabetes

from benchmarks.measuring import heading, row, scratch, seconds
from gdlab.tracking.location import mlflow_uri
from tests.servers import MlflowServer, Postgres

STOCK = [sys.executable, str(Path(__file__).parent / "stock" / "app.py")]
OURS = "dataset=file dataset.path=data.csv epochs=200 tol=0 reuse=false plots=false"
ONE = f"run {OURS} alpha=0.01 batch_size=32"


def main():
    for part in (single, file, server, postgres):
        part()


def single():
    with data_folder() as folder:
        theirs = f"csv={folder}/data.csv tracking_uri=sqlite:///{folder}/stock.db"
        pairs = [(seconds(theirs, folder, STOCK), seconds(ONE, folder)) for _ in range(4)][1:]
    report("One tracked run", *map(median, zip(*pairs, strict=True)))


def file():
    with data_folder() as folder:
        stock, *own = (f"sqlite:///{folder}/{name}.db" for name in ("stock", 1, 2, 3))
        report("1,000 runs to a file", *sweeps(folder, 50, stock, own))


def server():
    with data_folder() as folder, MlflowServer(folder, workers=4) as served:  # As `mlflow server` has
        time.sleep(20)  # Until all have started
        report("100 runs to an MLflow server", *sweeps(folder, 5, served.uri, [served.uri]))


def postgres():
    with data_folder() as folder, Postgres() as cluster:
        uri = mlflow_uri(cluster.new_database())
        report("100 runs to PostgreSQL", *sweeps(folder, 5, uri, [uri]))


@contextmanager
def data_folder():
    with scratch() as folder:
        table = np.column_stack(load_diabetes(return_X_y=True, scaled=False))
        np.savetxt(folder / "data.csv", table, "%.10g", ",", header="a,b,c,d,e,f,g,h,i,j,y", comments="")
        yield folder


def sweeps(folder, alphas, stock_uri, own_uris):
    """The stock app's seconds for 20 runs at each α, and gdlab's median over its stores."""
    values = ",".join(f"{alpha:.4g}" for alpha in np.geomspace(1e-4, 0.094, alphas))
    grid = f"alpha={values} batch_size=8,16,32,64 'seed=range(5)'"
    theirs, times = f"csv={folder}/data.csv tracking_uri={stock_uri}", []
    seconds(theirs, folder, STOCK)
    slow = seconds(f"--multirun {theirs} {grid}", folder, STOCK)
    for uri in own_uris:
        seconds(f"{ONE} tracking.uri={uri}", folder)
        times.append(seconds(f"sweep {OURS} {grid} tracking.uri={uri}", folder))

    stock_costs, own_costs = final_costs(stock_uri, "cost"), final_costs(own_uris[0], "curve/cost")
    assert len(stock_costs) == len(own_costs) == 20 * alphas + 1
    # The two sides shuffle differently, so the few runs with a large α end apart.
    assert np.quantile(np.abs(np.sort(own_costs) / np.sort(stock_costs) - 1), 0.9) < 0.05
    return slow, median(times)


def final_costs(uri, metric):
    client = MlflowClient(uri)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    runs = client.search_runs(experiments, max_results=2000)
    return [run.data.metrics[metric] for run in runs if metric in run.data.metrics]


@cache
def head_once():
    heading("Work", "Stock", "gdlab", "Times faster")


def report(work, slow, fast):
    head_once()
    row(work, f"{slow:.2f} s", f"{fast:.2f} s", f"{slow / fast:.1f}×")
