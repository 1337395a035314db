"""Where joblib sends the work: this process, local workers, or a Dask cluster."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib import Parallel, cpu_count, parallel_config

from gdlab.config.harness import Parallelism
from gdlab.config.problems import Site
from gdlab.errors import GdlabError, InputError
from gdlab.study.worker import Slice, follow_parent

_SHARED_CELLS = 2**17
"""Rows beyond this many numbers reach local workers as one shared file."""
_CONNECT_SECONDS = 8


class WorkerDied(Exception):
    pass


class Local:
    """Worker processes on this machine, started when first used."""

    def __init__(self, n_jobs: int, resources: ExitStack) -> None:
        self.workers: int = cpu_count() if n_jobs == -1 else n_jobs
        self._resources = resources
        self._scratch = ""
        self._files = 0

    def share(self, sites: Sequence[Site]) -> None:
        self._scratch = self._scratch or self._resources.enter_context(
            TemporaryDirectory(prefix="gdlab-rows-")
        )
        for site in sites:
            if site.examples and site.examples.count * site.examples.width > _SHARED_CELLS:
                self._files += 1
                site.examples.move_to_disk(Path(self._scratch, f"{self._files}.npy"))

    def run(self, calls: Iterator[Any]) -> Iterator[Slice]:
        with parallel_config("loky", initializer=follow_parent, initargs=(os.getpid(), self._scratch)):
            parallel = _parallel(self.workers, max_nbytes=None)
        try:
            yield from parallel(calls)
        except BrokenExecutor as error:
            codes = str(error).partition("exit codes of the workers are ")[2].split("\n")[0].strip("{}")
            raise WorkerDied(codes) from error


class Cluster:
    def __init__(self, address: str, resources: ExitStack) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError(
                "parallel.backend=dask needs gdlab's extra: pip install '.[cluster]'."
            ) from error
        try:
            self._client = resources.enter_context(Client(address, timeout=_CONNECT_SECONDS))  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}. Check parallel.address.") from error
        self.workers: int = max(2, sum(self._client.nthreads().values()))
        self._sent: dict[int, Any] = {}

    def share(self, sites: Sequence[Site]) -> None:
        """Each worker gets each dataset once; calls then refer to it."""
        for item in (item for site in sites for item in (site.problem, site.examples) if item is not None):
            if id(item) not in self._sent:
                self._sent[id(item)] = self._client.submit(_same, item, pure=False)

    def run(self, calls: Iterator[Any]) -> Iterator[Slice]:
        from distributed import KilledWorker

        referring: Iterator[Any] = (
            (function, [self._sent.get(id(item), item) for item in items], {}) for function, items, _ in calls
        )
        try:
            with parallel_config("dask", client=self._client, wait_for_workers_timeout=600):
                yield from _parallel(self.workers)(referring)
        except KilledWorker as error:
            raise WorkerDied("") from error
        except (OSError, RuntimeError) as error:
            raise GdlabError(f"The Dask cluster was lost ({error}). Finished runs are kept.") from error


def _same(item: Any) -> Any:
    """Data made by a task can be made again after a worker dies, unlike scattered data."""
    return item


def run_here(calls: Iterator[Any]) -> Iterator[Slice]:
    yield from _parallel(1, backend="loky")(calls)


def connect(parallel: Parallelism, resources: ExitStack) -> Local | Cluster:
    return Cluster(parallel.address, resources) if parallel.address else Local(parallel.n_jobs, resources)


def _parallel(n_jobs: int, **options: Any) -> Any:
    return Parallel(n_jobs, return_as="generator_unordered", batch_size=1, **options)
