"""Timing functions and whole commands, and printing the results as Markdown."""

import os
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

GDLAB = [str(Path(sys.executable).with_name("gdlab"))]
GRID = "'alpha=logspace(1e-4,0.094,50)' batch_size=8,16,32,64"
SWEEP = f"sweep dataset=diabetes epochs=200 tol=0 {GRID} 'seed=range(5)'"
"""1,000 runs of 200 epochs."""


def side_by_side(*functions, budget=1.0):
    """Each function's median seconds and last result, taking turns after one call to warm up."""
    results, times = [function() for function in functions], [[] for _ in functions]
    while len(times[0]) < 2 or (sum(map(sum, times)) < budget and len(times[0]) < 200):
        for function, own in zip(functions, times, strict=True):
            started = time.perf_counter()
            function()
            own.append(time.perf_counter() - started)
    return [median(own) for own in times], results


@contextmanager
def scratch():
    with TemporaryDirectory(prefix="gdlab-bench-") as folder:
        yield Path(folder)


def seconds(line, folder, program=GDLAB, env=None):
    os.sync()  # So that no command pays for what the last one wrote
    started = time.perf_counter()
    done = subprocess.run([*program, *shlex.split(line)], cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{line} failed:\n{done.stderr}")
    return time.perf_counter() - started


def fresh_seconds(line, repeats=3):
    """The median over runs in empty folders."""
    times = []
    for _ in range(repeats):
        with scratch() as folder:
            times.append(seconds(line, folder))
    return median(times)


def peak_bytes(line, folder):
    """Of the command and its children together, counting shared pages once (Linux)."""
    process, peak = psutil.Popen([*GDLAB, *shlex.split(line)], cwd=folder, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{line} failed")
    return peak


def heading(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
