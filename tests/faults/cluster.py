"""A real Dask scheduler and its workers, with every address on 127.0.0.1."""

import os
import subprocess
import sys
import time

import psutil
from distributed import Client

from gdlab.ui.server import HOST, free_port
from tests.faults.processes import PATIENCE_SECONDS

# Each worker notes the sets of rows and the problems that it unpickles.
_PRELOAD = """
import os
from gdlab.core.problems.examples import Examples
from gdlab.core.problems.linear import LinearModel

def arrive(self, state):
    vars(self).update(state)
    with open(f"arrivals.{os.getpid()}", "a") as file:
        print(type(self).__name__, file=file)

Examples.__setstate__ = LinearModel.__setstate__ = arrive
"""


class DaskCluster:
    """`with DaskCluster(folder) as cluster`: it has no workers until they are added."""

    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.address = f"tcp://{HOST}:{self._port}"
        self.overrides = f"parallel.backend=dask parallel.address={self.address}"
        self.workers = []

    def __enter__(self):
        (self._folder / "preload.py").write_text(_PRELOAD)
        self.scheduler = self._start("scheduler", "--port", str(self._port), "--preload", "preload.py")
        self._connect().close()
        return self

    def __exit__(self, *error):
        for process in (*self.workers, self.scheduler):
            if process.poll() is None:
                process.kill()
            process.wait()

    def scale(self, count):
        """Replace the workers that have died."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = ["--no-nanny", "--nthreads", "1", "--local-directory", ".", "--preload", "preload.py"]
        self.workers += [
            self._start("worker", self.address, *options) for _ in range(count - len(self.workers))
        ]
        with self._connect() as client:
            client.wait_for_workers(count, timeout=PATIENCE_SECONDS)

    def worker_at(self, address):
        port = int(address.rpartition(":")[2])
        return next(
            each for each in self.workers if port in {link.laddr.port for link in each.net_connections()}
        )

    def hears_all(self):
        with self._connect() as client:
            return all(
                time.time() - each["last_seen"] < 0.6 for each in client.scheduler_info()["workers"].values()
            )

    def take_arrivals(self):
        """What each process has unpickled since the last call, by its id."""
        found = {}
        for path in self._folder.glob("arrivals.*"):
            found[int(path.suffix[1:])] = path.read_text().split()
            path.unlink()
        return found

    def _connect(self):
        return Client(self.address, timeout=PATIENCE_SECONDS, set_as_default=False)

    def _start(self, program, *options):
        loopback = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
        with (self._folder / "log").open("a") as log:
            return psutil.Popen(
                [sys.executable, "-m", f"distributed.cli.dask_{program}", *options, *loopback],
                cwd=self._folder,
                # Dask drops spare copies of data every two seconds, which a short test would seldom meet.
                env=os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__INTERVAL": "20ms"},
                stdout=log,
                stderr=subprocess.STDOUT,
            )
