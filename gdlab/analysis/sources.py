"""What lies behind stored runs: their histories, and their jobs rebuilt from their records."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gdlab.core.descent.history import History
from gdlab.errors import GdlabError
from gdlab.records.record import Record
from gdlab.records.run import Run
from gdlab.records.wide import starts_from_run
from gdlab.tracking import Store
from gdlab.tracking.damage import damage_notes
from gdlab.tracking.errors import DamagedFile
from gdlab.tracking.lookup import read_history, read_record
from gdlab.tracking.whole import read_whole_record

if TYPE_CHECKING:
    from gdlab.jobs.job import Job
    from gdlab.jobs.rebuilding import Rebuilder


class Sources:
    """What cannot be had is None, with the reason in `omissions`."""

    def __init__(self, store: Store, data: Path | None = None, trust: bool = False) -> None:
        self.store, self._data, self._trust = store, data, trust
        self._omissions: list[str] = []
        self._damage: list[DamagedFile] = []
        self._histories: dict[str, History | None] = {}
        self._jobs: dict[str, Job | None] = {}

    @property
    def omissions(self) -> list[str]:
        return self._omissions + damage_notes("What needs these files is left out", self._damage)

    def omit(self, reason: str) -> None:
        if reason not in self._omissions:
            self._omissions.append(reason)

    def history(self, run: Run) -> History | None:
        if run.id not in self._histories and run.outcome != "failed":
            self._histories[run.id] = None
            with self._excusing("A curve is left out."):
                self._histories[run.id] = read_history(self.store, run)
        return self._histories.get(run.id)

    def record(self, run: Run) -> Record | None:
        with self._excusing("θ is left out."):
            return read_record(self.store, run)
        return None

    def whole_record(self, run: Run) -> Record | None:
        with self._excusing("The fit is left out."):
            return read_whole_record(self.store, run)
        return None

    def job(self, run: Run) -> "Job | None":
        """As it was when it ran."""
        if run.id not in self._jobs and run.outcome != "failed":
            self._jobs[run.id] = None
            with self._excusing("Paths, theory and the fit need the data and code, and are left out."):
                read = read_whole_record if starts_from_run(run.params) else read_record
                self._jobs[run.id] = self._rebuilder.unchanged(read(self.store, run))
        return self._jobs.get(run.id)

    @cached_property
    def _rebuilder(self) -> "Rebuilder":
        from gdlab.jobs.rebuilding import Rebuilder  # It needs Numba, which ranking does not.

        return Rebuilder(self._data, self._trust)

    @contextmanager
    def _excusing(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except DamagedFile as error:
            self._damage.append(error)
        except GdlabError as error:
            self.omit(f"{consequence} {error}")
