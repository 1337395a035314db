"""A second process that writes a sweep's runs while the first one makes more.

A thread would wait for the interpreter's lock after every statement and every file. A process can also be
killed at any moment, which the store is built to survive.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from gdlab.tracking.store import Store


class WriterProcess:
    def __init__(self, open_store: Callable[[], Store]) -> None:
        """The process calls `open_store`, and passes each request that it is sent to that store's `write`."""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.send(open_store)

    def send(self, request: object) -> None:
        assert self._process.stdin
        with suppress(OSError):  # If it has ended, `answer` tells.
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()

    def answer(self) -> list[str] | None:
        """Wait for the ids of the runs sent last. None if the process has ended, as it does on any error."""
        assert self._process.stdout
        with suppress(EOFError):
            return list(pickle.load(self._process.stdout))
        return None

    def kill(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


def _serve() -> None:
    store = pickle.load(sys.stdin.buffer)()
    while True:  # Until the other process ends, and the pipe with it
        experiment, entries, once = pickle.load(sys.stdin.buffer)
        pickle.dump(store.write(experiment, entries, once=once), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
