"""The interface between gdlab and a tracking store."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from gdlab.errors import StoreError
from gdlab.records.entry import Amendment, Entry, StoredRun


class ModelVersion(NamedTuple):
    name: str
    number: int
    source: str
    """Where its files are."""


class Store(ABC):
    """Experiments go by name. Half-written, deleted and other programs' runs are never returned."""

    location: str
    """Where the store is, fit to be shown: without passwords or tokens."""
    mlflow_uri: str
    """The same for MLflow's client, with them."""
    local: bool
    """Whether it is a file, which has no UI but the one that `gdlab ui` starts."""
    user: str
    """The name under which this process is logged in to a server, or else to its machine."""

    @property
    def workspace(self) -> str | None:
        """The one in use, if it has workspaces."""
        return None

    @property
    def shows_views(self) -> bool:
        """Whether its UI can open the views that gdlab saves."""
        return True

    @abstractmethod
    def experiments(self) -> dict[str, str]:
        """The id of each experiment that holds runs of gdlab's, by name, the one used last first."""

    @abstractmethod
    def experiment_id(self, experiment: str) -> str | None:
        """MLflow's id for the experiment, or None if there is no such experiment."""

    @abstractmethod
    def prepare(self, experiment: str) -> None:
        """Create the experiment if need be, and mark it as the one used last.

        Raises `Refused` if it would not take this user's runs.
        """

    def adopt(self, experiment: str, keys: Container[str]) -> bool:
        """Store here the waiting results with these keys that other experiments refuse. True if any."""
        return False

    @abstractmethod
    def experiment_tags(self, experiment: str) -> dict[str, str]: ...

    @abstractmethod
    def tag_experiment(self, experiment: str, tags: Mapping[str, str | None]) -> None:
        """None removes a tag."""

    @abstractmethod
    def index(self, experiment: str, tags: Collection[str]) -> dict[str, dict[str, str]]:
        """Just the named tags of every run, by run id, oldest run first."""

    @abstractmethod
    def runs(self, experiment: str, ids: Collection[str] | None = None) -> list[StoredRun]:
        """The experiment's runs, or those among them with the given ids, oldest first."""

    @abstractmethod
    def find(self, prefix: str) -> list[StoredRun]:
        """Up to ten runs of any experiment whose id starts with `prefix`."""

    @abstractmethod
    def curve_steps(self, run_id: str, key: str) -> list[int]:
        """Those at which the run has a value of this metric, in any order."""

    @abstractmethod
    def write(self, experiment: str, entries: Sequence[Entry], *, once: bool) -> list[str]:
        """Store the entries and return their run ids.

        With `once`, an entry whose key another process has stored since `prepare` (and not as a
        failure) is skipped, and that run's id is returned.
        """

    def begin_write(
        self, experiment: str, entries: Sequence[Entry], *, once: bool
    ) -> Callable[[], list[str]]:
        """Like `write`, but it may go on in the background. Call the result before beginning another."""
        ids = self.write(experiment, entries, once=once)
        return lambda: ids

    @abstractmethod
    def keep(self, experiment: str, entries: Sequence[Entry]) -> None:
        """Make the entries safe within a second, though perhaps not yet visible: the process must end."""

    @abstractmethod
    def tag_runs(self, ids: Collection[str], tags: Mapping[str, str]) -> None: ...

    @abstractmethod
    def amend(self, amendments: Mapping[str, Amendment]) -> None:
        """By run id."""

    def has_files_at_hand(self, run_id: str) -> bool:
        """Whether the artifacts of a run that `runs` has returned can be read without a download."""
        return True

    @abstractmethod
    def read_artifact(self, run_id: str, name: str) -> bytes:
        """Raises `DamagedFile` if the store works, and does not have it."""

    @abstractmethod
    def write_artifacts(self, run_id: str, files: Mapping[str, bytes]) -> None:
        """Add files to a stored run. A name may hold folders, as in `report/gap.png`."""

    @abstractmethod
    def all_run_ids(self, experiment: str) -> list[str] | None:
        """Of gdlab's runs, also those half-written or deleted in the UI. None if gdlab never used it."""

    @abstractmethod
    def model_versions(self, run_ids: Sequence[str]) -> list[ModelVersion]:
        """Those in the model registry that name one of the runs."""

    @abstractmethod
    def delete(self, ids: Sequence[str], experiments: Sequence[str]) -> list[str]:
        """Remove the runs, then those of the experiments that are empty. Returns notes on what remains."""

    @abstractmethod
    def close(self) -> None:
        """Release the store. Raises `StoreError` if results are still waiting to be delivered."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self.close()
        else:
            with suppress(StoreError):  # The error under way came first.
                self.close()
