"""What the driver may ask of any engine."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from gdlab.core.types import Floats, Integers

GROUP_SIZE = 32
"""The most runs that advance together. Beyond it, sharing rows gains little and their θs crowd the cache."""
UNSHUFFLED = -1


class Batching(NamedTuple):
    """How a run goes through the rows, and how often it is checked."""

    batch_size: int
    """At most m, which is a full batch."""
    batches: int
    """In one pass over the rows."""
    checks_per_epoch: int
    order_seed: int

    @property
    def noisy(self) -> bool:
        """Whether a batch holds only some of the rows."""
        return self.batches > 1

    def updates_at(self, check: Any) -> Any:
        """The number of updates made by a check, or by each in an array."""
        passes, within = divmod(check, self.checks_per_epoch)
        return passes * self.batches + within * self.batches // self.checks_per_epoch

    def checks_by(self, updates: int) -> int:
        """The number of the last check made within that many updates."""
        return ((updates + 1) * self.checks_per_epoch - 1) // self.batches


class Engine(ABC):
    nanoseconds_per_update: float
    """Roughly, for one run: enough to size a chunk of work."""

    @abstractmethod
    def initial_state(self, starts: Floats) -> Floats:
        """All that the runs carry from one update to the next. Its second axis is the run."""

    @abstractmethod
    def advance(
        self, state: Floats, parameters: Floats, alphas: Floats, first: int, last: int, checks: Integers
    ) -> Floats:
        """Make updates `first` to `last` in place, and return each run's θ after each count in `checks`.

        Each run has a row of `parameters`, and a row of `alphas` with one α for each update or for all.
        """
