"""Real servers for tests, on 127.0.0.1: MLflow's, and a throw-away PostgreSQL cluster."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from gdlab.tracking import open_store
from gdlab.tracking.environment import configure_mlflow
from gdlab.tracking.location import mlflow_uri
from gdlab.ui.server import HOST, answers, free_port, path_without_docker

PASSWORD = "hunter2-secret"


def missing(what):
    """Skip the test for want of a program, except in CI, which must run everything."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")


class MlflowServer:
    """`with MlflowServer(folder) as server`: the workers that `mlflow server` would start."""

    def __init__(self, folder, workspaces=False, workers=1):
        self._workspaces, self._workers = workspaces, workers
        self.port = free_port()
        self.uri = f"http://{HOST}:{self.port}"
        self.folder = folder

    def __enter__(self):
        open_store(str(self.folder / "server.db"), create=True).close()  # Quicker than the server's way
        configure_mlflow()
        settings = {
            "_MLFLOW_SERVER_FILE_STORE": mlflow_uri(self.folder / "server.db"),
            "_MLFLOW_SERVER_ARTIFACT_ROOT": "mlflow-artifacts:/",
            "_MLFLOW_SERVER_ARTIFACT_DESTINATION": (self.folder / "served").as_uri(),
            "_MLFLOW_SERVER_SERVE_ARTIFACTS": "true",
            "MLFLOW_ENABLE_WORKSPACES": str(self._workspaces),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "PATH": path_without_docker(),
        }
        command = [sys.executable, "-m", "uvicorn", "mlflow.server.asgi:app", "--log-level", "error"]
        command += ["--workers", str(self._workers)]
        self._process = subprocess.Popen(
            [*command, "--host", HOST, "--port", str(self.port)], env=os.environ | settings
        )
        while not answers(self.port):
            assert self._process.poll() is None
            time.sleep(0.05)
        return self

    def __exit__(self, *error):
        for process in (*psutil.Process(self._process.pid).children(), self._process):
            process.kill()
        self._process.wait()

    @contextmanager
    def frozen(self):
        """Meanwhile the server takes connections and answers none."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)


class Proxy(ThreadingHTTPServer):
    """`with Proxy(server) as proxy`: `proxy.rule(path, body)` may answer in its place: (status, text)."""

    def __init__(self, server):
        super().__init__((HOST, 0), _Forwarder)
        self.behind, self.rule = server, lambda path, body: None
        self.uri = f"http://{HOST}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def kill(self):
        """From now on it hangs up on every call, until it is started again."""
        self.verify_request = lambda *_: False

    def start(self):
        del self.verify_request

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Forwarder(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (answer := self.server.rule(self.path, body)) is None:
            with closing(HTTPConnection(HOST, self.server.behind.port)) as behind:
                behind.request(self.command, self.path, body, dict(self.headers))
                response = behind.getresponse()
                answer = response.status, response.read()
        self.send_response_only(answer[0])
        self.send_header("Content-Length", len(answer[1]))
        self.end_headers()
        self.wfile.write(answer[1])

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward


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
