"""Real servers for tests, on 127.0.0.1: MLflow's, and a throw-away PostgreSQL cluster."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from gdlab.tracking import open_store
from gdlab.tracking.location import mlflow_uri
from gdlab.tracking.ui.server import HOST, free_port, running_server

PASSWORD = "hunter2-secret"


def missing(what):
    """Skip the test for want of a program, except in CI, which must run everything."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")


class MlflowServer:
    """`with MlflowServer(folder) as server`: it can be killed, and started again at the same `uri`."""

    def __init__(self, folder):
        self.port = free_port()
        self.uri = f"http://{HOST}:{self.port}"
        self._folder = folder
        self._running = ExitStack()

    def __enter__(self):
        open_store(str(self._folder / "server.db"), create=True).close()  # Quicker than the server's way
        self.start()
        return self

    def __exit__(self, *error):
        self._running.close()

    def start(self):
        settings = {
            "MLFLOW_BACKEND_STORE_URI": mlflow_uri(self._folder / "server.db"),
            "MLFLOW_ARTIFACTS_DESTINATION": (self._folder / "served").as_uri(),
        }
        self._process = self._running.enter_context(running_server(self.port, settings))

    def kill(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._running.close()

    @contextmanager
    def frozen(self):
        """Meanwhile the server takes connections and answers none."""
        os.killpg(self._process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.killpg(self._process.pid, signal.SIGCONT)


class Postgres:
    """`with Postgres() as cluster`: it asks for `PASSWORD`, and `new_database()` gives a URI."""

    def __enter__(self):
        debian = sorted(
            Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3])
        )
        initdb = debian[-1] if debian else shutil.which("initdb") or missing("PostgreSQL")
        self._programs = Path(initdb).parent
        self._user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        self._folder = Path(tempfile.mkdtemp(prefix="gdlab-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
        (self._folder / "password").write_text(PASSWORD)
        self._run(
            "initdb", "--no-sync", "-U", "gdlab", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8"
        )
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h {HOST} -p {self.port} -k '' -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def kill(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def new_database(self):
        name = f"db{uuid.uuid4().hex}"
        address = f"postgresql://gdlab:{PASSWORD}@{HOST}:{self.port}"
        execute(f"{address}/postgres", f"CREATE DATABASE {name}")
        return f"{address}/{name}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


def execute(uri, statement):
    """Run one statement in a PostgreSQL database, and return its rows."""
    import psycopg2

    with closing(psycopg2.connect(uri)) as db:
        db.autocommit = True
        cursor = db.cursor()
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else []
