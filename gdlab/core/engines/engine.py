"""What the driver may ask of any engine.

Work is counted in *reads* of one batch. A rule makes an update with each; other methods may need several.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from gdlab.core.jit.lanes import StaysAligned, aligned
from gdlab.core.jit.randomness import RESHUFFLED, row_order
from gdlab.core.methods import Method
from gdlab.core.problems.problem import Problem
from gdlab.core.threads import lent, one_blas_thread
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
    sampling: int = RESHUFFLED

    @property
    def noisy(self) -> bool:
        """Whether a batch holds only some of the rows."""
        return self.batches > 1

    def reads_at(self, check: Any) -> Any:
        """The number of reads made by a check, or by each in an array."""
        passes, within = divmod(check, self.checks_per_epoch)
        return passes * self.batches + within * self.batches // self.checks_per_epoch

    def checks_by(self, reads: int) -> int:
        """The number of the last check made within that many reads."""
        return ((reads + 1) * self.checks_per_epoch - 1) // self.batches

    def reads_for(self, rows: int, m: int) -> int:
        return reads_for(rows, m, self.batch_size)

    def batches_of(self, m: int, epoch: int, skipped: int = 0) -> Iterator[Integers]:
        """The row numbers of each batch in one pass."""
        order = (
            np.arange(m)
            if self.order_seed == UNSHUFFLED
            else row_order(m, self.order_seed, epoch, self.sampling)
        )
        return (
            order[start : start + self.batch_size]
            for start in range(skipped * self.batch_size, m, self.batch_size)
        )


def reads_for(rows: int, m: int, batch_size: int) -> int:
    """How many reads cover that many rows, given that each pass may end on a short batch."""
    return rows // m * -(-m // batch_size) + -(-(rows % m) // batch_size)


@dataclass
class State(StaysAligned):
    """All that runs carry from one update to the next. The arrays' second axis is the run."""

    planes: Floats
    """θ, and other rows like it."""
    numbers: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """For a method that keeps a number for each example, or a few for itself."""
    random: np.random.Generator | None = None
    """Only for a run that is alone."""

    def only(self, runs: Any) -> Self:
        numbers = np.ascontiguousarray(self.numbers[:, runs]) if self.numbers.size else self.numbers
        return replace(self, planes=aligned(self.planes[:, runs]), numbers=numbers)


class Engine(ABC):
    nanoseconds_per_read: float
    """Roughly, for one run: enough to size a chunk of work."""
    can_pause = True
    """Whether its state can go on in another process."""

    @property
    def is_fast(self) -> bool:
        """Whether its own time is a fair measure of the method's."""
        return False

    @property
    def own_seconds_per_read(self) -> float:
        """What the method has spent beyond reading rows, as on a Hessian."""
        return 0.0

    @abstractmethod
    def initial_state(self, starts: Floats, random: np.random.Generator | None) -> State: ...

    @abstractmethod
    def advance(
        self, state: State, parameters: Floats, alphas: Floats, first: int, last: int, checks: Integers
    ) -> tuple[Floats, Integers]:
        """Make reads `first` to `last`. For each of `checks`, return each run's θ and the updates made.

        Each run has a row of `parameters`, and a row of `alphas` with one α for each read or for all.
        """


def calling(method: Method, problem: Problem) -> ExitStack:
    """For code that runs uncompiled."""
    contexts = ExitStack()
    contexts.enter_context(np.errstate(all="ignore"))  # Overflow is divergence, which the driver sees.
    contexts.enter_context(one_blas_thread())
    contexts.enter_context(lent(1))  # Its seconds are those of one core.
    for code in filter(None, (method.code, problem.code)):
        contexts.enter_context(code.running())
    return contexts


def has_stand_in(problem: Problem) -> bool:
    """Whether the compiled loop can read its rows, and so time a method that runs on a slower path."""
    return problem.loss is not None and isinstance(problem.loss.form, str)


def lowest_cost(problem: Problem, method: Method, batching: Batching) -> float:
    """What a batch's cost cannot go below: J* if the batch is full and that is known, else 0."""
    return 0.0 if batching.noisy or "lowest" not in method.requests else problem.optimum_cost or 0.0


def reported_plane(method: Method) -> int:
    """Of θ and the memory after it, the one that checks see."""
    return 1 + method.memory.index("reported") if "reported" in method.memory else 0
