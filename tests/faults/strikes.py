"""Strike a sweep with a signal at some moment, and check what remains. scripts/soak.py tries many."""

import os
import random
import signal
import time
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from tests.command import answer, gdlab
from tests.faults.processes import Command
from tests.faults.stored import bits, run_ids

# Enough rows to be shared through a file, and enough runs for several writes.
SWEEP = (
    "sweep dataset=synthetic dataset.rows=10000 batch_size=1,full 'alpha=logspace(1e-4,1e-2,25)'"
    " 'seed=range(11)' epochs=10 tol=0"
)
STAGES = {
    "importing": (lambda command, folder: "numpy" in str(command.process.memory_maps()), 0.8),
    "building the empty store": (lambda command, folder: any(folder.glob("cache/gdlab/*")), 2.0),
    "creating the store": (lambda command, folder: (folder / "outputs").exists(), 0.01),
    "sharing rows": (lambda command, folder: any(command.scratch.glob("gdlab-rows-*/*")), 0.03),
    "starting workers": (lambda command, folder: command.workers(), 0.8),
    "writing": (lambda command, folder: any(folder.glob("outputs/artifacts/*")), 0.4),
}
"""How to tell that each has begun, and for about how many seconds it lasts."""


@dataclass(frozen=True)
class Strike:
    stage: str
    delay: float = 0.0
    number: signal.Signals = signal.SIGKILL
    group: bool = False

    def __str__(self):
        target = "group" if self.group else "command"
        return f"{self.number.name} to the {target}, {self.delay:.3f} s into {self.stage}"


def random_strikes(count, seed, number=signal.SIGKILL):
    draw = random.Random(seed)
    stages = [list(STAGES)[index % len(STAGES)] for index in range(count)]
    return [Strike(stage, draw.uniform(0, STAGES[stage][1]), number, draw.random() < 0.5) for stage in stages]


def undisturbed_bits(folder):
    with chdir(folder):
        gdlab(f"{SWEEP} parallel.n_jobs=1")
    return bits(folder)


def survive(strike, folder, expected):
    """Strike, then finish the sweep. Returns the seconds that it took to end, and how many runs it kept."""
    line, folder = f"{SWEEP} parallel.n_jobs=2", Path(folder)
    cache = {"XDG_CACHE_HOME": str(folder / "cache")} if strike.stage == "building the empty store" else {}
    with Command(line, folder, **cache) as command:
        command.reaches(lambda: STAGES[strike.stage][0](command, folder))
        time.sleep(strike.delay)
        seconds = command.stop(strike.number, strike.group)
        ending = -signal.SIGKILL if strike.number == signal.SIGKILL else 130
        command.finish(ending, *([0] if strike.delay else []))  # After a delay, it may be through.
    kept = run_ids(folder)
    assert bits(folder).items() <= expected.items()

    with chdir(folder), patch.dict(os.environ, cache):
        again = answer(f"{SWEEP} parallel.n_jobs=1")["runs"]
    assert {run["run_id"] for run in again if run["reused"]} >= kept
    assert bits(folder) == expected
    return seconds, len(kept)
