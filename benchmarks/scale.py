"""How time and memory grow with runs, problems, rows, epochs and cores."""

import shlex
import subprocess
import time
from statistics import median

from benchmarks.measuring import GDLAB, SWEEP, fresh_seconds, heading, peak_bytes, row, scratch, seconds

TEN_THOUSAND = SWEEP.replace("range(5)", "range(50)")
COMPUTE_BOUND = (
    "sweep dataset=synthetic dataset.rows=200000 dataset.columns=30 optimizer=adam batch_size=1 tol=0"
    " epochs=60 'alpha=logspace(1e-5,1e-3,32)' 'seed=range(4)'"
)
LARGE = (
    "sweep dataset=synthetic dataset.rows=10000000 dataset.columns=20 batch_size=1,32,full"
    " alpha_scale=0.01,0.1 epochs=3 tol=0 parallel.n_jobs=2"
)
LONG_RUNS = "sweep optimizer=sgd tol=0 'alpha=logspace(1e-4,0.03,100)' 'seed=range(10)'"
DATASETS = "sweep dataset=synthetic dataset.rows=50000 dataset.columns=20 'dataset.seed=range({})'"
PENALTIES = "sweep dataset=synthetic dataset.rows=4000 dataset.columns=2000 epochs=5 'l2=logspace(1e-3,1,{})'"
POINTS = "sweep epochs=5 batch_size=1 'alpha=logspace(1e-4,1,{})' 'seed=range(1000)'"


def memory(line):
    with scratch() as folder:
        return peak_bytes(line, folder)


def seconds_to_first_run(line):
    """Until its files appear. The sweep is then ended."""
    with scratch() as folder:
        started = time.perf_counter()
        with subprocess.Popen([*GDLAB, *shlex.split(line)], cwd=folder, stderr=subprocess.DEVNULL) as process:
            while not any(folder.glob("outputs/artifacts/*")):
                if process.poll() is not None:
                    raise RuntimeError(f"{line} failed")
                time.sleep(0.02)
            taken = time.perf_counter() - started
            process.terminate()
        return taken


def main():
    heading("Scale", "Measured", "Ratio")
    small = fresh_seconds(SWEEP)
    with scratch() as folder:
        large = seconds(TEN_THOUSAND, folder)
        rejudging, ranking = (seconds(line, folder) for line in ("compare --tol 1e-3", "compare"))
        crowded = median(seconds(f"{SWEEP} dataset.seed={seed} l2={seed}e-3", folder) for seed in (1, 2, 3))
    row("10,000 runs against 1,000: time", f"{large:.1f} s, {small:.2f} s", f"{large / small:.1f}×")
    many, few = memory(TEN_THOUSAND), memory(SWEEP)
    row("10,000 runs against 1,000: memory", f"{many / 1e6:.0f} MB, {few / 1e6:.0f} MB", f"{many / few:.2f}×")
    row(
        "1,000 runs into a store of 10,000 against an empty one",
        f"{crowded:.2f} s, {small:.2f} s",
        f"{crowded / small:.2f}×",
    )
    row(
        "`compare` on 10,000 runs: with `--tol` against without",
        f"{rejudging:.1f} s, {ranking:.1f} s",
        f"{rejudging / ranking:.1f}×",
    )
    with scratch() as folder:
        seconds(LONG_RUNS, folder)
        used = sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))
    row("1,000 runs of 10,000 epochs on the Portland houses: disk for each", f"{used / 1e6:.0f} kB", "–")
    for what, line, count in (
        ("datasets of 8 MB", DATASETS, 20),
        ("`l2` values at 2,000 columns", PENALTIES, 5),
    ):
        many, few = (memory(line.format(each) + " parallel.n_jobs=1") for each in (10 * count, count))
        row(
            f"{10 * count} {what} against {count}: memory",
            f"{many / 1e6:.0f} MB, {few / 1e6:.0f} MB",
            f"{many / few:.2f}×",
        )
    vast, tenth = (seconds_to_first_run(POINTS.format(alphas)) for alphas in (1000, 100))
    row(
        "1,000,000 points against 100,000: time to the first stored run",
        f"{vast:.1f} s, {tenth:.1f} s",
        f"{vast / tenth:.2f}×",
    )
    peak = memory(LARGE)
    row(
        "10,000,000 × 20: peak of all processes against the matrix",
        f"{peak / 1e9:.2f} GB, 1.6 GB",
        f"{peak / 1.6e9:.2f}×",
    )
    long, short = (
        memory(f"run optimizer=sgd tol=0 plots=false epochs={epochs}") for epochs in (10**7, 10**3)
    )
    row(
        "10,000,000 epochs against 1,000: memory",
        f"{long / 1e6:.0f} MB, {short / 1e6:.0f} MB",
        f"{long / short:.2f}×",
    )
    one, every = (fresh_seconds(f"{COMPUTE_BOUND} parallel.n_jobs={jobs}", repeats=1) for jobs in (1, -1))
    row(
        "A sweep bound by computing: one core against all",
        f"{one:.1f} s, {every:.1f} s",
        f"{one / every:.2f}×",
    )
