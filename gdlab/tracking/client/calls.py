"""Calls to a store that may be far away, slow or dead."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from gdlab.errors import GdlabError, StoreError
from gdlab.tracking.redaction import redact

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_IN_FLIGHT = 4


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
def explained(location: str) -> Iterator[None]:
    """Turn any failure into one message, without the original error, which may hold a password."""
    try:
        yield
    except GdlabError:
        raise
    except Exception as error:
        raise StoreError(f"The tracking store {location} failed: {cause_of(error)}.") from None


def cause_of(error: BaseException) -> str:
    """The gist of the error: what the system said, if it is under all the wrapping."""
    link: BaseException | None = error
    while link:
        if isinstance(link, OSError) and link.errno and link.strerror:
            return redact(str(link) if link.filename else link.strerror)
        link = link.__cause__ or link.__context__
    return redact(str(error)).strip().partition("\n")[0][:300].rstrip(".") or type(error).__name__
