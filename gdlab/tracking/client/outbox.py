"""The writes on their way to a store that may fail or refuse them."""

import logging
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager

from gdlab.errors import GdlabError, InputError, StoreError
from gdlab.tracking.errors import Refused
from gdlab.tracking.files import locked
from gdlab.tracking.spool import PendingWrite, Spool, Undelivered, warn_of

Send = Callable[[PendingWrite, Container[str] | None], list[str]]
"""Carries a write out, given the runs that cannot stand in for its entries, and returns their run ids."""


class Outbox:
    """New runs go to the spool first. After one failure, all writes stay there."""

    def __init__(self, spool: Spool, send: Send, workspace: str | None) -> None:
        self._spool, self._send, self._workspace = spool, send, workspace
        self._failure: GdlabError | None = None
        self._waiting: set[str] = set()
        self._undelivered: Undelivered = {}

    def deliver(self) -> None:
        """Send what earlier commands have left."""
        self._undelivered = self._spool.deliver(self._send_again)

    def adopt(self, experiment: str, keys: Container[str]) -> bool:
        refused = [file for file, error in self._undelivered.items() if _is_refusal(error)]
        if moved := sum(self._spool.redirect(file, experiment, keys) for file in refused):
            self.deliver()
        return bool(moved)

    def write(self, pending: PendingWrite, earlier: Container[str] | None) -> list[str]:
        """Runs that have to wait go by their entries' ids."""
        file = self._spool.add(pending)
        if not self._failure:
            # The lock also keeps two sweeps in this folder from storing the same run at the same time.
            with locked(self._spool.folder), self._noting_failure():
                ids = self._send(pending, earlier)
                file.unlink(missing_ok=True)
                return ids
        self._waiting.update(entry.id for entry in pending.entries)
        return [entry.id for entry in pending.entries]

    def keep(self, pending: PendingWrite) -> None:
        self._spool.add(pending)

    def add_to_runs(self, pending: PendingWrite) -> None:
        """It waits out an outage. A refusal is raised, and leaves nothing behind."""
        if not self._failure:
            try:
                self._send(pending, None)
                return
            except Refused:
                raise
            except StoreError as error:
                self._failure = error
        self._spool.add(pending)

    def raise_if_failed(self) -> None:
        if not self._failure:
            return
        count = len(self._waiting)
        what = {0: "The last changes wait", 1: "1 result waits"}.get(count, f"{count:,} results wait")
        here = "in this folder" + (f" with MLFLOW_WORKSPACE={self._workspace}" if self._workspace else "")
        if _is_refusal(self._failure):
            raise StoreError(
                f"{self._failure}\n{what} in {self._spool.folder}. Once the cause is mended, the next gdlab "
                f"command {here} delivers what waits. Or repeat this command with another "
                "tracking.experiment, which takes the results over."
            )
        raise StoreError(
            f"{self._failure} {what} in {self._spool.folder}. Nothing is lost: once the store works "
            f"again, the next gdlab command {here} delivers what waits."
        )

    def close(self) -> None:
        warn_of(self._undelivered)  # Only now, since this command may have adopted them.
        self._undelivered = {}
        self.raise_if_failed()

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except GdlabError as error:
            self._failure = error

    def _send_again(self, pending: PendingWrite) -> None:
        try:
            self._send(pending, None)
        except Refused as refusal:
            if pending.entries:
                raise
            # A view, a rank or a report is made again by the command that needs it.
            logging.getLogger(__name__).warning(
                "A change that waited is dropped. It held no result. %s", refusal
            )


def _is_refusal(error: Exception) -> bool:
    return isinstance(error, Refused | InputError)
