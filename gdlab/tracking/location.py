"""Where a tracking URI points."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

from gdlab.errors import InputError
from gdlab.tracking.redaction import redact

_SQLITE = re.compile(r"sqlite(?:\+pysqlite)?://(?:/(?P<path>.*?))?(?:\?\w+=[^/]*)?", re.DOTALL)
_OTHER_URI = re.compile(r"(?!file:)[a-z][\w+.-]+://|databricks(-uc)?$|arn:")


def outputs_folder() -> Path:
    return Path.cwd() / "outputs"


def locate(uri: str | None) -> Path | str:
    """The SQLite file that the URI names, or else the URI of a server or database."""
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI")
    if not uri:
        return (outputs_folder() / "mlflow.db").resolve()
    if sqlite := _SQLITE.fullmatch(uri):
        if sqlite["path"] in (None, "", ":memory:"):
            raise InputError(f"'{uri}' names no file, so its runs would be lost. Try sqlite:///runs.db.")
        return Path(unquote(sqlite["path"])).expanduser().resolve()
    if _OTHER_URI.match(uri):
        return uri
    path = Path(uri).expanduser()
    if not uri.startswith("file:") and (path.suffix in (".db", ".sqlite", ".sqlite3") or path.is_file()):
        return path.resolve()
    # Without a scheme, `user:password@host` is not recognised as holding a secret.
    shown = redact(f"http://{uri}").removeprefix("http://")
    raise InputError(
        f"MLflow would take the tracking URI '{shown}' for its old file store, which it no longer supports. "
        "Give a .db file, a server (http://HOST:PORT) or a database (postgresql://HOST/NAME). "
        "`mlflow migrate-filestore` converts an old mlruns folder."
    )


def is_server(location: Path | str) -> bool:
    return isinstance(location, str) and location.startswith(("http://", "https://"))


def is_database(uri: str) -> bool:
    return re.match(r"(postgresql|mysql|mssql|sqlite)[+:]", uri) is not None


def mlflow_uri(location: Path | str) -> str:
    """The location as MLflow wants it spelled."""
    if isinstance(location, Path):
        return f"sqlite:///{quote(location.as_posix(), safe='/:')}"
    # SQLAlchemy's default driver for PostgreSQL is not the one in the `postgres` extra.
    return re.sub(r"^postgres(ql)?://", "postgresql+psycopg2://", location)


def artifact_root(location: Path | str) -> str | None:
    """The URI under which new experiments keep their artifacts. None leaves that to the server."""
    if isinstance(location, Path):
        return (location.parent / "artifacts").as_uri()
    if is_database(mlflow_uri(location)):
        given = os.environ.get("MLFLOW_DEFAULT_ARTIFACT_ROOT")
        return unescaped(given or (outputs_folder() / "artifacts").as_uri())
    return None


def unescaped(uri: str) -> str:
    """A `file:` URI with letters outside ASCII as they are. Escaped, each takes six characters or more."""

    def letters(escapes: re.Match[str]) -> str:
        text = unquote(escapes[0], errors="surrogateescape")
        return text if text.isalpha() else escapes[0]

    return re.sub("%[C-F][0-9A-F](%[89AB][0-9A-F])+", letters, uri) if uri.startswith("file:") else uri


def workspace_of(location: Path | str) -> str | None:
    """The workspace that MLflow's client will ask for."""
    enabled = os.environ.get("MLFLOW_ENABLE_WORKSPACES", "").lower() in ("true", "1")
    if isinstance(location, Path) or (is_database(mlflow_uri(location)) and not enabled):
        return None
    return os.environ.get("MLFLOW_WORKSPACE", "").strip() or None


class NothingStored(InputError):
    def __init__(self, location: Path | str) -> None:
        super().__init__(
            f"No runs are stored in {redact(str(location))} yet. Make some with `gdlab run`, "
            "or set MLFLOW_TRACKING_URI to the store that holds them."
        )
