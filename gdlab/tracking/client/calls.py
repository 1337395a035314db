"""Calls to a store that may be far away, slow or dead."""

import multiprocessing
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from gdlab.errors import GdlabError, StoreError
from gdlab.tracking.errors import Forbidden, Refused
from gdlab.tracking.redaction import redact

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_IN_FLIGHT = 4
_STATUSES = {
    **dict.fromkeys(
        ["BAD_REQUEST", "INVALID_PARAMETER_VALUE", "FEATURE_DISABLED", "RESOURCE_DOES_NOT_EXIST"], 400
    ),
    **dict.fromkeys(["UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED"], 401),
    "PERMISSION_DENIED": 403,
}


def call_each(call: Callable[[Item], Answer], items: Sequence[Item], patience: float) -> list[Answer]:
    """Make the calls, several at a time, and give up when the next answer takes `patience` seconds."""
    # Unlike an executor's, this pool's threads can be abandoned: a call that hangs holds up no exit.
    with ThreadPool(_IN_FLIGHT) as pool:
        answers = pool.imap(call, items)
        try:
            return [answers.next(patience) for _ in items]
        except multiprocessing.TimeoutError:
            raise TimeoutError(f"no answer within {patience:g} s") from None


@contextmanager
def explained(location: str, user: str) -> Iterator[None]:
    """Turn any failure into one message, without the original error, which may hold a password."""
    try:
        yield
    except GdlabError:
        raise
    except Exception as error:
        raise _explanation(error, f"The tracking store {location}", user) from None


def _explanation(error: Exception, store: str, user: str) -> StoreError:
    status, cause = _status_of(error), cause_of(error)
    if status == 401:
        return Refused(
            f"{store} does not accept this login. "
            "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )
    if status == 403 and "Host header" in cause:
        return Refused(f"{store} does not answer to that name. Its owner can add it to --allowed-hosts.")
    if status == 403:
        return Forbidden(f"{store} does not let '{user}' do this: {cause}.", cause)
    if status == 413:
        return Refused(f"{store} refuses a request as too large. Its owner can raise the limit of its proxy.")
    if status == 400:
        return Refused(f"{store} refuses: {cause}.", cause)
    return StoreError(f"{store} failed: {cause}.")


def _status_of(error: Exception) -> int | None:
    """The HTTP status that the error has, or would have if it came from a server."""
    text, code = str(error), getattr(error, "error_code", None)
    if isinstance(error, PermissionError) or "InsufficientPrivilege" in text:
        return 403
    if found := re.search(r"failed with error code (\d{3}) |^(\d{3}) Client Error", text):
        return int(found[1] or found[2])
    if re.search(r"\.(Interface|Database)Error\)", text):  # MLflow calls a lost connection a bad request.
        return None
    return _STATUSES.get(str(code))


def cause_of(error: BaseException) -> str:
    """The gist of the error: what the system said, if it is under all the wrapping."""
    link: BaseException | None = error
    while link:
        if isinstance(link, OSError) and link.errno and link.strerror:
            return redact(str(link) if link.filename else link.strerror)
        link = link.__cause__ or link.__context__
    text = re.sub(r"\(raised as a result of Query-invoked autoflush.*\n", "", str(error))
    line = redact(text).strip().partition("\n")[0]
    if found := re.search(r"(\d{3}) (?:!= 200|Client Error).*\. Response (?:body|text): '?([^<']*)", line):
        line = f"{found[2].strip()} (HTTP {found[1]})".lstrip()
    return line[:300].rstrip(".") or type(error).__name__
