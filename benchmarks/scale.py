"""How time and memory grow with runs, rows, epochs and cores."""

from statistics import median

from benchmarks.measuring import SWEEP, fresh_seconds, heading, peak_bytes, row, scratch, seconds

TEN_THOUSAND = SWEEP.replace("range(5)", "range(50)")
COMPUTE_BOUND = (
    "sweep dataset=synthetic dataset.rows=200000 dataset.columns=30 optimizer=adam batch_size=1 tol=0"
    " epochs=60 'alpha=logspace(1e-5,1e-3,32)' 'seed=range(4)'"
)
LARGE = (
    "sweep dataset=synthetic dataset.rows=10000000 dataset.columns=20 batch_size=1,32,full"
    " alpha_scale=0.01,0.1 epochs=3 tol=0 parallel.n_jobs=2"
)


def memory(line):
    with scratch() as folder:
        return peak_bytes(line, folder)


def main():
    heading("Scale", "Measured", "Ratio")
    small = fresh_seconds(SWEEP)
    with scratch() as folder:
        large = seconds(TEN_THOUSAND, folder)
        crowded = median(seconds(f"{SWEEP} dataset.seed={seed} l2={seed}e-3", folder) for seed in (1, 2, 3))
    row("10,000 runs against 1,000: time", f"{large:.1f} s, {small:.2f} s", f"{large / small:.1f}×")
    many, few = memory(TEN_THOUSAND), memory(SWEEP)
    row("10,000 runs against 1,000: memory", f"{many / 1e6:.0f} MB, {few / 1e6:.0f} MB", f"{many / few:.2f}×")
    row(
        "1,000 runs into a store of 10,000 against an empty one",
        f"{crowded:.2f} s, {small:.2f} s",
        f"{crowded / small:.2f}×",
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
