"""Test that a server or database answers. MLflow itself would retry for minutes."""

from contextlib import suppress

from gdlab.errors import GdlabError, InputError, StoreError
from gdlab.tracking.client.calls import call_each, cause_of
from gdlab.tracking.location import is_database, is_server, mlflow_uri
from gdlab.tracking.redaction import redact
from gdlab.tracking.sqlite.schema import is_outdated

_PATIENCE_SECONDS = 5


def validate_remote(uri: str) -> bool:
    """Raise unless the store answers and can be used. Returns whether it has been set up yet."""
    try:
        if is_server(uri):
            _validate_server(uri)
        elif is_database(mlflow_uri(uri)):
            return _validate_database(uri)
    except GdlabError:
        raise
    except Exception as error:
        raise StoreError(
            f"The tracking store {redact(uri)} cannot be reached: {cause_of(error)}. "
            "Start it, or correct tracking.uri or MLFLOW_TRACKING_URI."
        ) from None
    return True


def _validate_server(uri: str) -> None:
    import requests

    def ask(url: str) -> None:
        # Any answer will do: certificates and logins are for MLflow to judge, by its own settings.
        with suppress(requests.exceptions.SSLError):
            requests.get(url, timeout=2 * _PATIENCE_SECONDS, allow_redirects=False)

    try:
        call_each(ask, [f"{uri.rstrip('/')}/health"], _PATIENCE_SECONDS)
    except requests.exceptions.InvalidURL:
        raise _malformed(uri) from None


def _validate_database(uri: str) -> bool:
    import sqlalchemy

    def read_revision(engine: sqlalchemy.Engine) -> str | None:
        with engine.connect() as db:
            if not sqlalchemy.inspect(db).has_table("alembic_version"):
                return None
            return db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    try:
        url = sqlalchemy.make_url(mlflow_uri(uri))
        if "@" in (url.host or ""):  # The rest of a password, which the driver's error would show
            raise _malformed(uri)
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    except ImportError as error:
        fix = "gdlab's `postgres` extra: pip install psycopg2-binary" if error.name == "psycopg2" else "it"
        raise InputError(f"{redact(uri)} needs the driver {error.name}. Install {fix}") from None
    except (ValueError, sqlalchemy.exc.ArgumentError):
        raise _malformed(uri) from None
    [revision] = call_each(read_revision, [engine], _PATIENCE_SECONDS)
    if revision and is_outdated(revision, redact(uri)):
        raise InputError(
            f"The database {redact(uri)} is from an older MLflow, which could not read it once migrated. "
            f"Back it up, then run: mlflow db upgrade {redact(mlflow_uri(uri))}"
        )
    return revision is not None


def _malformed(uri: str) -> InputError:
    return InputError(
        f"The tracking URI {redact(uri)} is malformed. It should read SCHEME://USER:PASSWORD@HOST:PORT/NAME, "
        "with any @ / ? # in the password escaped as %40 %2F %3F %23."
    )
