"""The `gdlab` command as a real process, with all the processes that it starts."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

PATIENCE_SECONDS = 120
# The background jobs of a shell script inherit deafness to Ctrl-C, and would pass it on.
signal.signal(signal.SIGINT, signal.default_int_handler)


def until(condition, what="the condition"):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}"
        time.sleep(0.01)
    return value


class Command:
    """`with Command("sweep …") as command`: it has a process group and a TMPDIR of its own."""

    def __init__(self, line, folder=".", through=(), **environment):
        self._files = tempfile.TemporaryDirectory(prefix="gdlab-command-")
        self._out, self._err, self.scratch = (Path(self._files.name, name) for name in ("out", "err", "tmp"))
        self.scratch.mkdir()
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = psutil.Popen(
                [*through, sys.executable, "-P", "-m", "gdlab", *shlex.split(line)],
                cwd=folder,
                env=os.environ | {"TMPDIR": str(self.scratch)} | {k: str(v) for k, v in environment.items()},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.process.poll() is None:
            self.send(signal.SIGKILL, group=True)
            self.process.wait()
        until(lambda: not self.family(), "its processes to end")
        self._files.cleanup()

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def family(self):
        """Its living processes, known by their TMPDIR, which orphans keep too."""
        return [
            process
            for process in psutil.process_iter()
            if _ask(process.environ, {}).get("TMPDIR") == str(self.scratch)
        ]

    def workers(self):
        children = _ask(self.process.children, [])
        return [child for child in children if "LokyProcess" in " ".join(_ask(child.cmdline, []))]

    def reaches(self, condition):
        """Wait for the condition, which must come about while the command runs."""

        def check():
            running = self.process.poll() is None
            value = condition()
            assert value or running, f"It ended too soon:\n{self.stderr}"
            return value

        return until(check)

    def send(self, number, group=False):
        """A terminal sends Ctrl-C to the group; `kill` signals one process."""
        (os.killpg if group else os.kill)(self.process.pid, number)

    def stop(self, number, group=False):
        """Send the signal, and return the seconds until the command ended."""
        started = time.monotonic()
        self.send(number, group)
        self.process.wait(PATIENCE_SECONDS)
        return time.monotonic() - started

    def finish(self, *statuses):
        """Wait for its end, which must leave no process, scratch file or traceback."""
        status = self.process.wait(PATIENCE_SECONDS)
        until(lambda: not self.family(), "its processes to end")
        assert status in (statuses or [0]), f"Status {status}:\n{self.stderr}"
        assert not list(self.scratch.glob("gdlab-rows-*"))
        if status != -signal.SIGKILL:  # A worker that is orphaned at birth has its say.
            output = self.stdout + self.stderr
            assert not re.search(r"Traceback .*:\n|Warning|Exception ignored", output), output
        return self

    def runs(self, status=0):
        """What it prints with --json."""
        return json.loads(self.finish(status).stdout)["runs"]


def _ask(question, otherwise):
    with suppress(psutil.Error):
        return question()
    return otherwise
