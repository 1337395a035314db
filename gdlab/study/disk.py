"""Refuse a sweep that cannot fit on the disk.

How much a run writes depends on when it stops, which nothing tells beforehand. So where room may be
short, a few points drawn by lot are run first, and stand for the rest.
"""

import math
import shutil
import sys
from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from statistics import fmean, stdev

from gdlab.config.request import Request
from gdlab.config.run_config import RunConfig
from gdlab.errors import InputError
from gdlab.jobs.job import Job
from gdlab.jobs.loading import as_loaded
from gdlab.jobs.parts import Part
from gdlab.records import identity
from gdlab.records.entry import Entry
from gdlab.study.progress import Progress
from gdlab.tracking.location import locate

PILOT_RUNS = 64
_LARGE_RUN_BYTES = 10**6
"""With that much room for each run, a sweep simply starts."""
_METRIC_BYTES = 64
"""The least that a value takes in SQLite: its run's id is in its row, and in an index."""


class DiskForecast:
    def __init__(self, request: Request) -> None:
        self._store, self._size = locate(request.harness.uri), request.size
        short = self._size >= 4 * PILOT_RUNS and self._free_bytes() < self._size * _LARGE_RUN_BYTES
        draws = request.draw(PILOT_RUNS) if short and request.draw else []
        self._unmade = dict(enumerate(draws, sys.maxsize - len(draws)))
        """By numbers beyond the grid's, so that the results keep its order."""
        self._bytes: list[int] = []

    def with_pilot(self, request: Request) -> Request:
        pilot = [(number, draw.config) for number, draw in self._unmade.items()]
        chunks = chain([pilot], request.chunks) if pilot else request.chunks
        return replace(request, size=request.size + len(pilot), chunks=chunks)

    def take_in(self, part: Part, written: Mapping[str, int], progress: Progress) -> None:
        """`written` holds the bytes of the part's new runs, by key. Raises once the pilot shows too many."""
        if not self._unmade:
            return
        for number, job in zip(part.numbers, part.jobs, strict=True):
            draw = self._unmade.pop(number)
            repeats = _run(job.config, job) in (_run(other, job) for other in draw.earlier)
            self._bytes.append(0 if repeats else written.get(job.key, 0))
        if not self._unmade and len(self._bytes) > 1:
            self._judge(progress)

    def _judge(self, progress: Progress) -> None:
        left, free = self._size - len(self._bytes), self._free_bytes()
        likely, error = left * fmean(self._bytes), left * stdev(self._bytes) / math.sqrt(len(self._bytes))
        estimate = (
            f"Going by {len(self._bytes)} of its points, this sweep writes {_amount(likely)} or more,"
            f" and the disk of {self._store} has {_amount(free)} free."
        )
        if 0.9 * likely - 3 * error > free:
            raise InputError(
                f"{estimate} Narrow the grid, lower epochs, or point tracking.uri at a larger disk."
                " The runs made so far are kept."
            )
        if likely > free:
            progress.notice(f"{estimate} If it fills up, the finished runs are kept.")

    def _free_bytes(self) -> float:
        """A server's disk cannot be seen from here."""
        if not isinstance(self._store, Path):
            return math.inf
        return shutil.disk_usage(next(folder for folder in self._store.parents if folder.exists())).free


def least_bytes(entry: Entry) -> int:
    values = len(entry.metrics) + sum(len(curve.steps) for curve in entry.curves.values())
    texts = chain(entry.params.values(), entry.tags.values())
    return sum(map(len, entry.artifacts.values())) + sum(map(len, texts)) + _METRIC_BYTES * values


def _run(config: RunConfig, like: Job) -> Hashable:
    """The same for the configs that give this job's run. It needs no data but the job's own."""
    params, problem = as_loaded(config, bool(like.problem.nonzeros)).params, like.problem
    return (
        identity.dataset_id(params),
        repr(config.tree.get("objective")),
        config.settings.l2,
        identity.setting_id(params, problem.m, problem.nonzeros),
        like.plan.seed is not None and config.settings.seed,
    )


def _amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
