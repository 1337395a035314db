"""Tracking URIs: what they name, and the secrets in them."""

import logging
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gdlab.errors import InputError
from gdlab.tracking import open_store, redact
from gdlab.tracking.environment import configure_mlflow
from gdlab.tracking.location import locate, mlflow_uri
from tests.tracking.samples import output_of


def test_the_uri_comes_from_the_caller_then_the_environment_then_the_folder(monkeypatch):
    assert locate(None) == Path("outputs/mlflow.db").resolve()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")
    assert locate(None) == "http://127.0.0.1:1"
    assert locate("mine.db") == Path("mine.db").resolve()


@pytest.mark.parametrize(
    ("uri", "path"),
    [
        ("sqlite:///a/runs", "a/runs"),
        ("sqlite:////a/b%20c%3F.db", "/a/b c?.db"),
        ("sqlite:///why?/runs.db?timeout=5", "why?/runs.db"),
        ("50%20/é?.db", "50%20/é?.db"),
    ],
)
def test_a_file_is_named_by_path_or_uri(uri, path):
    assert locate(uri) == locate(mlflow_uri(locate(uri))) == Path(path).resolve()


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("./mlruns", "old file store"),
        ("file:///nowhere/mlruns", "old file store"),
        ("me:hunter2@127.0.0.1:5000", "http://HOST:PORT"),
        ("sqlite:///:memory:", "names no file"),
        ("gopher://me:hunter2@127.0.0.1", "knows no store"),
        ("postgresql://me:x@hunter2@127.0.0.1:1/db", "malformed"),
        ("postgresql://me:hunter2@127.0.0.1:port/db", "malformed"),
        ("http://me:hunter2/x@127.0.0.1:1", "malformed"),
        ("mysql+pymysql://me:hunter2@127.0.0.1:1/db", "needs the driver pymysql"),
    ],
)
def test_an_unusable_uri_is_refused_with_nothing_written(uri, message):
    with pytest.raises(InputError, match=message) as refusal:
        open_store(uri, create=True)
    assert "hunter2" not in str(refusal.value)
    assert not any(Path().iterdir())


def test_a_missing_postgres_driver_is_named():
    code = """
        sys.modules["psycopg2"] = None
        try:
            open_store("postgresql://127.0.0.1:1/db", create=True)
        except ValueError as error:
            print(error)
    """
    assert "`postgres` extra" in output_of(code)


def test_reading_creates_no_store():
    with pytest.raises(InputError, match=r"No runs are stored in .* yet"):
        open_store(None, create=False)
    assert not any(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at postgresql://me:p@s/s#@db:5432/x failed", "at postgresql://me:***@db:5432/x failed"),
        ("postgresql://me:two words@db/x", "postgresql://me:***@db/x"),
        ("'https://t0ken@host/api' and http://a:b@c", "'https://***@host/api' and http://a:***@c"),
        ("postgresql://db/x?password=p&sslmode=require", "postgresql://db/x?password=***&sslmode=require"),
        ("GET /a?X-Amz-Signature=s&access_token=t", "GET /a?X-Amz-Signature=***&access_token=***"),
        ("mssql://?odbc_connect=UID%3Dme%3BPWD%3Dp", "mssql://?odbc_connect=UID%3Dme%3BPWD%3D***"),
        ("postgresql://me@db:5432/x", None),
        ("http://host:5000 is down, tell me@example.org", None),
        ("http://host:5000/#/runs?workflowType=ml&viewStateShareKey=gdlab", None),
        ("sqlite:///C:/me@work/runs.db", None),
    ],
)
def test_secrets_are_hidden_and_the_rest_is_kept(text, shown):
    assert redact(text) == (shown or text)


@settings(max_examples=100, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=1), st.booleans())
def test_no_part_of_a_password_is_left(password, escaped):
    uri = f"https://me:{quote(password, safe='') if escaped else password}@host:1/path"
    assert redact(f"See {uri} now") == "See https://me:***@host:1/path now"


def test_the_logs_of_libraries_hold_no_secret(caplog):
    configure_mlflow()
    uri = "http://me:hunter2@127.0.0.1:1"
    logging.getLogger("urllib3.connectionpool").warning("Retrying %s", uri, exc_info=OSError(uri))
    assert caplog.text.count("me:***@") == 2
    assert "hunter2" not in caplog.text
