"""Whole tracked commands beside stock Hydra, its joblib launcher and MLflow, each with all cores.

GDLAB_BASELINE names the stock app's folder, with its `train.py`. Both sides read the same CSV file,
run every epoch, and write to a store that one earlier run has created.
"""

import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.datasets import load_diabetes

from benchmarks.measuring import heading, row, scratch, seconds

ALPHAS = ",".join(f"{alpha:.4g}" for alpha in np.geomspace(1e-4, 0.094, 50))
GRID = f"alpha={ALPHAS} batch_size=8,16,32,64 'seed=range(5)'"


def final_costs(database, metric):
    with closing(sqlite3.connect(database)) as store:
        return [
            value for (value,) in store.execute("SELECT value FROM latest_metrics WHERE key = ?", [metric])
        ]


def main():
    script = Path(os.environ.get("GDLAB_BASELINE", ""), "train.py").resolve()
    if not script.exists():
        print("\nTracked commands are skipped: GDLAB_BASELINE names no folder with a train.py.")
        return
    stock = [sys.executable, str(script)]
    with scratch() as folder:
        table = np.column_stack(load_diabetes(return_X_y=True, scaled=False))
        np.savetxt(folder / "data.csv", table, "%.10g", ",", header="a,b,c,d,e,f,g,h,i,j,y", comments="")
        theirs = f"data={folder}/data.csv store=sqlite:///{folder}/stock.db"
        ours = "dataset=file dataset.path=data.csv epochs=200 tol=0 reuse=false"
        one = f"run {ours} alpha=0.01 batch_size=32 plots=false"

        heading("Work", "Stock", "gdlab", "Times faster")
        pairs = [(seconds(theirs, folder, stock), seconds(one, folder)) for _ in range(6)][1:]
        slow, fast = map(median, zip(*pairs, strict=True))
        row("One tracked run", f"{slow:.2f} s", f"{fast:.2f} s", f"{slow / fast:.1f}×")

        slow, times = seconds(f"-m {theirs} {GRID}", folder, stock), []
        for store in range(5):
            seconds(f"{one} tracking.uri={store}.db", folder)
            times.append(seconds(f"sweep {ours} {GRID} tracking.uri={store}.db", folder))
        row("1,000 tracked runs", f"{slow:.0f} s", f"{median(times):.2f} s", f"{slow / median(times):.0f}×")

        stock_costs, own_costs = (
            final_costs(folder / "stock.db", "cost"),
            final_costs(folder / "0.db", "curve/cost"),
        )
        assert (len(stock_costs), len(own_costs)) == (1006, 1001)
        deciles = np.arange(0.1, 0.95, 0.1)
        np.testing.assert_allclose(
            np.quantile(own_costs, deciles), np.quantile(stock_costs, deciles), rtol=0.05
        )
