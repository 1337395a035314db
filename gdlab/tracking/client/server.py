"""What is known of an MLflow server besides its runs: who is logged in, and its version."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from mlflow.utils.credentials import get_default_host_creds, read_mlflow_creds
from mlflow.utils.rest_utils import http_request

from gdlab.tracking.location import is_server


def login_name(location: Path | str) -> str | None:
    if not is_server(location):
        return None
    address = urlsplit(str(location))
    # Without a password, the name in an address is a token.
    return (
        unquote(address.username) if address.username and address.password else read_mlflow_creds().username
    )


def version(uri: str) -> tuple[int, ...]:
    """Empty if the server does not tell."""
    answer = http_request(get_default_host_creds(uri), "/version", "GET")
    found = answer.ok and re.match(r"(\d+)\.(\d+)", answer.text)
    return tuple(map(int, found.groups())) if found else ()
