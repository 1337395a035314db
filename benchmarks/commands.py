"""Everything else that a user waits for, as whole commands."""

import gzip
import os
import subprocess
from statistics import median

import numpy as np
import orjson
import polars as pl

from benchmarks.measuring import GDLAB, SWEEP, fresh_seconds, heading, row, scratch, seconds, side_by_side
from gdlab.data import DatasetConfig, DatasetLoader
from gdlab.tracking import open_store

CONVERGING = SWEEP.replace("tol=0", "tol=1e-3")


def timed(name, line, folder, repeats=3):
    row(name, f"{median(seconds(line, folder) for _ in range(repeats)):.2f} s")


def write_tables(folder, rows):
    """The same numbers in each format; fewer in a workbook, which takes long to write."""
    values = np.random.default_rng(0).normal(size=(rows, 20)).round(6)
    table = pl.DataFrame(values, schema=[f"x{j}" for j in range(20)])
    table.write_csv(folder / "t.csv")
    table.write_csv(folder / "t.tsv", separator="\t")
    table.write_csv(folder / "t.txt", separator=" ")
    table.write_csv(folder / "comma.csv", separator=";", decimal_comma=True)
    (folder / "t.csv.gz").write_bytes(gzip.compress((folder / "t.csv").read_bytes(), 1))
    table.write_parquet(folder / "t.parquet")
    np.save(folder / "t.npy", values)
    pairs = [pl.format(f"{j + 1}:{{}}", f"x{j}") for j in range(19)]
    table.select(pl.concat_str(["x19", *pairs], separator=" ")).write_csv(
        folder / "t.libsvm", include_header=False
    )
    table.head(50_000).to_pandas().to_excel(folder / "t.xlsx", index=False)
    return ["t.csv", "t.tsv", "t.txt", "comma.csv", "t.csv.gz", "t.parquet", "t.npy", "t.libsvm", "t.xlsx"]


def main():
    heading("Command", "Time")
    with scratch() as folder:
        timed("`--help`", "--help", folder, repeats=9)
        cold = os.environ | {
            "NUMBA_CACHE_DIR": str(folder / "numba"),
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        row(
            "The very first `run`: compiling, fonts and creating the store",
            f"{seconds('run', folder, env=cold):.1f} s",
        )
        timed("`run`, with its figure", "run reuse=false", folder)
        timed("`inspect`", "inspect dataset=diabetes", folder)
        row("`sweep` of 1,000 runs", f"{fresh_seconds(CONVERGING):.2f} s")
        seconds(CONVERGING, folder)
        timed("The same sweep again", CONVERGING, folder)
        for line in ("compare", "compare --tol 1e-2", "report", "reproduce diabetes"):
            timed(f"`{line.removesuffix(' diabetes')}` on them", line, folder)
        with open_store(str(folder / "outputs" / "mlflow.db"), create=False) as store:
            run = store.runs("diabetes")[0].id
        for name, line in {
            "`compare --best-per batch_size --latex`": "compare --best-per batch_size --latex",
            "`plot`": "plot -o gap.pdf",
            "`export`": "export diabetes -o {}.zip",
            "`reproduce` on that file": "reproduce 0.zip",
            "`show --steps 5` on one of them": f"show {run} --steps 5",
        }.items():
            row(name, f"{median(seconds(line.format(k), folder) for k in range(3)):.2f} s")
        timed("`register` on it", f"register {run}", folder, repeats=1)
        row("`tune`, 100 trials", f"{fresh_seconds('tune dataset=diabetes optimizer=adam'):.2f} s")
        row("`sweep experiment=benchmark`, 640 runs", f"{fresh_seconds('sweep experiment=benchmark'):.2f} s")
    with scratch() as folder:
        for name in write_tables(folder, 1_000_000):
            size = "50,000" if name.endswith("xlsx") else "1,000,000"
            timed(f"`inspect` on `{name}`, {size} × 20", f"inspect dataset=file dataset.path={name}", folder)
        made = subprocess.check_output(
            [*GDLAB, "run", "dataset=file", "dataset.path=t.csv", "--json"], cwd=folder
        )
        timed(
            "`predict` on 1,000,000 rows",
            f"predict {orjson.loads(made)['runs'][0]['run_id']} --input t.csv",
            folder,
        )
        config = DatasetConfig.parse({"name": "file", "path": str(folder / "t.csv")})
        (ours, theirs), _ = side_by_side(
            lambda: DatasetLoader().load(config), lambda: pl.read_csv(folder / "t.csv"), budget=6
        )
        row("Loading `t.csv` into X and y, against `polars.read_csv`", f"{ours:.2f} s, {ours / theirs:.2f}×")
