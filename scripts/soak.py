"""Kill a sweep at many random moments, and check each time that the same command then finishes it.

python scripts/soak.py [--count 50] [--seed 0] [--signal KILL|INT|TERM]
"""

import argparse
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.faults.strikes import random_strikes, survive, undisturbed_bits


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--signal", choices=["KILL", "INT", "TERM"], default="KILL")
    options = parser.parse_args()

    with TemporaryDirectory() as folder:
        expected = undisturbed_bits(folder)
    slowest = 0.0
    for strike in random_strikes(options.count, options.seed, signal.Signals[f"SIG{options.signal}"]):
        print(strike, end=": ", flush=True)
        with TemporaryDirectory() as folder:
            seconds, kept = survive(strike, folder, expected)
        print(f"ended in {seconds:.2f} s with {kept} of {len(expected)} runs")
        slowest = max(slowest, seconds)
    print(f"The sweep survived all {options.count}. The slowest end took {slowest:.2f} s.")


if __name__ == "__main__":
    main()
