"""MLflow's server, as a child process that cannot outlive its parent."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from tempfile import TemporaryFile

from gdlab.errors import StoreError
from gdlab.tracking.environment import configure_mlflow
from gdlab.tracking.redaction import redact

HOST = "127.0.0.1"

_START_SECONDS = 120
_STORE_VARIABLE = "_MLFLOW_SERVER_FILE_STORE"


def free_port(wanted: int = 0) -> int | None:
    """The wanted port if it is free, else None. Port 0 stands for any."""
    with suppress(OSError, OverflowError), socket.create_server((HOST, wanted)) as listener:
        return int(listener.getsockname()[1])
    return None


@contextmanager
def running_server(port: int, uri: str, artifact_root: str) -> Iterator[subprocess.Popen[bytes]]:
    """Start the server and wait until it answers."""
    configure_mlflow()
    environment = {
        **os.environ,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_LOGGING_LEVEL": "ERROR",
        "PATH": path_without_docker(),
        # What `mlflow server` passes to its workers. Unlike arguments, these are hidden from other users.
        _STORE_VARIABLE: uri,
        "_MLFLOW_SERVER_ARTIFACT_ROOT": artifact_root,
        "_MLFLOW_SGI_NAME": "uvicorn",
    }
    with (
        TemporaryFile() as log,
        # Leaving the block closes the server's input, and so does the death of this process.
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(port)],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as process,
    ):
        deadline = time.monotonic() + _START_SECONDS
        while not answers(port):
            if process.poll() is not None or time.monotonic() > deadline:
                log.seek(0)
                last_words = "\n".join(log.read().decode(errors="replace").splitlines()[-3:])
                raise StoreError(f"MLflow's server did not start:\n{redact(last_words)}")
            time.sleep(0.05)
        try:
            yield process
        finally:
            assert process.stdin
            process.stdin.close()
            process.wait()  # After Ctrl-C, Popen itself would hardly wait.


def path_without_docker() -> str:
    """On finding Docker, MLflow's server would call it and remove containers."""
    folders = os.get_exec_path()
    return os.pathsep.join(folder for folder in folders if not shutil.which("docker", path=folder))


def answers(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, timeout=1)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def _end_when_input_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)  # Also whatever MLflow has started
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_when_input_closes, daemon=True).start()
    # Before the slow imports, so that a UI started meanwhile takes another port and not this one's answers.
    listener = socket.create_server((HOST, int(sys.argv[1])))
    import uvicorn

    from gdlab.ui.app import create_app

    uvicorn.Server(uvicorn.Config(create_app(os.environ[_STORE_VARIABLE]), access_log=False)).run([listener])
