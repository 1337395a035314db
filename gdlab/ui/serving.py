"""MLflow's UI for a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen
from urllib.parse import urlsplit

from gdlab.errors import InputError, StoreError
from gdlab.tracking.location import artifact_root, is_server, locate, mlflow_uri
from gdlab.tracking.opening import open_store
from gdlab.tracking.redaction import redact
from gdlab.tracking.sqlite.database import is_writable
from gdlab.ui.server import HOST, free_port, running_server

_USUAL_PORT = 5000


@dataclass(frozen=True, slots=True)
class Ui:
    base_url: str
    """Without secrets, and without a slash at the end."""
    process: Popen[bytes] | None = None
    """None where the tracking server has a UI of its own."""

    def wait(self) -> None:
        """Block until Ctrl-C, if a server was started."""
        if self.process:
            raise StoreError(f"MLflow's server ended by itself, with status {self.process.wait()}.")


@contextmanager
def serve(uri: str | None, port: int | None = None) -> Iterator[Ui]:
    """Serve the store on this machine until the block ends, unless it is a server already."""
    location = locate(uri)
    if is_server(location):
        yield Ui(_public_address(str(location)))
        return
    if (root := artifact_root(location)) is None:
        raise InputError(f"gdlab cannot serve {redact(str(location))}. Open that service's own MLflow pages.")
    open_store(uri, create=False).close()  # Else MLflow would create or migrate it, without a backup.
    if isinstance(location, Path) and not is_writable(location):
        raise InputError(f"MLflow's UI cannot open the read-only store {location}. Copy its folder first.")
    port = _choose_port(port)
    with running_server(port, mlflow_uri(location), root) as server:
        yield Ui(f"http://{HOST}:{port}", server)


def _choose_port(wanted: int | None) -> int:
    port = (free_port(_USUAL_PORT) or free_port()) if wanted is None else free_port(wanted)
    if port is None:
        raise InputError(f"Port {wanted} is in use or not allowed. Choose another, or leave the port out.")
    return port


def _public_address(uri: str) -> str:
    parts = urlsplit(redact(uri))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
